"""What to record, and where. It is a node so that it reads the same parameters as fusion."""

from __future__ import annotations

import itertools
import time
from pathlib import Path

from hybrid_estimation.nodes.base import SuiteNode
from hybrid_estimation.sensors.discovery import MESSAGE_TYPES

_OUTPUTS = (
    "track_point",
    "odometry",
    "mode_posterior",
    "estimate",
    "forecast",
    "next_switch",
    "model_in_use",
    "mobility",
    "played/.*",
)


class RecorderNode(SuiteNode):
    """Gives the command that its process then becomes."""

    NAME = "recorder"

    def command(self) -> list[str]:
        """``ros2 bag record`` of this vehicle's sensors and our outputs, into a new bag."""
        ours = self.get_namespace().rstrip("/") + "/"
        named = [f"{topic}$" for topic in self.places.named_topics.values()]
        allowed = "|".join([self.places.sensor_prefix, ours, *named, "/diagnostics$"])
        return [
            *("ros2", "bag", "record", "--disable-keyboard-controls"),
            *("--output", str(self._new_bag())),
            *("--topic-types", *sorted(MESSAGE_TYPES)),
            *("--regex", f"^({ours}({'|'.join(_OUTPUTS)})|/diagnostics)$"),
            *("--exclude-regex", f"^(?!{allowed})"),
        ]

    def _new_bag(self) -> Path:
        first = self.places.logs / time.strftime("flight_%Y-%m-%d_%H-%M-%S")
        # A computer with no clock battery starts at the same time on every boot.
        later = (Path(f"{first}_{number}") for number in itertools.count(2))
        return next(bag for bag in itertools.chain([first], later) if not bag.exists())
