from dataclasses import replace

import numpy as np
import pytest
from filterpy.kalman import IMMEstimator, KalmanFilter
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from switched_systems import random_system, side_by_side

from hybrid_estimation import InputError, LinearMode, LinearModel, LinearTracker, simulate_switched
from hybrid_estimation.automaton.guards import HazardGuard, LinearTerm, VoteGuard
from hybrid_estimation.learning.switched.exporting import from_model
from hybrid_estimation.learning.switched.steps import Series, Steps


def measured(model, samples=120, seed=0):
    inputs = np.random.default_rng(seed + 1).normal(size=(samples, len(model.inputs)))
    run = simulate_switched(model, samples, inputs=inputs, seed=seed).columns
    return side_by_side(run, model.measured), inputs


@pytest.mark.parametrize("reads_states", [False, True])
@pytest.mark.parametrize(
    ("modes", "size", "outputs"), [(2, 1, 1), (3, 4, 2), (5, 6, 3), (4, 2, 3), (12, 16, 16)]
)
def test_it_matches_filterpy(modes, size, outputs, reads_states):
    model = random_system(size, modes, size, inputs=2, outputs=outputs)
    sensor = np.eye(outputs, size).tolist() if reads_states else model.modes[0].C
    plain = {"offset": (), "D": (), "bias": (), "C": sensor}
    model = replace(model, modes=[replace(mode, **plain) for mode in model.modes])
    (ys, us), tracker, filters = measured(model, 60), LinearTracker(model), []
    for mode in model.modes:
        kalman = KalmanFilter(size, outputs, 2)
        kalman.F, kalman.B, kalman.Q, kalman.H, kalman.R = map(
            np.array, (mode.A, mode.B, mode.Q, mode.C, mode.R)
        )
        kalman.x = np.zeros(size)
        filters.append(kalman)
    peer = IMMEstimator(filters, model.initial, np.array(model.transitions))
    held = np.zeros(2)
    tracker.restore(tracker.save()._replace(started=True))
    for y, u in zip(ys, us, strict=True):
        peer.predict(held)
        peer.update(y)
        tracker.update(y, held := u)
        assert_allclose(tracker.state, peer.x, rtol=0, atol=1e-9)
        assert_allclose(tracker.covariance, peer.P, rtol=0, atol=1e-9)
        assert_allclose(tracker.probabilities, peer.mu, rtol=0, atol=1e-9)


def test_one_mode_is_a_kalman_filter_that_skips_what_is_missing():
    model = random_system(1, modes=1, size=3, inputs=2, outputs=3)
    A, B, c, Q, C, D, d, R = (model.stacked(p)[0] for p in "A B offset Q C D bias R".split())  # noqa: SIM905
    ys, us = measured(model)
    ys[np.random.default_rng(0).random(ys.shape) < 0.4] = np.nan
    found, x, P = LinearTracker(model).run(ys, us), np.zeros(3), np.eye(3)
    for k, (y, u) in enumerate(zip(ys, us, strict=True)):
        seen = ~np.isnan(y)
        error, S = (y - C @ x - D @ u - d)[seen], (C @ P @ C.T + R)[np.ix_(seen, seen)]
        gain = P @ C[seen].T @ np.linalg.inv(S)
        x, P = x + gain @ error, P - gain @ S @ gain.T
        expected = -0.5 * (error @ np.linalg.solve(S, error) + np.linalg.slogdet(2 * np.pi * S)[1])
        assert found.log_likelihoods[k] == pytest.approx(expected, abs=1e-9)
        assert_allclose(found.states[k], x, atol=1e-9)
        assert_allclose(found.covariances[k], P, atol=1e-9)
        x, P = A @ x + B @ u + c, A @ P @ A.T + Q


def test_with_exact_states_it_is_the_learners_forward_pass():
    model = random_system(2, inputs=1, guarded=True)
    xs, us = measured(model)
    found = LinearTracker(model).run(xs, us)
    series = Series(np.hstack([xs, us]), xs[:, :0], np.ones(len(xs), bool), np.zeros(len(xs), int))
    iterate = from_model(Steps([series], model.features, 2, 1.0, True), model)
    expected = replace(iterate, initial=found.probabilities[1]).posterior.filtered
    assert_allclose(found.probabilities[40:], expected[39:], atol=1e-5)
    assert_allclose(found.states, xs, atol=1e-9)


def gate(guard):
    """A state that stands still, with a guard out of its first mode."""
    modes = [LinearMode("a", [[1]], [[1e-12]], guard=guard), LinearMode("b", [[1]], [[1e-12]])]
    return LinearModel(["x"], 1.0, modes, [[0.5, 0.5], [0, 1]], [1, 0], [0], [1])


