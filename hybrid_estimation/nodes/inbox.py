"""A node's streaming inputs, read in batches.

Waking rclpy's executor costs far more than our arithmetic, so only urgent topics wake it. The rest
wait in their DDS queues until the node next drains them all.
"""

from __future__ import annotations

import heapq
import time
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any

from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.subscription import Subscription

from hybrid_estimation.nodes.qos import QUEUE, STREAM_IN

SILENCE = 3.0  # s

Arrival = tuple[Any, Any]
"""The key of a topic, and one of its messages."""


class _Quiet(MutuallyExclusiveCallbackGroup):
    """Keeps its subscriptions out of the executor's wait set, unless it is alert."""

    alert = False

    def can_execute(self, entity: Any) -> bool:
        return self.alert


@dataclass
class Input:
    """One subscription, and what has come through it."""

    subscription: Subscription
    opened: float = field(default_factory=time.monotonic)
    heard: float = field(default_factory=time.monotonic)
    received: int = 0
    waiting: list[tuple[int, Arrival]] = field(default_factory=list)


class Inbox:
    """Hands ``consume`` the messages of all its topics, in the order in which they were sent."""

    def __init__(self, node: Node, consume: Callable[[list[Arrival]], None]) -> None:
        self.inputs: dict[Hashable, Input] = {}
        self.dropped: Counter[str] = Counter()
        self._node, self._consume = node, consume
        self._quiet = _Quiet()

    def listen(
        self,
        key: Hashable,
        kind: type,
        topic: str,
        qos: QoSProfile = STREAM_IN,
        urgent: bool = True,
    ) -> None:
        """Subscribe. An urgent message drains the inbox as soon as it arrives."""

        def woken(message: Any, info: dict[str, Any]) -> None:
            source.waiting.append((info["source_timestamp"], (key, message)))
            self.drain()

        group = None if urgent else self._quiet
        source = self.inputs[key] = Input(
            self._node.create_subscription(kind, topic, woken, qos, callback_group=group)
        )

    def hurry(self, alert: bool) -> None:
        """Treat every topic as urgent, or stop doing so."""
        self._quiet.alert = alert

    def close(self, key: Hashable) -> None:
        """Unsubscribe."""
        self._node.destroy_subscription(self.inputs.pop(key).subscription)

    def drain(self) -> None:
        """Consume everything that has arrived."""
        # A message can land on one topic while we read another. After a round that finds
        # nothing, none is left that was sent before one that we hold.
        for _ in range(QUEUE):
            if not sum([self._take(key, source) for key, source in self.inputs.items()]):
                break
        queues = []
        for source in self.inputs.values():
            if source.waiting:
                queues.append(source.waiting)
                source.received += len(source.waiting)
                source.heard, source.waiting = time.monotonic(), []
        if queues:
            self._consume([arrival for _, arrival in heapq.merge(*queues, key=itemgetter(0))])

    def silence(self, key: Hashable) -> str | None:
        """What to tell the user, if the topic has gone quiet."""
        source = self.inputs[key]
        if time.monotonic() - source.heard < SILENCE:
            return None
        topic, kind = source.subscription.topic_name, source.subscription.msg_type
        if not self._node.count_publishers(topic):
            return f"{topic} is silent: it has no publisher"
        px4 = kind.__module__.startswith("px4_msgs") and not source.received
        hint = "; check that px4_msgs matches the firmware" if px4 else ""
        return f"{topic} is silent, although it has a publisher{hint}"

    def _take(self, key: Hashable, source: Input) -> bool:
        subscription, before = source.subscription, len(source.waiting)
        with subscription.handle:
            while len(source.waiting) < QUEUE and (
                taken := subscription.handle.take_message(subscription.msg_type, False)
            ):
                source.waiting.append((taken[1]["source_timestamp"], (key, taken[0])))
        if before < QUEUE <= len(source.waiting):
            self.dropped["times that a queue overflowed"] += 1
        return len(source.waiting) > before
