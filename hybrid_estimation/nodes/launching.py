"""The launch files' actions. They need ``launch_ros``, so nothing else imports them."""

from __future__ import annotations

import atexit
import itertools
import secrets
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ament_index_python.packages import get_package_share_path
from launch.event_handlers import OnProcessExit
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from hybrid_estimation.errors import InputError, SettingError
from hybrid_estimation.nodes.domains import isolation
from hybrid_estimation.nodes.executables import CANNOT_START
from hybrid_estimation.nodes.launch_arguments import Given
from hybrid_estimation.nodes.places import NAMESPACE
from launch import actions

PACKAGE = "hybrid_estimation"
_PARAMETERS = ("source", "model", "store", "log_folder")  # arguments that are passed on as they are
# On SIGTERM, ros2 launch exits and leaves its processes running, so the kernel is to end them.
_TIED = ["setpriv --pdeathsig TERM ", LaunchConfiguration("launch-prefix", default="")]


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
    values: dict[str, Any] = {k: given[k] for k in _PARAMETERS if given.get(k)}
    if given.get("publish_tf") == "true":
        values["publish_tf"] = True
    typed = {
        name: ParameterValue(value, value_type=type(value))
        for name, value in {**settings, **values}.items()
    }
    return Node(
        package=PACKAGE,
        executable=executable,
        exec_name=executable,
        prefix=_TIED,
        namespace=namespace(given),
        parameters=[*files, typed] if typed else files,
        output="screen",
        **options,
    )


def process(name: str, command: Sequence[Any]) -> actions.ExecuteProcess:
    """A program that takes no ROS arguments."""
    return actions.ExecuteProcess(cmd=command, name=name, prefix=_TIED, output="screen")


def nodes(names: Sequence[str], given: Given, **settings: Any) -> list[Node]:
    """These nodes, in one process or several. One that dies is started again."""
    settings["launch_id"] = f"launch_{secrets.token_hex(8)}"

    def kept_alive(executable: str, *arguments: str) -> Node:
        lives = itertools.count()

        def ended(event: Any, _: Any) -> None:
            if next(lives) == 0 and event.returncode == CANNOT_START:
                raise InputError(f"{executable} cannot start, for the reason above")

        options = {"respawn": True, "respawn_delay": 2.0, "on_exit": ended}
        return node(executable, given, settings, arguments=list(arguments), **options)

    if given.get("single_process") == "true":
        return [kept_alive("graph", *names)]
    return [kept_alive(name) for name in names]


def recorder(given: Given, **settings: Any) -> list[Node]:
    """``ros2 bag record`` of this vehicle's sensors and our outputs, if it was asked for."""
    return [node("recorder", given, settings)] if given["record"] == "true" else []


def rviz(given: Given, use_sim_time: bool = False) -> list[Node]:
    """RViz, if it was asked for."""
    if given["rviz"] != "true":
        return []
    return [
        Node(
            package="rviz2",
            executable="rviz2",
            exec_name="rviz2",
            prefix=_TIED,
            namespace=namespace(given),
            arguments=["--display-config", str(_config("hybrid_estimation.rviz"))],
            parameters=[{"use_sim_time": use_sim_time}],
        )
    ]


def isolated() -> list[Any]:
    """Actions that keep what follows on localhost, in its own domain unless one is set."""
    environment = isolation()
    joining = " ".join(f"{name}={value}" for name, value in environment.items() if value)
    return [
        *(actions.SetEnvironmentVariable(name, value) for name, value in environment.items()),
        actions.LogInfo(msg=f"To join in from another terminal: export {joining}"),
    ]


def temporary_store() -> str:
    """An empty folder that lasts as long as the launch."""
    folder = tempfile.mkdtemp(prefix="hybrid_estimation.")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def ending_with(watched: Any, always: bool) -> actions.RegisterEventHandler:
    """Fail when the process fails and, if ``always``, stop when it ends."""

    def ended(event: Any, context: Any) -> list[Any]:
        if event.returncode and not context.is_shutdown:
            raise InputError(f"{event.process_name} failed, for the reason above")
        return [actions.Shutdown()] if always and not context.is_shutdown else []

    return actions.RegisterEventHandler(OnProcessExit(target_action=watched, on_exit=ended))


def _config(name: str) -> Path:
    return Path(get_package_share_path(PACKAGE)) / "config" / name
