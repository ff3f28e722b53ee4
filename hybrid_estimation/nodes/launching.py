"""What the launch files share. It needs ``launch_ros``, so nothing else imports it."""

from __future__ import annotations

import shutil
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ament_index_python.packages import get_package_share_path
from launch.event_handlers import OnProcessExit, OnShutdown
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from hybrid_estimation.errors import SettingError
from hybrid_estimation.nodes.domains import isolation
from hybrid_estimation.nodes.places import NAMESPACE, default_store
from hybrid_estimation.sensors.discovery import MESSAGE_TYPES
from launch import LaunchDescription, actions

PACKAGE = "hybrid_estimation"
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
    "record_folder": ("", "where recordings go; <store>/logs on board, else here", None),
    "rviz": ("false", "show the track, forecast, mode and guards in RViz", _SWITCH),
    "log": (None, "a log file or bag folder", None),
    "player": ("own", "own plays any log; rosbag runs ros2 bag play", ("own", "rosbag")),
    "rate": ("1", "speed against real time; for our own player, 0 is flat out", None),
    "loop": ("false", "start again at the end of the log", _SWITCH),
    "exit_at_end": ("false", "stop the graph when the log ends", _SWITCH),
    "output": ("demo", "folder for the picture and the model", None),
}
_RECORDED = (
    "track_point",
    "odometry",
    "mode_posterior",
    "estimate",
    "forecast",
    "next_switch",
    "model_in_use",
    "mobility",
)


def described(
    build: Callable[[Given], list[Any]], names: Sequence[str], **defaults: str
) -> LaunchDescription:
    """A launch file with these arguments, whose actions ``build`` makes from their values."""
    declared = []
    for name in names:
        default, description, choices = _ARGUMENTS[name]
        declared.append(
            actions.DeclareLaunchArgument(
                name,
                default_value=defaults.get(name, default),
                description=description,
                choices=choices,
            )
        )

    def expand(context: Any) -> list[Any]:
        return build({name: context.launch_configurations[name] for name in names})

    # In a group, so that one vehicle's arguments do not leak into the next one's defaults.
    return LaunchDescription(
        [actions.GroupAction([*declared, actions.OpaqueFunction(function=expand)])]
    )


def namespace(given: Given) -> str:
    """Where the nodes run."""
    return ("/" + given.get("vehicle", "").strip("/")).rstrip("/") + NAMESPACE


def node(executable: str, given: Given, settings: Mapping[str, Any], **options: Any) -> Node:
    """One of our executables. Arguments beat params_file, which beats the bridge's preset."""
    files = []
    if given.get("bridge", "auto") != "auto":
        files.append(_config(f"{given['bridge']}.yaml"))
    if given["params_file"]:
        files.append(Path(given["params_file"]).expanduser())
        if not files[-1].is_file():  # launch would only warn, and fly on the defaults
            raise SettingError(f"params_file {files[-1]} does not exist")
    values: dict[str, Any] = {k: given[k] for k in ("source", "model", "store") if given.get(k)}
    if given.get("publish_tf") == "true":
        values["publish_tf"] = True
    typed = {
        name: ParameterValue(value, value_type=type(value))
        for name, value in {**settings, **values}.items()
    }
    return Node(
        package=PACKAGE,
        executable=executable,
        namespace=namespace(given),
        parameters=[*files, typed] if typed else files,
        output="screen",
        **options,
    )


def nodes(names: Sequence[str], given: Given, **settings: Any) -> list[Node]:
    """These nodes, in one process or several. One that dies is started again."""
    options = {"respawn": True, "respawn_delay": 2.0}
    if given.get("single_process") == "true":
        return [node("graph", given, settings, arguments=list(names), **options)]
    return [node(name, given, settings, **options) for name in names]


def rviz(given: Given, use_sim_time: bool = False) -> list[Node]:
    """RViz, if it was asked for."""
    if given["rviz"] != "true":
        return []
    return [
        Node(
            package="rviz2",
            executable="rviz2",
            namespace=namespace(given),
            arguments=["--display-config", str(_config("hybrid_estimation.rviz"))],
            parameters=[{"use_sim_time": use_sim_time}],
        )
    ]


def recorder(given: Given, on_board: bool) -> list[actions.ExecuteProcess]:
    """``ros2 bag record`` of this vehicle's sensors and our outputs, if it was asked for."""
    if given["record"] != "true":
        return []
    ours = namespace(given)
    logs = Path(given["store"] or default_store(ours)) / "logs" if on_board else Path()
    folder = Path(given["record_folder"] or logs).expanduser()
    stem = time.strftime("flight_%Y-%m-%d_%H-%M-%S")
    # A computer with no clock battery starts at the same time on every boot.
    name = stem + "_again" * len(list(folder.glob(f"{stem}*")))
    command = ["ros2", "bag", "record", "--disable-keyboard-controls"]
    command += ["--output", str(folder / name), "--topic-types", *sorted(MESSAGE_TYPES)]
    command += ["--regex", f"^({ours}/({'|'.join(_RECORDED)}|played/.*)|/diagnostics)$"]
    command += ["--exclude-regex", f"^(?!{ours.removesuffix(NAMESPACE)}/|/diagnostics$)"]
    return [actions.ExecuteProcess(cmd=command, output="screen")]


def isolated() -> list[Any]:
    """Actions that keep what follows on localhost, in its own domain unless one is set."""
    environment = isolation()
    joining = " ".join(f"{name}={value}" for name, value in environment.items() if value)
    return [
        *(actions.SetEnvironmentVariable(name, value) for name, value in environment.items()),
        actions.LogInfo(msg=f"To join in from another terminal: export {joining}"),
    ]


def temporary_store() -> tuple[str, actions.RegisterEventHandler]:
    """An empty folder, and the action that removes it at the end."""
    folder = tempfile.mkdtemp(prefix="hybrid_estimation.")
    remove = OnShutdown(on_shutdown=lambda *_: shutil.rmtree(folder, ignore_errors=True))
    return folder, actions.RegisterEventHandler(remove)


def ending_with(process: Any, always: bool) -> actions.RegisterEventHandler:
    """Stop everything when the process fails or, if ``always``, when it ends."""

    def ended(event: Any, context: Any) -> list[Any]:
        stop = (always or event.returncode) and not context.is_shutdown
        return [actions.Shutdown()] if stop else []

    return actions.RegisterEventHandler(OnProcessExit(target_action=process, on_exit=ended))


def _config(name: str) -> Path:
    return Path(get_package_share_path(PACKAGE)) / "config" / name
