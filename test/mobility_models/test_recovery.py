"""Estimators find the parameters of series drawn from their own models."""

import pickle
import tracemalloc

import numpy as np
import pytest
from mobility_cases import EVERY, PAPER, PAPERS_START, SMOOTH_TURN, EveryCoefficient, observations
from scipy import stats
from scipy.optimize import minimize

from hybrid_estimation.errors import ModelError
from hybrid_estimation.mobility_models.catalogue import MODELS, RandomDirection
from hybrid_estimation.mobility_models.estimating import boundaries, estimate_offline
from hybrid_estimation.mobility_models.model import Coefficients
from hybrid_estimation.mobility_models.offline import fit_offline
from hybrid_estimation.mobility_models.online import OnlineEm
from hybrid_estimation.mobility_models.sampling import draw_series
from hybrid_estimation.mobility_models.smoothers import ConjugateSmoother
from hybrid_estimation.mobility_models.starting import Problem
from hybrid_estimation.settings.mobility import MOBILITY_MODELS, MobilitySettings

DIRECTION = {
    "east_pull": 0.8, "north_pull": -0.4, "speed": 20.0, "speed_spread": 0.2, "lambda": 6.0,
    "noise": 2.0,
}  # fmt: skip
CIRCULAR = {
    "radius": 60.0, "radius_spread": 0.3, "speed": 20.0, "speed_spread": 0.15, "jitter": 0.08,
    "radius_noise": 5.0, "speed_noise": 1.0,
}  # fmt: skip
CASES = {
    "smooth-turn": (SMOOTH_TURN, PAPER, 20_000),
    "two rates": (MODELS["smooth-turn-two-rates"], PAPER | {"repeat": 0.6}, 20_000),
    "direction": (MODELS["random-direction"], DIRECTION, 1500),
    "circular": (MODELS["semi-random-circular"], CIRCULAR, 1200),
    "with inputs": (EveryCoefficient(), EVERY, 2000),
}


def assert_near(fit, truth, errors=4.0):
    for name, value in truth.items():
        assert abs(fit.values[name] - value) < errors * fit.errors[name], name
        assert fit.errors[name] < 0.3 * abs(value), name


def online(data, model=SMOOTH_TURN, start=PAPERS_START, **settings):
    estimator = OnlineEm(Problem(model, start), data.period, MobilitySettings(**settings))
    estimator.add(data)
    return estimator


