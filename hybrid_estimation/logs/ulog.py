"""PX4's ULog: which topics give each sensor. The PX4 adapter converts them."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from hybrid_estimation.errors import LogError
from hybrid_estimation.flight.samples import Baro, Imu, Mag, Odometry, Samples, rows_of
from hybrid_estimation.logs.assembly import Assembly, require_instance
from hybrid_estimation.logs.ulog_topics import Topics, is_cut_short, read_topics
from hybrid_estimation.sensors import fields, px4
from hybrid_estimation.sensors.source import Memory, Source
from hybrid_estimation.settings.logs import LogSettings


def _integrated_imu(message: Any, _: Memory) -> list[Samples]:
    gyro = message.delta_angle / (message.delta_angle_dt[:, None] * 1e-6)
    accel = message.delta_velocity / (message.delta_velocity_dt[:, None] * 1e-6)
    return [Imu(fields.microsecond_stamps(message.timestamp), fields.flu(gyro), fields.flu(accel))]


def _raw_baro(message: Any, _: Memory) -> list[Samples]:
    return [Baro(fields.microsecond_stamps(message.timestamp), fields.column(message.pressure))]


def _raw_mag(message: Any, _: Memory) -> list[Samples]:
    field = fields.flu(fields.xyz(message)) * px4.TESLA_PER_GAUSS
    return [Mag(fields.microsecond_stamps(message.timestamp), field)]


def _combined_baro(message: Any, _: Memory) -> list[Samples]:
    """Before 1.8 the barometer rode in ``sensor_combined``, as a standard-atmosphere height."""
    if not hasattr(message, "baro_alt_meter"):
        return []
    pressure = 101_325 * (1 - fields.column(message.baro_alt_meter) / 44_330.77) ** 5.25588
    return _riders(
        Baro(fields.microsecond_stamps(message.timestamp), pressure),
        message.baro_timestamp_relative,
    )


def _combined_mag(message: Any, memory: Memory) -> list[Samples]:
    if not hasattr(message, "magnetometer_ga"):
        return []
    (mag,) = px4.magnetometer(message, memory)
    return _riders(mag, message.magnetometer_timestamp_relative)


def _riders(samples: Samples, relative_time: Any) -> list[Samples]:
    """The readings of a slower sensor that every IMU message repeats, once each."""
    samples = replace(samples, stamps=samples.stamps + relative_time.astype(np.int64) * 1000)
    new = np.diff(samples.stamps, prepend=0) != 0
    return [rows_of(samples, new & (relative_time != px4.INVALID_RELATIVE_TIME))]


# Each sensor's topics, best first. PX4's own choice among several sensors comes first; the topics
# marked True are those of one particular sensor.
_SENSORS = {
    "imu": (
        ("sensor_combined", px4.sensor_combined, False),
        ("vehicle_imu", _integrated_imu, True),
    ),
    "gnss": (
        ("vehicle_gnss", px4.sensor_gps, False),
        ("vehicle_gps_position", px4.sensor_gps, False),
        ("sensor_gnss", px4.sensor_gps, True),
        ("sensor_gps", px4.sensor_gps, True),
        ("vehicle_gps_position", px4.sensor_gps, True),
    ),
    "baro": (
        ("vehicle_air_data", px4.air_data, False),
        ("sensor_combined", _combined_baro, False),
        ("sensor_baro", _raw_baro, True),
    ),
    "mag": (
        ("vehicle_magnetometer", px4.magnetometer, True),
        ("sensor_combined", _combined_mag, False),
        ("sensor_mag", _raw_mag, True),
    ),
}
_POSITION, _ATTITUDE = "vehicle_local_position", "vehicle_attitude"
_TOPICS = [name for topics in _SENSORS.values() for name, _, _ in topics]


def read_ulog(path: Path, settings: LogSettings, log: Assembly) -> None:
    """Read a ULog of any PX4 release."""
    topics, damaged = read_topics(path, [*_TOPICS, _POSITION, _ATTITUDE])
    for sensor in _SENSORS:
        _add_sensor(sensor, topics, settings, log)
    if (_POSITION, 0) in topics:
        source = Source("odometry", _POSITION, "", _odometry)
        topics[_POSITION, 0].attitude = topics.get((_ATTITUDE, 0))
        _try(source, topics[_POSITION, 0], log)
    if damaged:
        log.note_early_end("the log is damaged, and the records that cannot be read were left out")
    elif is_cut_short(path):
        log.note_early_end("the log is cut short")


def _add_sensor(sensor: str, topics: Topics, settings: LogSettings, log: Assembly) -> None:
    instance = getattr(settings, f"{sensor}_instance")
    offered = [
        (name, number, convert)
        for name, convert, particular in _SENSORS[sensor]
        for number in sorted(number for topic, number in topics if topic == name)
        if particular or (instance is None and number == 0)
    ]
    require_instance(sensor, instance, (number for _, number, _ in offered))
    for name, number, convert in offered:
        if instance in (None, number) and not log.has(sensor):
            label = f"{name} {number}" if number else name
            source = Source(sensor, label, "", convert, datum="mean sea level")
            _try(source, topics[name, number], log)


def _try(source: Source, message: SimpleNamespace, log: Assembly) -> None:
    try:
        log.add_topic(source, message)
    except (LogError, ValueError, IndexError, TypeError):  # fields missing, or of another shape
        log.note(f"{source.topic} was left out: its fields are not those of any known release")


def _odometry(message: Any, memory: Memory) -> list[Samples]:
    px4.local_origin(message, memory)
    stamps = fields.microsecond_stamps(message.timestamp)
    position = fields.enu(fields.xyz(message))
    velocity = fields.enu(fields.side_by_side(message.vx, message.vy, message.vz))
    velocity[message.v_xy_valid == 0] = np.nan
    attitude = np.full((len(stamps), 4), np.nan)
    if message.attitude is not None:
        given = fields.enu_attitude(fields.matrix(message.attitude.q))
        attitude = fields.latest(
            fields.microsecond_stamps(message.attitude.timestamp), given, stamps
        )
    resets = np.zeros_like(stamps) + getattr(message, "xy_reset_counter", 0)
    odometry = Odometry(stamps, position, velocity, attitude, resets, memory.origin)
    return [rows_of(odometry, message.xy_valid != 0)]
