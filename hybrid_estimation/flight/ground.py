"""Telling time on the ground from flight, hover included, one point at a time."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Generic, TypeVar

Item = TypeVar("Item")

WALKING = 3.0  # m/s; an aircraft that has never gone faster may only have been carried

_QUICK, _SLOW = 2.0, 4.0  # s; two averages of the position, whose gap is a speed free of noise
_STILL = 0.3  # m/s, for exact positions
_STILL_AT_MOST = 1.5  # m/s, however noisy they are
_SLOW_FLIGHT = 30.0  # s of unbroken movement that count as flight at any speed
_RESTING = math.radians(0.05)  # the bank changes less from point to point only on the ground
_GROUND_BAND = 4.0  # m; how far a receiver's height wanders
_SETTLED = 5.0  # s of stillness that count as ground before a flight, or at the end of the data
_LANDED = 20.0  # s, in mid-flight; a shorter stop near the ground is a low hover


class GroundWatch(Generic[Item]):
    """Sorts the points of one segment into flying and grounded, keeping their order.

    A still aircraft is on the ground if its bank is frozen, if it has not flown yet, or if it is
    back at its lowest height. Such points are held until the stillness has lasted or ended.
    """

    def __init__(self) -> None:
        self._t = self._still_since = self._moving_since = math.nan
        self._quick = self._slow = self._last = self._step = 0j
        self._height = self._first_height = self._bank = self._rocking = math.nan
        self._lowest, self._highest = math.inf, -math.inf
        self._jitter = self._speed = 0.0
        self._has_flown = self._grounded = False
        self._held: list[Item] = []

    def add(
        self, item: Item, t: float, position: Sequence[float], bank: float
    ) -> tuple[list[Item], bool]:
        """Take a point; return the items that are now decided, and whether they flew."""
        dt, self._t = t - self._t, t
        place = complex(position[0], position[1])
        if not dt > 0:
            self._quick = self._slow = self._last = place
            self._still_since = self._moving_since = t
            dt = 0.0
        moving = self._moves(dt, place)
        self._follow(dt / (dt + _QUICK), position[2], bank)
        self._held.append(item)
        if not moving:
            self._moving_since = t
        elif self._speed > WALKING or t - self._moving_since > _SLOW_FLIGHT:
            self._has_flown = True
        if moving or not self._could_be_ground():
            self._still_since, self._grounded = t, False
        elif self._grounded or (t - self._still_since >= self._patience and len(self._held) > 2):
            self._grounded, self._has_flown = True, False
        else:
            return [], True
        decided, self._held = self._held, []
        return decided, not self._grounded

    def flush(self) -> tuple[list[Item], bool]:
        """Decide the items that are still held."""
        decided, self._held = self._held, []
        return decided, self._t - self._still_since < _SETTLED

    @property
    def _patience(self) -> float:
        return _LANDED if self._has_flown else _SETTLED

    def _could_be_ground(self) -> bool:
        if self._rocking < _RESTING:
            return True
        height = self._height
        if not self._has_flown:  # a climb alone is no proof: a new receiver's height is far off
            return not (self._rocking >= _RESTING and height > self._first_height + _GROUND_BAND)
        return height < self._lowest + _GROUND_BAND and height < self._highest - 2 * _GROUND_BAND

    def _moves(self, dt: float, place: complex) -> bool:
        quick, slow = dt / (dt + _QUICK), dt / (dt + _SLOW)
        step = place - self._last
        self._jitter += slow * (abs(step - self._step) - self._jitter)
        self._last, self._step = place, step
        self._quick += quick * (place - self._quick)
        self._slow += slow * (place - self._slow)
        self._speed = abs(self._quick - self._slow) / (_SLOW - _QUICK)
        return self._speed > min(_STILL + 0.2 * self._jitter * math.sqrt(dt), _STILL_AT_MOST)

    def _follow(self, gain: float, height: float, bank: float) -> None:
        rocking, self._bank = abs(bank - self._bank), bank
        if math.isnan(self._rocking):
            self._rocking = rocking
        else:
            self._rocking += gain * (rocking - self._rocking)
        if not math.isfinite(height):
            return
        if math.isnan(self._height):
            self._height = self._first_height = height
        self._height += gain * (height - self._height)
        if self._grounded:
            self._lowest = self._highest = self._first_height = self._height
        self._lowest = min(self._lowest, self._height)
        self._highest = max(self._highest, self._height)
