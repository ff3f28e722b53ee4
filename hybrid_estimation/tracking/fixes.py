"""Track points as the rows that the kernels read."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from hybrid_estimation.flight.arrays import NS_PER_S, Floats, Ints
from hybrid_estimation.flight.track import Track, TrackPoint

# x, y, vx, vy, turn rate, bank, z, vz, then variances: xx, xy, yy, zz, velocity.
POSITION, VELOCITY, TURN_RATE, BANK, HEIGHT = slice(0, 2), slice(2, 4), 4, 5, 6
_COLUMNS = 13


class FixRows(NamedTuple):
    """Measurements, each with the seconds since the one before; NaN there starts a new stretch."""

    dt: Floats
    rows: Floats

    @classmethod
    def of(cls, track: Track) -> FixRows:
        """The track's points, starting afresh at each segment."""
        dt = np.full(len(track), np.nan)
        dt[1:] = np.where(np.diff(track.segment) == 0, np.diff(track.stamps) / NS_PER_S, np.nan)
        columns = _row(
            track.position.T,
            track.velocity.T,
            track.turn_rate,
            track.bank,
            track.position_variance.T,
            track.velocity_variance.T,
            np.zeros(len(track)),
        )
        return cls(dt, np.column_stack(columns))

    @classmethod
    def joined(cls, parts: list[FixRows]) -> FixRows:
        """The parts end to end."""
        return cls(*(np.concatenate(columns) for columns in zip(*parts, strict=True)))

    def part(self, start: int, end: int) -> FixRows:
        """These rows as a stretch of their own."""
        return FixRows(np.append(np.nan, self.dt[start + 1 : end]), self.rows[start:end])

    def padded(self, step: float) -> tuple[FixRows, Ints]:
        """With empty rows through dropouts, as the tracker coasts; and where the fixes now are."""
        steps = np.where(self.dt > 2.5 * step, np.minimum(np.rint(self.dt / step), 512), 1).astype(
            np.int64
        )
        measured = np.cumsum(steps) - 1
        rows = np.full((steps.sum(), _COLUMNS), np.nan)
        rows[measured] = self.rows
        return FixRows(np.repeat(self.dt / steps, steps), rows), measured


def fix_row(point: TrackPoint, xy_covariance: float = math.nan) -> tuple[float, ...]:
    """One point's row."""
    return _row(
        point.position,
        point.velocity,
        point.turn_rate,
        point.bank,
        point.position_variance,
        point.velocity_variance,
        xy_covariance,
    )


def _row(
    position: Any,
    velocity: Any,
    rate: Any,
    bank: Any,
    variance: Any,
    velocity_variance: Any,
    xy: Any,
) -> tuple[Any, ...]:
    (x, y, z), (vx, vy, vz), (xx, yy, zz) = position, velocity, variance
    horizontal = velocity_variance[0] / 2 + velocity_variance[1] / 2
    return x, y, vx, vy, rate, bank, z, vz, xx, xy, yy, zz, horizontal
