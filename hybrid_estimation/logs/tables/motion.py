"""A table's positions and velocities."""

from __future__ import annotations

import numpy as np

from hybrid_estimation.errors import LogError
from hybrid_estimation.flight.arrays import Bools, Floats, to_seconds
from hybrid_estimation.flight.geodesy import LARGEST_DEGREES
from hybrid_estimation.flight.samples import Fixes, Velocities, rows_of
from hybrid_estimation.logs.assembly import Assembly
from hybrid_estimation.logs.checks.flown import flown_velocity
from hybrid_estimation.logs.checks.positions import velocities_agree
from hybrid_estimation.logs.tables.names import squeezed
from hybrid_estimation.logs.tables.quantities import Quantities
from hybrid_estimation.logs.tables.units import FOOT, LENGTH
from hybrid_estimation.sensors import fields


def add_motion(table: Quantities, log: Assembly) -> None:
    """Add the fixes, and the velocities where their meaning is certain."""
    geodetic = table.has("latitude", "longitude")
    names = ("latitude", "longitude") if geodetic else ("x", "y")
    place = table.vectors(*names)
    preferred = ("altitude", "z") if geodetic else ("z", "altitude")
    height = next((name for name in preferred if table.has(name)), None)
    altitude_factor = LENGTH.get(table.settings.altitude_unit)
    if geodetic and _in_whole_units(place):
        log.note("latitude and longitude were read as whole numbers of 1e-7 degrees")
        place /= 1e7
        if height and not (altitude_factor or table.columns[height].factor):
            log.note(
                "beside those, the altitude could be in mm, cm or m: name its unit, as in alt_mm"
            )
            height = None
    position = np.column_stack([place, table.values(height, altitude_factor)])
    rows = table.fresh_rows(place, "positions")
    position[_unfixed(table)] = np.nan
    variance = fields.variances_of(*(table.values(name) for name in ("eph", "eph", "epv")))
    every = Fixes(table.stamps, position, variance, geodetic)
    if height and not altitude_factor and _in_feet(table, rows_of(every, rows)):
        log.note("'altitude' names no unit; it was read as feet, as in other ADS-B exports")
        position[:, 2] *= FOOT
    log.add(rows_of(every, rows), table.source(*names, height))
    if (fixes := log.parts.get("fixes")) is None:
        return
    velocity, velocity_names = _velocity(table, geodetic)
    rows = rows[np.isfinite(position[rows, 0] + velocity[rows, 0])]
    velocities = rows_of(Velocities(table.stamps, velocity, np.full_like(velocity, np.nan)), rows)
    if velocities_agree(fixes, velocities):
        log.add(velocities, table.source(*velocity_names))
    else:
        log.note(f"{table.source(*velocity_names)} disagree with the positions, and are unused")


def _in_whole_units(place: Floats) -> bool:
    """Whether these are the integers that receivers send. What is not degrees either is refused."""
    given = place[np.isfinite(place).all(axis=1) & (place != 0).any(axis=1)]
    if not len(given) or np.all(np.median(np.abs(given), axis=0) <= LARGEST_DEGREES):
        return False
    if np.all(given == np.round(given)) and 1.8e8 < np.median(np.abs(given), axis=0).max() < 1.8e9:
        return True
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


def _in_feet(table: Quantities, fixes: Fixes) -> bool:
    """Whether this is an ADS-B export: bare altitude, groundspeed and track, in feet and knots."""
    columns = [table.columns.get(name) for name in ("altitude", "speed", "course")]
    if [squeezed(c.name) for c in columns if c] != ["altitude", "groundspeed", "track"]:
        return False
    fixes = rows_of(fixes, np.flatnonzero(np.isfinite(fixes.position[:, :2]).all(axis=1)))
    flown = np.linalg.norm(flown_velocity(fixes, to_seconds(table.stamps))[:, :2], axis=1)
    ratio = flown / table.values("speed")
    ratio = ratio[np.isfinite(ratio)]
    return not (len(ratio) and np.all(np.abs(np.percentile(ratio, [25, 75]) - 1) < 0.2))
