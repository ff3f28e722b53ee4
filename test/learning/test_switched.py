from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linear_sum_assignment
from scipy.stats import multivariate_normal
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC
from switched_systems import random_system, threshold

from hybrid_estimation import describe, learn_switched, simulate, simulate_switched, track_switched
from hybrid_estimation.automaton.guards import LinearTerm
from hybrid_estimation.em.loop import Outcome
from hybrid_estimation.errors import ModelError, TooLittleDataError
from hybrid_estimation.learning.switched.em import Em, first_iterate
from hybrid_estimation.learning.switched.evidence import GuardEvidence
from hybrid_estimation.learning.switched.regression import Regression
from hybrid_estimation.learning.switched.soft import SoftFitter
from hybrid_estimation.learning.switched.steps import Series, Steps
from hybrid_estimation.learning.switched.svm import export_svm
from hybrid_estimation.simulation import scenarios

learn_circuit = partial(learn_switched, states="volts", inputs="source")


def circuit(seed=0, samples=1000):
    return simulate("rc-circuit", seed=seed, samples=samples).columns


def thresholds(model):
    return sorted(threshold(mode.guard) for mode in model.modes)


def matched(model, truth):
    """The learned modes, in the order of the true ones."""
    gaps = np.abs(truth.stacked("A")[:, None] - model.stacked("A")).sum(axis=(2, 3))
    return linear_sum_assignment(gaps)[1]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("method", ["soft", "svm"])
def test_the_circuits_thresholds_are_found_from_wrong_labels_and_from_none(seed, method):
    table = circuit(seed)
    wrong = np.random.default_rng(seed).random(1000) < 0.4
    table["guess"] = np.where((table["true_mode"] == "charging") ^ wrong, "charging", "draining")
    labelled = learn_circuit(table, labels="guess", guard_method=method)
    assert threshold(labelled.modes[labelled.mode_names.index("charging")].guard) > 3.9
    for model in (labelled, learn_circuit(table, guard_method=method)):
        assert_allclose(thresholds(model), [3, 4], atol=0.02)


def test_a_long_log_is_thinned_without_moving_the_thresholds():
    assert_allclose(thresholds(learn_circuit(circuit(samples=30_000))), [3, 4], atol=0.003)


@pytest.mark.parametrize(("noise", "decimals"), [(0.0, 2), (0.01, 9)])
def test_rounding_and_sensor_noise_get_no_modes_of_their_own(noise, decimals):
    volts = circuit(samples=4000)["volts"] + np.random.default_rng(0).normal(0, noise, 4000)
    assert_allclose(
        thresholds(
            learn_switched({"volts": volts.round(decimals), "t": np.arange(4000) / 100}, "volts")
        ),
        [3, 4],
        atol=0.02,
    )


@pytest.mark.parametrize("glitches", [(0.1, -0.5), (5, -0.5), (-9999, 1e9)])
def test_glitches_bend_no_mode(glitches, caplog):
    table = circuit()
    table["volts"][[100, 500]] += glitches
    with caplog.at_level("INFO"):
        model = learn_circuit(table)
    assert_allclose(np.sqrt(model.stacked("Q")).ravel(), [0.002, 0.002], rtol=0.1)
    assert_allclose(thresholds(model), [3, 4], atol=0.02)
    assert "glitches" in caplog.text or "wild values: 4" in caplog.text


def test_a_warm_start_follows_a_system_that_has_changed():
    run = scenarios.rc_circuit(1, v_in=13.0, v_max=4.5)
    table = {"volts": run.states[:, 0], "source": np.full(1000, 10.0)}
    model = learn_switched(table, start=learn_circuit(circuit()))
    assert_allclose(np.sqrt(model.stacked("Q")).ravel(), [0.002, 0.002], rtol=0.1)
    assert_allclose(thresholds(model), [3, 4.5], atol=0.02)


def test_without_the_affine_term_a_constant_input_gives_b():
    model = learn_circuit(circuit(), affine=False)
    assert_allclose(sorted(model.stacked("B").ravel()), [0, 1 - np.exp(-0.01)], atol=5e-4)
    assert_allclose(model.stacked("offset"), 0, atol=1e-12)


