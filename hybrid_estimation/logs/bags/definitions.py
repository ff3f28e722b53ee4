"""The layout of a message type: from the bag, from .msg files, or from the standard types."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any

from rosbags.typesys import Stores, get_types_from_idl, get_types_from_msg, get_typestore

from hybrid_estimation.errors import LogError
from hybrid_estimation.logs.bags.topics import DamageError, Topic

Layouts = dict[str, Any]  # rosbags' constants and fields, by the name of the type

_NESTED = {"VehicleGnss": ("SensorGnss",)}
_POINT = "float64 latitude\nfloat64 longitude\nfloat64 altitude"
_GEOGRAPHIC = {
    "GeoPoint": _POINT,
    "GeoPose": "GeoPoint position\ngeometry_msgs/Quaternion orientation",
    "GeoPointStamped": "std_msgs/Header header\nGeoPoint position",
    "GeoPoseStamped": "std_msgs/Header header\nGeoPose pose",
}


def layouts_of(topic: Topic, message_folder: str) -> Layouts:
    """The layouts that decoding the topic needs."""
    package, _, name = topic.type.split("/")
    if package == "px4_msgs":  # the only ones of ours that change from release to release
        if topic.definition:
            return _parsed(topic.definition, topic.type)
        installed: Layouts = {}
        for needed in (name, *_NESTED.get(name, ())):
            text = _installed(package, needed, message_folder)
            installed |= _parsed(text, f"{package}/msg/{needed}")
        return installed
    store = Stores.ROS1_NOETIC if topic.ros1 else Stores.ROS2_HUMBLE
    layouts: Layouts = dict(get_typestore(store).fielddefs)
    if package == "geographic_msgs":
        for name, definition in _GEOGRAPHIC.items():
            layouts |= get_types_from_msg(definition, f"{package}/msg/{name}")
    return layouts


def _parsed(definition: str, kind: str) -> Layouts:
    try:
        if not re.search(r"^\s*module \w+\s*\{", definition, re.MULTILINE):
            return dict(get_types_from_msg(definition, kind))
        parts = re.split(r"={80}\nIDL: .*\n", definition)
        return {k: v for part in parts if part for k, v in get_types_from_idl(part).items()}
    except Exception as error:  # the parser raises all sorts on damaged text
        raise DamageError(f"the definition of {kind} cannot be read") from error


def _installed(package: str, name: str, message_folder: str) -> str:
    prefixes = filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep))
    folders = [Path(prefix, "share", package) for prefix in prefixes]
    for folder in [Path(message_folder)] if message_folder else folders:
        for inner in ("", "msg", "versioned", "msg/versioned"):
            if (path := folder / inner / f"{name}.msg").is_file():
                return path.read_text(encoding="utf-8", errors="replace")
    raise LogError(
        f"the bag does not hold the definition of {package}/{name}: source a workspace with the"
        f" {package} of this firmware, or give its folder with --message-folder"
    )
