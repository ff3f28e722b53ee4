"""What a live learner remembers of the flight, within a fixed size and with nothing twice."""

from __future__ import annotations

from collections import deque
from dataclasses import replace
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hybrid_estimation.flight.arrays import Bools, Ints
from hybrid_estimation.flight.geodesy import Origin
from hybrid_estimation.flight.track import Track

_SAME_PLACE = 10.0  # m between two passes over the same data, allowing for the filter's start
_LONGEST_JOIN = 20  # usual periods between two windows of one stretch
_FOOTPRINTS = 200_000  # points that are recognised when they come again


class _Footprint(NamedTuple):
    first: int
    last: int
    stamps: Ints
    position: NDArray[np.float32]
    origin: Origin | None


class Repeats:
    """Recognises points that have come before, as a looping bag or a restarted node sends them.

    Stamps alone do not tell: an autopilot that restarts counts the same seconds on a new flight.
    """

    def __init__(self) -> None:
        self.count = 0
        self._seen: deque[_Footprint] = deque()
        self._size = 0

    def fresh(self, window: Track) -> list[Track]:
        """The unbroken parts of the window that are new."""
        repeated = np.zeros(len(window), dtype=bool)
        first, last = int(window.stamps[0]), int(window.stamps[-1])
        for seen in self._seen:
            if seen.first <= last and first <= seen.last:
                repeated |= _retraces(window, seen)
        self.count += int(repeated.sum())
        edges = [0, *(np.flatnonzero(np.diff(repeated)) + 1), len(window)]
        parts = [window[start:end] for start, end in pairwise(edges) if not repeated[start]]
        for part in parts:
            ends = int(part.stamps[0]), int(part.stamps[-1])
            place = part.position[:, :2].astype(np.float32)
            self._seen.append(_Footprint(*ends, part.stamps.copy(), place, part.origin))
            self._size += len(part)
        while self._size > _FOOTPRINTS:
            self._size -= len(self._seen.popleft().stamps)
        return parts


class FlightMemory:
    """The latest ``limit`` points of the flight so far."""

    def __init__(self, limit: int) -> None:
        self.repeats = Repeats()
        self.size = 0
        self.total = 0  # points ever added
        self.flown = 0.0  # s ever added
        self._limit = limit
        self._parts: deque[Track] = deque()
        self._label: int | None = None  # the segment that the next window may continue
        self._stretch = 0

    def add(self, window: Track) -> list[Track]:
        """Remember the parts of a window that are new, and return them."""
        parts = []
        for part in self.repeats.fresh(window):
            if self._continues(part, window):
                self.flown += part.t[-1] - self._parts[-1].t[-1]
            else:
                self.flown += part.t[-1] - part.t[0]
                self._stretch += 1
            parts.append(replace(part, segment=np.full(len(part), self._stretch)))
            self._parts.append(parts[-1])
            self._label = int(window.segment[0])
            self.size += len(part)
            self.total += len(part)
        while self.size > self._limit:
            oldest = self._parts.popleft()
            if len(rest := oldest[self.size - self._limit :]):
                self._parts.appendleft(rest)
            self.size -= len(oldest) - len(rest)
        return parts

    def flight(self) -> Track | None:
        """Everything remembered that can be tied to the latest frame, oldest first."""
        if not self._parts:
            return None
        origin = self._parts[-1].origin
        tied = (part for part in self._parts if (part.origin is None) == (origin is None))
        runs = groupby(tied, key=lambda part: part.origin)
        return Track.joined([Track.joined(list(run)).in_frame(origin) for _, run in runs])

    def _continues(self, part: Track, window: Track) -> bool:
        if not self._parts or int(window.segment[0]) != self._label:
            return False
        before = self._parts[-1]
        steps = np.concatenate([np.diff(before.stamps), np.diff(part.stamps)])
        usual = np.median(steps) if len(steps) else np.inf
        gap = int(part.stamps[0]) - int(before.stamps[-1])
        return part.origin == before.origin and bool(0 < gap <= _LONGEST_JOIN * usual)


def _retraces(window: Track, seen: _Footprint) -> Bools:
    within = (window.stamps >= seen.first) & (window.stamps <= seen.last)
    if (window.origin is None) != (seen.origin is None):
        return np.zeros_like(within)
    position = window.in_frame(seen.origin).position
    then, now = seen.stamps - seen.first, window.stamps - seen.first
    east, north = (np.interp(now, then, seen.position[:, k]) - position[:, k] for k in (0, 1))
    return np.asarray(within & (np.hypot(east, north) < _SAME_PLACE))
