"""Entry points of the executables. They import ROS late, so as to explain its absence."""

from __future__ import annotations

import importlib
import itertools
import logging
import os
import shutil
import signal
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

from hybrid_estimation.errors import InputError, InstallError, advising_on_imports
from hybrid_estimation.nodes.domains import localhost_only
from hybrid_estimation.settings.graph import GRAPH

if TYPE_CHECKING:
    from hybrid_estimation.nodes.graph import Graph

CANNOT_START = 2  # the exit status of a node that another try would not help
STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM}
_MISSING = {
    "rclpy": (
        "ROS 2 is not available in this Python. Source ROS 2 Jazzy or newer, or run this through "
        "scripts/with-ros in a clone of the repository."
    ),
    "hybrid_estimation_msgs.msg": (
        "the package hybrid_estimation_msgs is not built, or not sourced. It lies inside the "
        "repository, where colcon does not look. In your workspace, run\n"
        "  ln -s hybrid_estimation/hybrid_estimation_msgs src/\n"
        "  colcon build && source install/setup.bash"
    ),
}


def require_ros() -> None:
    """Raise an InputError that names the fix, unless ROS and our messages can be imported."""
    for module, advice in _MISSING.items():
        try:
            importlib.import_module(module)
        except ImportError as error:
            raise InputError(f"{advice}\n({error})") from None


def _run(*names: str, act: Callable[[Graph], None] | None = None) -> int:
    """Spin these nodes until a signal comes, or else ``act`` on them. Returns the exit status."""
    # Before any thread starts, so that signals wait for the main thread to collect them.
    signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    for library in ("OPENBLAS", "OMP", "MKL"):
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")
    status = CANNOT_START
    try:
        require_ros()
        with advising_on_imports():
            from hybrid_estimation.nodes.graph import Graph, RosNotes

            notes = logging.getLogger("hybrid_estimation")
            notes.addHandler(RosNotes())
            notes.setLevel(logging.INFO)
            graph = Graph(names, arguments=sys.argv)
            status = 1
            (act or _spin)(graph)
    except (InputError, InstallError, OSError) as error:
        print(f"hybrid_estimation: {error}", file=sys.stderr)
        return status
    return 0


def _spin(graph: Graph) -> None:
    with graph:
        while graph.alive and not signal.sigtimedwait(STOP_SIGNALS, 0.25):
            pass


def _record(graph: Graph) -> None:
    with graph:
        command = graph.nodes["recorder"].command()
    if not shutil.which(command[0]):
        raise InstallError("recording needs the ros2 command, with the package rosbag2")
    if not signal.sigpending() & STOP_SIGNALS:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        os.execvp(command[0], command)


def fusion() -> int:
    return _run("fusion")


def windowing() -> int:
    return _run("windowing")


def learner() -> int:
    return _run("learner")


def online_learner() -> int:
    return _run("online_learner")


def tracker() -> int:
    return _run("tracker")


def graph() -> int:
    """All the nodes in one process, or those that the arguments name."""
    names = list(itertools.takewhile(lambda word: word != "--ros-args", sys.argv[1:]))
    if not set(names) <= set(GRAPH):
        print(f"usage: graph [{' | '.join(GRAPH)}]... [--ros-args ...]", file=sys.stderr)
        return 0 if names[0] in ("-h", "--help") else 2
    return _run(*dict.fromkeys(names or GRAPH))


def player() -> int:
    os.environ.update(localhost_only())  # in the caller's domain, where its graph is
    return _run("player")


def recorder() -> int:
    return _run("recorder", act=_record)
