"""ArduPilot's own DDS topics: standard types that break their definitions in known ways."""

from __future__ import annotations

from typing import Any

import numpy as np

from hybrid_estimation.flight.samples import Imu, Samples, rows_of
from hybrid_estimation.sensors import fields, standard
from hybrid_estimation.sensors.source import Memory, Source


def imu(message: Any, _: Memory) -> list[Samples]:
    """FRD, and valid although every covariance starts with -1."""
    gyro, accel = fields.xyz(message.angular_velocity), fields.xyz(message.linear_acceleration)
    return [Imu(fields.header_stamps(message), fields.flu(gyro), fields.flu(accel))]


def navsat(message: Any, memory: Memory) -> list[Samples]:
    """Receivers share the topic, told apart by ``frame_id``. The first with a fix is kept."""
    (fixes,) = standard.fix(message, memory)
    receivers = np.broadcast_to(message.header.frame_id, fixes.stamps.shape)
    if memory.receiver is None:
        fixed = receivers[standard.has_fix(message)]
        if not len(fixed):
            return [fixes]
        memory.receiver = str(fixed[0])
    return [rows_of(fixes, receivers == memory.receiver)]


def geopose(message: Any, memory: Memory) -> list[Samples]:
    """Poses count from home, which is not published: it is a geopose less the pose of that time."""
    if memory.pose is not None:
        stamps, places = fields.header_stamps(message), standard.geodetic(message.pose.position)
        standard.remember_origin_of(memory.pose, stamps, places, memory)
    return []


def _source(role: str, name: str, kind: str, convert: Any, datum: str = "") -> Source:
    return Source(role, f"/ap/{name}", kind, convert, rf"(^|/)ap/(v\d+/)?{name}", datum)


SOURCES = (
    _source("imu", "imu/experimental/data", standard.IMU, imu),
    _source("fix", "navsat", standard.FIX, navsat, "mean sea level"),
    _source("fix", "navsat/navsat0", standard.FIX, navsat, "mean sea level"),
    _source("twist", "twist/filtered", standard.TWIST, standard.twist),
    _source("odometry", "pose/filtered", standard.POSE, standard.pose),
    _source("origin", "geopose/filtered", "geographic_msgs/msg/GeoPoseStamped", geopose),
    _source("origin", "gps_global_origin/filtered", standard.GEO_POINT, standard.geo_point),
)
