"""Finding a vehicle's sensor topics on the live graph, and turning their messages into samples."""

from __future__ import annotations

import importlib
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np

from hybrid_estimation.errors import InputError
from hybrid_estimation.flight.samples import Samples
from hybrid_estimation.nodes import played
from hybrid_estimation.nodes.base import Health, SuiteNode
from hybrid_estimation.nodes.inbox import SILENCE, Arrival
from hybrid_estimation.nodes.qos import LATCHED, STREAM_IN
from hybrid_estimation.sensors.adapter import Adapter
from hybrid_estimation.sensors.discovery import default_sources, find_sources, versioned_topic
from hybrid_estimation.sensors.source import Source
from hybrid_estimation.settings.logs import SourceSettings

# For each ``source`` setting; the first role is the one that there is no track without.
_ROLES = {
    "auto": ("fix", "imu", "velocity", "baro", "mag"),
    "fixes": ("fix", "velocity"),
    "odometry": ("odometry", "twist", "origin"),
}
_SETTLING = 2.0  # s after a topic is chosen in which discovery may yet bring a better one
_LOOK_EVERY = 0.5  # s


class Sensing:
    """The sensor subscriptions of one node."""

    def __init__(self, node: SuiteNode) -> None:
        self._node, self._inbox = node, node.inbox
        self._settings = SourceSettings.pick(node.settings | node.places.named_topics)
        self._roles = _ROLES[node.settings["source"]]
        self._adapter = Adapter()
        self._chosen: dict[str, Source] = {}
        self._faults = node.faults
        self._named = set(node.places.named_topics.values())
        self._under = node.places.sensor_prefix
        self._began = time.monotonic()
        if node.settings["from_player"]:
            for source in played.SOURCES:
                self._subscribe(source)
            return
        for source in default_sources(self._settings):
            if source.role not in self._roles:
                continue
            if source.topic in self._named:
                self._subscribe(source)
            elif self._settings.bridge != "auto":
                topic = self._under + source.topic.lstrip("/")
                self._subscribe(replace(source, topic=topic), versioned=True)
        node.every(_LOOK_EVERY, self._discover)

    def samples(self, arrivals: list[Arrival]) -> Iterator[Samples]:
        """The usable samples, in order. A run of IMU messages is converted as one."""
        for source, run in groupby(arrivals, key=itemgetter(0)):
            messages = [message for _, message in run]
            if source.role == "imu" and len(messages) > 1:
                messages = [_Columns(messages)]
            for message in messages:
                try:
                    yield from self._adapter.convert(source, message)
                except InputError as error:
                    self._faults[source.role] = str(error)
                    self._node.dropped["unsupported message"] += 1

    def check(self, health: Health) -> None:
        """Report silent inputs, and what the adapters dropped or repaired."""
        health.dropped += self._adapter.dropped
        health.values |= {f"note {k}": note for k, note in enumerate(self._adapter.notes, 1)}
        needed = self._roles[0]
        if needed not in self._chosen and time.monotonic() - self._began > SILENCE:
            health.warnings.append(
                f"{needed} input is silent: no publisher under {self._under} looks like one; "
                f"set bridge, {needed}_topic or sensor_namespace"
            )
        playing = self._node.settings["from_player"] and any(
            opened.received for opened in self._inbox.inputs.values()
        )
        for role, source in self._chosen.items():
            expected = role in (needed, "imu") or source.topic in self._named
            if (silence := self._inbox.silence(source)) and role != "origin":
                if self._inbox.inputs[source].received or (expected and not playing):
                    health.warnings.append(silence)
                else:
                    health.values[f"optional {role}"] = silence

    def _discover(self) -> None:
        if all(role in self._chosen and self._settled(role) for role in self._roles):
            return
        ours = {publisher.topic_name for publisher in self._node.publishers}
        ours.add(self._node.resolve_topic_name("estimate"))
        topics = {
            name: kind
            for name, _ in self._node.get_topic_names_and_types()
            if (name.startswith(self._under) and name not in ours) or name in self._named
            if (kind := self._published_type(name))
        }
        try:
            found = find_sources(topics, self._settings)
        except InputError as error:
            self._faults["discovery"] = str(error)
            return
        self._faults.pop("discovery", None)
        for source in found:
            known = self._chosen.get(source.role)
            if source.role not in self._roles or (known and self._settled(source.role)):
                continue
            if not known or _identity(known) != _identity(source):
                self._subscribe(source)

    def _published_type(self, topic: str) -> str | None:
        """A topic that only has subscribers, such as our own, is not on offer."""
        publishers = self._node.get_publishers_info_by_topic(topic)
        return publishers[0].topic_type if publishers else None

    def _settled(self, role: str) -> bool:
        """A topic that has delivered is kept for good, lest another vehicle's take its place."""
        opened = self._inbox.inputs[self._chosen[role]]
        return bool(opened.received) and time.monotonic() - opened.opened > _SETTLING

    def _subscribe(self, source: Source, versioned: bool = False) -> None:
        package, _, name = source.type.split("/")
        try:
            kind = getattr(importlib.import_module(f"{package}.msg"), name)
        except (ImportError, AttributeError):
            fault = f"{source.topic} needs {source.type}: install or build {package}, and source it"
            self._faults[source.role] = fault
            return
        self._faults.pop(source.role, None)
        if versioned:
            source = replace(source, topic=versioned_topic(source, kind))
        if source.role in self._chosen:
            self._inbox.close(self._chosen[source.role])
        self._chosen[source.role] = source
        latched = source.role == "origin" and source.bridge == "mavros"
        urgent = source.role in ("fix", "local_fix")
        self._inbox.listen(source, kind, source.topic, LATCHED if latched else STREAM_IN, urgent)
        self._node.get_logger().debug(f"{source.role}: {source.topic} ({source.type})")


def _identity(source: Source) -> tuple[str, str, Any]:
    return source.topic, source.type, source.convert


class _Columns:
    """Several messages seen as one whose leaves are columns, which the adapters also accept."""

    def __init__(self, messages: list[Any]) -> None:
        self._messages = messages

    def __getattr__(self, name: str) -> Any:
        values = [getattr(message, name) for message in self._messages]
        if hasattr(values[0], "SLOT_TYPES"):
            return _Columns(values)
        if isinstance(values[0], str) and len(set(values)) == 1:
            return values[0]
        return np.array(values)
