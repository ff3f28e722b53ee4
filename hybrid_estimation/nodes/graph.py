"""Running any of the nodes in one process."""

from __future__ import annotations

import importlib
import logging
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import rclpy
import rclpy.logging
from rclpy.context import Context
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from hybrid_estimation.nodes.base import SuiteNode
from hybrid_estimation.nodes.places import NAMESPACE

# The path from a fix to its estimate has a thread to itself; learning and disks cannot hold it up.
_LIVE = ("fusion", "tracker")
_GIL_TURN = 0.0005  # s that a learner's thread may keep the live one waiting


class Graph:
    """A context in which the named nodes spin. Leaving it raises whatever stopped one of them."""

    def __init__(
        self,
        names: Sequence[str],
        settings: Mapping[str, Any] | None = None,
        arguments: Sequence[str] = (),
        namespace: str = NAMESPACE,
    ) -> None:
        self.nodes: dict[str, Any] = {}
        self.alive = True
        self._errors: list[BaseException] = []
        self._threads: list[threading.Thread] = []
        self._executors: dict[str, SingleThreadedExecutor] = {}
        self._context = Context()
        with ExitStack() as undo:
            rclpy.init(
                args=list(arguments),
                context=self._context,
                signal_handler_options=SignalHandlerOptions.NO,
            )
            undo.callback(self._context.try_shutdown)
            undo.callback(sys.setswitchinterval, sys.getswitchinterval())
            sys.setswitchinterval(_GIL_TURN)
            for name in names:
                node = self.nodes[name] = _node_class(name)(self._context, settings, namespace)
                undo.callback(node.destroy_node)
                undo.callback(node.stop)
                lane = "live" if name in _LIVE else name
                if lane not in self._executors:
                    self._executors[lane] = SingleThreadedExecutor(context=self._context)
                self._executors[lane].add_node(node)
            self._undo = undo.pop_all()

    def __enter__(self) -> Graph:
        for executor in self._executors.values():
            self._begin(partial(self._spin, executor))
        for node in self.nodes.values():
            if node.task:
                self._begin(node.task)
        return self

    def __exit__(self, *_: object) -> None:
        self.end()
        for thread in self._threads:
            thread.join()
        self._undo.close()
        if self._errors:
            raise self._errors[0]

    def _spin(self, executor: SingleThreadedExecutor) -> None:
        while self.alive:
            executor.spin_once()

    def _begin(self, work: Callable[[], None]) -> None:
        def run() -> None:
            try:
                work()
            except BaseException as error:
                self._errors.append(error)
            self.end()

        self._threads.append(threading.Thread(target=run))
        self._threads[-1].start()

    def end(self) -> None:
        """Ask every thread to finish."""
        if self.alive:
            self.alive = False
            for node in self.nodes.values():
                node.ending.set()
            for executor in self._executors.values():
                executor.create_task(lambda: None)  # a bare wake-up would go back to waiting


class RosNotes(logging.Handler):
    """Passes the core's notes to the ROS log."""

    def emit(self, record: logging.LogRecord) -> None:
        logger = rclpy.logging.get_logger(record.name)
        if record.levelno >= logging.WARNING:
            logger.warning(record.getMessage())
        else:
            logger.info(record.getMessage())


def _node_class(name: str) -> type[SuiteNode]:
    module = importlib.import_module(f"{__package__}.{name}")
    return getattr(module, name.title().replace("_", "") + "Node")
