"""A log as a ROS 2 bag of standard messages."""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import Rotation

from hybrid_estimation.errors import InputError
from hybrid_estimation.files import PathLike
from hybrid_estimation.flight.arrays import NS_PER_S, Floats, Ints
from hybrid_estimation.flight.samples import Odometry, SensorLog

_DIAGONAL_KNOWN, _GPS = 2, 1  # constants of NavSatFix and NavSatStatus
_Topic = tuple[str, str, str, Ints, Iterator[tuple[Any, ...]]]  # name, type, frame, stamps, fields


def write_bag(path: PathLike, log: SensorLog, truth: Odometry | None = None) -> None:
    """Write a new MCAP bag folder. It appears whole or not at all."""
    target = Path(path)
    if target.exists():
        raise InputError(f"{target} exists already; a bag needs a new folder")
    if not target.parent.is_dir():
        raise InputError(f"there is no folder {target.parent}")
    if log.fixes is not None and not log.fixes.geodetic:
        raise InputError("a bag holds fixes in latitude and longitude; write x, y to a .csv file")
    store = get_typestore(Stores.ROS2_JAZZY)
    types = store.types
    header, time = types["std_msgs/msg/Header"], types["builtin_interfaces/msg/Time"]

    def records(bag: Writer, topic: _Topic) -> Iterator[tuple[Any, int, Any]]:
        name, kind, frame, stamps, rows = topic
        connection = bag.add_connection(name, kind, typestore=store)
        for stamp, fields in zip(stamps.tolist(), rows, strict=True):
            message = types[kind](header(time(*divmod(stamp, NS_PER_S)), frame), *fields)
            yield connection, stamp, store.serialize_cdr(message, kind)

    with TemporaryDirectory(prefix=f".{target.name}.", dir=target.parent) as drafts:
        draft = Path(drafts) / target.name
        with Writer(draft, version=8, storage_plugin=StoragePlugin.MCAP) as bag:
            topics = (records(bag, topic) for topic in _topics(types, log, truth))
            for record in heapq.merge(*topics, key=itemgetter(1)):
                bag.write(*record)
        draft.rename(target)


def _topics(types: dict[str, Any], log: SensorLog, truth: Odometry | None) -> Iterator[_Topic]:
    point, quaternion, vector, pose, twist, pose_with, twist_with = (
        types[f"geometry_msgs/msg/{name}"]
        for name in (
            *("Point", "Quaternion", "Vector3", "Pose", "Twist"),
            *("PoseWithCovariance", "TwistWithCovariance"),
        )
    )
    unknown, absent, zero = np.zeros(9), np.array([-1.0] + [0.0] * 8), vector(0.0, 0.0, 0.0)
    rows: Iterator[tuple[Any, ...]]
    if velocities := log.velocities:
        rows = (
            (twist_with(twist(vector(*v), zero), _diagonal(variance, 6)),)
            for v, variance in zip(velocities.velocity, velocities.variance, strict=True)
        )
        kind = "geometry_msgs/msg/TwistWithCovarianceStamped"
        yield "/gps/fix_velocity", kind, "map", velocities.stamps, rows
    if fixes := log.fixes:
        status = types["sensor_msgs/msg/NavSatStatus"](0, _GPS)
        rows = (
            (status, *place, _diagonal(variance, 3), _DIAGONAL_KNOWN)
            for place, variance in zip(fixes.position, fixes.position_variance, strict=True)
        )
        yield "/gps/fix", "sensor_msgs/msg/NavSatFix", "base_link", fixes.stamps, rows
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
        turns, exact = np.roll(truth.attitude, -1, axis=1), np.zeros(36)
        in_body = Rotation.from_quat(turns).apply(truth.velocity, inverse=True)
        rows = (
            (
                "base_link",
                pose_with(pose(point(*place), quaternion(*turn)), exact),
                twist_with(twist(vector(*velocity), zero), exact),
            )
            for place, turn, velocity in zip(truth.position, turns, in_body, strict=True)
        )
        yield "/ground_truth", "nav_msgs/msg/Odometry", "map", truth.stamps, rows


def _diagonal(variances: Floats, size: int) -> Floats:
    """A flat covariance matrix, in which zero means unknown."""
    flat = np.zeros(size * size)
    flat[: 3 * (size + 1) : size + 1] = np.nan_to_num(variances)
    return flat
