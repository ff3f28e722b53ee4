"""Reading the sensors out of a bag."""

from __future__ import annotations

import io
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from hybrid_estimation.errors import LogError, SettingError
from hybrid_estimation.flight.arrays import NS_PER_S
from hybrid_estimation.logs.assembly import Assembly
from hybrid_estimation.logs.bags.decoding import decode
from hybrid_estimation.logs.bags.definitions import layouts_of
from hybrid_estimation.logs.bags.storage import read_contents
from hybrid_estimation.logs.bags.streams import STREAM_ERRORS, ZSTD_MAGIC, expanding
from hybrid_estimation.logs.bags.topics import LARGEST_MESSAGE, Contents, DamageError, Topic
from hybrid_estimation.logs.clock import Clock
from hybrid_estimation.sensors import fields
from hybrid_estimation.sensors.discovery import find_sources
from hybrid_estimation.sensors.source import ROLES, Source
from hybrid_estimation.settings.logs import LogSettings

_LISTED_TOPICS = 12


def read_bag(path: Path, settings: LogSettings, log: Assembly) -> None:
    """Read a ROS 2 bag folder or file, or a ROS 1 bag."""
    contents = read_contents(path)
    busiest_first = sorted(contents.topics.items(), key=lambda item: -len(item[1].ends))
    offered = {name: topic.type for name, topic in busiest_first if topic.ends}
    _require_named_topics(contents, offered, settings)
    others = {name: kind for name, kind in contents.types.items() if name not in contents.topics}
    clock = Clock(log.note)
    for source in find_sources(offered | others, settings):
        try:
            _read_topic(source, contents.topics[source.topic], settings, clock, log)
        except (DamageError, LogError) as error:
            if source.role in ("imu", "fix"):
                raise LogError(str(error)) from error
            log.note(f"{source.topic} was left out: {error}")
    if contents.damaged_chunks:
        log.note(f"damaged chunks that were left out: {contents.damaged_chunks}")
    for cause in contents.notes:
        log.note_early_end(cause)
    if not log.parts and not log.dropped:
        log.note(_inventory(contents))


def _read_topic(
    source: Source, topic: Topic, settings: LogSettings, clock: Clock, log: Assembly
) -> None:
    if topic.data.startswith(ZSTD_MAGIC):
        topic = _expanded(topic)
    ends = np.array(topic.ends, dtype=np.int64)
    starts = np.concatenate([[0], ends[:-1]])[: len(ends)]
    layouts = layouts_of(topic, settings.message_folder)
    data = np.frombuffer(topic.data, np.uint8)
    message, fits = decode(data, starts, ends, layouts, topic.type, topic.ros1)
    if not fits.any():
        raise DamageError(
            f"the messages of {source.topic} do not fit the definition of {topic.type};"
            " it must be that of the release that sent them"
        )
    if not fits.all():
        log.dropped["damaged message"] += int((~fits).sum())
    received = np.array(topic.received, dtype=np.uint64).astype(np.int64)[fits]
    if hasattr(message, "header") and source.role != "origin":
        given = fields.header_stamps(message)
        if (stamps := clock.stamps(source.topic, given, received)) is not given:
            seconds, nanoseconds = np.divmod(stamps, NS_PER_S)
            message.header.stamp = SimpleNamespace(sec=seconds, nanosec=nanoseconds)
    log.add_topic(source, message)


def _expanded(topic: Topic) -> Topic:
    """A topic whose messages were compressed one by one. Damaged ones come out empty."""
    plain = Topic(topic.type, topic.definition)
    for (start, end), received in zip(pairwise([0, *topic.ends]), topic.received, strict=True):
        message = b""
        with suppress(*STREAM_ERRORS):
            message = expanding(io.BytesIO(topic.data[start:end]), "zstd").read(LARGEST_MESSAGE)
        plain.add(message, received)
    return plain


def _require_named_topics(
    contents: Contents, offered: dict[str, str], settings: LogSettings
) -> None:
    usable = {
        name.lstrip("/")
        for name in contents.types
        if name in offered or name not in contents.topics
    }
    for role in ROLES:
        named = getattr(settings, f"{role}_topic")
        if named not in ("", "none") and named.lstrip("/") not in usable:
            raise SettingError(f"{role}_topic {named} has no messages; {_inventory(contents)}")


def _inventory(contents: Contents) -> str:
    if not contents.types:
        return "the bag has no topics"
    empty = {name for name, count in contents.counts().items() if not count}
    listed = [
        f"{name} ({kind}{', empty' * (name in empty)})"
        for name, kind in sorted(contents.types.items(), key=lambda t: t[0] not in contents.topics)
    ]
    more = ", ..." * (len(listed) > _LISTED_TOPICS)
    return f"the bag's topics are {', '.join(listed[:_LISTED_TOPICS])}{more}"
