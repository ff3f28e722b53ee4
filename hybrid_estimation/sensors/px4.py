"""PX4's messages, over uXRCE-DDS or out of a ULog: FRD, NED and microseconds."""

from __future__ import annotations

from typing import Any

import numpy as np

from hybrid_estimation.flight.arrays import Floats
from hybrid_estimation.flight.samples import Baro, Fixes, Imu, Mag, Odometry, Samples, Velocities
from hybrid_estimation.sensors import fields, standard
from hybrid_estimation.sensors.source import Memory, Source

INVALID_RELATIVE_TIME = 0x7FFFFFFF
TESLA_PER_GAUSS = 1e-4
_FIX_3D, _EXTRAPOLATED = 3, 8
_FRAME_NED, _FRAME_BODY = 1, 3
_GPS_NAMES = {
    "latitude": "latitude_deg",
    "longitude": "longitude_deg",
    "altitude_msl": "altitude_msl_m",
    "vel_east": "vel_e_m_s",
    "vel_north": "vel_n_m_s",
    "vel_down": "vel_d_m_s",
    "speed_accuracy": "s_variance_m_s",  # m/s, despite that name
}


def sensor_combined(message: Any, _: Memory) -> list[Samples]:
    """``SensorCombined``."""
    gyro, accel = fields.matrix(message.gyro_rad), fields.matrix(message.accelerometer_m_s2)
    relative_time = fields.column(getattr(message, "accelerometer_timestamp_relative", 0))
    accel = np.where(relative_time[:, None] == INVALID_RELATIVE_TIME, np.nan, accel)
    return [Imu(fields.microsecond_stamps(message.timestamp), fields.flu(gyro), fields.flu(accel))]


def sensor_gps(message: Any, _: Memory) -> list[Samples]:
    """``SensorGps``, ``SensorGnss``, or the ``VehicleGnss`` that holds one, of any release."""
    stamps, report = (
        fields.microsecond_stamps(message.timestamp),
        getattr(message, "receiver", message),
    )
    if hasattr(report, "lat"):  # whole numbers, before 1.15
        position = fields.side_by_side(report.lat, report.lon, report.alt) / [1e7, 1e7, 1e3]
    else:
        position = _renamed(report, "latitude", "longitude", "altitude_msl")
    fix_type = fields.column(report.fix_type)
    fixed = (fix_type >= _FIX_3D) & (fix_type < _EXTRAPOLATED)
    position[~fixed] = np.nan
    velocity = _renamed(report, "vel_east", "vel_north", "vel_down") * [1, 1, -1]
    velocity[fields.column(report.vel_ned_valid) == 0] = np.nan
    accuracy = _renamed(report, "speed_accuracy")[:, 0]
    velocity_variance = fields.variances_of(accuracy, accuracy, accuracy)
    return [
        Velocities(stamps[fixed], velocity[fixed], velocity_variance[fixed]),
        Fixes(stamps, position, fields.variances_of(report.eph, report.eph, report.epv), True),
    ]


def _renamed(report: Any, *names: str) -> Floats:
    """These fields side by side, under their names in ``SensorGnss`` or in ``SensorGps``."""
    return fields.side_by_side(
        *(getattr(report, name if hasattr(report, name) else _GPS_NAMES[name]) for name in names)
    )


def air_data(message: Any, _: Memory) -> list[Samples]:
    """``VehicleAirData``."""
    stamps = fields.microsecond_stamps(message.timestamp)
    return [Baro(stamps, fields.column(message.baro_pressure_pa))]


def magnetometer(message: Any, _: Memory) -> list[Samples]:
    """``VehicleMagnetometer``."""
    field = fields.flu(fields.matrix(message.magnetometer_ga)) * TESLA_PER_GAUSS
    return [Mag(fields.microsecond_stamps(message.timestamp), field)]


def odometry(message: Any, memory: Memory) -> list[Samples]:
    """``VehicleOdometry``. A pose whose frame is not tied to north is of no use."""
    position = fields.enu(fields.matrix(message.position))
    position[fields.column(message.pose_frame) != _FRAME_NED] = np.nan
    attitude = fields.enu_attitude(fields.matrix(message.q))
    given, frame = fields.matrix(message.velocity), fields.column(message.velocity_frame)
    velocity = np.where(frame[:, None] == _FRAME_NED, fields.enu(given), np.nan)
    if (body := frame == _FRAME_BODY).any():
        velocity[body] = fields.rotated(attitude[body], fields.flu(given[body]))
    stamps = fields.microsecond_stamps(message.timestamp)
    resets = np.array(message.reset_counter, dtype=np.int64, ndmin=1)
    return [Odometry(stamps, position, velocity, attitude, resets, memory.origin)]


def local_origin(message: Any, memory: Memory) -> list[Samples]:
    """The reference point of ``VehicleLocalPosition``."""
    places = fields.side_by_side(message.ref_lat, message.ref_lon, message.ref_alt)
    standard.remember_origin(places[fields.column(message.xy_global) != 0], memory)
    return []


def _source(role: str, name: str, kind: str, convert: Any, datum: str = "") -> Source:
    pattern = rf"(^|/){name}(_v\d+)?(/out)?"
    return Source(role, f"/fmu/out/{name}", f"px4_msgs/msg/{kind}", convert, pattern, datum)


SOURCES = (
    _source("imu", "sensor_combined", "SensorCombined", sensor_combined),
    _source("fix", "vehicle_gps_position", "SensorGps", sensor_gps, "mean sea level"),
    _source("fix", "vehicle_gnss", "VehicleGnss", sensor_gps, "mean sea level"),
    _source("fix", "sensor_gnss", "SensorGnss", sensor_gps, "mean sea level"),
    _source("fix", "sensor_gps", "SensorGps", sensor_gps, "mean sea level"),
    _source("fix", "vehicle_gps_position", "VehicleGpsPosition", sensor_gps, "mean sea level"),
    _source("baro", "vehicle_air_data", "VehicleAirData", air_data),
    _source("mag", "vehicle_magnetometer", "VehicleMagnetometer", magnetometer),
    _source("odometry", "vehicle_odometry", "VehicleOdometry", odometry),
    _source("origin", "vehicle_local_position", "VehicleLocalPosition", local_origin),
)