@pytest.mark.parametrize("case", CASES)
def test_offline_recovers_each_model(case):
    model, truth, samples = CASES[case]
    data = observations(model, truth, [samples // 2] * 2)
    assert_near(fit_offline(Problem(model), data, MobilitySettings(starts=2)), truth)


@pytest.mark.parametrize(
    "settings",
    [{}, {"warm_up": 0}, {"online_form": "particles"}],
    ids=["warm", "cold", "particles"],
)
def test_online_recovers_smooth_turn_from_the_papers_start(settings):
    assert_near(online(observations(SMOOTH_TURN, PAPER, [20_000]), **settings).estimate(), PAPER)


@pytest.mark.parametrize("case", ["direction", "circular", "with inputs"])
def test_particles_recover_the_other_models(case):
    model, truth, _ = CASES[case]
    found = online(
        observations(model, truth, [4000]), model, {}, online_form="particles"
    ).estimate()
    for name, value in truth.items():
        assert found.values[name] == pytest.approx(value, rel=0.2, abs=0.25 * ("pull" in name))


def test_online_is_as_good_as_a_batch_fit_of_the_same_samples():
    data = observations(SMOOTH_TURN, PAPER | {"noise": 5e-4}, [20_000])
    batch, found = (
        fit_offline(Problem(SMOOTH_TURN), data, MobilitySettings()),
        online(data).estimate(),
    )
    assert_near(found, batch.values, errors=0.7)
    assert found.errors == pytest.approx(batch.errors, rel=0.25)


def test_online_does_not_depend_on_the_portions_or_on_being_read():
    data = observations(SMOOTH_TURN, PAPER, [900, 1600])
    estimator = online(data[:0])
    for row in range(0, len(data), 333):
        estimator.add(data[row : row + 333])
        estimator.estimate()
    assert estimator.estimate() == online(data).estimate()


def test_online_memory_does_not_grow():
    data = observations(SMOOTH_TURN, PAPER, [5000])
    estimator = online(data)
    tracemalloc.start()
    sizes = []
    for _ in range(4):
        estimator.add(data)
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[-1] < sizes[0] + 20_000


@pytest.mark.parametrize("form", ["exact", "particles"])
def test_forgetting_follows_a_change_of_pilot(form):
    later = PAPER | {"mu": -1e-3, "lambda": 12.0}
    found = {}
    for memory in (None, 1500.0):
        estimator = online(
            observations(SMOOTH_TURN, PAPER, [6000]), memory=memory, online_form=form
        )
        estimator.add(observations(SMOOTH_TURN, later, [12_000]))
        found[memory] = estimator.estimate().values
    assert found[1500.0] == pytest.approx(later, rel=0.2)
    assert abs(found[None]["mu"]) < 5e-4


def test_the_fit_is_the_maximum_within_its_bounds():
    data = observations(SMOOTH_TURN, PAPER, [600])
    bounds = {"lambda": (8.0, np.inf), "noise": (3e-4, 3e-4)}
    fit = fit_offline(Problem(SMOOTH_TURN, PAPERS_START, bounds), data, MobilitySettings())
    smoother = ConjugateSmoother(SMOOTH_TURN, data, 0.0)

    def cost(x):
        trial = PAPER | {"mu": x[0] * 1e-3, "sigma": x[1] * 1e-3, "lambda": x[2]}
        return -smoother.expect(trial).log_likelihood

    best = minimize(cost, [1, 1, 10], method="Nelder-Mead", bounds=[(0, 2), (0.1, 2), (8, 50)])
    assert fit.posterior.log_likelihood == pytest.approx(-best.fun, abs=1e-3)
    assert (fit.values["lambda"], fit.values["noise"]) == (pytest.approx(8.0), 3e-4)
    assert np.isnan(fit.errors["lambda"])
    assert fit.errors["noise"] == 0


def test_intervals_cover_the_truth():
    covered = []
    for seed in range(40):
        data = observations(SMOOTH_TURN, PAPER, [2000], seed)
        fit = fit_offline(Problem(SMOOTH_TURN, PAPERS_START), data, MobilitySettings(starts=1))
        covered += [low < PAPER[name] < high for name, (low, high) in fit.intervals.items()]
    assert 0.89 < np.mean(covered) < 0.995


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_the_fit_has_no_preferred_scale(scale):
    data = observations(SMOOTH_TURN, PAPER, [1500])
    plain = fit_offline(Problem(SMOOTH_TURN), data, MobilitySettings()).values
    data.values[:] *= scale
    scaled = fit_offline(Problem(SMOOTH_TURN), data, MobilitySettings()).values
    expected = {name: x * (1 if name == "lambda" else scale) for name, x in plain.items()}
    assert scaled == pytest.approx(expected, rel=2e-3)


def test_equal_samples_from_coarse_rounding_do_not_pass_for_zero_noise():
    data = observations(SMOOTH_TURN, PAPER | {"noise": 1.5e-4}, [3000])
    data.values[:] = np.round(data.values / 5e-4) * 5e-4
    fit = fit_offline(Problem(SMOOTH_TURN), data, MobilitySettings())
    assert fit.values["noise"] == pytest.approx(np.hypot(1.5e-4, 5e-4 / 12**0.5), rel=0.2)
    assert fit.values["lambda"] == pytest.approx(PAPER["lambda"], rel=0.3)


def test_a_true_model_raises_no_doubt_and_smoothed_curvature_does():
    data = observations(SMOOTH_TURN, PAPER | {"noise": 1e-4}, [3000])
    sound = estimate_offline(Problem(SMOOTH_TURN), data, MobilitySettings())
    assert not sound.doubts
    assert sound.lambda_range == sound.intervals["lambda"]
    data.values[:, 0] = np.convolve(data.values[:, 0], np.ones(5) / 5, "same")
    blurred = estimate_offline(Problem(SMOOTH_TURN), data, MobilitySettings())
    assert len(blurred.doubts) == 2
    assert blurred.lambda_range[1] > 1.3 * blurred.lambda_range[0]
    assert blurred.describe().startswith("Manoeuvres last")
    assert pickle.loads(pickle.dumps(blurred)).describe() == blurred.describe()


def test_segmentation_finds_the_switches_at_low_noise():
    values = PAPER | {"noise": 1e-5}
    draw = draw_series(SMOOTH_TURN, values, 3000, 1.0, np.random.default_rng(0))
    data = observations(SMOOTH_TURN, values, [3000])
    data.values[:] = draw.observed
    columns = estimate_offline(Problem(SMOOTH_TURN), data, MobilitySettings()).columns
    assert np.mean((np.diff(columns["manoeuvre"], prepend=-1) > 0) == draw.switched) > 0.985
    assert boundaries(np.array([1, 0, 0.2, 0.3, 0.1, 0, 0.3])).tolist() == [1, 0, 0, 1, 0, 0, 0]


def test_durations_follow_their_laws():
    rng = np.random.default_rng(0)
    turns = draw_series(SMOOTH_TURN, PAPER, 100_000, 0.5, rng)
    assert turns.switched.mean() == pytest.approx(1 - np.exp(-0.5 / 5), rel=0.04)
    laps = draw_series(MODELS["semi-random-circular"], CIRCULAR, 100_000, 0.1, rng)
    starts = np.flatnonzero(laps.switched)
    radius, speed = laps.characteristic[starts[:-1]].T
    circles = np.diff(starts) * 0.1 * speed / (2 * np.pi * radius)
    assert stats.kstest(np.log(circles), stats.norm(0, 0.08).cdf).pvalue > 0.001


def test_a_coefficient_of_the_wrong_shape_is_named():
    class Faulty(RandomDirection):
        def coefficients(self, z, switched):
            return Coefficients(H=z, C=np.ones((3, 2)))

    data = observations(MODELS["random-direction"], DIRECTION, [100])
    with pytest.raises(ModelError, match=r"C of .* must have shape \(2, 2\)"):
        fit_offline(Problem(Faulty()), data, MobilitySettings())


def test_the_command_offers_every_shipped_model():
    assert tuple(MODELS) == MOBILITY_MODELS
