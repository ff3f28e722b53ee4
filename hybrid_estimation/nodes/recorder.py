"""What to record, and where. It is a node so that it reads the same parameters as fusion."""

from __future__ import annotations

import itertools
import json
import time
from pathlib import Path

from hybrid_estimation.nodes import played
from hybrid_estimation.nodes.base import SuiteNode
from hybrid_estimation.nodes.qos import QUEUE
from hybrid_estimation.sensors.discovery import BRIDGES, MESSAGE_TYPES

_STREAMS = (
    *("track_point", "odometry", "mode_posterior", "estimate", "forecast", "next_switch"),
    *(source.topic for source in played.SOURCES),
)
_LATCHED = ("model_in_use", "mobility")


class RecorderNode(SuiteNode):
    """Gives the command that its process then becomes."""

    NAME = "recorder"

    def command(self) -> list[str]:
        """``ros2 bag record`` of this vehicle's sensors and our outputs, into a new bag."""
        ours = [self.resolve_topic_name(topic) for topic in (*_STREAMS, *_LATCHED, "/diagnostics")]
        named = "|".join([*ours, *self.places.named_topics.values()])
        return [
            *("ros2", "bag", "record", "--disable-keyboard-controls"),
            *("--output", str(self._new_bag())),
            *("--topic-types", *sorted(MESSAGE_TYPES)),
            *("--regex", f"^({'|'.join(ours)})$"),
            *("--exclude-regex", f"^(?!{self.places.sensor_prefix}|({named})$)"),
            *("--qos-profile-overrides-path", str(self._write_queues())),
        ]

    def _new_bag(self) -> Path:
        first = self.places.logs / time.strftime("flight_%Y-%m-%d_%H-%M-%S")
        # A computer with no clock battery starts at the same time on every boot.
        later = (Path(f"{first}_{number}") for number in itertools.count(2))
        return next(bag for bag in itertools.chain([first], later) if not bag.exists())

    def _write_queues(self) -> Path:
        """By default rosbag2 queues 10 messages a topic, and so loses IMU data in a 25 ms stall."""
        deep = {"history": "keep_last", "depth": QUEUE}
        queues = {topic: deep | {"reliability": "best_effort"} for topic in self._sensor_topics()}
        queues |= {self.resolve_topic_name(topic): deep for topic in _STREAMS}
        path = self.places.store / "recorder_qos.yaml"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(queues, indent=1))
        return path

    def _sensor_topics(self) -> list[str]:
        """Where sensors may come to be. Origins are left to rosbag2, as some are latched."""
        usual = [
            s.topic.lstrip("/") for s in itertools.chain(*BRIDGES.values()) if s.role != "origin"
        ]
        # A vehicle's namespace may take the place of its bridge's.
        usual += [topic.split("/", 1)[-1] for topic in usual]
        named = [t for setting, t in self.places.named_topics.items() if setting != "origin_topic"]
        return [*(self.places.sensor_prefix + topic for topic in usual), *named]
