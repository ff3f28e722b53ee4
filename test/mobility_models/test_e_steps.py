"""Each E-step against the enumeration of every switch pattern."""

import numpy as np
import pytest
from mobility_cases import (
    EVERY,
    PAPER,
    SMOOTH_TURN,
    EveryCoefficient,
    enumerate_patterns,
    observations,
    packed,
)
from scipy import stats
from scipy.special import logsumexp

import hybrid_estimation as he
from hybrid_estimation.kernels.changepoints import RunLengths
from hybrid_estimation.kernels.particles import resample, reweigh
from hybrid_estimation.mobility_models.catalogue import MODELS
from hybrid_estimation.mobility_models.filters import ParticleFilter, RunLengthFilter
from hybrid_estimation.mobility_models.parameters import Coordinates
from hybrid_estimation.mobility_models.smoothers import ConjugateSmoother, GridSmoother
from hybrid_estimation.mobility_models.statistics import Statistics

TWO_RATES = MODELS["smooth-turn-two-rates"]


def normal_answer(values, data):
    g0 = 1 - np.exp(-data.period / values["lambda"])
    mu, sigma, noise, g1 = values["mu"], values["sigma"], values["noise"], values["repeat"]

    def manoeuvre(start, end, ended):
        y, n = data.values[start:end, 0], end - start
        covariance = noise**2 * np.eye(n) + sigma**2
        weight = stats.multivariate_normal.logpdf(y, np.full(n, mu), covariance)
        hazards = np.array([g1] + [g0] * (n - 1))
        weight += np.log(1 - hazards[:-1]).sum() + ended * np.log(hazards[-1])
        variance = 1 / (sigma**-2 + n * noise**-2)
        level = variance * (mu / sigma**2 + y.sum() / noise**2)
        squares = ((y - level) ** 2).sum() + n * variance
        return weight, [1, ended or n > 1, ended and n == 1, level, level**2 + variance, squares]

    return enumerate_patterns(data.first, manoeuvre)


def general_answer(model, values, data, nodes):
    prior = stats.norm.logpdf(nodes, values["level"], values["spread"])
    prior -= logsumexp(prior)
    noise = np.array([values["p_noise"], values["q_noise"]])

    def given(z, start, end, ended):
        z, x, weight, squares = np.array([[z]]), np.zeros(2), 0.0, 0.0
        for t in range(start, end):
            c = model.coefficients(z, t == start)
            a, f, h, cc, d, g = (np.squeeze(m) for m in (c.A, c.F, c.H, c.C, c.D, c.G))
            x = (a @ x if t > start else 0) + f * data.inputs[t] + h
            w = np.linalg.solve(d, data.values[t] - cc @ x - g * data.inputs[t])
            weight -= np.sum(w**2 / noise**2 + np.log(2 * np.pi * noise**2)) / 2
            weight -= np.log(np.linalg.det(d))
            squares += w**2
        law, n = stats.lognorm(values["jitter"], scale=model.nominal_duration(z)[0]), end - start
        lasted = (law.sf(n - 0.5) if n > 1 else 1) - ended * law.sf(n + 0.5)
        return [weight + np.log(lasted), z[0, 0], z[0, 0] ** 2, *squares]

    def manoeuvre(start, end, ended):
        table = np.array([given(z, start, end, ended) for z in nodes])
        weight, n = logsumexp(prior + table[:, 0]), end - start
        posterior = np.exp(prior + table[:, 0] - weight)
        return weight, [1, ended or n > 1, ended and n == 1, *(posterior @ table[:, 1:])]

    return enumerate_patterns(data.first, manoeuvre)


@pytest.mark.parametrize("lengths", [[12], [1], [5, 1, 6]])
@pytest.mark.parametrize(("noise", "repeat"), [(5e-5, 0.18), (5e-4, 0.6), (2e-3, 0.01)])
def test_run_lengths_equal_enumeration(lengths, noise, repeat):
    values = PAPER | {"noise": noise, "repeat": repeat}
    data = observations(TWO_RATES, values, lengths, seed=len(lengths), period=0.7)
    likelihood, switches, statistics = normal_answer(values, data)
    found = ConjugateSmoother(TWO_RATES, data, pruning=0.0).expect(values, switches=True)
    assert found.log_likelihood == pytest.approx(likelihood, abs=1e-10)
    assert found.switch_probability == pytest.approx(switches, abs=1e-10)
    assert packed(found.statistics) == pytest.approx(statistics, rel=1e-9, abs=1e-14)


