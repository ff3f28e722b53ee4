"""The paths that the simulated aircraft fly, seen from above."""

from __future__ import annotations

import cmath
import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import cycle

import numpy as np

from hybrid_estimation.errors import SettingError
from hybrid_estimation.flight.arrays import Floats, Ints
from hybrid_estimation.flight.geodesy import turned
from hybrid_estimation.settings.simulation import SimulationSettings
from hybrid_estimation.simulation import scenarios
from hybrid_estimation.simulation.scenarios import Aircraft, Scenario, wrap

STEP = 0.1  # s between the points of a path
MODE_NAMES = ("straight", "left", "right", "hover", "brake", "speed_up", "sidestep")
STRAIGHT, LEFT, RIGHT, HOVER, BRAKE, SPEED_UP, SIDESTEP = range(len(MODE_NAMES))

_SUBSTEPS = 2
_ROLL_LAG = 0.5  # s
_USUAL_DURATION = 300.0  # s
_RUN_OUT = 3.0  # s flown past the end, so that smoothing does not bend the last seconds
_LONGEST = 36_000.0  # s
_STEEPEST_TURN = 30.0  # m/s²: about 72° of bank
_QUICKEST_TURN = 1.5  # rad/s
_ORBITS = 4  # at each place of a loiter
_ORBIT_GAIN = 0.7  # 1/s, turn rate per radian of course error
_ROTOR_ACCELERATION = 2.0  # m/s²
_ROTOR_PAUSE = 1.0  # s
_ROTOR_LEGS_PER_SPACING = 6.0


@dataclass(frozen=True)
class Path:
    """Points ``STEP`` apart. ``facing`` is a multirotor's fixed heading; a wing has none."""

    position: Floats  # (n, 2) m
    modes: Ints
    duration: float  # s that are recorded
    facing: float | None = None


def lawnmower(settings: SimulationSettings) -> Path:
    """Parallel legs joined by half turns."""
    speed, leg = _wing_speed(settings), settings.leg_length or 400.0
    fastest = speed + math.hypot(*_wind(settings))
    legs = _legs(settings, (leg + 2 * settings.turn_radius) / fastest)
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
        max_samples=_points(settings.duration or _LONGEST),
    )
    return _path(flown, settings.duration or _LONGEST)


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
    return _path(flown, settings.duration or _USUAL_DURATION)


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


def multirotor(settings: SimulationSettings) -> Path:
    """A survey that brakes at the end of each leg, steps sideways and sets off again."""
    rng = np.random.default_rng(settings.seed)
    speed, leg = settings.speed or 8.0, settings.leg_length or 120.0
    moves = []
    for k in range(_legs(settings, leg / speed + _ROTOR_PAUSE)):
        if k:
            moves.append(_dash(1j * leg / _ROTOR_LEGS_PER_SPACING, speed, rng, sideways=True))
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


PATTERNS: dict[str, Callable[[SimulationSettings], Path]] = {
    "lawnmower": lawnmower,
    "circuit": circuit,
    "loiter": loiter,
    "random-turns": random_turns,
    "multirotor": multirotor,
}


def _dash(
    move: complex, speed: float, rng: np.random.Generator, *, sideways: bool
) -> tuple[Floats, Ints]:
    """The steps and modes of a move from rest to rest, then a pause."""
    distance = abs(move) * (1 + 0.005 * rng.normal())
    top = min(speed, math.sqrt(distance * _ROTOR_ACCELERATION))
    ramp = top / _ROTOR_ACCELERATION
    end = distance / top + ramp
    t = np.arange(STEP / 2, end + _ROTOR_PAUSE * rng.uniform(0.7, 1.3), STEP)
    speeds = np.interp(t, [0, ramp, end - ramp, end], [0, top, top, 0])
    flying = (SIDESTEP,) * 3 if sideways else (BRAKE, STRAIGHT, SPEED_UP)
    modes = np.select([t > end, t > end - ramp, t > ramp, t > 0], [HOVER, *flying])
    return speeds / speeds.sum() * distance * move / abs(move), modes


class _Pilot:
    """Flies a fixed-wing aircraft along lines and round turns until the time is up."""

    def __init__(self, settings: SimulationSettings) -> None:
        self.leg = settings.leg_length or 400.0
        self._duration = settings.duration or _USUAL_DURATION
        self._rng, self._points = np.random.default_rng(settings.seed), _points(self._duration)
        self._craft = Aircraft(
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
        )
        self._craft.record()

    @property
    def done(self) -> bool:
        return len(self._craft.modes) >= self._points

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
        craft, side = self._craft, math.copysign(1, angle)
        so_far = side * wrap(craft.course - course)
        while not self.done and so_far < abs(angle) - craft.nominal_rate * _ROLL_LAG:
            before = craft.course
            craft.step(side * craft.nominal_rate if centre is None else self._orbit(centre, side))
            so_far += side * wrap(craft.course - before)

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
        return _path(self._craft.scenario(0.0), self._duration)


def _path(flown: Scenario, duration: float) -> Path:
    return Path(flown.states[:, :2], flown.modes, min(duration, (len(flown.modes) - 1) * STEP))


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


def _legs(settings: SimulationSettings, least_time_per_leg: float) -> int:
    if (1 if settings.duration else settings.legs) * least_time_per_leg > _LONGEST:
        raise SettingError(f"the survey would take over {_LONGEST:g} s; give fewer or shorter legs")
    if settings.duration is None:
        return settings.legs
    return math.ceil(settings.duration / least_time_per_leg) + 1
