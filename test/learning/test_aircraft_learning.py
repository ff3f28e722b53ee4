from dataclasses import replace

import numpy as np
import pytest
from aircraft_cases import errors, rms, survey_model, surveys, track_of

import hybrid_estimation as he
from hybrid_estimation.automaton.aircraft import FEATURES
from hybrid_estimation.automaton.guards import LinearTerm
from hybrid_estimation.errors import LogError, SettingError, TooLittleDataError
from hybrid_estimation.learning.calibration import calibrated
from hybrid_estimation.learning.hazards import Examples, HazardProblem
from hybrid_estimation.simulation.scenarios import lawnmower, random_turns


def turn_rates(model):
    return {mode.name: mode.turn_rate for mode in model.automaton.modes}


def test_it_finds_the_modes_the_noise_and_the_field_edge():
    model = survey_model()
    assert turn_rates(model) == pytest.approx(
        {"straight": 0, "left": 1 / 3, "right": -1 / 3}, rel=0.03
    )
    assert model.automaton.noise.position == pytest.approx(3.0, rel=0.07)
    assert model.provenance["outcome"] == "converged"
    guard, x = model.automaton.modes[0].guard, np.arange(300.0, 500.0)
    rows = np.zeros((len(x), len(FEATURES)))
    rows[:, 0], rows[:, 1], rows[:, 2] = x, 240.0, 20.0
    rates = np.exp(guard.scorer(FEATURES).scores(rows)[:, guard.targets.index("left")])
    assert x[np.argmax(rates > 2)] == pytest.approx(410, abs=8)  # the edge, plus the roll's lag


def test_a_few_legs_show_that_the_turns_alternate():
    model = he.learn(track_of(lawnmower(0, n_legs=6)), features="dwell")
    left, right = (line for line in he.describe(model).splitlines() if "straight ->" in line)
    assert left.endswith("the last reversal was right")
    assert right.endswith("the last reversal was left")
    test = lawnmower(50, n_legs=6)
    assert errors(model, test)[1] < 0.35 * errors(replace(model, automaton=None), test)[1]


@pytest.mark.parametrize(("seed", "gnss_rate"), [(0, 5), (3, 5), (2, 10)])
def test_a_fused_survey_forecasts_whole_turns(seed, gnss_rate):
    flown, later = (
        he.simulate("lawnmower", legs=12, seed=k, gnss_rate=gnss_rate).log for k in (seed, 20)
    )
    model = he.learn(flown)
    assert 0.2 < model.roll_out < 0.7  # the simulated roll lags by 0.5 s
    assert he.evaluate(later, model).against_partner.value < 0.25


def test_the_order_of_flights_does_not_matter():
    assert he.learn(surveys()[::-1]) == survey_model()


def test_no_guard_wins_where_there_is_no_pattern():
    model = he.learn(
        [track_of(random_turns(seed, dwell=(10, 90), n_samples=400)) for seed in range(3)]
    )
    assert not model.automaton.features & {"x", "y"}
    test = random_turns(50, dwell=(10, 90))
    assert np.all(
        errors(model, test)
        < 1.04 * errors(replace(model, automaton=model.automaton.without_guards()), test)
    )


@pytest.mark.parametrize(
    ("speed", "radius", "dt", "noise"), [(3.0, 4.0, 0.2, 0.15), (150.0, 6000.0, 30.0, 40.0)]
)
def test_nothing_assumes_a_scale(speed, radius, dt, noise):
    metres, seconds = radius / 60, (radius / speed) / 3
    fine = lawnmower(0, n_legs=16, dt=dt / seconds, noise_std=noise / metres)
    model = he.learn(
        he.Track.from_arrays(np.arange(len(fine.modes)) * dt, fine.measurements * metres)
    )
    assert max(turn_rates(model).values()) == pytest.approx(speed / radius, rel=0.1)
    assert model.automaton.features


def test_irregular_stamps_gaps_and_outliers_change_little():
    rng, tracks = np.random.default_rng(0), []
    for track in surveys():
        track.position[rng.integers(len(track), size=4), :2] += rng.normal(0, 80, (4, 2))
        keep = rng.uniform(size=len(track)) < 0.7
        keep[150:185] = False
        tracks.append(track[keep])
    model = he.learn(tracks)
    assert turn_rates(model) == pytest.approx(turn_rates(survey_model()), rel=0.05)
    assert model.automaton.noise.dof < 20


def test_flights_from_different_take_off_points_share_one_field():
    field = he.Origin(-33.0, 151.0)
    tracks = [
        track_of(lawnmower(k), field).in_frame(he.Origin(-33.0 + 0.01 * k, 151.0 - 0.02 * k))
        for k in range(4)
    ]
    model = he.learn(tracks)
    assert (
        np.hypot(
            *(field.to_local([model.origin.latitude, model.origin.longitude, 0])[:2] - [200, 300])
        )
        < 100
    )
    assert errors(model, lawnmower(100), field)[1] < 25
    with pytest.raises(LogError, match="one frame"):
        he.learn([tracks[0], surveys()[0]])


