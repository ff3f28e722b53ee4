import itertools
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax

from hybrid_estimation.automaton.checks import as_matrix, as_row
from hybrid_estimation.automaton.guards import HazardGuard, LinearTerm, RadialTerm
from hybrid_estimation.kernels.forward_backward import Smoothing


def problem(seed, steps, modes, contrast=2.0):
    rng = np.random.default_rng(seed)
    transitions = rng.dirichlet(np.ones(modes), (steps - 1, modes))
    return rng.normal(0, contrast, (steps, modes)), rng.dirichlet(np.ones(modes)), transitions


def by_enumeration(logs, initial, transitions):
    steps, modes = logs.shape
    paths = np.array(list(itertools.product(range(modes), repeat=steps)))
    at = np.arange(steps)
    weights = initial[paths[:, 0]] * np.exp(logs[at, paths].sum(axis=1))
    weights *= transitions[at[:-1], paths[:, :-1], paths[:, 1:]].prod(axis=1)
    visits, shares = np.eye(modes)[paths], weights / weights.sum()
    pairs = np.einsum("p,pki,pkj->kij", shares, visits[:, :-1], visits[:, 1:])
    return np.log(weights.sum()), np.einsum("p,pki->ki", shares, visits), pairs


def by_recursion(logs, initial, transitions):
    """Equations (13) to (16) of the paper, in logarithms."""
    with np.errstate(divide="ignore"):
        moves, alpha, beta = np.log(transitions), logs + np.log(initial), np.zeros_like(logs)
    for k in range(1, len(logs)):
        alpha[k] = logs[k] + logsumexp(alpha[k - 1, :, None] + moves[k - 1], axis=0)
        beta[-1 - k] = logsumexp(moves[-k] + logs[-k] + beta[-k], axis=1)
    evidence = logsumexp(alpha[-1])
    pairs = np.exp(alpha[:-1, :, None] + moves + (logs + beta)[1:, None, :] - evidence)
    return evidence, np.exp(alpha + beta - evidence), pairs


def assert_matches(found, expected):
    evidence, smoothed, pairs = expected
    assert found.log_evidence == pytest.approx(evidence, rel=1e-12)
    assert_allclose(found.smoothed, smoothed, atol=1e-9)
    assert_allclose(found.pairs, pairs, atol=1e-9)
    assert_allclose(found.pairs_at(np.arange(len(pairs))), pairs, atol=1e-9)
    assert_allclose(found.counts, pairs.sum(axis=0), atol=1e-7)


@pytest.mark.parametrize(("steps", "modes"), [(1, 3), (5, 1), (10, 2), (7, 3), (4, 6)])
def test_it_equals_the_sum_over_every_path(steps, modes):
    given = problem(0, steps, modes)
    assert_matches(Smoothing(*given, all_pairs=True), by_enumeration(*given))


@pytest.mark.parametrize("modes", [2, 3, 4, 5, 7, 8, 12])
@pytest.mark.parametrize("contrast", [1.0, 300.0])
def test_it_equals_the_plain_recursion(modes, contrast):
    given = problem(modes, 300, modes, contrast)
    assert_matches(Smoothing(*given, all_pairs=True), by_recursion(*given))


def test_data_that_favour_an_unreachable_mode_do_not_break_it():
    logs, _, _ = problem(1, 50, 3)
    logs[20, 2] = 5000
    transitions = np.array([[0.9, 0.1, 0], [0.2, 0.8, 0], [0, 0, 1]])
    initial = np.array([1.0, 0, 0])
    expected = by_recursion(logs, initial, np.tile(transitions, (49, 1, 1)))
    assert_matches(Smoothing(logs, initial, transitions, all_pairs=True), expected)


def test_no_transition_crosses_the_start_of_a_sequence():
    logs, initial, transitions = problem(2, 12, 3)
    first = by_enumeration(logs[:5], initial, transitions[:4])
    second = by_enumeration(logs[5:], initial, transitions[5:])
    pairs = np.concatenate([first[2], np.zeros((1, 3, 3)), second[2]])
    found = Smoothing(logs, initial, transitions, np.arange(12) == 5, all_pairs=True)
    assert_matches(found, (first[0] + second[0], np.vstack([first[1], second[1]]), pairs))


def random_guards(rng, modes, dt, features):
    """A linear guard for every mode, and the transitions that they stand for."""
    names, guards = [f"m{k}" for k in range(modes)], []
    transitions = np.empty((len(features), modes, modes))
    for mode in range(modes):
        bias, weights = rng.normal(size=modes - 1), rng.normal(0, 3, (2, modes - 1))
        targets = tuple(name for name in names if name != names[mode])
        guard = HazardGuard(as_row(bias), (LinearTerm(("a", "b"), as_matrix(weights)),), targets)
        guards.append(guard.compiled(("a", "b"), names))
        odds = np.insert(bias + features @ weights + np.log(dt), mode, 0, axis=1)
        transitions[:, mode] = softmax(odds, axis=1)
    return guards, transitions


@pytest.mark.parametrize("modes", [3, 5])
@pytest.mark.parametrize(
    ("steps", "contrast", "oracle"), [(6, 2.0, by_enumeration), (400, 40.0, by_recursion)]
)
def test_guards_give_the_transitions_that_their_features_imply(modes, steps, contrast, oracle):
    rng = np.random.default_rng(3)
    logs, initial, unguarded = problem(3, steps, modes, contrast)
    features = rng.normal(size=(steps - 1, 2))
    guards, transitions = random_guards(rng, modes, 0.1, features)
    guards[1], transitions[:, 1] = None, unguarded[0, 1]
    found = Smoothing(logs, initial, unguarded[0], None, guards, features, 0.1, all_pairs=True)
    assert_matches(found, oracle(logs, initial, transitions))


@pytest.mark.parametrize("curved", [False, True])
def test_blocks_of_a_guard_equal_its_single_steps(curved):
    rng = np.random.default_rng(6)
    logs, initial, unguarded = problem(6, 300, 3)
    features, terms = rng.normal(size=(299, 2)), [LinearTerm(("b",), ((400.0,),))]
    terms += [RadialTerm(("a",), ((0.5,),), (0.3,), ((4.0,),))] * curved
    guard = HazardGuard((-1.0,), tuple(terms), ("r",), 0.05).compiled(("a", "b"), ("p", "q", "r"))
    transitions = np.tile(unguarded[0], (299, 1, 1))
    transitions[:, 1] = guard.chances(1, features, 0.5, unguarded[0, 1])
    found = Smoothing(logs, initial, unguarded[0], None, [None, guard, None], features, 0.5, True)
    assert_matches(found, by_recursion(logs, initial, transitions))


def test_memory_grows_with_the_modes_and_not_with_their_square():
    rng = np.random.default_rng(4)
    logs, features = rng.normal(size=(5000, 12)), rng.normal(size=(4999, 2))
    guards, transitions = random_guards(rng, 12, 1.0, features[:1])
    tracemalloc.start()
    Smoothing(logs, np.full(12, 1 / 12), transitions[0], None, guards, features)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * logs.nbytes


def test_wrong_shapes_are_refused():
    logs, initial, transitions = problem(5, 6, 3)
    for wrong in (
        (logs[:0], initial, transitions[0]),
        (logs, initial[:2], transitions),
        (logs, initial, transitions[1:]),
        (logs, initial, transitions, np.zeros(3, bool)),
    ):
        with pytest.raises(ValueError, match=r"expected|one flag"):
            Smoothing(*wrong)
    with pytest.raises(ValueError, match="below 5"):
        Smoothing(logs, initial, transitions).pairs_at([5])
