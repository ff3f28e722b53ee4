"""The patterns that the simulated aircraft fly."""

from __future__ import annotations

import cmath
import math
from collections.abc import Callable
from functools import partial
from itertools import cycle

import numpy as np

from hybrid_estimation.errors import SettingError
from hybrid_estimation.flight.arrays import Floats, Ints
from hybrid_estimation.settings.simulation import SimulationSettings
from hybrid_estimation.simulation import scenarios
from hybrid_estimation.simulation.multirotor import multirotor
from hybrid_estimation.simulation.path import LONGEST, STEP, Path, leg_count
from hybrid_estimation.simulation.wing import Wing, wrap

_SUBSTEPS = 2
_ROLL_LAG = 0.5  # s
_USUAL_DURATION = 300.0  # s
_RUN_OUT = 3.0  # s flown past the end, so that smoothing does not bend the last seconds
_STEEPEST_TURN = 30.0  # m/s²: about 72° of bank
_QUICKEST_TURN = 1.5  # rad/s
_ORBITS = 4  # at each place of a loiter
_ORBIT_GAIN = 0.7  # 1/s, turn rate per radian of course error


def lawnmower(settings: SimulationSettings) -> Path:
    """Parallel legs joined by half turns."""
    speed, leg = _wing_speed(settings), settings.leg_length or 400.0
    fastest = speed + math.hypot(*_wind(settings))
    legs = leg_count(settings, (leg + 2 * settings.turn_radius) / fastest)
    flown = scenarios.lawnmower(
        settings.seed,
        dt=STEP,
        substeps=_SUBSTEPS,
        speed=speed,
        turn_radius=settings.turn_radius,
        leg_length=leg,
        n_legs=legs,
        heading=math.radians(settings.heading),
        gust=settings.gust,
        wind=_wind(settings),
        max_samples=_points(settings.duration or LONGEST),
    )
    return _path(flown.states, flown.modes, settings.duration or LONGEST)


def random_turns(settings: SimulationSettings) -> Path:
    """Straights and turns of random side and length: nothing for a guard to learn."""
    flown = scenarios.random_turns(
        settings.seed,
        n_samples=_points(settings.duration or _USUAL_DURATION),
        dwell=(round(3 / STEP), round(20 / STEP)),
        dt=STEP,
        substeps=_SUBSTEPS,
        speed=_wing_speed(settings),
        turn_radius=settings.turn_radius,
        gust=settings.gust,
        wind=_wind(settings),
    )
    return _path(flown.states, flown.modes, settings.duration or _USUAL_DURATION)


def circuit(settings: SimulationSettings) -> Path:
    """Laps of a rectangle with four left turns."""
    pilot = _Pilot(settings)
    long, short, radius = pilot.leg, pilot.leg / 4, settings.turn_radius
    corner, course = 0j, math.radians(settings.heading)
    while not pilot.done:
        for side in (long, short):
            along = cmath.rect(1, course)
            pilot.follow(corner, course, side)
            pilot.turn(course, math.pi / 2)
            corner, course = corner + along * complex(side + radius, radius), course + math.pi / 2
    return pilot.path()


def loiter(settings: SimulationSettings) -> Path:
    """Orbits at each end of a leg: two to the left, then two to the right, and again."""
    pilot = _Pilot(settings)
    start, course, sides = 0j, math.radians(settings.heading), cycle((1, 1, -1, -1))
    while not pilot.done:
        side = next(sides)
        pilot.follow(start, course, pilot.leg)
        along = cmath.rect(1, course)
        centre = start + along * complex(pilot.leg, side * settings.turn_radius)
        pilot.turn(course, side * (2 * _ORBITS + 1) * math.pi, centre)
        start += along * complex(pilot.leg, 2 * side * settings.turn_radius)
        course += math.pi
    return pilot.path()


PATTERNS: dict[str, Callable[[SimulationSettings], Path]] = {
    "lawnmower": lawnmower,
    "circuit": circuit,
    "loiter": loiter,
    "random-turns": random_turns,
    "multirotor": multirotor,
}


class _Pilot:
    """Flies a fixed-wing aircraft along lines and round turns until the time is up."""

    def __init__(self, settings: SimulationSettings) -> None:
        self.leg = settings.leg_length or 400.0
        self._duration = settings.duration or _USUAL_DURATION
        self._rng = np.random.default_rng(settings.seed)
        self._craft = Wing(
            self._rng,
            STEP,
            _SUBSTEPS,
            _wing_speed(settings),
            settings.turn_radius,
            _ROLL_LAG,
            settings.gust,
            _wind(settings),
            (0.0, 0.0),
            math.radians(settings.heading),
            _points(self._duration),
        )
        self._craft.record()

    @property
    def done(self) -> bool:
        return self._craft.done

    def follow(self, start: complex, course: float, length: float) -> None:
        """Hold a line until the turn has to be commanded."""
        craft, to_line = self._craft, cmath.rect(1, -course)
        length += 2 * self._rng.normal() - craft.nominal_speed * _ROLL_LAG
        while (
            not self.done
            and (offset := (complex(craft.x, craft.y) - start) * to_line).real < length
        ):
            craft.steer(course, offset.imag)

    def turn(self, course: float, angle: float, centre: complex | None = None) -> None:
        """Turn from a course through an angle, left positive, holding a circle if given one."""
        orbit = None if centre is None else partial(self._orbit, centre, math.copysign(1, angle))
        self._craft.turn(course, angle, _ROLL_LAG, orbit)

    def _orbit(self, centre: complex, side: float) -> float:
        """The turn rate that holds a circle over the ground, whatever the wind."""
        craft = self._craft
        radius, outward = (
            craft.nominal_speed / craft.nominal_rate,
            complex(craft.x, craft.y) - centre,
        )
        inward_lean = math.atan(abs(outward) / radius - 1)
        error = wrap(cmath.phase(outward) + side * (math.pi / 2 + inward_lean) - craft.course)
        speed_ratio = math.hypot(*craft.velocity) / craft.nominal_speed
        return side * craft.nominal_rate * speed_ratio**2 + _ORBIT_GAIN * error

    def path(self) -> Path:
        return _path(np.array(self._craft.states), np.array(self._craft.modes), self._duration)


def _path(states: Floats, modes: Ints, duration: float) -> Path:
    return Path(states[:, :2], modes, min(duration, (len(modes) - 1) * STEP))


def _wind(settings: SimulationSettings) -> tuple[float, float]:
    return settings.wind_east, settings.wind_north


def _wing_speed(settings: SimulationSettings) -> float:
    speed = settings.speed or 20.0
    if math.hypot(*_wind(settings)) > speed / 2:
        raise SettingError(f"the wind must not exceed half the speed, here {speed / 2:g} m/s")
    least = math.ceil(max(speed**2 / _STEEPEST_TURN, speed / _QUICKEST_TURN))
    if settings.turn_radius < least:
        raise SettingError(f"at {speed:g} m/s, turn_radius must be at least {least} m")
    if settings.gust > speed / 10:
        raise SettingError(f"at {speed:g} m/s, gust must be at most {speed / 10:g}")
    return speed


def _points(duration: float) -> int:
    return round((duration + _RUN_OUT) / STEP)
