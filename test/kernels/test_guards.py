import numpy as np
import pytest
from scipy.spatial.distance import cdist

from hybrid_estimation.automaton.checks import as_matrix, as_row
from hybrid_estimation.automaton.guards import (
    BumpTerm,
    HazardGuard,
    LinearTerm,
    RadialTerm,
    basis,
    with_weights,
)

NAMES = ("a", "b", "c")


def test_scores_and_chances_follow_their_formulas():
    rng = np.random.default_rng(0)
    rows, centres, knots = (
        rng.normal(0, 2, (50, 3)),
        rng.normal(size=(4, 2)),
        np.array([-1, 0, 0.5, 2]),
    )
    terms = [
        LinearTerm(("c", "a")),
        RadialTerm(("a", "b"), as_matrix(centres), (1.5, 3.0)),
        BumpTerm(("b", "c"), as_row(knots)),
    ]
    design = np.column_stack([
        rows[:, [2, 0]],
        np.exp(-0.5 * cdist(rows[:, :2] / [1.5, 3], centres / [1.5, 3], "sqeuclidean")),
        *(np.interp(rows[:, 1], knots, unit) * rows[:, 2] for unit in np.eye(4)),
    ])  # fmt: skip
    np.testing.assert_allclose(basis(terms, NAMES, rows), design, atol=1e-12)

    weights = rng.normal(size=(design.shape[1], 2))
    guard = HazardGuard((0.3, -1.0), with_weights(terms, weights), ("last", "first"), floor=0.1)
    unguarded = np.array([0.05, 0.8, 0.1, 0.05])
    rates = np.exp(design @ weights + guard.bias)
    odds = np.column_stack(
        [0.2 * rates[:, 1], np.ones(50), np.full(50, 0.1 / 0.8), 0.2 * rates[:, 0]]
    )
    compiled = guard.compiled(NAMES, ("first", "own", "other", "last"))
    expected = 0.9 * odds / odds.sum(axis=1, keepdims=True) + 0.1 * unguarded
    np.testing.assert_allclose(compiled.chances(1, rows, 0.2, unguarded), expected, rtol=1e-10)


def test_a_guard_far_past_its_edge_stays_finite():
    guard = HazardGuard((0.0,), (LinearTerm(("a",), ((1e6,),)),), ("other",))
    chances = guard.compiled(NAMES, ("own", "other")).chances(
        0, [[1e9, 0, 0], [-1e9, 0, 0]], 1, [0.9, 0.1]
    )
    np.testing.assert_allclose(chances, [[0, 1], [1, 0]], atol=1e-12)
    with pytest.raises(ValueError, match="3 features"):
        guard.scorer(NAMES).scores(np.zeros((2, 2)))
