"""Standard ROS messages, as their definitions and REP 103 and 145 describe them."""

from __future__ import annotations

from typing import Any

import numpy as np

from hybrid_estimation.flight.arrays import Bools, Floats, Ints
from hybrid_estimation.flight.geodesy import Origin, on_earth
from hybrid_estimation.flight.samples import Baro, Fixes, Imu, Mag, Odometry, Samples, Velocities
from hybrid_estimation.sensors import fields
from hybrid_estimation.sensors.source import Memory, Source

IMU = "sensor_msgs/msg/Imu"
FIX = "sensor_msgs/msg/NavSatFix"
PRESSURE = "sensor_msgs/msg/FluidPressure"
MAG = "sensor_msgs/msg/MagneticField"
TWIST = "geometry_msgs/msg/TwistStamped"
ODOMETRY = "nav_msgs/msg/Odometry"
POSE = "geometry_msgs/msg/PoseStamped"
GEO_POINT = "geographic_msgs/msg/GeoPointStamped"

_NO_FIX = -1
_LARGEST_SKEW = 50_000_000  # ns between a position and the place that it is compared with
_ORIGIN_MOVED = 5.0  # m: more than that skew explains
_GNSS_VELOCITY = r"(?i:(gps|gnss|ublox|navsat|fix).*vel\w*|^/?vel)"


def imu(message: Any, _: Memory) -> list[Samples]:
    """An ``Imu``. Bridges put -1 in the covariance of good data, so only zeros confirm absence."""
    gyro, accel = fields.xyz(message.angular_velocity), fields.xyz(message.linear_acceleration)
    for values, covariance in (
        (gyro, message.angular_velocity_covariance),
        (accel, message.linear_acceleration_covariance),
    ):
        absent = np.asarray(covariance)[..., 0] == -1
        if absent.any():
            values[absent & (values == 0).all(axis=1)] = np.nan
    return [Imu(fields.header_stamps(message), _body(gyro, message), _body(accel, message))]


def fix(message: Any, _: Memory) -> list[Samples]:
    """A ``NavSatFix``."""
    position = geodetic(message)
    position[~has_fix(message)] = np.nan
    variance = fields.variances(fields.matrix(message.position_covariance)[:, ::4])
    variance[fields.column(message.position_covariance_type) == 0] = np.nan
    return [Fixes(fields.header_stamps(message), position, variance, geodetic=True)]


def velocity(message: Any, _: Memory) -> list[Samples]:
    """A receiver's ``TwistStamped``. Drivers that lack vertical speed send exactly zero."""
    values = fields.xyz(message.twist.linear)
    values[values[:, 2] == 0, 2] = np.nan
    return [Velocities(fields.header_stamps(message), values, np.full_like(values, np.nan))]


def velocity_with_covariance(message: Any, _: Memory) -> list[Samples]:
    """A receiver's ``TwistWithCovarianceStamped``."""
    variance = fields.variances(fields.matrix(message.twist.covariance)[:, :15:7])
    values = fields.xyz(message.twist.twist.linear)
    values[(values[:, 2] == 0) & np.isnan(variance[:, 2]), 2] = np.nan
    return [Velocities(fields.header_stamps(message), values, variance)]


def pressure(message: Any, _: Memory) -> list[Samples]:
    """A ``FluidPressure``."""
    return [Baro(fields.header_stamps(message), fields.column(message.fluid_pressure))]


def mag(message: Any, _: Memory) -> list[Samples]:
    """A ``MagneticField``, whatever its covariance says."""
    return [Mag(fields.header_stamps(message), _body(fields.xyz(message.magnetic_field), message))]


def mag_vector(message: Any, _: Memory) -> list[Samples]:
    """The ``Vector3Stamped`` that older compass drivers send."""
    return [Mag(fields.header_stamps(message), _body(fields.xyz(message.vector), message))]


def odometry(message: Any, memory: Memory) -> list[Samples]:
    """An ``Odometry``, whose twist is in the body frame."""
    stamps, attitude = fields.header_stamps(message), fields.wxyz(message.pose.pose.orientation)
    world_velocity = fields.rotated(attitude, fields.xyz(message.twist.twist.linear))
    position = fields.xyz(message.pose.pose.position)
    return [
        Odometry(stamps, position, world_velocity, attitude, np.zeros_like(stamps), memory.origin)
    ]


