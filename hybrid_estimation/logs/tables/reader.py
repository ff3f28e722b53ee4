"""Reading the sensors out of a table: a track, or a logger's card of IMU, GNSS and barometer."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from hybrid_estimation.errors import LogError
from hybrid_estimation.flight.samples import Baro, Imu, Mag, rows_of
from hybrid_estimation.logs.assembly import Assembly
from hybrid_estimation.logs.checks.inertial import accel_unit, gyro_in_degrees
from hybrid_estimation.logs.tables.layout import find_layout
from hybrid_estimation.logs.tables.motion import add_motion
from hybrid_estimation.logs.tables.names import listing, recognise, squeezed
from hybrid_estimation.logs.tables.quantities import Quantities
from hybrid_estimation.logs.tables.units import ACCELERATION, RATE
from hybrid_estimation.settings.logs import LogSettings

_GYRO, _ACCEL, _MAG = (tuple(sensor + axis for axis in "xyz") for sensor in "gam")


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
    if placed:
        add_motion(table, log)
    if inertial:
        _add_imu(table, log)
    for sensor, telling, needed in (("IMU", _GYRO, (*_GYRO, *_ACCEL)), ("compass", _MAG, _MAG)):
        if any(map(table.has, telling)) and not table.has(*needed):
            missing = ", ".join(name for name in needed if not table.has(name))
            log.note(f"the {sensor} columns are unused, because these are missing: {missing}")
    if table.has(*_MAG):
        field = table.vectors(*_MAG)
        rows = table.fresh_rows(field, "compass readings")
        log.add(rows_of(Mag(table.stamps, field), rows), table.source(*_MAG))
    if table.has("pressure"):
        pressure = table.values("pressure")
        rows = table.fresh_rows(pressure[:, None], "pressures")
        log.add(rows_of(Baro(table.stamps, pressure), rows), table.source("pressure"))


def _add_imu(table: Quantities, log: Assembly) -> None:
    """Add the IMU. Where neither a name nor a setting gives its units, the motion does."""
    gyro_factor = RATE.get(squeezed(table.settings.gyro_unit))
    accel_factor = ACCELERATION.get(squeezed(table.settings.accel_unit))
    gyro = table.vectors(*_GYRO, factor=gyro_factor)
    accel = table.vectors(*_ACCEL, factor=accel_factor)
    rows = np.flatnonzero(~np.isnan(np.hstack([gyro, accel])).all(axis=1))
    log.add(rows_of(Imu(table.stamps, gyro, accel), rows), table.source(*_GYRO, *_ACCEL))
    if (imu := log.parts.get("imu")) is None:
        return
    if not (accel_factor or table.columns["ax"].factor) and (unit := accel_unit(imu.accel)):
        log.note(f"the accelerometer names no unit; gravity shows it to be {unit[0]}, not m/s²")
        imu = log.parts["imu"] = replace(imu, accel=imu.accel * unit[1])
    if not (gyro_factor or table.columns["gx"].factor) and gyro_in_degrees(log.finish("")):
        log.note("the gyroscope names no unit; the motion shows it to be deg/s, not rad/s")
        log.parts["imu"] = replace(imu, gyro=np.radians(imu.gyro))
