import pickle
from dataclasses import replace

import numpy as np
import pytest
from aircraft_cases import errors, survey_model, track_of

import hybrid_estimation as he
from hybrid_estimation.simulation.scenarios import lawnmower


def feed(learner, track):
    for start in range(0, len(track), 40):
        learner.add(track[start : start + 40])
    return {mode.name: mode.turn_rate for mode in learner.model.automaton.modes}


def test_a_first_time_survey_is_learned_in_flight_from_the_past_alone():
    flight = lawnmower(7, n_legs=16, heading=2.0)
    half = len(flight.modes) // 2
    assert (
        errors(None, flight, start=half, online=True)[1] < 0.4 * errors(None, flight, start=half)[1]
    )
    whole, part = (he.track(track_of(flight)[:end], online=True).columns for end in (420, 300))
    assert list(whole) == list(part)
    for name, column in part.items():
        np.testing.assert_array_equal(column, whole[name][:300])


def test_online_em_follows_a_changed_turn_rate_and_field():
    learner, changed = he.OnlineLearner(survey_model()), {"turn_radius": 50.0, "leg_length": 300.0}
    rates = feed(learner, track_of(lawnmower(1, n_legs=40, **changed)))
    assert rates == pytest.approx({"straight": 0, "left": 0.4, "right": -0.4}, rel=0.07)
    test = lawnmower(100, **changed)
    assert errors(learner.model, test)[1] < 0.5 * errors(survey_model(), test)[1]


def test_ten_minutes_of_hover_do_not_erase_the_turns():
    learner = he.OnlineLearner(survey_model())
    before = feed(learner, track_of(lawnmower(1, n_legs=12)))
    hover = he.Track.from_arrays(
        1000 + np.arange(1200) / 2, np.random.default_rng(0).normal(200, 3, (1200, 2))
    )
    assert feed(learner, replace(hover, segment=hover.segment + 1)) == pytest.approx(
        before, rel=0.02
    )
    assert errors(learner.model, lawnmower(100))[1] < 25


def test_memory_stops_growing(monkeypatch):
    monkeypatch.setattr("hybrid_estimation.learning.online._RECENT_POINTS", 400)
    learner, sizes = he.OnlineLearner(survey_model(), he.LearningSettings(features="linear")), []
    for seed in range(4):
        feed(learner, track_of(lawnmower(seed, n_legs=45)))
        sizes.append(len(pickle.dumps(learner)))
    assert sizes[-1] < 1.1 * sizes[1]
