"""A log as a ROS 2 bag of standard messages."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from rosbags.typesys import Stores, get_typestore

from hybrid_estimation.errors import InputError
from hybrid_estimation.files import PathLike
from hybrid_estimation.flight.samples import Odometry, SensorLog
from hybrid_estimation.logs.bags.writing import (
    Topic,
    diagonal,
    fix_topic,
    geometry_types,
    odometry_topic,
    write_topics,
)


def write_bag(path: PathLike, log: SensorLog, truth: Odometry | None = None) -> None:
    """Write a new MCAP bag folder. It appears whole or not at all."""
    if log.fixes is not None and not log.fixes.geodetic:
        raise InputError("a bag holds fixes in latitude and longitude; write x, y to a .csv file")
    store = get_typestore(Stores.ROS2_JAZZY)
    write_topics(path, store, _topics(store.types, log, truth))


def _topics(types: dict[str, Any], log: SensorLog, truth: Odometry | None) -> Iterator[Topic]:
    quaternion, vector, twist, twist_with = geometry_types(
        types, "Quaternion Vector3 Twist TwistWithCovariance"
    )
    unknown, absent, zero = np.zeros(9), np.array([-1.0] + [0.0] * 8), vector(0.0, 0.0, 0.0)
    rows: Iterator[tuple[Any, ...]]
    if velocities := log.velocities:
        rows = (
            (twist_with(twist(vector(*v), zero), diagonal(variance, 6)),)
            for v, variance in zip(velocities.velocity, velocities.variance, strict=True)
        )
        kind = "geometry_msgs/msg/TwistWithCovarianceStamped"
        yield "/gps/fix_velocity", kind, "map", velocities.stamps, rows
    if fixes := log.fixes:
        yield fix_topic(types, "/gps/fix", fixes.stamps, fixes.position, fixes.position_variance)
    if baro := log.baro:
        rows = ((pressure, 0.0) for pressure in baro.pressure)
        yield "/imu/pressure", "sensor_msgs/msg/FluidPressure", "base_link", baro.stamps, rows
    if mag := log.mag:
        rows = ((vector(*field), unknown) for field in mag.field)
        yield "/imu/mag", "sensor_msgs/msg/MagneticField", "base_link", mag.stamps, rows
    if imu := log.imu:
        level = quaternion(0.0, 0.0, 0.0, 1.0)
        rows = (
            (level, absent, vector(*gyro.tolist()), unknown, vector(*accel.tolist()), unknown)
            for gyro, accel in zip(imu.gyro, imu.accel, strict=True)
        )
        yield "/imu/data_raw", "sensor_msgs/msg/Imu", "base_link", imu.stamps, rows
    if truth:
        yield odometry_topic(types, "/ground_truth", truth)
