"""Reading the sensors out of a bag."""

from __future__ import annotations

import io
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from hybrid_estimation.errors import LogError, SettingError
from hybrid_estimation.flight.arrays import NS_PER_S, Ints
from hybrid_estimation.logs.assembly import Assembly
from hybrid_estimation.logs.bags.decoding import Columns, decode
from hybrid_estimation.logs.bags.definitions import layouts_of
from hybrid_estimation.logs.bags.storage import read_contents
from hybrid_estimation.logs.bags.streams import STREAM_ERRORS, ZSTD_MAGIC, expanding
from hybrid_estimation.logs.bags.topics import LARGEST_MESSAGE, Contents, DamageError, Topic
from hybrid_estimation.sensors import fields
from hybrid_estimation.sensors.discovery import find_sources
from hybrid_estimation.sensors.source import ROLES, Source
from hybrid_estimation.settings.logs import LogSettings

_ANOTHER_CLOCK = 10 * NS_PER_S  # no sensor is this much later than another
_LISTED_TOPICS = 12


def read_bag(path: Path, settings: LogSettings, log: Assembly) -> None:
    """Read a ROS 2 bag folder or file, or a ROS 1 bag."""
    contents = read_contents(path)
    busiest_first = sorted(contents.topics.items(), key=lambda item: -len(item[1].ends))
    offered = {name: topic.type for name, topic in busiest_first if topic.ends}
    _require_named_topics(contents, offered, settings)
    others = {name: kind for name, kind in contents.types.items() if name not in contents.topics}
    clock = _Clock(log)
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
    source: Source, topic: Topic, settings: LogSettings, clock: _Clock, log: Assembly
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
    clock.restamp(source, message, received)
    log.add_topic(source, message)


class _Clock:
    """Keeps all topics on the clock of the first, using the times at which they were recorded."""

    def __init__(self, log: Assembly) -> None:
        self._log = log
        self._first: tuple[Ints, Ints] | None = None  # times recorded, and the stamps' lead on them

    def restamp(self, source: Source, message: Columns, received: Ints) -> None:
        if not hasattr(message, "header") or source.role == "origin":
            return
        stamps = fields.header_stamps(message)
        lead = np.zeros_like(received)
        if self._first is not None:
            first_received, first_lead = self._first
            lead = first_lead[
                np.searchsorted(first_received, received).clip(max=len(first_lead) - 1)
            ]
        shift = int(np.median(stamps - received - lead))
        if np.all(stamps == stamps[0]) and (len(stamps) > 1 or stamps[0] == 0):
            why, stamps = "has no stamps", received + int(np.median(lead))
        elif (
            self._first is not None
            and abs(shift) > _ANOTHER_CLOCK
            and _in_real_time(stamps, received)
        ):
            why, stamps = f"is stamped by a clock {shift / NS_PER_S:+.0f} s away", stamps - shift
        else:
            why = ""
        if why:
            self._log.note(f"{source.topic} {why}, so it was timed by when it was recorded")
            seconds, nanoseconds = np.divmod(stamps, NS_PER_S)
            message.header.stamp = SimpleNamespace(sec=seconds, nanosec=nanoseconds)
        if self._first is None:
            self._first = received, stamps - received


def _in_real_time(stamps: Ints, received: Ints) -> bool:
    """Whether the recorder's times can be trusted: a converted bag's often cannot."""
    return bool(np.std(stamps - received) < 0.1 * np.std(stamps))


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
