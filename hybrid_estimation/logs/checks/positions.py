"""What the fixes say about themselves, and about the velocities beside them."""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hybrid_estimation.flight.arrays import Bools, Floats, to_seconds
from hybrid_estimation.flight.samples import Fixes, Velocities
from hybrid_estimation.logs.checks.flown import flown_velocity, path_of

_MOVING = 2.0  # m/s
_FEWEST = 10  # samples that a verdict rests on
_NEIGHBOURS = 10
_FINE_ROUNDING = 0.03  # m: what seven decimals of a degree leave
_INTERPOLATED = 0.08  # receivers' own smoothing leaves up to about 5% of positions in line
_FASTEST = 1000.0  # m/s


def velocities_agree(fixes: Fixes, velocities: Velocities) -> bool:
    """False if the velocities do not point along the path at its pace. Noise cancels out."""
    given = velocities.velocity[:, :2]
    flown = flown_velocity(fixes, to_seconds(velocities.stamps))[:, :2]
    known = np.isfinite(given + flown).all(axis=1)
    given, flown = given[known], flown[known]
    speed = np.hypot(*given.T)
    if len(speed) < _FEWEST or np.median(speed) < 1e-9:  # a receiver at rest, or a dead column
        return len(speed) < _FEWEST or bool(np.median(np.hypot(*flown.T)) < _MOVING)
    fast = speed >= max(_MOVING, np.median(speed))
    if fast.sum() < _FEWEST:
        return True
    along = (given[fast] * flown[fast]).sum(axis=1) / speed[fast] ** 2
    return bool(0.7 < np.median(along) < 1.4)


def position_problems(fixes: Fixes, velocities: Velocities | None) -> list[str]:
    """Positions that were made up, frozen or thrown, and velocities that belie them."""
    t, path = path_of(fixes)
    if len(t) < 4 * _NEIGHBOURS:
        return []
    problems = []
    steps, dt = np.hypot(*np.diff(path[:, :2], axis=0).T), np.diff(t)
    nearby = sliding_window_view(np.pad(steps / dt, _NEIGHBOURS, "reflect"), 2 * _NEIGHBOURS + 1)
    pace = np.median(nearby, axis=1)
    moving = pace > _MOVING
    if (share := _interpolated_share(t, path[:, :2], moving[1:])) > _INTERPOLATED:
        problems.append(
            f"{share:.0%} of the positions lie exactly on a line between their neighbours: they"
            " were interpolated, so their noise and their turns are not the real ones"
        )
    if (frozen := np.sum((steps == 0) & (pace * dt > 5))) > max(0.01 * moving.sum(), 2):
        problems.append(f"{frozen} positions repeat the one before while the vehicle moves")
    if len(jumps := np.flatnonzero(steps > 100 + np.minimum(10 * (pace + 10), _FASTEST) * dt)):
        problems.append(
            f"the position jumps ({len(jumps)} in all), first by {steps[jumps[0]]:.0f} m"
            f" at t = {t[jumps[0] + 1]:.3f} s"
        )
    climbs = np.abs(np.diff(path[:, 2]))
    if len(jumps := np.flatnonzero(climbs > 100 + 200 * dt)):
        problems.append(
            f"the altitude jumps ({len(jumps)} in all), first by {climbs[jumps[0]]:.0f} m"
            f" at t = {t[jumps[0] + 1]:.3f} s"
        )
    if velocities is not None and not velocities_agree(fixes, velocities):
        problems.append("the GNSS velocities disagree with the positions: they must be ENU, in m/s")
    return problems


def _rounding(north: Floats) -> float:
    """The grid that positions were rounded to, in metres. A coarse one makes straight runs too."""
    hops = np.abs(np.diff(north, 2))
    hops = hops[hops > _FINE_ROUNDING]
    if not len(hops):
        return np.inf
    grid = float(np.percentile(hops, 10))
    on_grid = np.mean(np.cos(2 * np.pi * hops / grid)) > 0.5
    return grid if on_grid else _FINE_ROUNDING / 2


def _interpolated_share(t: Floats, path: Floats, moving: Bools) -> float:
    """Interpolation leaves straight runs between kinks that stand far above the rounding."""
    share = ((t[1:-1] - t[:-2]) / (t[2:] - t[:-2]))[:, None]
    bend = np.hypot(*(path[1:-1] - (1 - share) * path[:-2] - share * path[2:]).T)
    kink = sliding_window_view(np.pad(bend, _NEIGHBOURS), 2 * _NEIGHBOURS + 1).max(axis=1)
    tolerance = np.clip(_FINE_ROUNDING, 0.001 * kink, 0.03 * kink)
    straight = (bend < tolerance) & (kink > 6 * _rounding(path[:, 1]))
    return float(straight[moving].mean()) if moving.sum() >= _FEWEST else 0.0