@pytest.mark.parametrize("lengths", [[9], [4, 1, 4]])
def test_grid_equals_enumeration_with_every_coefficient_in_use(lengths):
    model, nodes = EveryCoefficient(), np.linspace(-1, 3, 14)
    data = observations(model, EVERY, lengths)
    likelihood, switches, statistics = general_answer(model, EVERY, data, nodes)
    smoother = GridSmoother(model, data, 0.0, [nodes])
    smoother._table.nominal[-1] = 6.0  # undo the rounding of nominal durations
    found = smoother.expect(EVERY)
    assert found.log_likelihood == pytest.approx(likelihood, abs=1e-9)
    assert found.switch_probability == pytest.approx(switches, abs=1e-9)
    assert packed(found.statistics) == pytest.approx(statistics, rel=1e-8)


def test_a_fine_grid_agrees_with_the_closed_form():
    values = PAPER | {"repeat": 0.4}
    data = observations(TWO_RATES, values, [300, 200])
    exact = ConjugateSmoother(TWO_RATES, data, 0.0).expect(values, switches=True)
    grid = GridSmoother(TWO_RATES, data, 1e-10, [np.linspace(-3e-3, 5e-3, 300)]).expect(values)
    assert grid.log_likelihood == pytest.approx(exact.log_likelihood, abs=1e-4)
    assert grid.switch_probability == pytest.approx(exact.switch_probability, abs=1e-4)
    assert grid.objective(values | {"lambda": 3.0}) - grid.objective(values) == pytest.approx(
        exact.objective(values | {"lambda": 3.0}) - exact.objective(values), abs=1e-3
    )


@pytest.mark.parametrize("conjugate", [True, False])
def test_the_objective_has_the_gradient_of_the_likelihood(conjugate):
    model, values = (
        (TWO_RATES, PAPER | {"repeat": 0.4}) if conjugate else (EveryCoefficient(), EVERY)
    )
    data = observations(model, values, [150, 50])
    grid = [np.linspace(-2, 4, 40)]
    smoother = (
        ConjugateSmoother(model, data, 0) if conjugate else GridSmoother(model, data, 0, grid)
    )
    coordinates = Coordinates(model.parameters, values, {})
    here = coordinates.vector(values)
    numeric = coordinates.gradient(lambda trial: smoother.expect(trial).log_likelihood, here)
    analytic = coordinates.gradient(smoother.expect(values).objective, here)
    assert analytic == pytest.approx(numeric, abs=1e-4)


@pytest.mark.parametrize("noise", [1e-4, 5e-4])
def test_pruning_costs_about_what_it_reports(noise):
    values = PAPER | {"noise": noise}
    data = observations(SMOOTH_TURN, values, [1000])
    whole, pruned = (
        ConjugateSmoother(SMOOTH_TURN, data, pruning).expect(values, switches=True)
        for pruning in (0.0, 1e-8)
    )
    assert 0 < whole.log_likelihood - pruned.log_likelihood < 10 * pruned.pruned < 1e-4
    assert pruned.switch_probability == pytest.approx(whole.switch_probability, abs=1e-4)


def test_live_runs_stay_bounded_through_one_endless_manoeuvre():
    runs, samples = RunLengths(1e-8, 64), np.random.default_rng(0).normal(3, 0.1, 5000)
    runs.tune(0, 2, 0.1, 1e-4, 1e-4)
    sums, _ = runs.advance(samples, np.zeros(5000, bool))
    assert runs.live <= 64
    assert sums[0] == pytest.approx(1, abs=0.1)


def test_a_wild_outlier_is_a_manoeuvre_of_its_own():
    data = observations(SMOOTH_TURN, PAPER, [200])
    data.values[100] = 50.0
    found = ConjugateSmoother(SMOOTH_TURN, data, 1e-8).expect(PAPER, switches=True)
    assert found.switch_probability[100:102] == pytest.approx(1, abs=1e-4)
    assert np.isfinite([found.log_likelihood, *packed(found.statistics)]).all()


def test_blocks_add_up_to_the_whole():
    data, online = observations(SMOOTH_TURN, PAPER, [70, 1, 130]), RunLengthFilter(SMOOTH_TURN, 0)
    parts = sum(online.advance(PAPER, data[i : i + 7]) for i in range(0, len(data), 7))
    assert parts == pytest.approx(RunLengthFilter(SMOOTH_TURN, 0).advance(PAPER, data), rel=1e-9)


@pytest.mark.parametrize("conjugate", [True, False])
def test_particles_approach_the_exact_answer(conjugate):
    model, values = (
        (TWO_RATES, PAPER | {"repeat": 0.4}) if conjugate else (EveryCoefficient(), EVERY)
    )
    data = observations(model, values, [25, 1, 14], seed=1)
    axis = model.laws[0].nodes(values, 300)
    exact = GridSmoother(model, data, 1e-12, [axis]).expect(values)
    particles = ParticleFilter(model, values, 40_000)
    vector = sum(particles.advance(values, data[i : i + 13]) for i in range(0, len(data), 13))
    found = Statistics.read(model, 1.0, vector)
    assert particles.log_likelihood == pytest.approx(exact.log_likelihood, abs=0.2)
    assert packed(found) == pytest.approx(packed(exact.statistics), rel=0.06, abs=1e-9)
    if not conjugate:
        assert found.durations[-1] == pytest.approx(exact.statistics.durations[-1], rel=0.06)


