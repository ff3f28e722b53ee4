"""Writing columns as the topics of a ROS 2 bag."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys.store import Typestore
from scipy.spatial.transform import Rotation

from hybrid_estimation.errors import InputError
from hybrid_estimation.files import PathLike
from hybrid_estimation.flight.arrays import NS_PER_S, Floats, Ints
from hybrid_estimation.flight.samples import Odometry

_DIAGONAL_KNOWN, _GPS = 2, 1  # constants of NavSatFix and NavSatStatus
_END_OF_TIME = 2**31 * NS_PER_S
Topic = tuple[str, str, str, Ints, Iterator[tuple[Any, ...]]]  # name, type, frame, stamps, fields


def write_topics(path: PathLike, store: Typestore, topics: Iterable[Topic]) -> None:
    """Write stamped messages, in order of time, to a new MCAP bag folder."""
    target = Path(path)
    if target.exists():
        raise InputError(f"{target} exists already; a bag needs a new folder")
    if not target.parent.is_dir():
        raise InputError(f"there is no folder {target.parent}")
    types = store.types
    header, time = types["std_msgs/msg/Header"], types["builtin_interfaces/msg/Time"]

    def records(bag: Writer, topic: Topic) -> Iterator[tuple[Any, int, Any]]:
        name, kind, frame, stamps, rows = topic
        if len(stamps) and not 0 <= stamps.min() <= stamps.max() < _END_OF_TIME:
            raise InputError("a bag holds only times from 0 to 2³¹ s, and the log has others")
        connection = bag.add_connection(name, kind, typestore=store)
        for stamp, fields in zip(stamps.tolist(), rows, strict=True):
            message = types[kind](header(time(*divmod(stamp, NS_PER_S)), frame), *fields)
            yield connection, stamp, store.serialize_cdr(message, kind)

    with TemporaryDirectory(prefix=f".{target.name}.", dir=target.parent) as drafts:
        draft = Path(drafts) / target.name
        with Writer(draft, version=8, storage_plugin=StoragePlugin.MCAP) as bag:
            streams = (records(bag, topic) for topic in topics)
            for record in heapq.merge(*streams, key=itemgetter(1)):
                bag.write(*record)
        draft.rename(target)


def fix_topic(
    types: dict[str, Any], name: str, stamps: Ints, places: Floats, variances: Floats
) -> Topic:
    """Rows of latitude, longitude and altitude as NavSatFix."""
    status = types["sensor_msgs/msg/NavSatStatus"](0, _GPS)
    rows = (
        (status, *place, diagonal(variance, 3), _DIAGONAL_KNOWN)
        for place, variance in zip(places, variances, strict=True)
    )
    return name, "sensor_msgs/msg/NavSatFix", "base_link", stamps, rows


def odometry_topic(
    types: dict[str, Any], name: str, states: Odometry, covariances: Floats | None = None
) -> Topic:
    """States as Odometry, whose twist is in the body frame. Covariances are 6 by 6, in ENU."""
    point, quaternion, vector, pose, twist, pose_with, twist_with = geometry_types(
        types, "Point Quaternion Vector3 Pose Twist PoseWithCovariance TwistWithCovariance"
    )
    turns, zero = np.roll(states.attitude, -1, axis=1), vector(0.0, 0.0, 0.0)
    to_world = Rotation.from_quat(turns)
    in_body = to_world.apply(states.velocity, inverse=True)
    spreads = np.broadcast_to(np.zeros((2, 6, 6)), (len(turns), 2, 6, 6))
    if covariances is not None:
        spreads, matrices = spreads.copy(), to_world.as_matrix()
        spreads[:, 0, :3, :3] = covariances[:, :3, :3]
        spreads[:, 1, :3, :3] = matrices.swapaxes(1, 2) @ covariances[:, 3:, 3:] @ matrices
    rows = (
        (
            "base_link",
            pose_with(pose(point(*place), quaternion(*turn)), spread[0].ravel()),
            twist_with(twist(vector(*velocity), zero), spread[1].ravel()),
        )
        for place, turn, velocity, spread in zip(
            states.position, turns, in_body, spreads, strict=True
        )
    )
    return name, "nav_msgs/msg/Odometry", "map", states.stamps, rows


def geometry_types(types: dict[str, Any], names: str) -> list[Any]:
    """The classes of these ``geometry_msgs``."""
    return [types[f"geometry_msgs/msg/{name}"] for name in names.split()]


def diagonal(variances: Floats, size: int) -> Floats:
    """A flat covariance matrix, in which zero means unknown."""
    flat = np.zeros(size * size)
    flat[: 3 * (size + 1) : size + 1] = np.nan_to_num(variances)
    return flat
