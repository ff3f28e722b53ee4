"""Telling time on the ground from flight, hover included, one point at a time."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Generic, TypeVar

Item = TypeVar("Item")

_QUICK, _SLOW = 2.0, 4.0  # s; two averages of the position, whose gap is a speed free of noise
_STILL = 0.3  # m/s, for exact positions
_STILL_AT_MOST = 1.5  # m/s, however noisy they are
_GROUND_BAND = 4.0  # m; how far a receiver's height wanders
_SETTLED = 5.0  # s of stillness that count as ground before a flight, or at the end of the data
_LANDED = 20.0  # s, in mid-flight; a shorter stop near the ground is a low hover


class GroundWatch(Generic[Item]):
    """Sorts the points of one segment into flying and grounded, keeping their order.

    An aircraft is on the ground when it stands still before it has ever moved, or stands still
    at the lowest height so far after having been well above it. Still points are held back until
    it is clear which they are.
    """

    def __init__(self) -> None:
        self._t = self._still_since = math.nan
        self._quick = self._slow = self._last = self._step = 0j
        self._quick_height = self._slow_height = math.nan
        self._lowest, self._highest = math.inf, -math.inf
        self._jitter = 0.0
        self._has_flown = self._grounded = False
        self._held: list[Item] = []

    def add(self, item: Item, t: float, position: Sequence[float]) -> tuple[list[Item], bool]:
        """Take a point; return the items that are now decided, and whether they flew."""
        moving = self._moves(t, complex(position[0], position[1]), position[2])
        self._held.append(item)
        if moving:
            self._still_since, self._has_flown, self._grounded = t, True, False
        elif not self._could_be_ground():
            self._still_since, self._grounded = t, False
        elif t - self._still_since >= (_LANDED if self._has_flown else _SETTLED):
            self._grounded = self._grounded or len(self._held) > 2
            if not self._grounded:
                return [], True
        else:
            return [], True
        decided, self._held = self._held, []
        return decided, not self._grounded

    def flush(self) -> tuple[list[Item], bool]:
        """Decide the items that are still held."""
        decided, self._held = self._held, []
        return decided, self._t - self._still_since < _SETTLED

    def _could_be_ground(self) -> bool:
        height = self._quick_height
        return not self._has_flown or (
            height < self._lowest + _GROUND_BAND and height < self._highest - 2 * _GROUND_BAND
        )

    def _moves(self, t: float, place: complex, height: float) -> bool:
        dt, self._t = t - self._t, t
        if not dt > 0:
            self._quick = self._slow = self._last = place
            self._still_since = t
            dt = 0.0
        quick, slow = dt / (dt + _QUICK), dt / (dt + _SLOW)
        step = place - self._last
        self._jitter += slow * (abs(step - self._step) - self._jitter)
        self._last, self._step = place, step
        self._quick += quick * (place - self._quick)
        self._slow += slow * (place - self._slow)
        climb = 0.0
        if math.isfinite(height):
            if math.isnan(self._quick_height):
                self._quick_height = self._slow_height = height
            self._quick_height += quick * (height - self._quick_height)
            self._slow_height += slow * (height - self._slow_height)
            self._lowest = min(self._lowest, self._slow_height)
            self._highest = max(self._highest, self._slow_height)
            climb = (self._quick_height - self._slow_height) / 2  # heights are twice as noisy
        speed = math.hypot(abs(self._quick - self._slow), climb) / (_SLOW - _QUICK)
        return speed > min(_STILL + 0.2 * self._jitter * math.sqrt(dt), _STILL_AT_MOST)
