"""The path and velocity that fixes show, at any times, with no filter."""

from __future__ import annotations

import numpy as np

from hybrid_estimation.flight.arrays import Floats, to_seconds
from hybrid_estimation.flight.samples import Fixes, rows_of
from hybrid_estimation.logs.checks.timing import longest_run

_EARTH_RADIUS = 6.371e6  # m
_BASELINE = 1.0  # s: positions this far apart give a velocity


def path_of(fixes: Fixes) -> tuple[Floats, Floats]:
    """Rising times, and metres east, north and up, summed on a sphere: good to 1% over any step."""
    fixes = rows_of(fixes, longest_run(fixes.stamps))
    path = fixes.position.copy()
    if fixes.geodetic:
        north, east = np.radians((np.diff(path[:, :2], axis=0) + 180) % 360 - 180).T
        steps = np.column_stack([east * np.cos(np.radians(path[1:, 0])), north]) * _EARTH_RADIUS
        path[:, :2] = np.vstack([[0.0, 0.0], np.cumsum(steps, axis=0)])
    return to_seconds(fixes.stamps), path


def flown_velocity(fixes: Fixes, at: Floats) -> Floats:
    """Velocity from the positions about each time; NaN where there are none close by."""
    t, path = path_of(fixes) if len(fixes.stamps) else (at[:0], fixes.position)
    if len(t) < 3:
        return np.full((len(at), 3), np.nan)
    reach = max(_BASELINE / 2, np.median(np.diff(t)))
    step = interpolated(t, path, at + reach) - interpolated(t, path, at - reach)
    return step / (2 * reach)


def interpolated(t: Floats, values: Floats, at: Floats) -> Floats:
    """Rows at other times; NaN outside ``t`` and within its gaps."""
    steps = np.diff(t)
    if not len(steps):
        return np.full((*at.shape, values.shape[1]), np.nan)
    inside = np.interp(at, t, np.arange(len(t)), left=np.nan, right=np.nan)
    row = np.nan_to_num(inside).astype(np.int64).clip(max=len(steps) - 1)
    share = np.where(steps[row] < max(3 * np.median(steps), 0.1), inside - row, np.nan)[..., None]
    return (1 - share) * values[row] + share * values[row + 1]
