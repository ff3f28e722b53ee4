import numpy as np
import pytest

from hybrid_estimation.em.steps import StepSizes


def test_averaging_gives_the_plain_mean_of_unequal_blocks():
    blocks, mean, seen = np.split(np.random.default_rng(0).normal(size=50), [3, 20, 21]), 0.0, 0
    for block in blocks:
        mean += StepSizes().averaging(seen, len(block)) * (block.mean() - mean)
        seen += len(block)
    assert mean == pytest.approx(np.concatenate(blocks).mean())


def test_a_block_steps_as_far_as_its_samples_would_in_turn():
    steps = StepSizes()
    kept = np.prod([1 - steps.step(seen) for seen in range(1000, 1020)])
    assert steps.step(1000, 20) == pytest.approx(1 - kept, rel=0.01)


def test_steps_stop_shrinking_at_the_memory():
    steps = StepSizes(exponent=1.0, memory=100)
    assert steps.step(10) > steps.step(500) == steps.step(5000) == pytest.approx(0.01)
    assert steps.averaging(5000, 10) == pytest.approx(0.1)
