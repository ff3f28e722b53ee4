"""The launch files' arguments, each described once."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from launch.logging import get_logger

from hybrid_estimation.settings.declare import declared
from hybrid_estimation.settings.graph import ALL_GROUPS
from launch import LaunchDescription, actions

Given = Mapping[str, str]

_SWITCH = ("true", "false")
# The default, description and choices of each argument. An empty one leaves params_file in charge.
_ARGUMENTS: dict[str, tuple[str | None, str, Sequence[str] | None]] = {
    "vehicle": ("", "namespace of the vehicle; the nodes run in <vehicle>/hybrid_estimation", None),
    "bridge": (
        "auto",
        "preset for the autopilot's topics; auto finds them on the graph",
        ("auto", "mavros", "px4", "ardupilot"),
    ),
    "source": (
        "",
        "auto fuses the raw sensors; odometry is the autopilot's estimate; fixes is GNSS alone",
        ("", "auto", "odometry", "fixes"),
    ),
    "single_process": ("true", "run the nodes in one process, which saves memory", _SWITCH),
    "learn": ("true", "run the learners here; false if a ground station does", _SWITCH),
    "params_file": ("", "parameters for every node; see config/parameters.yaml", None),
    "model": ("", "model file to start with, in place of the stored one", None),
    "store": ("", "folder of the active model and its history", None),
    "publish_tf": ("false", "send the fused pose on /tf", _SWITCH),
    "record": ("false", "record the sensors and the outputs with ros2 bag", _SWITCH),
    "log_folder": ("", "where recordings go, and where requests find logs", None),
    "rviz": ("false", "show the track, forecast, mode and guards in RViz", _SWITCH),
    "log": (None, "a log file or bag folder", None),
    "player": ("own", "own plays any log; rosbag runs ros2 bag play", ("own", "rosbag")),
    "rate": ("1", "speed against real time; for our own player, 0 is flat out", None),
    "loop": ("false", "start again at the end of the log", _SWITCH),
    "exit_at_end": ("false", "stop the graph when the log ends", _SWITCH),
    "output": ("demo", "folder for the picture and the model", None),
}


def described(
    build: Callable[[Given], list[Any]], names: Sequence[str], **defaults: str
) -> LaunchDescription:
    """A launch file with these arguments, whose actions ``build`` makes from their values."""
    declarations = []
    for name in names:
        default, description, choices = _ARGUMENTS[name]
        declarations.append(
            actions.DeclareLaunchArgument(
                name,
                default_value=defaults.get(name, default),
                description=description,
                choices=choices,
            )
        )

    def expand(context: Any) -> list[Any]:
        for word in context.argv:
            _warn_if_mistaken(word.partition(":=")[0], names)
        return build({name: context.launch_configurations[name] for name in names})

    # In a group, so that one vehicle's arguments do not leak into the next one's defaults.
    return LaunchDescription(
        [actions.GroupAction([*declarations, actions.OpaqueFunction(function=expand)])]
    )


def _warn_if_mistaken(name: str, known: Sequence[str]) -> None:
    """Launch ignores unknown arguments. We cannot refuse them: they may be an including file's."""
    if name in known:
        return
    if any(item.name == name for group in ALL_GROUPS for item in declared(group)):
        get_logger().warning(f"{name}:= is ignored; it is a parameter, so put it in a params_file")
    elif nearest := difflib.get_close_matches(name, known, n=1):
        get_logger().warning(f"{name}:= is ignored; did you mean {nearest[0]}:=?")
