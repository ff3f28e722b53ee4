"""ArduPilot's DataFlash log: FRD, NED, degrees and milligauss."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import numpy as np

from hybrid_estimation.flight.arrays import Bools, Floats, Ints
from hybrid_estimation.flight.samples import Baro, Fixes, Imu, Mag, Odometry, Velocities, rows_of
from hybrid_estimation.logs.assembly import Assembly, require_instance
from hybrid_estimation.logs.dataflash_records import Table, read_records
from hybrid_estimation.sensors import fields, standard
from hybrid_estimation.settings.logs import LogSettings

TESLA_PER_MILLIGAUSS = 1e-7
_FIX_3D = 3
# Before 4.1 each instance had a name of its own; since then they share the first, with a field I.
_NAMES = {
    "imu": ("IMU", "IMU2", "IMU3"),
    "gnss": ("GPS", "GPS2"),
    "accuracy": ("GPA", "GPA2"),
    "baro": ("BARO", "BAR2", "BAR3"),
    "mag": ("MAG", "MAG2", "MAG3"),
}
_ESTIMATES = ("XKF1", "NKF1", "EKF1")


def read_dataflash(path: Path, settings: LogSettings, log: Assembly) -> None:
    """Read a ``.bin`` log, or the text ``.log`` made from one."""
    names = [name for group in _NAMES.values() for name in group]
    records = read_records(path, [*names, *_ESTIMATES, "POS"])
    readers: dict[str, Callable[[Table, str, Assembly], None]] = {
        "imu": _add_imu,
        "gnss": _add_gnss,
        "baro": _add_baro,
        "mag": _add_mag,
    }
    for sensor, add in readers.items():
        instances = _instances(records.tables, sensor)
        name = _NAMES[sensor][0]
        try:
            number = _chosen(instances, sensor, getattr(settings, f"{sensor}_instance"))
            if number is not None:
                table = instances[number]
                if sensor == "gnss":
                    table |= _accuracies(table, _instances(records.tables, "accuracy").get(number))
                add(
                    table,
                    f"{name} {number} of {sorted(instances)}" if len(instances) > 1 else name,
                    log,
                )
        except KeyError as error:
            log.note(f"{name} was left out: it has no field {error}")
    if name := next((name for name in _ESTIMATES if name in records.tables), ""):
        try:
            _add_estimate(records.tables, name, log)
        except KeyError as error:
            log.note(f"{name} was left out: it has no field {error}")
    if records.damaged:
        log.note("the log is damaged, and the records that cannot be read were left out")
    if records.cut_short:
        log.note_early_end("the log is cut short")


def _instances(tables: dict[str, Table], sensor: str) -> dict[int, Table]:
    instances = {}
    for position, name in enumerate(_NAMES[sensor]):
        if table := tables.get(name):
            numbers = table.get("I", np.full_like(next(iter(table.values())), position))
            for number in np.unique(numbers[(numbers >= 0) & (numbers < 16)]):
                instances[int(number)] = _rows(table, numbers == number)
    return instances


def _chosen(instances: dict[int, Table], sensor: str, wanted: int | None) -> int | None:
    """The user's instance, or else the first that was healthy about as often as any."""
    require_instance(sensor, wanted, instances)
    if wanted is not None or not instances:
        return wanted
    counts = {number: _healthy(table).sum() for number, table in instances.items()}
    if any(used := [np.sum(table.get("U", 0)) for table in instances.values()]):
        counts = dict(zip(instances, used, strict=True))  # the receiver that the autopilot used
    return min(number for number, count in counts.items() if not count < 0.8 * max(counts.values()))


def _healthy(table: Table) -> Bools:
    healthy = np.ones(len(next(iter(table.values()))), dtype=bool)
    for flag in table.keys() & {"Health", "H", "GH", "AH", "GyHlt", "AcHlt"}:
        healthy &= table[flag] != 0
    return healthy & (table.get("Status", _FIX_3D) >= _FIX_3D)


def _add_imu(table: Table, source: str, log: Assembly) -> None:
    gyro = fields.flu(_vectors(table, "GyrX", "GyrY", "GyrZ"))
    log.add(Imu(_stamps(table), gyro, fields.flu(_vectors(table, "AccX", "AccY", "AccZ"))), source)


def _add_gnss(table: Table, source: str, log: Assembly) -> None:
    stamps, fixed = _stamps(table), _healthy(table)
    position = np.where(fixed[:, None], _vectors(table, "Lat", "Lng", "Alt"), np.nan)
    horizontal, vertical, speed = (
        table.get(name, np.zeros(len(stamps))) for name in ("HAcc", "VAcc", "SAcc")
    )
    variance = fields.variances_of(horizontal, horizontal, vertical)
    log.add(Fixes(stamps, position, variance, geodetic=True), source, "mean sea level")
    sink = table.get("VZ", np.zeros(1))  # all zeros from a receiver that does not measure it
    velocity = fields.ground_velocity(table["Spd"], table["GCrs"], -sink if sink.any() else np.nan)
    log.add(rows_of(Velocities(stamps, velocity, fields.variances_of(*[speed] * 3)), fixed), source)


def _accuracies(gnss: Table, accuracy: Table | None) -> Table:
    names = ("HAcc", "VAcc", "SAcc")
    if accuracy is None or not accuracy.keys() >= {"TimeUS", *names}:
        return {}
    matched = fields.latest(_stamps(accuracy), _vectors(accuracy, *names), _stamps(gnss))
    return dict(zip(names, matched.T, strict=True))


def _add_baro(table: Table, source: str, log: Assembly) -> None:
    log.add(Baro(_stamps(table), np.where(_healthy(table), table["Press"], np.nan)), source)


def _add_mag(table: Table, source: str, log: Assembly) -> None:
    field = fields.flu(_vectors(table, "MagX", "MagY", "MagZ")) * TESLA_PER_MILLIGAUSS
    log.add(Mag(_stamps(table), np.where(_healthy(table)[:, None], field, np.nan)), source)


def _add_estimate(tables: dict[str, Table], name: str, log: Assembly) -> None:
    """The first core of the autopilot's filter."""
    table = tables[name]
    if "C" in table:
        table = _rows(table, table["C"] == table["C"].min())
    stamps = _stamps(table)
    odometry = Odometry(
        stamps,
        fields.enu(_vectors(table, "PN", "PE", "PD")),
        fields.enu(_vectors(table, "VN", "VE", "VD")),
        fields.euler_attitude(np.radians(_vectors(table, "Roll", "Pitch", "Yaw"))),
        np.zeros_like(stamps),
        None,
    )
    log.add(odometry, name)
    if "POS" in tables and "odometry" in log.parts:
        early = _stamps(tables["POS"]) <= stamps[-1]
        if early.any():
            places = _vectors(tables["POS"], "Lat", "Lng", "Alt")[early]
            standard.remember_origin_of(odometry, _stamps(tables["POS"])[early], places, log.memory)


def _stamps(table: Table) -> Ints:
    """Time since boot. In old GPS records ``TimeMS`` is the time of week, and ``T`` is ours."""
    if "TimeUS" in table:
        microseconds = table["TimeUS"]
    else:
        microseconds = table["T" if "Status" in table and "T" in table else "TimeMS"] * 1e3
    return fields.microsecond_stamps(
        np.where(microseconds >= 0, microseconds, 2.0**63).clip(max=2.0**63)
    )


def _vectors(table: Table, *names: str) -> Floats:
    return fields.side_by_side(*(table[name] for name in names))


def _rows(table: Table, rows: Bools) -> Table:
    return {name: values[rows] for name, values in table.items()}
