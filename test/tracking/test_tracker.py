import json
import logging
from dataclasses import replace

import numpy as np
import pytest
from aircraft_cases import errors, rms, survey_model, track_of

import hybrid_estimation as he
from hybrid_estimation.automaton.aircraft import Automaton, Mode
from hybrid_estimation.errors import InputError, ModelError
from hybrid_estimation.simulation.scenarios import lawnmower, random_turns

FLIGHT = lawnmower(100)
TURNS = np.flatnonzero(np.diff(FLIGHT.modes))[::2] + 1
FIELD = he.Origin(60.0, 179.99)


def run(model, track):
    return he.Tracker(model).run(track)


def test_guards_halve_the_velocity_error_on_other_flights():
    tests = [lawnmower(seed) for seed in range(100, 104)]
    guarded, plain = (
        np.mean([errors(survey_model(g), s) for s in tests], axis=0) for g in (True, False)
    )
    assert guarded[0] < 0.5 * plain[0]
    assert guarded[1] < 0.2 * plain[1]


def test_streaming_gives_the_batch_and_the_past_alone_decides():
    track, tracker = track_of(FLIGHT), he.Tracker(survey_model())
    estimates, forecasts = run(survey_model(), track)
    for k, point in enumerate(track[:120].points()):
        np.testing.assert_array_equal(tracker.update(point).values, estimates.values[k])
        np.testing.assert_array_equal(tracker.forecast().values[-1], forecasts.values[k])


def test_a_restored_tracker_carries_on_exactly():
    track, first, second = track_of(FLIGHT), he.Tracker(survey_model()), he.Tracker(survey_model())
    first.run(track[:150])
    second.restore(json.loads(json.dumps(first.snapshot())))
    np.testing.assert_array_equal(
        first.run(track[150:])[0].values, second.run(track[150:])[0].values
    )
    with pytest.raises(ModelError, match="snapshot"):
        he.Tracker().restore(first.snapshot())


def test_it_says_when_the_next_turn_comes():
    tracker = he.Tracker(survey_model())
    tracker.run(track_of(FLIGHT)[: TURNS[2] - 30])
    assert tracker.forecast().switch_probability < 0.1
    tracker.run(track_of(FLIGHT)[TURNS[2] - 30 : TURNS[2] - 10])
    assert tracker.forecast().switch_probability > 0.9
    assert tracker.forecast().switch_time == pytest.approx(5.0, abs=0.6)


def test_it_coasts_through_a_dropout_along_the_pattern():
    tracker, last = he.Tracker(survey_model()), TURNS[2] - 6
    tracker.run(track_of(FLIGHT)[:last])
    coasted = tracker.update(he.TrackPoint(int((last + 29) * 0.5e9), (np.nan,) * 3))
    assert np.linalg.norm(coasted.position[:2] - FLIGHT.states[last + 29, :2]) < 25


@pytest.mark.parametrize("model", [None, survey_model])
@pytest.mark.parametrize("wild", [3e3, 1e11, 1e308, np.inf, np.nan])
def test_one_wild_fix_costs_nothing(model, wild):
    model, track = model and model(), track_of(FLIGHT)
    clean = run(model, track)[0]
    track.position[80, 0] = wild
    estimates, forecasts = run(model, track)
    assert np.isfinite(estimates.values).all() and np.isfinite(forecasts.values).all()
    np.testing.assert_allclose(estimates.probabilities.sum(axis=1), 1)
    assert np.abs(estimates.position - clean.position).max() < 4


def test_any_nonsense_in_any_field_leaves_the_output_finite():
    rng, tracker = np.random.default_rng(0), he.Tracker(survey_model())
    nonsense = [np.nan, np.inf, -np.inf, 0.0, -1.0, 1e308, 1e11, -1e11, 1e-300]
    for k, state in enumerate(np.tile(FLIGHT.states, (6, 1))):
        values = np.r_[state[:2], 50, state[2:], 0, np.ones(6), 0.0, 0.0]
        values[rng.integers(14, size=2 * (k > 0))] = rng.choice(nonsense, 2 * (k > 0))
        vectors = map(tuple, values[:12].reshape(4, 3))
        estimate = tracker.update(he.TrackPoint(k * 500_000_000, *vectors, values[12]), values[13])
        assert np.isfinite(estimate.values).all()
        assert k % 20 or np.isfinite(tracker.forecast().values).all()


def test_it_recovers_from_a_lasting_jump():
    track = track_of(FLIGHT)
    track.position[75:, 1] += 500
    estimates = run(survey_model(), track)[0]
    assert rms((estimates.position - track.position)[85:, :2]) < 5


def test_an_impossible_mode_is_still_found():
    model = survey_model(False)
    stuck = replace(model, automaton=replace(model.automaton, switch_rates=((0.0,) * 3,) * 3))
    estimates = run(stuck, track_of(FLIGHT))[0]
    assert np.isfinite(estimates.values).all()
    assert list(estimates.mode[TURNS + 12]) == ["left", "right", "left", "right", "left"]


