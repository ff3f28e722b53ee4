"""The E-step for an aircraft, and the M-step that offline and online EM share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hybrid_estimation.automaton.aircraft import Automaton, Scale
from hybrid_estimation.flight.arrays import Floats
from hybrid_estimation.learning.examples import examples_of, joined, thinned
from hybrid_estimation.learning.guard_choice import Choice, fit_guards
from hybrid_estimation.learning.hazards import Examples
from hybrid_estimation.learning.modes import HOVER_SPEED
from hybrid_estimation.learning.polish import Mapper
from hybrid_estimation.learning.statistics import ModeSums, maximise_modes
from hybrid_estimation.tracking.fixes import FixRows
from hybrid_estimation.tracking.smoothing import MOST_AGES, Hindsight, smooth

_SETTLING_STEPS = 5  # in which the filter finds the velocity


@dataclass(frozen=True)
class Expectation:
    """What the M-step needs to know of some flying."""

    sums: ModeSums
    examples: list[Examples]  # for each mode

    @classmethod
    def of(cls, hindsight: Hindsight, dt: Floats, scale: Scale) -> Expectation:
        """Of one stretch. Steps whose ``dt`` is 0 count for nothing."""
        return cls(ModeSums.of(hindsight, dt, scale), examples_of(hindsight, dt, scale))

    @classmethod
    def total(cls, parts: Sequence[Expectation]) -> Expectation:
        """Of all the parts, in bounded memory."""
        by_mode = zip(*(part.examples for part in parts), strict=True)
        return cls(
            ModeSums.total([part.sums for part in parts]),
            [thinned(joined(steps)) for steps in by_mode],
        )

    def faded(self, kept: Floats) -> Expectation:
        """With each mode's evidence scaled by its own share."""
        examples = [
            replace(steps, stayed=share * steps.stayed, switched=share * steps.switched)
            for steps, share in zip(self.examples, kept, strict=True)
        ]
        return Expectation(self.sums.faded(kept), examples)

    def from_block(self, first: int) -> Expectation:
        """With its blocks numbered from this one, to follow other flying."""
        examples = [replace(steps, block=steps.block + first) for steps in self.examples]
        return Expectation(self.sums, examples)

    @property
    def next_block(self) -> int:
        """A block number that no example has yet."""
        return 1 + max(int(steps.block.max(initial=-1)) for steps in self.examples)


def counted_steps(
    automaton: Automaton, scale: Scale, stretch: FixRows, hindsight: Hindsight
) -> Floats:
    """The seconds of each step that says something of the modes, else 0.

    A step through a dropout does not. Nor does standing still, unless there is a mode for it.
    """
    measured = np.isfinite(stretch.rows[:, 0])
    counts = measured & np.roll(measured, 1)
    counts[:_SETTLING_STEPS] = False
    if not any(mode.drag for mode in automaton.modes):
        counts &= hindsight.speeds > HOVER_SPEED * scale.speed
    return np.where(counts, np.nan_to_num(stretch.dt), 0.0)


def expect(
    automaton: Automaton,
    scale: Scale,
    stretches: Sequence[FixRows],
    most_ages: int = MOST_AGES,
    mapper: Mapper = map,
) -> tuple[float, Expectation]:
    """The log-likelihood of the stretches, and their expectation. No switch spans two of them."""

    def expect_one(stretch: FixRows) -> tuple[float, Expectation]:
        hindsight = smooth(automaton, scale, stretch, most_ages=most_ages)
        dt = counted_steps(automaton, scale, stretch, hindsight)
        return float(hindsight.log_likelihoods.sum()), Expectation.of(hindsight, dt, scale)

    total, parts, block = 0.0, [], 0
    for log_likelihood, part in mapper(expect_one, stretches):
        total += log_likelihood
        parts.append(part.from_block(block))
        block = max(block, parts[-1].next_block)
    return total, Expectation.total(parts)


def maximise(
    automaton: Automaton,
    expectation: Expectation,
    scale: Scale,
    choices: Sequence[Choice | None] = (),
) -> Automaton:
    """New turn rates and switching rates, and a new guard for each mode that has a choice."""
    return fit_guards(
        maximise_modes(automaton, expectation.sums, scale), expectation.examples, choices
    )