def twist(message: Any, memory: Memory) -> list[Samples]:
    """An estimate's ENU ``TwistStamped``, kept for the poses that it goes with."""
    values = fields.xyz(message.twist.linear)
    memory.twist = Velocities(fields.header_stamps(message), values, np.full_like(values, np.nan))
    return []


def pose(message: Any, memory: Memory) -> list[Samples]:
    """An estimate's ``PoseStamped``, with the latest twist if that is fresh."""
    stamps, position = fields.header_stamps(message), fields.xyz(message.pose.position)
    world_velocity = np.full_like(position, np.nan)
    if memory.twist is not None:
        world_velocity = fields.latest(memory.twist.stamps, memory.twist.velocity, stamps)
    attitude = fields.wxyz(message.pose.orientation)
    memory.pose = Odometry(
        stamps, position, world_velocity, attitude, np.zeros_like(stamps), memory.origin
    )
    return [memory.pose]


def geo_point(message: Any, memory: Memory) -> list[Samples]:
    """The origin as a ``GeoPointStamped``."""
    remember_origin(geodetic(message.position), memory)
    return []


def origin_fix(message: Any, memory: Memory) -> list[Samples]:
    """The origin as a ``NavSatFix``."""
    remember_origin(geodetic(message)[has_fix(message)], memory)
    return []


def has_fix(message: Any) -> Bools:
    """Since Jazzy, a ``NavSatFix`` whose sender sets no status reads "unknown", not "fix"."""
    return fields.column(message.status.status) != _NO_FIX


def geodetic(point: Any) -> Floats:
    """Rows of latitude, longitude and altitude from the fields of those names."""
    return fields.side_by_side(point.latitude, point.longitude, point.altitude)


def remember_origin(places: Floats, memory: Memory) -> None:
    """Take the last real place as the origin."""
    if len(places := places[on_earth(places)]):
        memory.origin = Origin(*places[-1].tolist())


def remember_origin_of(odometry: Odometry, stamps: Ints, places: Floats, memory: Memory) -> None:
    """Work the origin out from the last geodetic row of the same estimate."""
    stamp, place = stamps[-1], places[-1]
    skew = np.abs(odometry.stamps - stamp)
    offset = odometry.position[skew.argmin()]
    if on_earth(place[None]) and skew.min() <= _LARGEST_SKEW and np.all(np.abs(offset) < 1e6):
        origin = Origin(*place.tolist()).to_geodetic(-offset)
        if memory.origin is None or np.linalg.norm(memory.origin.to_local(origin)) > _ORIGIN_MOVED:
            remember_origin(origin[None], memory)


def _body(vectors: Floats, message: Any) -> Floats:
    frame = message.header.frame_id
    if isinstance(frame, str):
        return fields.flu(vectors) if frame.endswith(("_ned", "_frd")) else vectors
    down = np.char.endswith(frame, "_ned") | np.char.endswith(frame, "_frd")
    return np.where(down[:, None], fields.flu(vectors), vectors)


SOURCES = (
    Source("imu", "imu/data_raw", IMU, imu, r"(?i:raw\w*)"),
    Source("imu", "imu/data", IMU, imu, ""),
    Source(
        "fix", "gps/fix", FIX, fix, r"^(?!.*(filtered|origin|home|base|datum)).*", "the ellipsoid"
    ),
    Source("fix", "gps/filtered", FIX, fix, "filtered", "the ellipsoid"),
    Source("velocity", "gps/vel", TWIST, velocity, _GNSS_VELOCITY),
    Source(
        "velocity",
        "gps/fix_velocity",
        "geometry_msgs/msg/TwistWithCovarianceStamped",
        velocity_with_covariance,
        _GNSS_VELOCITY,
    ),
    Source("baro", "imu/static_pressure", PRESSURE, pressure, r"^(?!.*(diff|dynamic|pitot)).*"),
    Source("mag", "imu/mag", MAG, mag, ""),
    Source(
        "mag", "magnetic", "geometry_msgs/msg/Vector3Stamped", mag_vector, r"(^|/|_)mag(net\w*)?"
    ),
    Source("twist", "twist", TWIST, twist),
    Source("odometry", "odom", ODOMETRY, odometry, ""),
    Source("odometry", "pose", POSE, pose, r"^(?!.*(goal|setpoint|target|cmd)).*pose"),
    Source("origin", "origin", FIX, origin_fix, r"origin|datum"),
    Source("origin", "geo_origin", GEO_POINT, geo_point, r"origin|datum"),
)
