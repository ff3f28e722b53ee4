"""The track: what fusion gives, and what the learners and the tracker take."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hybrid_estimation.errors import InputError
from hybrid_estimation.flight.arrays import Bools, Floats, Ints, to_seconds, to_stamps
from hybrid_estimation.flight.geodesy import Origin, turned

Vector = tuple[float, float, float]
_UNKNOWN: Vector = (math.nan, math.nan, math.nan)


class TrackPoint(NamedTuple):
    """One point of a track. NaN marks what is not known."""

    stamp: int  # ns
    position: Vector  # m
    velocity: Vector = _UNKNOWN  # m/s
    position_variance: Vector = _UNKNOWN  # m²
    velocity_variance: Vector = _UNKNOWN  # m²/s²
    turn_rate: float = math.nan  # rad/s of the ground course, left positive
    bank: float = math.nan  # rad, left wing down positive
    segment: int = 0  # changes at gaps and resets
    origin: Origin | None = None


@dataclass(frozen=True)
class Track:
    """Points at the rate of the fixes, as columns. Stamps rise strictly within a segment."""

    stamps: Ints
    position: Floats
    velocity: Floats
    position_variance: Floats
    velocity_variance: Floats
    turn_rate: Floats
    bank: Floats
    segment: Ints
    origin: Origin | None = None
    name: str = ""

    @classmethod
    def from_arrays(
        cls,
        t: ArrayLike,
        position: ArrayLike,
        velocity: ArrayLike | None = None,
        origin: Origin | None = None,
    ) -> Track:
        """A track from rising seconds and rows of ``x, y`` or ``x, y, z``."""
        stamps = to_stamps(t)
        if stamps.ndim != 1 or np.any(np.diff(stamps) <= 0):
            raise InputError("t must be one column of seconds that rise from row to row")
        n = len(stamps)
        return cls(
            stamps,
            _vectors(position, n, "position"),
            _vectors(velocity, n, "velocity"),
            np.full((n, 3), np.nan),
            np.full((n, 3), np.nan),
            np.full(n, np.nan),
            np.full(n, np.nan),
            np.zeros(n, dtype=np.int64),
            origin,
        )

    @classmethod
    def from_points(cls, points: Sequence[TrackPoint]) -> Track:
        """A track from one or more points that share an origin."""
        stamps, *measured, segment, origins = zip(*points, strict=True)
        position, velocity, position_variance, velocity_variance, turn_rate, bank = (
            np.array(column, dtype=np.float64) for column in measured
        )
        return cls(
            np.array(stamps, dtype=np.int64),
            position,
            velocity,
            position_variance,
            velocity_variance,
            turn_rate,
            bank,
            np.array(segment, dtype=np.int64),
            origins[0],
        )

    @classmethod
    def joined(cls, tracks: Sequence[Track]) -> Track:
        """One or more tracks end to end, in the frame of the first."""
        first = tracks[0]
        parts = [track.in_frame(first.origin) for track in tracks]
        columns: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts]) for name in _COLUMNS
        }
        return replace(first, **columns)

    def __len__(self) -> int:
        return len(self.stamps)

    def __getitem__(self, rows: slice | Ints | Bools) -> Track:
        return replace(self, **{name: getattr(self, name)[rows] for name in _COLUMNS})

    @property
    def t(self) -> Floats:
        """Seconds on the log's own clock."""
        return to_seconds(self.stamps)

    def points(self) -> Iterator[TrackPoint]:
        """The rows, one at a time."""
        for row in zip(*(getattr(self, name).tolist() for name in _COLUMNS), strict=True):
            values = (tuple(value) if isinstance(value, list) else value for value in row)
            yield TrackPoint._make((*values, self.origin))

    def placed(self) -> Track:
        """The points that have a horizontal position."""
        return self[np.isfinite(self.position[:, 0] + self.position[:, 1])]

    def geodetic_columns(self, positions: Floats, suffix: str = "") -> dict[str, Floats]:
        """Latitude and longitude of x, y positions in this track's frame, if it has an origin."""
        if self.origin is None:
            return {}
        places = self.origin.to_geodetic(positions[:, :3])
        return {f"latitude{suffix}": places[:, 0], f"longitude{suffix}": places[:, 1]}

    def segments(self) -> list[Track]:
        """The unbroken stretches."""
        edges = [0, *(np.flatnonzero(np.diff(self.segment)) + 1), len(self)]
        return [self[start:end] for start, end in pairwise(edges) if end > start]

    def in_frame(self, origin: Origin | None) -> Track:
        """The same flight about another origin."""
        if origin == self.origin:
            return self
        if origin is None or self.origin is None:
            raise InputError(
                "a track in latitude and longitude cannot be tied to one in plain x, y"
            )
        geodetic = self.origin.to_geodetic(self.position)
        position, convergence = origin.locate(geodetic)
        velocity = turned(self.velocity, convergence - self.origin.convergence(geodetic))
        return replace(self, position=position, velocity=velocity, origin=origin)


_COLUMNS = ("stamps", *TrackPoint._fields[1:-1])


def _vectors(values: ArrayLike | None, n: int, what: str) -> Floats:
    padded = np.full((n, 3), np.nan)
    if values is not None:
        given = np.asarray(values, dtype=np.float64)
        if given.shape not in ((n, 2), (n, 3)):
            raise InputError(f"{what} must have shape ({n}, 2) or ({n}, 3), not {given.shape}")
        padded[:, : given.shape[1]] = given
    return padded