def test_particles_reach_a_turn_far_out_in_the_tail():
    values = {"mu": 0.0, "sigma": 1.0, "lambda": 10.0, "noise": 0.2}
    levels = np.repeat([0.5, 5.5, -1.0], 10)
    data = he.Observations.from_array(np.random.default_rng(0).normal(levels, 0.2))
    exact = ConjugateSmoother(SMOOTH_TURN, data).expect(values)
    particles = ParticleFilter(SMOOTH_TURN, values, 20_000)
    found = Statistics.read(SMOOTH_TURN, 1.0, particles.advance(values, data))
    assert particles.log_likelihood == pytest.approx(exact.log_likelihood, abs=1)
    assert packed(found) == pytest.approx(packed(exact.statistics), rel=0.06, abs=0.02)


def test_particles_do_not_mend_a_poor_guess_by_a_switch_that_cannot_have_been():
    values = {"radius": 100.0, "radius_spread": 0.3, "speed": 20.0, "speed_spread": 0.15}
    values |= {"jitter": 0.05, "radius_noise": 0.3, "speed_noise": 0.05}
    half_a_circle = he.Observations.from_array(np.tile([100.0, 20.0], (15, 1)))
    for seed in range(5):
        particles = ParticleFilter("semi-random-circular", values, 200, seed)
        found = Statistics.read(particles.model, 1.0, particles.advance(values, half_a_circle))
        assert found.manoeuvres == pytest.approx(1)


@pytest.mark.parametrize("count", [1, 7, 1000])
def test_weights_and_resampling_match_their_definitions(count):
    rng = np.random.default_rng(count)
    sizes, exponents = rng.integers(1, 5, count), 5000 + rng.exponential(3, count)
    before, family = rng.dirichlet(np.ones(count)) / sizes, np.repeat(np.arange(count), sizes)
    weights, log_total, effective = reweigh(before, sizes, exponents)
    assert log_total == pytest.approx(logsumexp(-exponents[family], b=before[family]), abs=1e-9)
    assert weights == pytest.approx(before * np.exp(-exponents - log_total), rel=1e-9)
    assert effective == pytest.approx(1 / np.sum(weights[family] ** 2))
    places = (np.arange(len(family)) + 0.3) / len(family)
    parents = family[np.searchsorted(np.cumsum(weights[family]), places)]
    assert resample(weights, sizes, 0.3).tolist() == np.bincount(parents, minlength=count).tolist()


@pytest.mark.parametrize("mean_duration", [0.4, 5.0, 3000.0])
@pytest.mark.parametrize("resample_below", [0.0, 1.0])
def test_particles_that_learn_nothing_switch_at_the_prior_rate(mean_duration, resample_below):
    values = PAPER | {"lambda": mean_duration, "noise": 1e3}
    particles = ParticleFilter(SMOOTH_TURN, values, 20_001, resample_below=resample_below)
    vector = particles.advance(values, observations(SMOOTH_TURN, values, [101]))
    expected = -100 * np.expm1(-1 / mean_duration)
    switches = Statistics.read(SMOOTH_TURN, 1.0, vector).durations.ended
    assert switches == pytest.approx(expected, abs=4 * np.sqrt(expected / 20_001))
    assert particles.sizes.sum() == 20_001


def test_the_exported_e_steps_take_a_models_name_and_an_array():
    values = {"mu": 0.0, "sigma": 0.02, "lambda": 8.0, "noise": 0.002}
    data = he.Observations.from_array([0.001, -0.001, 0.0, 0.021, 0.019, 0.02])
    exact = he.ConjugateSmoother("smooth-turn", data).expect(values, switches=True)
    assert np.flatnonzero(exact.switch_probability > 0.5).tolist() == [0, 3]
    cloud = he.ParticleFilter("smooth-turn", values, 200_000)
    cloud.advance(values, data)
    assert cloud.log_likelihood == pytest.approx(exact.log_likelihood, abs=0.15)
    with pytest.raises(he.InputError, match="finite"):
        he.Observations.from_array([0.0, np.nan])
    with pytest.raises(he.InputError, match="not conjugate"):
        he.ConjugateSmoother("random-direction", data)


def test_kernels_refuse_what_they_cannot_read():
    runs = RunLengths(0, 16)
    with pytest.raises(ValueError, match="tune"):
        runs.advance([1.0], [True])
    runs.tune(0, 1, 1, 0.1, 0.1)
    with pytest.raises(ValueError, match="one length"):
        runs.advance([1.0, 2.0], [True])
    with pytest.raises(ValueError, match="finite"):
        runs.advance([np.nan], [True])
    with pytest.raises(ValueError, match="probabilities"):
        resample([2.0, -1.0], [1, 1], 0.5)
