"""What the aircraft benchmarks share: errors against simulated truth, ours and the yardstick's."""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import math
from typing import NamedTuple

import numpy as np

import hybrid_estimation as he
from benchmarks import yardstick
from hybrid_estimation.tracking.estimates import REGION_90, Forecast

SETTLING = 5.0  # s at the start of a flight that no tracker is scored on
HALF_TURN = math.pi * 60 / 20  # s, of the scenarios' aircraft


class Errors(NamedTuple):
    position: float
    velocity: float
    forecast: float

    def over(self, other):
        return Errors(*np.divide(self, other))

    def __str__(self):
        return f"position {self[0]:.2f}  velocity {self[1]:.2f}  forecast {self[2]:.3g}"


def times(scenario):
    return np.arange(len(scenario.modes)) * scenario.dt


def track_of(scenario):
    return he.Track.from_arrays(times(scenario), scenario.measurements)


def errors(scenarios, runs, horizon, start=SETTLING):
    """RMS errors of runs, each the states and forecasts of one scenario."""
    squares = [], [], []
    for scenario, (states, ahead) in zip(scenarios, runs, strict=True):
        first, lead = round(start / scenario.dt), round(horizon / scenario.dt)
        miss = (states - scenario.states)[first:] ** 2
        squares[0].extend(miss[:, :2].sum(axis=1))
        squares[1].extend(miss[:, 2:].sum(axis=1))
        squares[2].extend(((ahead[:-lead] - scenario.states[lead:, :2])[first:] ** 2).sum(axis=1))
    return Errors(*(math.sqrt(np.mean(column)) for column in squares))


def states_of(tracked):
    return np.column_stack([tracked.estimates.position[:, :2], tracked.estimates.velocity[:, :2]])


def run_model(model, scenarios, horizon=10.0, **options):
    return [he.track(track_of(s), model, horizon=horizon, **options) for s in scenarios]


def our_errors(scenarios, tracked, horizon=10.0, start=SETTLING):
    runs = [(states_of(each), each.forecasts.positions[:, :2]) for each in tracked]
    return errors(scenarios, runs, horizon, start)


def fit_yardstick(scenarios, half_turn=HALF_TURN):
    """The yardstick fits one flight, so it gets the median of its fits to each."""
    fits = [yardstick.fit(times(s), s.measurements, half_turn) for s in scenarios]
    return np.median(fits, axis=0)


def yardstick_errors(parameters, scenarios, horizon=10.0, start=SETTLING):
    runs = [yardstick.track(parameters, times(s), s.measurements, horizon) for s in scenarios]
    return errors(scenarios, runs, horizon, start)


def mode_scores(scenarios, tracked):
    """The share of wrong modes, and the mean seconds from a true switch until it is reported."""
    wrong, delays = [], []
    for scenario, each in zip(scenarios, tracked, strict=True):
        said = each.estimates.by_kind().probabilities[:, :3].argmax(axis=1)
        wrong.extend((said != scenario.modes)[round(SETTLING / scenario.dt) :])
        for k in np.flatnonzero(np.diff(scenario.modes)) + 1:
            delays.append(scenario.dt * np.argmax(np.append(said[k:] == scenario.modes[k], True)))
    return np.mean(wrong), np.mean(delays)


def honesty(scenarios, tracked, horizon=10.0):
    """The mean NEES of the four horizontal states, and the 90% forecast region's coverage."""
    nees, inside = [], []
    for scenario, each in zip(scenarios, tracked, strict=True):
        first, lead = round(SETTLING / scenario.dt), round(horizon / scenario.dt)
        miss = states_of(each) - scenario.states
        covariance = each.estimates.covariance[:, [0, 1, 3, 4]][:, :, [0, 1, 3, 4]]
        nees.extend((miss * np.linalg.solve(covariance, miss[..., None])[..., 0]).sum(1)[first:])
        distances = Forecast(each.forecasts.values[:-lead]).distances(scenario.states[lead:])
        inside.extend(distances[first:] < REGION_90)
    return np.mean(nees), np.mean(inside)
