"""A listener on the graph's outputs, for the commands that report on a replay."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from nav_msgs import msg as nav

from hybrid_estimation.nodes.base import SuiteNode
from hybrid_estimation.nodes.inbox import Arrival
from hybrid_estimation.nodes.qos import LATCHED
from hybrid_estimation_msgs.msg import Model, ModePosterior

_TOPICS = {
    "mode_posterior": ModePosterior,
    "estimate": nav.Odometry,
    "forecast": nav.Path,
    "model_in_use": Model,
}
_POLL = 0.1  # s


class ObserverNode(SuiteNode):
    """Passes each message of a watched topic to its handler, on the executor's thread."""

    NAME = "observer"

    def start(self) -> None:
        self._handlers: dict[str, Callable[[Any], None]] = {}
        self.every(_POLL, self.inbox.drain)

    def watch(self, topic: str, handler: Callable[[Any], None]) -> None:
        """Subscribe, before the graph starts to spin."""
        self._handlers[topic] = handler
        latched = {"qos": LATCHED} if _TOPICS[topic] is Model else {}
        self.inbox.listen(topic, _TOPICS[topic], topic, urgent=False, **latched)

    def consume(self, arrivals: list[Arrival]) -> None:
        for topic, message in arrivals:
            self._handlers[topic](message)