def test_every_matrix_and_the_number_of_modes_are_recovered():
    truth = random_system(0, modes=3, size=2, inputs=1, outputs=2, guarded=True)
    inputs = np.random.default_rng(1).normal(size=8000)
    table = simulate_switched(truth, 8000, inputs=inputs).columns
    model = learn_switched(table, truth.states, truth.inputs, outputs=truth.outputs)
    assert len(model.modes) == 3
    order = matched(model, truth)
    for part in ("A", "B", "offset", "C", "D", "bias"):
        assert_allclose(
            model.stacked(part)[order], truth.stacked(part), atol=0.03 if part in "AB" else 0.1
        )
    for part in "QR":
        assert_allclose(model.stacked(part)[order], truth.stacked(part), atol=0.003)
    other = simulate_switched(truth, 8000, inputs=inputs, seed=5).columns
    best, guarded, plain = (
        track_switched(other, m).log_likelihood for m in (truth, model, model.without_guards())
    )
    assert best - guarded < 0.25 * (best - plain)


@pytest.mark.parametrize("modes", [1, 2, 4])
@pytest.mark.parametrize("method", ["soft", "svm"])
def test_switches_at_random_get_no_guard(modes, method):
    truth = random_system(modes, modes)
    model = learn_switched(
        simulate_switched(truth, 1500).columns, truth.states, guard_method=method
    )
    assert [mode.guard for mode in model.modes] == [None] * modes
    order = matched(model, truth)
    assert_allclose(np.array(model.transitions)[np.ix_(order, order)], truth.transitions, atol=0.04)


@pytest.mark.parametrize("method", ["soft", "svm"])
def test_a_guard_that_no_line_can_draw_comes_out_radial(method):
    rng, x, escaped = np.random.default_rng(0), np.zeros(2500), False
    for k in range(1, len(x)):
        escaped = abs(x[k - 1]) > (0.2 if escaped else 1)
        x[k] = 0.7 * x[k - 1] + 0.005 * rng.normal() if escaped else x[k - 1] + 0.2 * rng.normal()
    model = learn_switched({"x": x}, "x", guard_method=method, modes=2)
    wandering = model.stacked("Q").argmax()
    guard = model.compiled_guards()[wandering]
    chances = guard.chances(wandering, [[-1.15], [-0.8], [0], [0.8], [1.15]], 1.0, [0.5, 0.5])
    assert_allclose(chances[:, wandering], [0, 1, 1, 1, 0], atol=0.1)
    assert "when x < -1.0" in describe(model).replace("-0.99", "-1.00")


@pytest.mark.parametrize("seed", range(12))
def test_with_soft_guards_the_objective_never_falls(seed):
    rng = np.random.default_rng(seed)
    count, size, samples = rng.integers(2, 5), rng.integers(1, 4), rng.choice([60, 600, 6000])
    truth = random_system(seed, rng.integers(2, 4), size, guarded=True)
    run = simulate_switched(truth, samples, seed=seed).columns
    xs = np.column_stack([run[name] for name in truth.states]) * 10.0 ** rng.integers(-4, 5, size)
    series = Series(xs, xs[:, :0], rng.random(samples) > 0.01, np.zeros(samples, int))
    steps = Steps([series], truth.states, size, 0.1, affine=seed % 3 > 0)
    start = first_iterate(steps, list("abcd"[:count]), rng.dirichlet(np.ones(count), len(steps)))
    terms = (LinearTerm(truth.states),)
    fitters = [SoftFitter(terms, tuple(np.delete(range(count), k)), 0.1) for k in range(count)]
    em = Em(steps)
    em.tolerance = 1e-6
    fit = em.run(start, 25, fitters)
    assert np.diff(fit.objectives).min() > -1e-6
    assert fit.outcome is not Outcome.OBJECTIVE_FELL
    assert any(fit.parameters.guards)


def test_the_regression_is_equation_21():
    rng = np.random.default_rng(0)
    phi, weights = rng.normal(size=(5000, 3)) * [1, 100, 0.01] + 7, rng.random((5000, 2))
    targets = phi @ rng.normal(size=(3, 2)) + rng.normal(size=(5000, 2))
    regression = Regression(phi, targets, affine=False)
    slopes = regression.in_own_units(regression.fit(weights))[0]
    for found, w in zip(slopes, weights.T, strict=True):
        assert_allclose(found.T, np.linalg.solve(phi.T * w @ phi, phi.T * w @ targets), atol=1e-3)


def test_the_densities_are_equation_17():
    rng = np.random.default_rng(0)
    phi, targets = rng.normal(size=(77, 2)) * [1, 100], rng.normal(size=(77, 3)) * [5, 1, 0.01]
    regression = Regression(phi, targets, affine=True)
    equations = regression.fit(rng.random((77, 2)))
    expected = [
        multivariate_normal(offset, noise).logpdf(targets - phi @ slopes.T)
        for slopes, offset, noise in zip(*regression.in_own_units(equations), strict=True)
    ]
    assert_allclose(regression.log_densities(equations).T, expected, atol=1e-8)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("classes", [(0, 2), (0, 1, 3), (0, 1, 2, 3)])
