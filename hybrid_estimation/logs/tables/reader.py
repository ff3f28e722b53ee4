"""Reading the sensors out of a table: a track, or a logger's card of IMU, GNSS and barometer."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from hybrid_estimation.errors import LogError
from hybrid_estimation.flight.arrays import Floats
from hybrid_estimation.flight.samples import Baro, Imu, Mag, rows_of
from hybrid_estimation.logs.assembly import Assembly
from hybrid_estimation.logs.tables.layout import find_layout
from hybrid_estimation.logs.tables.motion import add_motion
from hybrid_estimation.logs.tables.names import ACCELERATION, RATE, listing, recognise, squeezed
from hybrid_estimation.logs.tables.quantities import Quantities
from hybrid_estimation.settings.logs import LogSettings

_GYRO, _ACCEL, _MAG = (tuple(sensor + axis for axis in "xyz") for sensor in "gam")
_FASTEST_GYRO = 70.0  # rad/s: 4000 °/s, the widest range that gyroscopes have


def read_table(path: Path, settings: LogSettings, log: Assembly) -> None:
    """Read a CSV file whose columns are found by name."""
    layout = find_layout(path)
    columns = recognise(layout.names, settings.columns)
    placed = columns.keys() >= {"latitude", "longitude"} or columns.keys() >= {"x", "y"}
    inertial = columns.keys() >= {*_GYRO, *_ACCEL}
    advice = f"{listing(layout.names)}. Rename them, or map them as in --columns"
    if not (placed or inertial):
        raise LogError(
            f"a table needs latitude,longitude or x,y or gx,gy,gz,ax,ay,az; {advice} x=NAME,y=NAME"
        )
    if not columns.keys() & {"t", "date"}:
        raise LogError(f"a table needs a time column such as t; {advice} t=NAME")
    table = Quantities(path, layout, columns, settings, log.note)
    if inertial:
        _add_imu(table, log)
    elif table.has("gx") or table.has("gy") or table.has("gz"):
        missing = ", ".join(name for name in (*_GYRO, *_ACCEL) if not table.has(name))
        log.note(f"the IMU columns are unused, because these are missing: {missing}")
    if placed:
        add_motion(table, log)
    if table.has(*_MAG):
        field = table.vectors(*_MAG)
        rows = table.fresh_rows(field, "compass readings")
        log.add(rows_of(Mag(table.stamps, field), rows), table.source(*_MAG))
    if table.has("pressure"):
        pressure = table.values("pressure")
        rows = table.fresh_rows(pressure[:, None], "pressures")
        log.add(rows_of(Baro(table.stamps, pressure), rows), table.source("pressure"))


def _add_imu(table: Quantities, log: Assembly) -> None:
    gyro_factor = RATE.get(squeezed(table.settings.gyro_unit))
    accel_factor = ACCELERATION.get(squeezed(table.settings.accel_unit))
    gyro = table.vectors(*_GYRO, factor=gyro_factor)
    accel = table.vectors(*_ACCEL, factor=accel_factor)
    if not (gyro_factor or table.columns["gx"].factor) and _norm(gyro, 99.5) > _FASTEST_GYRO:
        log.note("the gyroscope names no unit, and is too fast for rad/s: it was read as deg/s")
        gyro *= RATE["degs"]
    if not (accel_factor or table.columns["ax"].factor):
        accel *= _accel_factor(accel, log)
    rows = np.flatnonzero(~np.isnan(np.hstack([gyro, accel])).all(axis=1))
    log.add(rows_of(Imu(table.stamps, gyro, accel), rows), table.source(*_GYRO, *_ACCEL))


def _accel_factor(accel: Floats, log: Assembly) -> float:
    """Gravity gives the unit away. Its steady direction tells 1 g from 1 m/s² of bare motion."""
    usual = _norm(accel, 50)
    steady = _norm(np.diff(accel, axis=0), 50) < 0.5 * usual and _norm(accel, 10) > 0.6 * usual
    for unit in ("g", "mg"):
        if steady and 0.85 < usual * ACCELERATION[unit] / ACCELERATION["g"] < 1.4:
            log.note(f"the accelerometer names no unit; gravity shows it to be in {unit}")
            return ACCELERATION[unit]
    return 1.0


def _norm(vectors: Floats, percentile: float) -> float:
    norms = np.linalg.norm(vectors, axis=1)
    norms = norms[np.isfinite(norms)]
    return float(np.percentile(norms, percentile)) if len(norms) else np.nan
