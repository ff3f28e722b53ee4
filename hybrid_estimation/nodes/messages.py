"""Between the core's types and our messages."""

from __future__ import annotations

import array
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from nav_msgs.msg import Odometry
from numpy.typing import ArrayLike

from hybrid_estimation.automaton.aircraft import AircraftModel
from hybrid_estimation.automaton.model_file import to_json
from hybrid_estimation.errors import InputError
from hybrid_estimation.flight.arrays import NS_PER_S, Floats
from hybrid_estimation.flight.geodesy import Origin
from hybrid_estimation.flight.track import Track, TrackPoint, Vector
from hybrid_estimation_msgs import msg

_VECTORS = ("position", "velocity", "position_variance", "velocity_variance")
_FARTHEST = 1e8  # m
_POSE = np.ix_([0, 1, 2, 6, 7, 8], [0, 1, 2, 6, 7, 8])
LAST_SECOND = 2**31 - 1


def set_stamp(time: Time, stamp: int) -> None:
    """Write nanoseconds into a message's time, which holds only 32 bits of seconds."""
    seconds, time.nanosec = divmod(int(stamp), NS_PER_S)
    time.sec = max(-LAST_SECOND, min(seconds, LAST_SECOND))


def stamp_of(message: Any) -> int:
    """The nanoseconds in a message's header."""
    return int(message.header.stamp.sec * NS_PER_S + message.header.stamp.nanosec)


def set_xyz(target: Any, values: ArrayLike) -> None:
    """Write three numbers into a field with x, y and z."""
    target.x, target.y, target.z = map(float, values)  # type: ignore[arg-type]


def xyz(vector: Any) -> Vector:
    """The numbers in a field with x, y and z."""
    return vector.x, vector.y, vector.z


def fill_point(message: msg.TrackPoint, point: TrackPoint) -> msg.TrackPoint:
    """Write a point into a message. Reusing one is several times cheaper than making one."""
    set_stamp(message.header.stamp, point.stamp)
    _fill_origin(message.origin, point.origin)
    for name in _VECTORS:
        set_xyz(getattr(message, name), getattr(point, name))
    message.segment = point.segment
    message.turn_rate, message.bank = float(point.turn_rate), float(point.bank)
    return message


def read_point(message: msg.TrackPoint) -> TrackPoint:
    """The point in a message, or an InputError that says in a few fixed words what is wrong."""
    if not math.hypot(message.position.x, message.position.y) < _FARTHEST:
        raise InputError("position missing or out of range")
    return TrackPoint(
        stamp_of(message),
        xyz(message.position),
        xyz(message.velocity),
        xyz(message.position_variance),
        xyz(message.velocity_variance),
        message.turn_rate,
        message.bank,
        message.segment,
        _read_origin(message.origin),
    )


def fill_odometry(
    message: Odometry,
    stamp: int,
    position: Floats,
    velocity: Floats,
    attitude: Sequence[float],
    covariance: Floats,
) -> Odometry:
    """Write a state in the world frame into a message, whose twist is in the body frame.

    The covariance is of position, velocity and, if it has them, angles. Unknowns become zero.
    """
    w, x, y, z = attitude if math.isfinite(sum(attitude)) else (1.0, 0.0, 0.0, 0.0)
    to_body = 2 * np.array(
        [
            [w * w + x * x - 0.5, x * y + w * z, x * z - w * y],
            [x * y - w * z, w * w + y * y - 0.5, y * z + w * x],
            [x * z + w * y, y * z - w * x, w * w + z * z - 0.5],
        ]
    )
    pose, twist = message.pose, message.twist
    set_stamp(message.header.stamp, stamp)
    set_xyz(pose.pose.position, _known(position))
    set_xyz(pose.pose.orientation, (x, y, z))
    pose.pose.orientation.w = float(w)
    set_xyz(twist.twist.linear, to_body @ _known(velocity))
    covariance = _known(covariance)
    if len(covariance) > 6:
        pose.covariance[:] = covariance[_POSE].ravel()
    else:
        pose.covariance.reshape(6, 6)[:3, :3] = covariance[:3, :3]
    twist.covariance.reshape(6, 6)[:3, :3] = to_body @ covariance[3:6, 3:6] @ to_body.T
    return message


def course_state(message: Odometry) -> tuple[float, float, float, float]:
    """x, y, vx and vy in the world frame, from the tracker's ``estimate``."""
    pose, speed = message.pose.pose, message.twist.twist.linear.x
    course = 2 * math.atan2(pose.orientation.z, pose.orientation.w)
    return pose.position.x, pose.position.y, speed * math.cos(course), speed * math.sin(course)


def window_message(window: Track, frame: str) -> msg.TrajectoryWindow:
    """An unbroken track as a message."""
    message = msg.TrajectoryWindow(segment=int(window.segment[0]))
    message.header.frame_id = frame
    set_stamp(message.header.stamp, window.stamps[-1])
    _fill_origin(message.origin, window.origin)
    message.stamps = array.array("q", window.stamps.tobytes())
    for name in (*_VECTORS, "turn_rate", "bank"):
        setattr(message, name, array.array("d", getattr(window, name).tobytes()))
    return message


def read_window(message: msg.TrajectoryWindow) -> Track:
    """The track in a message, or an InputError that says in a few fixed words what is wrong."""
    stamps = np.array(message.stamps, dtype=np.int64)
    n = len(stamps)
    shapes = dict.fromkeys(_VECTORS, (n, 3)) | {"turn_rate": (n,), "bank": (n,)}
    try:
        columns: dict[str, Any] = {
            name: np.array(getattr(message, name)).reshape(shape) for name, shape in shapes.items()
        }
    except ValueError:
        raise InputError("window with columns of unequal length") from None
    if not n or np.any(stamps[1:] <= stamps[:-1]):
        raise InputError("window without rising stamps")
    if not np.all(np.abs(columns["position"][:, :2]) < _FARTHEST):
        raise InputError("window with a position missing or out of range")
    segment = np.full(n, message.segment, dtype=np.int64)
    return Track(stamps, segment=segment, origin=_read_origin(message.origin), **columns)


def model_message(model: AircraftModel, stamp: int) -> msg.Model:
    """A model as a message."""
    message = msg.Model(model_id=model.model_id, mode_names=model.mode_names, json=to_json(model))
    set_stamp(message.header.stamp, stamp)
    return message


def _known(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, 0.0)


def _fill_origin(message: msg.Origin, origin: Origin | None) -> None:
    message.known = origin is not None
    place = (origin.latitude, origin.longitude, origin.altitude) if origin else (0, 0, 0)
    message.latitude, message.longitude, message.altitude = map(float, place)


def _read_origin(message: msg.Origin) -> Origin | None:
    if not message.known:
        return None
    try:
        return Origin(message.latitude, message.longitude, message.altitude)
    except InputError:
        raise InputError("origin that is not on Earth") from None