def test_a_warm_start_keeps_names_and_guards_that_it_cannot_relearn():
    model = he.learn(track_of(lawnmower(50, n_legs=2)), start=survey_model())
    assert model.automaton.names[:3] == survey_model().automaton.names
    assert errors(model, lawnmower(100))[1] < 0.5 * errors(None, lawnmower(100))[1]
    with pytest.raises(SettingError, match="start from has 3"):
        he.learn(surveys(1), start=survey_model(), modes=5)


@pytest.mark.parametrize("count", [1, 2, 4])
def test_the_number_of_modes_can_be_given(count):
    assert len(he.learn(surveys(1), modes=count).automaton.modes) == count


@pytest.mark.parametrize("noise", [0.0, 0.3])
@pytest.mark.parametrize("modes", [None, 5])
def test_nothing_but_hover_gives_a_valid_model(noise, modes):
    hover = he.Track.from_arrays(
        np.arange(300) / 5, np.random.default_rng(0).normal(0, noise, (300, 2))
    )
    model = he.learn(hover, modes=modes)
    assert modes or model.automaton.names == ("hover",)
    assert model.provenance["mode_shares"]["hover"] > 0.5
    assert rms(he.track(hover, model).forecasts.positions[20:, :2]) < 1


def test_too_little_data_is_refused():
    with pytest.raises(TooLittleDataError, match="20 points"):
        he.learn(surveys(1)[0][:20])
    with pytest.raises(SettingError, match="did you mean 'guards'"):
        he.learn(surveys(1), gaurds=False)


def test_progress_rises_and_can_cancel():
    shares = []

    def watch(stage, share):
        shares.append(share)
        if stage == "guards":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        he.learn(surveys(2), progress=watch)
    assert len(shares) > 4 and shares == sorted(shares)


def test_wind_is_tracked_when_the_flights_have_some():
    winds = [(4.0, 0.0), (-2.0, 4.0), (0.0, -5.0), (1.0, 1.0)]
    model = he.learn([track_of(lawnmower(k, wind=wind)) for k, wind in enumerate(winds)])
    assert model.automaton.wind > 1 and survey_model().automaton.wind == 0
    test = lawnmower(100, wind=(3.0, -3.0))
    assert np.all(errors(model, test) < [0.65, 0.35] * errors(replace(model, automaton=None), test))


def test_a_multirotor_survey_gets_dashes_and_stops():
    logs = [he.simulate("multirotor", seed=k, fixes_only=True, gnss_noise=1).log for k in range(4)]
    model = he.learn(logs[:3])
    assert {"straight_east", "straight_west", "hover_after_east"} <= set(model.mode_names)
    assert he.evaluate(logs[3], model, horizon=5).against_partner.value < 0.55


def test_forecasts_lean_on_the_partner_only_where_the_automaton_misleads():
    model, flights = survey_model(), surveys()
    assert model.forecast_share == 1
    restless = replace(model.automaton.without_guards(), switch_rates=((0.4,) * 3,) * 3)
    wrong = replace(model, automaton=restless)
    mended = calibrated(wrong, flights)
    assert mended.forecast_share < 0.5
    assert errors(mended, lawnmower(50))[1] < errors(wrong, lawnmower(50))[1]
    partner_alone = errors(replace(model, automaton=None), lawnmower(50))[1]
    assert errors(replace(model, forecast_share=0), lawnmower(50))[1] == partner_alone


def test_hazards_match_scikit_learn():
    from sklearn.linear_model import LogisticRegression

    rng = np.random.default_rng(0)
    rows = rng.normal([100, 0], [30, 1], (2000, 2))
    fired = rng.uniform(size=2000) < 1 / (1 + np.exp(12 - 0.1 * rows[:, 0] + rows[:, 1]))
    steps = Examples(
        rows, np.full(2000, 0.5), 1.0 - fired, 1.0 * fired[:, None], np.zeros(2000, int)
    )
    problem = HazardProblem([LinearTerm(("a", "b"))], ("a", "b"), steps)
    guard = problem.guard(problem.fit(1e-6, problem.unguarded), ["next"], 0.0)
    peer = LogisticRegression(C=1e9, solver="newton-cholesky").fit(rows, fired)
    np.testing.assert_allclose(np.ravel(guard.terms[0].weights), peer.coef_[0], rtol=0.02)
    assert guard.bias[0] + np.log(0.5) == pytest.approx(peer.intercept_[0], rel=0.02)
