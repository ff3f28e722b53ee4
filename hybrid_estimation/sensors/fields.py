"""Reading the fields of a message.

A message's leaves are plain values when it is live, and columns when a reader has decoded a whole
topic. These helpers give columns either way, so that each conversion is written once.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from hybrid_estimation.flight.arrays import NS_PER_S, Floats, Ints

GRAVITY = 9.80665  # m/s²
NO_STAMP = np.iinfo(np.int64).min
_LATEST_MICROSECOND = np.iinfo(np.int64).max // 1000
_LARGEST_VARIANCE = 1e8
_FRESH = 200_000_000  # ns
_FRD_TO_FLU = np.array([1.0, -1.0, -1.0])


def column(value: Any) -> Floats:
    """Shape (n,)."""
    return np.array(value, dtype=np.float64, ndmin=1)


def matrix(value: Any) -> Floats:
    """Shape (n, k), from an array field of k numbers."""
    return np.array(value, dtype=np.float64, ndmin=2)


def side_by_side(*values: Any) -> Floats:
    """Shape (n, k), from k scalar fields."""
    return np.array(values, dtype=np.float64).reshape(len(values), -1).T.copy()


def xyz(vector: Any) -> Floats:
    """Shape (n, 3), from a field with ``x``, ``y`` and ``z``."""
    return side_by_side(vector.x, vector.y, vector.z)


def wxyz(quaternion: Any) -> Floats:
    """Shape (n, 4), from a ROS quaternion."""
    return side_by_side(quaternion.w, quaternion.x, quaternion.y, quaternion.z)


def header_stamps(message: Any) -> Ints:
    """Nanoseconds from the message's header."""
    stamp = message.header.stamp
    return np.array(stamp.sec, dtype=np.int64, ndmin=1) * NS_PER_S + stamp.nanosec


def microsecond_stamps(microseconds: Any) -> Ints:
    """Nanoseconds from an unsigned count; NO_STAMP where they would overflow."""
    counts = np.array(microseconds, dtype=np.uint64, ndmin=1)
    return np.where(counts <= _LATEST_MICROSECOND, counts.astype(np.int64) * 1000, NO_STAMP)


def variances(reported: Floats) -> Floats:
    """Variances with NaN for the many ways of saying "unknown", and a cap on the rest."""
    return np.where(reported > 0, np.minimum(reported, _LARGEST_VARIANCE), np.nan)


def variances_of(*deviations: Any) -> Floats:
    """Rows of variances from fields that hold standard deviations."""
    return variances(np.clip(side_by_side(*deviations), 0, _LARGEST_VARIANCE) ** 2)


def flu(frd: Floats) -> Floats:
    """Body vectors in forward-left-up, from forward-right-down."""
    return frd * _FRD_TO_FLU


def enu(ned: Floats) -> Floats:
    """World vectors in east-north-up, from north-east-down."""
    return side_by_side(ned[:, 1], ned[:, 0], -ned[:, 2])


def enu_attitude(frd_to_ned: Floats) -> Floats:
    """Quaternions from FLU to ENU, given those from FRD to NED."""
    w, x, y, z = frd_to_ned.T
    return side_by_side(w + z, x + y, x - y, w - z) * np.sqrt(0.5)


def unit_quaternions(attitude: Floats) -> Floats:
    """Quaternions of length 1. NaN where one is too far from that to be a rotation."""
    norm = np.linalg.norm(attitude, axis=1, keepdims=True)
    return attitude / np.where(np.abs(norm - 1) < 0.1, norm, np.nan)


def rotated(attitude: Floats, vectors: Floats) -> Floats:
    """Body vectors in the world frame. NaN where the quaternion is no rotation."""
    unit = unit_quaternions(attitude)
    twice = 2 * np.cross(unit[:, 1:], vectors)  # SciPy's import would outlast most logs' reading
    return vectors + unit[:, :1] * twice + np.cross(unit[:, 1:], twice)


def euler_attitude(roll_pitch_yaw: Floats) -> Floats:
    """Quaternions from FLU to ENU, given an autopilot's angles in radians."""
    from scipy.spatial.transform import Rotation  # slow to import, and bags never need it

    known = np.isfinite(roll_pitch_yaw).all(axis=1, keepdims=True)
    xyzw = Rotation.from_euler("xyz", np.where(known, roll_pitch_yaw, 0)).as_quat()
    return np.where(known, enu_attitude(np.roll(xyzw, 1, axis=1)), np.nan)


def latest(stamps: Ints, values: Floats, at: Ints, within: int = _FRESH) -> Floats:
    """The last row of ``values`` by each time of ``at``; NaN if that is not ``within`` ns."""
    order = np.argsort(stamps, kind="stable")
    rows = order[np.maximum(np.searchsorted(stamps[order], at, "right"), 1) - 1]
    return np.where(np.abs(stamps[rows] - at)[:, None] <= within, values[rows], np.nan)


def ground_velocity(speed: Any, course_degrees: Any, climb: Any = np.nan) -> Floats:
    """ENU velocity from ground speed and a course clockwise from north."""
    course = np.radians(column(course_degrees))
    east, north = speed * np.sin(course), speed * np.cos(course)
    return side_by_side(east, north, np.broadcast_to(climb, east.shape))
