from dataclasses import replace

import numpy as np
import pytest
from aircraft_cases import rms, survey_model, track_of

import hybrid_estimation as he
from hybrid_estimation.automaton.aircraft import Automaton, Mode
from hybrid_estimation.automaton.checks import as_matrix
from hybrid_estimation.errors import TooLittleDataError
from hybrid_estimation.simulation.scenarios import lawnmower, random_turns


def test_the_manoeuvre_table_has_the_flown_turns():
    flight = lawnmower(100)
    smoothed = he.smooth(track_of(flight), survey_model())
    table = smoothed.manoeuvres
    assert list(table["mode"][1::2]) == ["left", "right", "left", "right", "left"]
    np.testing.assert_allclose(
        table["start"][1:], 0.5 * np.flatnonzero(np.diff(flight.modes)), atol=0.6
    )
    np.testing.assert_allclose(table["radius"][1::2], 60, rtol=0.08)
    np.testing.assert_allclose(np.abs(table["rate"][1::2]), np.degrees(1 / 3), rtol=0.08)
    assert rms(smoothed.states[:, :2] - flight.states[:, :2]) < 1.3


def test_evaluate_says_whether_guards_help():
    at_home = he.evaluate([track_of(lawnmower(seed)) for seed in (100, 101)], survey_model())
    assert at_home.verdict.startswith("The guards help")
    assert (
        at_home.against_partner.low
        < at_home.against_partner.value
        < at_home.against_partner.high
        < 0.3
    )
    assert at_home.model.log_likelihood > at_home.partner.log_likelihood
    assert (
        "do not help"
        in he.evaluate(track_of(random_turns(1, dwell=(10, 90))), survey_model()).verdict
    )
    assert "no guards" in he.evaluate(track_of(lawnmower(100)), survey_model(False)).verdict
    with pytest.raises(TooLittleDataError):
        he.evaluate(track_of(lawnmower(100))[:15], survey_model())


def test_a_rate_that_settles_for_good_stays_finite():
    model = survey_model()
    only = Automaton(
        (Mode("straight", rate_spread=0.1, rate_settling=2.0),), ((0.0,),), model.automaton.noise
    )
    t = np.arange(1500) / 2
    smoothed = he.smooth(
        he.Track.from_arrays(t, np.column_stack([20 * t, 0 * t])), replace(model, automaton=only)
    )
    np.testing.assert_allclose(smoothed.states[:, 2], 20, atol=0.01)


def test_a_glitch_does_not_rewrite_the_flight_before_it():
    model = survey_model(False)
    hover = Mode("hover", drag=1.0, top_speed=3.0)
    rates = as_matrix(np.pad(model.automaton.switch_rates, (0, 1), constant_values=0.01))
    automaton = replace(model.automaton, modes=(*model.automaton.modes, hover), switch_rates=rates)
    flight = lawnmower(100, n_legs=10)
    track = track_of(flight)
    track.position[400:, 1] += 2000  # a jump, after which the receiver is frozen for a while
    track.position[400:420] = track.position[400]
    smoothed = he.smooth(track, replace(model, automaton=automaton))
    assert smoothed.probabilities[:395, -1].max() < 0.01
    assert np.mean(smoothed.path[:395] == flight.modes[:395]) > 0.95
    assert rms((smoothed.states[:, :2] - track.position[:, :2])[430:]) < 5
