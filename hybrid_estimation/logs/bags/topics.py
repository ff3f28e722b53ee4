"""The raw messages of a bag's sensor topics, as every kind of storage hands them over."""

from __future__ import annotations

from array import array
from dataclasses import dataclass, field

from hybrid_estimation.sensors.discovery import MESSAGE_TYPES

# No sensor message comes near this. Larger ones are damage, and are not kept.
LARGEST_MESSAGE = 1 << 16


class DamageError(Exception):
    """A stretch of a file cannot be read."""


@dataclass
class Topic:
    """One topic's serialised messages, end to end."""

    type: str
    definition: str = ""
    ros1: bool = False
    data: bytearray = field(default_factory=bytearray)
    ends: array[int] = field(default_factory=lambda: array("q"))
    received: array[int] = field(default_factory=lambda: array("Q"))  # ns

    def add(self, message: bytes, received: int) -> None:
        """Keep one message."""
        self.data += message
        self.ends.append(len(self.data))
        self.received.append(received)


@dataclass
class Contents:
    """What the files of one bag hold. Only topics of sensor types keep their messages."""

    types: dict[str, str] = field(default_factory=dict)
    topics: dict[str, Topic] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    damaged_chunks: int = 0

    def declare(self, name: str, kind: str, definition: str, ros1: bool = False) -> Topic | None:
        """Where the topic's messages go, or None if they are of no use."""
        if kind.count("/") == 1:  # as ROS 1 spells it
            kind = kind.replace("/", "/msg/")
        self.types.setdefault(name, kind)
        if kind not in MESSAGE_TYPES:
            return None
        topic = self.topics.setdefault(name, Topic(kind, definition, ros1))
        return topic if topic.type == kind else None

    def counts(self) -> dict[str, int]:
        """How many messages each topic has so far."""
        return {name: len(topic.ends) for name, topic in self.topics.items()}

    def keep_only(self, counts: dict[str, int]) -> None:
        """Forget the messages that came after ``counts`` was taken."""
        for name, topic in self.topics.items():
            count = counts.get(name, 0)
            del topic.data[topic.ends[count - 1] if count else 0 :]
            del topic.ends[count:], topic.received[count:]