def test_stragglers_are_dropped_but_a_clock_that_went_back_is_followed():
    tracker, points = he.Tracker(), list(track_of(FLIGHT).points())
    first = [tracker.update(point) for point in points[:30]]
    assert tracker.update(points[5]) is None
    assert tracker.update(points[30]) is not None
    assert [tracker.update(point) is None for point in points[:4]] == [True, True, False, False]
    again = [tracker.update(point._replace(segment=7)) for point in points[:30]]
    np.testing.assert_array_equal(again[-1].values, first[-1].values)


@pytest.mark.parametrize(
    "scenario", [lawnmower(5, origin=(170.0, 0.0)), lawnmower(6, heading=1.0), random_turns(7)]
)
def test_off_the_pattern_trust_falls_and_little_is_lost(scenario):
    alone = errors(replace(survey_model(), automaton=None), scenario)
    assert np.all(errors(survey_model(), scenario) < 1.15 * alone)
    assert run(survey_model(), track_of(scenario))[0].trust[:100].min() < 0.3


def test_misfit_rises_in_a_manoeuvre_that_no_mode_has():
    usual = run(survey_model(), track_of(FLIGHT))[0].misfit
    tight = run(survey_model(), track_of(lawnmower(1, turn_radius=15.0, roll_lag=0.1)))[0].misfit
    assert usual.mean() < 0.08
    assert tight.max() > 0.5


@pytest.mark.parametrize("dt", [1.0, 0.1])
def test_a_model_serves_other_rates(dt):
    scenario = lawnmower(101, dt=dt)
    guarded, plain = (errors(survey_model(g), scenario, start=round(5 / dt)) for g in (True, False))
    assert np.all(guarded < [0.6, 0.25] * plain)


def test_position_guards_follow_the_field_across_frames(caplog):
    model, elsewhere = replace(survey_model(), origin=FIELD), he.Origin(60.02, -179.9)
    at_home = run(model, track_of(FLIGHT, FIELD))[0]
    away = run(model, track_of(FLIGHT, FIELD).in_frame(elsewhere))[0]
    np.testing.assert_allclose(away.probabilities[10:], at_home.probabilities[10:], atol=0.02)
    with caplog.at_level(logging.WARNING):
        untied = run(model, track_of(FLIGHT))[1]
    assert "Position guards are left out" in caplog.text
    assert untied.switch_probabilities[TURNS[0] - 8] < 0.7


def test_a_swap_does_not_move_the_track():
    track, tracker = track_of(FLIGHT), he.Tracker()
    before = tracker.run(track[:140])[0]
    tracker.set_model(survey_model())
    after = tracker.run(track[140:])[0]
    step = after.position[0] - before.position[-1] - 0.5 * before.velocity[-1]
    assert np.linalg.norm(step) < 4
    assert rms(after.velocity[20:, :2] - FLIGHT.states[160:, 2:]) < 1.0


def test_height_is_tracked_and_forecast():
    t = np.arange(0, 60, 0.5)
    truth = np.column_stack([20 * t, 0 * t, 100 + 2 * t])
    estimates, forecasts = run(
        None, he.Track.from_arrays(t, truth + np.random.default_rng(0).normal(size=truth.shape))
    )
    assert estimates.velocity[40:, 2].mean() == pytest.approx(2, abs=0.3)
    assert np.mean(forecasts.positions[40:, 2] - truth[40:, 2]) == pytest.approx(17, abs=4)


def test_a_forecast_in_one_mode_has_the_closed_form_mean_and_variance():
    model = survey_model()
    only = Automaton(
        (Mode("left", 0.2, along_noise=0.5, cross_noise=0.5),), ((0.0,),), model.automaton.noise
    )
    t = np.arange(0, 100, 0.5)
    circle = 100 * np.column_stack([np.sin(0.2 * t), -np.cos(0.2 * t)])
    tracker = he.Tracker(
        replace(model, automaton=only, forecast_spread=1.0, partner_spread=1.0),
        he.TrackingSettings(futures=2048),
    )
    tracker.run(he.Track.from_arrays(t, circle), forecast_every=0)
    ahead = tracker.forecast(8.0)
    angles = 0.2 * (t[-1] + ahead.times)
    np.testing.assert_allclose(
        ahead.positions[:, :2], 100 * np.column_stack([np.sin(angles), -np.cos(angles)]), atol=0.5
    )
    coasted = tracker.update(he.TrackPoint(round((t[-1] + 8) * 1e9), (np.nan,) * 3))
    assert np.trace(ahead.covariances[-1, :2, :2]) == pytest.approx(
        np.trace(coasted.covariance[:2, :2]), rel=0.1
    )


def test_a_reported_covariance_weighs_a_fix():
    tracker, moves = he.Tracker(survey_model()), []
    tracker.run(track_of(FLIGHT)[:30])
    saved, (x, y) = tracker.snapshot(), FLIGHT.states[30, :2]
    for variance in (np.nan, 900.0):
        tracker.restore(saved)
        moves.append(
            tracker.update(
                he.TrackPoint(15_000_000_000, (x, y + 8, 0), position_variance=(variance,) * 3)
            ).position[1]
            - y
        )
    assert abs(moves[1]) < 0.7 * abs(moves[0])


def test_there_is_no_forecast_before_a_fix():
    tracker = he.Tracker()
    assert tracker.update(he.TrackPoint(0, (np.nan,) * 3)) is None
    with pytest.raises(InputError, match="first fix"):
        tracker.forecast()
