"""A table's positions and velocities."""

from __future__ import annotations

import numpy as np

from hybrid_estimation.errors import LogError
from hybrid_estimation.flight.arrays import NS_PER_S, Bools, Floats, Ints
from hybrid_estimation.flight.samples import Fixes, Velocities, rows_of
from hybrid_estimation.logs.assembly import Assembly
from hybrid_estimation.logs.tables.names import FOOT, LENGTH, squeezed
from hybrid_estimation.logs.tables.quantities import Quantities
from hybrid_estimation.sensors import fields
from hybrid_estimation.sensors.screen import Screen

_BASELINE = 1.0  # s: positions this far apart give a velocity to check a column against
_MOVING = 2.0  # m/s
_ROWS_CHECKED = 2000


def add_motion(table: Quantities, log: Assembly) -> None:
    """Add the fixes, and the velocities where their meaning is certain."""
    geodetic = table.has("latitude", "longitude")
    names = ("latitude", "longitude") if geodetic else ("x", "y")
    place = _degrees(table) if geodetic else table.vectors(*names)
    preferred = ("altitude", "z") if geodetic else ("z", "altitude")
    height = next((name for name in preferred if table.has(name)), None)
    altitude_factor = LENGTH.get(table.settings.altitude_unit)
    position = np.column_stack([place, table.values(height, altitude_factor)])
    velocity, velocity_names = _velocity(table, geodetic)
    rows = table.fresh_rows(position, "positions")
    accuracy = [table.values(name) for name in ("eph", "eph", "epv")]
    position[_unfixed(table)] = np.nan
    every = Fixes(table.stamps, position, fields.variances_of(*accuracy), geodetic)
    flown = _flown_velocity(every, rows)
    if height == "altitude" and not altitude_factor and _in_feet(table, flown):
        log.note("'altitude' names no unit; it was read as feet, as the table is in aviation units")
        position[:, 2] *= FOOT
    log.add(rows_of(every, rows), table.source(*names, height))
    if velocity_names and "fixes" in log.parts:
        if _agrees(velocity, flown):
            given = rows[np.isfinite(position[rows, 0] + velocity[rows, 0])]
            samples = Velocities(table.stamps, velocity, np.full_like(velocity, np.nan))
            log.add(rows_of(samples, given), table.source(*velocity_names))
        else:
            log.note(f"{table.source(*velocity_names)} disagree with the positions, and are unused")


def _degrees(table: Quantities) -> Floats:
    place = table.vectors("latitude", "longitude")
    given = place[np.isfinite(place).all(axis=1) & (place != 0).any(axis=1)]
    if not len(given) or np.all(np.median(np.abs(given), axis=0) <= [90, 360]):
        return place
    if np.all(given == np.round(given)) and 1.8e8 < np.median(np.abs(given), axis=0).max() < 1.8e9:
        table.cells.note("latitude and longitude were read as whole numbers of 1e-7 degrees")
        return place / 1e7
    latitude, longitude = np.median(given, axis=0)
    raise LogError(
        f"latitude {latitude:.9g} and longitude {longitude:.9g} are not decimal degrees;"
        " convert them, or swap the columns if they are the wrong way round"
    )


def _unfixed(table: Quantities) -> Bools:
    """The rows that a fix column disowns. 0 means none in every convention but ROS's."""
    if not table.has("fix") or table.cells.raw(table.columns["fix"].index).dtype.kind not in "iufb":
        return np.zeros(len(table.stamps), dtype=bool)
    fix = table.values("fix")
    if "type" in squeezed(table.columns["fix"].name):
        return fix < (3 if np.any(fix >= 3) else 1)
    return fix < 0 if np.any(fix < 0) or not np.any(fix > 0) else fix == 0


def _velocity(table: Quantities, geodetic: bool) -> tuple[Floats, tuple[str | None, ...]]:
    """Beside latitude and longitude, vx and vy could be in any frame, so they are not taken."""
    climb = next((name for name in ("vu", "vd") if table.has(name)), None)
    up = table.values(climb) * (-1 if climb == "vd" else 1)
    if not geodetic and table.has("vx", "vy"):
        vertical = "vz" if table.has("vz") else None
        return table.vectors("vx", "vy", vertical), ("vx", "vy", vertical)
    if table.has("ve", "vn"):
        return np.column_stack([table.vectors("ve", "vn"), up]), ("ve", "vn", climb)
    if table.has("speed", "course") and table.columns["speed"].factor:
        velocity = fields.ground_velocity(table.values("speed"), table.values("course"), up)
        return velocity, ("speed", "course", climb)
    return table.vectors(None, None, None), ()


def _flown_velocity(every: Fixes, rows: Ints) -> Floats:
    """Horizontal velocity from the positions, at some of the rows in motion; NaN at the others."""
    flown = np.full((len(every.stamps), 2), np.nan)
    numbered = Fixes(rows, every.position[rows], every.position_variance[rows], every.geodetic)
    usable = Screen().passed(numbered)
    if usable is None or len(rows := usable.stamps) < 3:
        return flown
    t = every.stamps[rows] / NS_PER_S
    reach = int(np.clip(_BASELINE / 2 / max(np.median(np.diff(t)), 1e-4), 1, (len(rows) - 1) // 2))
    middle = np.arange(reach, len(rows) - reach, 1 + len(rows) // _ROWS_CHECKED)
    before, after = every.position[rows[middle - reach]], every.position[rows[middle + reach]]
    step = (after - before)[:, :2]
    if every.geodetic:
        step = steps_between(before, after)
    flown[rows[middle]] = step / (t[middle + reach] - t[middle - reach])[:, None]
    flown[~(np.hypot(*flown.T) > _MOVING) | np.isinf(flown).any(axis=1)] = np.nan
    return flown


def steps_between(before: Floats, after: Floats) -> Floats:
    """East and north metres between nearby geodetic rows, on a sphere: good to 1%."""
    north, east = np.radians((after - before + 180)[:, :2] % 360 - 180).T * 6.371e6
    return np.column_stack([east * np.cos(np.radians(before[:, 0])), north])


def _agrees(velocity: Floats, flown: Floats) -> bool:
    """Whether the columns point along the path at its pace. Noise in the positions cancels."""
    both = np.isfinite(velocity[:, :2] + flown).all(axis=1)
    moving = both & (np.hypot(velocity[:, 0], velocity[:, 1]) > _MOVING / 4)
    if moving.sum() < 10:
        return bool(
            both.sum() < 0.5 * np.isfinite(velocity[:_ROWS_CHECKED, 0]).sum() or both.sum() < 10
        )
    given = velocity[moving, :2]
    along = (given * flown[moving]).sum(axis=1) / (given**2).sum(axis=1)
    weights = (given**2).sum(axis=1)
    return bool(0.7 < np.median(along[weights >= np.median(weights)]) < 1.4)


def _in_feet(table: Quantities, flown: Floats) -> bool:
    """Whether this is an ADS-B export: bare altitude, groundspeed and track, in feet and knots."""
    names = [table.columns.get(name) for name in ("altitude", "speed", "course")]
    if [squeezed(column.name) for column in names if column] != [
        "altitude",
        "groundspeed",
        "track",
    ]:
        return False
    ratio = np.hypot(*flown.T) / table.values("speed")
    ratio = ratio[np.isfinite(ratio)]
    return not (len(ratio) and np.all(np.abs(np.percentile(ratio, [25, 75]) - 1) < 0.2))
