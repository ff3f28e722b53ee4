"""What every node has: parameters, an inbox, diagnostics and the sync service."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.clock import Clock, ClockType
from rclpy.context import Context
from rclpy.node import Node
from rclpy.parameter import Parameter
from std_srvs.srv import Trigger

from hybrid_estimation.nodes import parameters
from hybrid_estimation.nodes.inbox import Arrival, Inbox
from hybrid_estimation.nodes.places import NAMESPACE, Places
from hybrid_estimation.settings.graph import NODE_GROUPS


@dataclass
class Health:
    """One report on /diagnostics. Any warning raises its level."""

    values: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    dropped: Counter[str] = field(default_factory=Counter)


class SuiteNode(Node):
    """Base of the nodes. ``settings`` reach them as parameters, like those of ROS arguments."""

    NAME: ClassVar[str]
    task: Callable[[], None] | None = None  # runs beside the executor; the process ends with it

    def __init__(
        self,
        context: Context,
        settings: Mapping[str, Any] | None = None,
        namespace: str = NAMESPACE,
    ) -> None:
        given = {name: value for name, value in (settings or {}).items() if value is not None}
        super().__init__(
            self.NAME,
            context=context,
            namespace=namespace,
            parameter_overrides=[Parameter(name, value=value) for name, value in given.items()],
            automatically_declare_parameters_from_overrides=True,
        )
        self.settings, self._complaints = parameters.declare(self, NODE_GROUPS[self.NAME])
        self.faults: dict[str, str] = {}  # by subject; each is reported until it is removed
        self.places = Places(self.get_namespace(), self.settings)
        self.inbox = Inbox(self, self.consume)
        self.dropped = self.inbox.dropped
        self.ending = threading.Event()
        self._warned: list[str] = []
        self._steady = Clock(clock_type=ClockType.STEADY_TIME)
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self.every(1.0, self._report)
        self.create_service(Trigger, "~/sync", self._sync)
        self.start()

    def start(self) -> None:
        """Create the node's own state, topics and services."""

    def consume(self, arrivals: list[Arrival]) -> None:
        """Take what the inbox has received."""

    def check(self, health: Health) -> None:
        """Add the node's own findings to a report."""

    def stop(self) -> None:
        """Finish whatever runs outside the executor."""

    def every(self, period: float, callback: Callable[[], None]) -> None:
        """Call back by the wall clock, which runs even while a replay's clock stands still."""
        self.create_timer(period, callback, clock=self._steady)

    def _sync(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self.inbox.drain()
        inputs = [source.subscription for source in self.inbox.inputs.values()]
        unfed = [each.topic_name for each in inputs if not each.get_publisher_count()]
        response.success = not unfed
        response.message = f"no publisher on {' '.join(unfed)}" if unfed else ""
        return response

    def _report(self) -> None:
        health = Health({}, [*self._complaints, *self.faults.values()], self.dropped.copy())
        for source in self.inbox.inputs.values():
            health.values[f"received on {source.subscription.topic_name}"] = source.received
        self.check(health)
        for warning in health.warnings:
            if warning not in self._warned:
                self.get_logger().warning(warning)
        self._warned = health.warnings
        values = health.values | {f"dropped: {why}": n for why, n in health.dropped.items() if n}
        status = DiagnosticStatus(
            level=DiagnosticStatus.WARN if health.warnings else DiagnosticStatus.OK,
            name=self.get_fully_qualified_name(),
            hardware_id=self.get_namespace(),
            message="; ".join(health.warnings) or "ok",
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
        report = DiagnosticArray(status=[status])
        report.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(report)


def reply(response: Any, outcome: str | Exception) -> Any:
    """Fill the ``success`` and ``message`` that all our replies have."""
    response.success, response.message = isinstance(outcome, str), str(outcome)
    return response
