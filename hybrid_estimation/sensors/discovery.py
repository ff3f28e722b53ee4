"""Which topics to listen to, in a bag or on a live graph."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from hybrid_estimation.errors import SettingError
from hybrid_estimation.sensors import ardupilot, mavros, px4, standard
from hybrid_estimation.sensors.source import ROLES, Source
from hybrid_estimation.settings.logs import SourceSettings

# In order of preference, as are the sources of one role within a bridge.
BRIDGES = {
    name: tuple(replace(source, bridge=name) for source in module.SOURCES)
    for name, module in (
        ("px4", px4),
        ("ardupilot", ardupilot),
        ("mavros", mavros),
        ("standard", standard),
    )
}
MESSAGE_TYPES = frozenset(source.type for sources in BRIDGES.values() for source in sources)

_LEFT_OUT = "none"
# Sensors of a payload have axes of their own, and may swivel.
_PAYLOAD = re.compile(r"camera|gimbal|lidar|livox|ouster|zed", re.IGNORECASE)
_SIGNATURES = {
    "px4": r"(^|/)fmu/",
    "ardupilot": r"(^|/)ap/",
    "mavros": r"mavros|(^|/)(global|local)_position/",
}
# Commands, our own outputs, and a MAVROS odometry whose twist is in no frame at all.
_NEVER_GUESSED = re.compile(
    r"/fmu/in/|setpoint|cmd_|(^|/)hybrid_estimation/|global_position/local$"
)


def default_sources(settings: SourceSettings) -> list[Source]:
    """One source for each role of the chosen bridge, under its usual topic or the user's."""
    sources = BRIDGES["standard" if settings.bridge == "auto" else settings.bridge]
    chosen = []
    for role in ROLES:
        named = getattr(settings, f"{role}_topic")
        offered = (*sources, *BRIDGES["standard"]) if named else sources
        source = next((source for source in offered if source.role == role), None)
        if source and named != _LEFT_OUT and (named or source.pattern is not None):
            chosen.append(replace(source, topic=named or source.topic))
    return chosen


def find_sources(topics: Mapping[str, str], settings: SourceSettings) -> list[Source]:
    """The best source for each role among ``topics`` (name to type). Ties go to the earlier name.

    A topic that the user named and that is not among them is left out, as it may yet appear.
    """
    chosen: list[Source] = []
    for role in ROLES:
        named = getattr(settings, f"{role}_topic")
        if named == _LEFT_OUT:
            continue
        found = _named(role, named, topics, settings) if named else _guessed(role, topics, settings)
        if not named:
            if role == "velocity" and any(s.role == "fix" and s.bridge == "px4" for s in chosen):
                continue  # it comes with the fix
            found.sort(key=lambda source: bool(_PAYLOAD.search(source.topic)))
            if chosen:  # among several vehicles, stay with the one that was chosen first
                found.sort(key=lambda source: _vehicle(source) != _vehicle(chosen[0]))
        chosen += found[:1]
    return chosen


def versioned_topic(source: Source, message_class: Any) -> str:
    """The source's topic with the suffix that PX4 gives to the installed version of its type."""
    version = getattr(message_class, "MESSAGE_VERSION", 0)
    plain = not re.search(r"_v\d+$", source.topic)
    return f"{source.topic}_v{version}" if version and plain else source.topic


def _guessed(role: str, topics: Mapping[str, str], settings: SourceSettings) -> list[Source]:
    return [
        replace(source, topic=topic)
        for sources in BRIDGES.values()
        for source in sources
        if source.role == role and source.pattern is not None
        for topic, kind in topics.items()
        if kind == source.type
        and _follows(source, topic, settings)
        and (re.search(f"({source.pattern})$", topic) or _remapped(source, settings))
        and not _NEVER_GUESSED.search(topic)
    ]


def _named(
    role: str, named: str, topics: Mapping[str, str], settings: SourceSettings
) -> list[Source]:
    topic = next((name for name in topics if name.lstrip("/") == named.lstrip("/")), None)
    if topic is None:
        return []
    offered = [source for sources in BRIDGES.values() for source in sources if source.role == role]
    fitting = [
        replace(source, topic=topic)
        for source in offered
        if source.type == topics[topic] and _follows(source, topic, settings)
    ]
    if not fitting:
        kinds = " or ".join(dict.fromkeys(source.type for source in offered))
        raise SettingError(f"{role}_topic {topic} carries {topics[topic]}, but must carry {kinds}")
    return fitting


def _follows(source: Source, topic: str, settings: SourceSettings) -> bool:
    """Whether the topic keeps the conventions of the source's bridge."""
    if source.bridge == "standard" or source.type.startswith("px4_msgs/"):
        return True
    if settings.bridge != "auto":
        return source.bridge == settings.bridge
    return bool(re.search(_SIGNATURES[source.bridge], topic))


def _remapped(source: Source, settings: SourceSettings) -> bool:
    """Whether the source applies under any name. Only ArduPilot's would be misread as standard."""
    return source.bridge == settings.bridge == "ardupilot" and source.role in ("imu", "fix")


def _vehicle(source: Source) -> str:
    """The namespace that tells one vehicle of a bridge from another."""
    found = re.match(r".*?(/fmu/|/ap/(v\d+/)?|/mavros/)", source.topic)
    return found[0] if found else "".join(re.findall(r"^/?[a-zA-Z_]+\d+/", source.topic))
