"""The log player's topics: standard messages that carry samples to the fusion node unchanged."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped, TwistWithCovarianceStamped
from nav_msgs import msg as nav
from sensor_msgs import msg as sensor

from hybrid_estimation.flight.geodesy import Origin
from hybrid_estimation.flight.samples import Baro, Fixes, Imu, Mag, Odometry, Samples, Velocities
from hybrid_estimation.nodes.messages import set_stamp, set_xyz
from hybrid_estimation.sensors import fields, standard
from hybrid_estimation.sensors.source import Memory, Source

_DIAGONAL = slice(0, 15, 7)  # of the linear block of a 6 x 6 covariance
_ODOMETRY_FRAME = "odom_"  # followed by the count of resets, as each begins a new frame


def _local_fix(message: Any, _: Memory) -> list[Samples]:
    variance = fields.matrix(message.pose.covariance)[:, _DIAGONAL]
    position = fields.xyz(message.pose.pose.position)
    return [Fixes(fields.header_stamps(message), position, variance, geodetic=False)]


def _velocity(message: Any, _: Memory) -> list[Samples]:
    variance = fields.matrix(message.twist.covariance)[:, _DIAGONAL]
    velocity = fields.xyz(message.twist.twist.linear)
    return [Velocities(fields.header_stamps(message), velocity, variance)]


def _odometry(message: Any, memory: Memory) -> list[Samples]:
    """Its child frame is its world frame, so that a velocity needs no attitude."""
    pose = message.pose.pose
    return [
        Odometry(
            fields.header_stamps(message),
            fields.xyz(pose.position),
            fields.xyz(message.twist.twist.linear),
            fields.wxyz(pose.orientation),
            np.array([int(message.header.frame_id.removeprefix(_ODOMETRY_FRAME))]),
            memory.origin,
        )
    ]


_CHANNELS = {
    "imu": (sensor.Imu, standard.imu),
    "fix": (sensor.NavSatFix, standard.fix),
    "local_fix": (PoseWithCovarianceStamped, _local_fix),
    "velocity": (TwistWithCovarianceStamped, _velocity),
    "baro": (sensor.FluidPressure, standard.pressure),
    "mag": (sensor.MagneticField, standard.mag),
    "odometry": (nav.Odometry, _odometry),
    "origin": (sensor.NavSatFix, standard.origin_fix),
}
KINDS = {role: kind for role, (kind, _) in _CHANNELS.items()}
SOURCES = tuple(
    Source(role, f"played/{role}", f"{kind.__module__.split('.')[0]}/msg/{kind.__name__}", convert)
    for role, (kind, convert) in _CHANNELS.items()
)


class Encoder:
    """Turns samples into messages. Each message is reused, so publish it before taking the next."""

    def __init__(self) -> None:
        self._messages = {role: kind() for role, kind in KINDS.items()}
        self._messages["imu"].orientation_covariance[0] = -1
        for role in ("fix", "origin"):
            self._messages[role].status.status = sensor.NavSatStatus.STATUS_FIX
        self._messages[
            "fix"
        ].position_covariance_type = sensor.NavSatFix.COVARIANCE_TYPE_DIAGONAL_KNOWN

    def messages(self, samples: Samples) -> Iterator[tuple[str, int, Any]]:
        """The role, stamp and message of each row."""
        if isinstance(samples, Odometry) and samples.origin:
            yield "origin", int(samples.stamps[0]), self._origin(samples.origin)
        for row, stamp in enumerate(samples.stamps.tolist()):
            role = self._fill(samples, row)
            set_stamp(self._messages[role].header.stamp, stamp)
            yield role, stamp, self._messages[role]

    def _origin(self, origin: Origin) -> sensor.NavSatFix:
        message = self._messages["origin"]
        message.latitude, message.longitude = float(origin.latitude), float(origin.longitude)
        message.altitude = float(origin.altitude)
        return message

    def _fill(self, samples: Samples, row: int) -> str:
        held = self._messages
        match samples:
            case Imu():
                set_xyz(held["imu"].angular_velocity, samples.gyro[row].tolist())
                set_xyz(held["imu"].linear_acceleration, samples.accel[row].tolist())
                return "imu"
            case Fixes(geodetic=True):
                fix = held["fix"]
                fix.latitude, fix.longitude, fix.altitude = samples.position[row].tolist()
                fix.position_covariance[::4] = samples.position_variance[row]
                return "fix"
            case Fixes():
                set_xyz(held["local_fix"].pose.pose.position, samples.position[row])
                held["local_fix"].pose.covariance[_DIAGONAL] = samples.position_variance[row]
                return "local_fix"
            case Velocities():
                set_xyz(held["velocity"].twist.twist.linear, samples.velocity[row])
                held["velocity"].twist.covariance[_DIAGONAL] = samples.variance[row]
                return "velocity"
            case Baro():
                held["baro"].fluid_pressure = float(samples.pressure[row])
                return "baro"
            case Mag():
                set_xyz(held["mag"].magnetic_field, samples.field[row])
                return "mag"
            case Odometry():
                message = held["odometry"]
                frame = f"{_ODOMETRY_FRAME}{samples.resets[row]}"
                message.header.frame_id = message.child_frame_id = frame
                set_xyz(message.pose.pose.position, samples.position[row])
                set_xyz(message.pose.pose.orientation, samples.attitude[row, 1:])
                message.pose.pose.orientation.w = float(samples.attitude[row, 0])
                set_xyz(message.twist.twist.linear, samples.velocity[row])
                return "odometry"
