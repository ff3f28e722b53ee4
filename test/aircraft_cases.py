"""Flights and models that the aircraft tests share. Each model is learned once."""

from functools import cache

import numpy as np

import hybrid_estimation as he
from hybrid_estimation.simulation.scenarios import lawnmower


def track_of(scenario, origin=None):
    t = np.arange(len(scenario.modes)) * scenario.dt
    return he.Track.from_arrays(t, scenario.measurements, origin=origin)


def surveys(count=4):
    return [track_of(lawnmower(seed)) for seed in range(count)]


@cache
def survey_model(guards=True):
    return he.learn(surveys(), guards=guards)


def rms(differences):
    return float(np.sqrt(np.mean(np.sum(np.square(differences), axis=-1))))


def errors(model, scenario, origin=None, start=10, **options):
    """RMS error of the velocity, and of the position 10 s ahead."""
    tracked = he.track(track_of(scenario, origin), model, **options)
    lead = round(10 / scenario.dt)
    velocity = tracked.estimates.velocity[:, :2] - scenario.states[:, 2:]
    ahead = tracked.forecasts.positions[:-lead, :2] - scenario.states[lead:, :2]
    return np.array([rms(velocity[start:]), rms(ahead[start:])])
