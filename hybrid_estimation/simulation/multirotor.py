"""The path of a simulated multirotor."""

from __future__ import annotations

import math

import numpy as np

from hybrid_estimation.flight.arrays import Floats, Ints
from hybrid_estimation.flight.geodesy import turned
from hybrid_estimation.settings.simulation import SimulationSettings
from hybrid_estimation.simulation.path import (
    BRAKE,
    HOVER,
    SIDESTEP,
    SPEED_UP,
    STEP,
    Path,
    leg_count,
)
from hybrid_estimation.simulation.wing import STRAIGHT

_ACCELERATION = 2.0  # m/s²
_PAUSE = 1.0  # s
_LEGS_PER_SPACING = 6.0


def multirotor(settings: SimulationSettings) -> Path:
    """A survey that brakes at the end of each leg, steps sideways and sets off again."""
    rng = np.random.default_rng(settings.seed)
    speed, leg = settings.speed or 8.0, settings.leg_length or 120.0
    moves = []
    for k in range(leg_count(settings, leg / speed + _PAUSE)):
        if k:
            moves.append(_dash(1j * leg / _LEGS_PER_SPACING, speed, rng, sideways=True))
        moves.append(_dash((-1) ** k * leg, speed, rng, sideways=False))
    steps, modes = map(np.concatenate, zip(*moves, strict=True))
    place = np.cumsum(steps) - steps[0]
    pushed, drift, wander = 0j, 0j, np.zeros(len(place), dtype=complex)
    kicks = settings.gust * math.sqrt(STEP) * rng.normal(size=(len(place), 2)) @ [1, 1j]
    for k, kick in enumerate(kicks):  # gusts push it off its line, and the controller pulls it back
        drift += kick - (pushed + 2 * drift) * STEP
        pushed += drift * STEP
        wander[k] = pushed
    place += wander
    heading = math.radians(settings.heading)
    position = turned(np.column_stack([place.real, place.imag]), heading)
    return Path(position, modes, settings.duration or (len(modes) - 1) * STEP, heading)


def _dash(
    move: complex, speed: float, rng: np.random.Generator, *, sideways: bool
) -> tuple[Floats, Ints]:
    """The steps and modes of a move from rest to rest, then a pause."""
    distance = abs(move) * (1 + 0.005 * rng.normal())
    top = min(speed, math.sqrt(distance * _ACCELERATION))
    ramp = top / _ACCELERATION
    end = distance / top + ramp
    t = np.arange(STEP / 2, end + _PAUSE * rng.uniform(0.7, 1.3), STEP)
    speeds = np.interp(t, [0, ramp, end - ramp, end], [0, top, top, 0])
    flying = (SIDESTEP,) * 3 if sideways else (BRAKE, STRAIGHT, SPEED_UP)
    modes = np.select([t > end, t > end - ramp, t > ramp, t > 0], [HOVER, *flying])
    return speeds / speeds.sum() * distance * move / abs(move), modes
