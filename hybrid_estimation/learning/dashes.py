"""The modes of a multirotor survey: for each course flown, a dash along it and a stop after it.

A multirotor does not turn to change course. It closes on a commanded velocity as fast as its tilt
limit allows, and to stop is to command none.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hybrid_estimation.automaton.aircraft import Automaton, Mode, Scale
from hybrid_estimation.automaton.checks import as_matrix
from hybrid_estimation.flight.arrays import Floats
from hybrid_estimation.learning.partner import Survey, least_process_noise, weighted_quantile
from hybrid_estimation.learning.polish import Knob, mode_knob

_POINTS = ("east", "north_east", "north", "north_west", "west", "south_west", "south", "south_east")
_MOST_COURSES = 4
_COURSE_WIDTH = math.radians(25)
_LEAST_SHARE = 0.02  # of the distance flown, for a course to get modes
_LEAST_COVER = 0.8  # of the distance, by all the courses together
_SLOW = 0.5  # of cruise: no fixed wing spends much time below it
_LEAST_SLOW_SHARE = 0.05


def dash_modes(survey: Survey) -> list[Mode]:
    """The modes after a plain straight, or none unless the aircraft stops between courses."""
    scale, speeds = survey.scale, survey.speeds
    if np.mean(speeds < _SLOW * scale.speed) < _LEAST_SLOW_SHARE:
        return []
    velocity = survey.velocities @ np.array([1, 1j])
    dt = np.nan_to_num(survey.dt, nan=np.inf)
    changes = np.abs(np.diff(velocity, prepend=velocity[0])) / dt
    acceleration = max(float(weighted_quantile(changes, changes, 0.6)), 0.01)
    drag = min(8 * acceleration / scale.speed, 2 / scale.period)
    noise = max(0.1 * acceleration / math.sqrt(drag), 1.5 * _least_noise(scale))
    stop = Mode(
        "hover", along_noise=noise, cross_noise=noise, drag=drag, top_acceleration=acceleration
    )
    unexplained = speeds * (speeds > 0.2 * scale.speed)
    total, covered = unexplained.sum(), 0.0
    modes = [Mode("straight", along_noise=noise, cross_noise=noise)]
    near = _off_course(velocity[:, None], np.radians(np.arange(0, 360, 5))) < _COURSE_WIDTH
    for _ in range(_MOST_COURSES):
        weights = unexplained * near[:, np.argmax(unexplained @ near)]
        if weights.sum() <= _LEAST_SHARE * total:
            break
        covered += weights.sum()
        course = float(np.angle(weights @ velocity))
        unexplained = unexplained * (_off_course(velocity, course) > 2 * _COURSE_WIDTH)
        speed = float(weighted_quantile(speeds, weights, 0.7))
        point = _POINTS[round(course / (math.pi / 4)) % len(_POINTS)]
        target = (speed * math.cos(course), speed * math.sin(course))
        modes += [
            replace(stop, name=f"straight_{point}", target=target),
            replace(stop, name=f"hover_after_{point}"),
        ]
    distinct = len({mode.name for mode in modes}) == len(modes)
    return modes if distinct and len(modes) > 3 and covered > _LEAST_COVER * total else []


def with_dash_order(automaton: Automaton, scale: Scale) -> Automaton:
    """Stops all move alike, so they are told apart by starting each as the sequel to its dash."""
    rates = np.array(automaton.switch_rates)
    for index, mode in enumerate(automaton.modes):
        if mode.top_acceleration and not any(mode.target):
            rates[:, index] *= 1e-3
            rates[index - 1, index] = 0.5 / scale.half_turn
        elif not mode.top_acceleration:
            rates[:, index] *= 0.1
    return replace(automaton, switch_rates=as_matrix(rates))


def dash_knobs(automaton: Automaton, scale: Scale) -> list[Knob[Automaton]]:
    """How hard the aircraft sets off and brakes, how it settles, and each dash's speed."""
    steered = [index for index, mode in enumerate(automaton.modes) if mode.top_acceleration]
    dashes = [index for index in steered if any(automaton.modes[index].target)]
    stops = [index for index in steered if index not in dashes]
    every = range(len(automaton.modes))  # one noise, or the plain straight would take every jolt
    return [
        mode_knob(every, "along_noise", "cross_noise", low=_least_noise(scale)),
        mode_knob(steered, "drag", high=3 / scale.period),
        mode_knob(dashes, "top_acceleration", strength=0.3),
        mode_knob(stops, "top_acceleration", strength=0.3),
        *(_speed_knob(index) for index in dashes),
    ]


def _off_course(velocity: NDArray[np.complex128], course: Floats | float) -> Floats:
    return np.abs(np.angle(velocity * np.exp(-1j * course)))


def _least_noise(scale: Scale) -> float:
    """More than a wing's: gusts jolt a multirotor, which recovers before fixes can show it."""
    return 2.5 * least_process_noise(scale)


def _speed_knob(index: int) -> Knob[Automaton]:
    def turn(automaton: Automaton, move: float) -> Automaton:
        modes, factor = list(automaton.modes), math.exp(0.2 * move)
        east, north = modes[index].target
        modes[index] = replace(modes[index], target=(factor * east, factor * north))
        return replace(automaton, modes=tuple(modes))

    return turn