def test_an_exported_svm_votes_as_scikit_learn_does_and_has_the_table_of_equation_23(
    kernel, classes
):
    rng = np.random.default_rng(0)
    centre, spread, points = np.array([50.0, -3]), np.array([10.0, 0.1]), rng.normal(size=(400, 2))
    labels = np.take(
        classes,
        np.argmax(
            points @ rng.normal(size=(2, len(classes))) + rng.normal(size=(400, len(classes))),
            axis=1,
        ),
    )
    svm = SVC(kernel=kernel, gamma=0.5).fit(points, labels)
    pairs, ones = rng.dirichlet(np.ones(4), 400), np.ones(400)
    evidence = GuardEvidence(
        0,
        tuple("abcd"),
        ("p", "q"),
        1.0,
        np.full(4, 0.25),
        None,
        points * spread + centre,
        pairs,
        ones,
        ones,
    )
    bias, term = export_svm(svm, ("p", "q"), centre, spread)
    contests = [(a, b) for a in classes for b in classes if a < b]
    guard, votes = evidence.vote_guard(bias, [term], contests), svm.predict(points)
    assert_array_equal(evidence.chances(guard), np.array(guard.table)[votes])
    for vote in np.unique(votes):
        assert_allclose(guard.table[vote], pairs[votes == vote].mean(axis=0), atol=0.01)
    expected = [np.argmax([row @ np.log(chances) for chances in guard.table]) for row in pairs]
    assert_array_equal(replace(evidence, previous=guard).labels(), expected)


def test_a_user_can_bring_a_fitter():
    def logistic(evidence):
        sure = evidence.confident()
        fit = LogisticRegression(C=1e8, tol=1e-8).fit(
            sure.features[:, :1], sure.labels(), sure.weights
        )
        term = LinearTerm(("volts",), fit.coef_.T)
        return evidence.vote_guard(fit.intercept_, [term], [fit.classes_[::-1]])

    model = learn_circuit(circuit(), fitter=logistic)
    assert_allclose(thresholds(model), [3, 4], atol=0.02)
    assert model.provenance["features"] == "custom"
    with pytest.raises(ModelError, match="amps"):
        learn_circuit(
            circuit(), fitter=lambda e: e.vote_guard([0], [LinearTerm(("amps",), [[1]])], [(0, 1)])
        )


def test_the_order_of_tables_does_not_matter_and_no_step_joins_two():
    tables = [circuit(seed, 300) for seed in range(4)]
    model = learn_circuit(tables)
    assert learn_circuit(tables[::-1]) == model
    assert_allclose(np.sqrt(model.stacked("Q")).ravel(), [0.002, 0.002], rtol=0.1)


def test_a_warm_start_keeps_names_and_what_the_new_data_do_not_show():
    first = learn_circuit(circuit(), labels="true_mode")
    table = circuit(1)
    moved = learn_switched(table | {"volts": table["volts"] + 0.05}, start=first)
    assert moved.mode_names == ("charging", "discharging")
    assert_allclose(thresholds(moved), [3.05, 4.05], atol=0.02)
    draining = {"volts": 3.9 * np.exp(-0.01 * np.arange(20)) + table["meter"][:20] % 0.003}
    partly = learn_switched(draining | {"source": table["source"][:20]}, start=first)
    assert_allclose(partly.stacked("offset")[0], first.stacked("offset")[0])
    assert [mode.guard for mode in partly.modes] == [mode.guard for mode in first.modes]


def test_the_iteration_limit_is_not_called_convergence():
    table = circuit()
    table["guess"] = np.random.default_rng(0).integers(2, size=1000)
    model = learn_circuit(table, labels="guess", max_iterations=1, guards=False)
    assert model.provenance["outcome"] == "iteration limit"


@pytest.mark.parametrize(
    "values", [np.zeros(50), np.full(50, 0.1), np.arange(50.0), np.arange(50) % 2]
)
def test_data_with_no_noise_give_a_valid_model(values):
    model = learn_switched({"x": values}, "x")
    assert_allclose(
        track_switched({"x": values}, model, horizon=1).columns["x_ahead"][:-1],
        values[1:],
        atol=1e-6,
    )


def test_too_little_data_is_refused():
    with pytest.raises(TooLittleDataError, match="3 steps"):
        learn_circuit(circuit(samples=4))
    with pytest.raises(TooLittleDataError, match="no two rows"):
        learn_switched({"x": [1, np.nan, 2, np.nan]}, "x")


def test_progress_is_reported_and_can_cancel():
    def cancel(stage, share):
        assert 0 <= share <= 1
        if stage == "fitting guards":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        learn_circuit(circuit(), progress=cancel)
