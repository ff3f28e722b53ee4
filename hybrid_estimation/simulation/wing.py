"""How a simulated fixed-wing aircraft answers its controls, seen from above."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

STRAIGHT, LEFT, RIGHT = 0, 1, 2

_SPEED_HOLD_S = 5.0  # time constant of the airspeed controller
_LOOKAHEAD_M = 100.0  # line following aims this far along the leg
_COURSE_GAIN = 0.5  # commanded turn rate per radian of course error, 1/s
_MAX_CORRECTION = 0.3  # line following uses at most this share of the turn rate


def wrap(angle: float) -> float:
    """The same angle between -π and π."""
    return (angle + math.pi) % (2.0 * math.pi) - math.pi


class Wing:
    """A planar fixed-wing aircraft that logs itself once every ``substeps`` steps."""

    def __init__(
        self,
        rng: np.random.Generator,
        dt: float,
        substeps: int,
        speed: float,
        turn_radius: float,
        roll_lag: float,
        gust: float,
        wind: tuple[float, float],
        origin: tuple[float, float],
        heading: float,
        max_samples: float,
    ) -> None:
        if min(dt, substeps, speed, turn_radius) <= 0:
            raise ValueError("dt, substeps, speed and turn_radius must be positive")
        if math.hypot(*wind) > 0.5 * speed:
            raise ValueError("wind must not exceed half the airspeed")
        self.rng, self.dt, self.substeps, self.wind = rng, dt, substeps, wind
        self.step_s, self.max_samples = dt / substeps, max_samples
        self.nominal_speed, self.nominal_rate = speed, speed / turn_radius
        self.roll_gain = 1.0 - math.exp(-self.step_s / roll_lag) if roll_lag > 0 else 1.0
        self.kick = gust * math.sqrt(self.step_s)
        self.x, self.y = origin
        self.heading, self.airspeed, self.rate = heading, speed, 0.0
        self.recent_rates: list[float] = []
        self.states: list[tuple[float, float, float, float]] = []
        self.modes: list[int] = []

    @property
    def done(self) -> bool:
        return len(self.modes) >= self.max_samples

    @property
    def velocity(self) -> tuple[float, float]:
        return (
            self.airspeed * math.cos(self.heading) + self.wind[0],
            self.airspeed * math.sin(self.heading) + self.wind[1],
        )

    @property
    def course(self) -> float:
        vx, vy = self.velocity
        return math.atan2(vy, vx)

    def step(self, commanded_rate: float) -> None:
        """Fly one substep along a circular arc, then apply the gust."""
        h = self.step_s
        self.rate += self.roll_gain * (commanded_rate - self.rate)
        half = 0.5 * self.rate * h
        chord = self.airspeed * h * (math.sin(half) / half if half else 1.0)
        self.x += chord * math.cos(self.heading + half) + self.wind[0] * h
        self.y += chord * math.sin(self.heading + half) + self.wind[1] * h
        self.heading += 2.0 * half + self.kick * self.rng.normal() / self.nominal_speed
        self.airspeed += (self.nominal_speed - self.airspeed) * h / _SPEED_HOLD_S
        self.airspeed += self.kick * self.rng.normal()
        self.recent_rates.append(self.rate)
        if len(self.recent_rates) == self.substeps:
            self.record()

    def steer(self, course: float, cross_track: float) -> None:
        """Fly one substep towards a line that lies ``cross_track`` metres to the right."""
        error = wrap(course - math.atan(cross_track / _LOOKAHEAD_M) - self.course)
        limit = _MAX_CORRECTION * self.nominal_rate
        self.step(max(-limit, min(limit, _COURSE_GAIN * error)))

    def turn(
        self, course: float, angle: float, lead: float, command: Callable[[], float] | None = None
    ) -> None:
        """Turn from a course through an angle, left positive, and let go ``lead`` seconds early.

        ``command`` gives the turn rate to ask for at each substep; else it is the nominal one.
        """
        side = math.copysign(1, angle)
        so_far = side * wrap(self.course - course)
        while not self.done and so_far < abs(angle) - self.nominal_rate * lead:
            before = self.course
            self.step(command() if command else side * self.nominal_rate)
            so_far += side * wrap(self.course - before)

    def record(self) -> None:
        """Log a sample. It is a turn if its mean rate exceeds half the nominal rate."""
        share = sum(self.recent_rates) / (self.substeps * self.nominal_rate)
        self.modes.append(LEFT if share > 0.5 else RIGHT if share < -0.5 else STRAIGHT)
        self.states.append((self.x, self.y, *self.velocity))
        self.recent_rates.clear()