@pytest.mark.parametrize("slope", [0.5, 3.0, 300.0])
def test_a_soft_guard_is_averaged_over_the_state_and_then_informs_it(slope):
    model = gate(HazardGuard((-0.5 * slope,), (LinearTerm(("x",), ((slope,),)),), ("b",)))
    tracker = LinearTracker(model)
    tracker.update(None)
    tracker.update(None)
    x = np.linspace(-8, 8, 40001)
    fired = np.exp(-0.5 * x**2) * expit(slope * (x - 0.5))
    assert tracker.probabilities[1] == pytest.approx(
        fired.sum() / np.exp(-0.5 * x**2).sum(), abs=0.01
    )
    assert tracker.save().means[1, 0] == pytest.approx(x @ fired / fired.sum(), abs=0.05)


@pytest.mark.parametrize(("state", "chance"), [(0.4, 0.1), (0.6, 0.7)])
def test_a_hard_guard_picks_its_row_of_the_table(state, chance):
    term, table = LinearTerm(("x",), ((1.0,),)), ((0.9, 0.1), (0.3, 0.7))
    tracker = LinearTracker(gate(VoteGuard((-0.5,), (term,), (("b", "a"),), table)), [state])
    tracker.update(None)
    assert tracker.forecast(1.0).probabilities[0, 1] == pytest.approx(chance)


def test_streaming_batches_and_snapshots_agree():
    model = random_system(3, modes=5, size=3, inputs=1, outputs=2, guarded=True)
    ys, us = measured(model)
    whole, first, second = (
        LinearTracker(model).run(ys, us),
        LinearTracker(model),
        LinearTracker(model),
    )
    for y, u in zip(ys[:50], us[:50], strict=True):
        first.update(y.tolist(), u[0])
    assert_array_equal(first.state, whole.states[49])
    first.forecast(20.0)
    second.restore(first.save())
    assert_array_equal(second.run(ys[50:], us[50:]).states, whole.states[50:])
    assert second.mode == model.mode_names[whole.probabilities[-1].argmax()]
    second.reset()
    assert_array_equal(second.run(ys, us).covariances, whole.covariances)


def test_a_gap_is_rows_with_nothing_in_them_and_a_forecast_is_a_gap():
    model = random_system(4, outputs=2, guarded=True)
    ys, _ = measured(model, 30)
    ys[10:15] = np.nan
    whole, rows = LinearTracker(model).run(ys, horizon=5.0), np.r_[:10, 15:30]
    skipped = LinearTracker(model).run(ys[rows], periods=np.diff(rows, prepend=0))
    assert_allclose(skipped.states, whole.states[rows], atol=1e-12)
    assert_allclose(whole.ahead[9], whole.states[14], atol=1e-12)


@pytest.mark.parametrize("shock", [np.nan, np.inf, 100.0, 1e9, 1e25, 1e300])
@pytest.mark.parametrize("seed", range(4))
def test_a_wild_measurement_leaves_it_finite_and_is_forgotten(shock, seed):
    model = random_system(seed, size=3, inputs=1, outputs=2 * (seed % 2), guarded=seed > 1)
    model = replace(model, transitions=[[0.9, 0.1, 0], [0, 0.9, 0.1], [0.1, 0, 0.9]])
    ys, us = measured(model, 400)
    clean = LinearTracker(model).run(ys, us)
    ys[20, 0], us[25] = shock, shock
    found = LinearTracker(model).run(ys, us)
    assert all(np.isfinite(part).all() for part in vars(found).values())
    assert_allclose(found.probabilities.sum(axis=1), 1)
    assert_allclose(found.states[-1], clean.states[-1], atol=1e-3)


def test_an_unreachable_mode_stays_impossible():
    model = random_system(5, outputs=2)
    ys, _ = measured(model)
    cut_off = replace(model, transitions=np.eye(3), initial=[0, 1, 0])
    found = LinearTracker(cut_off).run(1000 * ys)
    assert_array_equal(found.probabilities, np.tile([0, 1, 0], (len(ys), 1)))
    assert np.isfinite(found.log_likelihoods).all()


def test_an_unstable_system_that_runs_away_unobserved_begins_afresh():
    model = LinearModel(["x"], 1.0, [LinearMode("up", [[3]], [[1]])], [[1]], [1], [0], [1])
    found = LinearTracker(model).run([1.0, *[np.nan] * 2000, 1, 3])
    assert np.isfinite(found.covariances).all()
    assert found.states[-1, 0] == pytest.approx(3)


def test_wrong_sizes_are_refused_and_change_nothing():
    tracker = LinearTracker(random_system(6, outputs=2))
    with pytest.raises(InputError, match="2 numbers, not 3"):
        tracker.update(np.zeros(3))
    with pytest.raises(InputError, match="rows of 2 measurements"):
        tracker.run(np.zeros((4, 1)))
    with pytest.raises(InputError, match="shape"):
        tracker.restore(LinearTracker(random_system(6, modes=2)).save())
    assert not tracker.save().started
