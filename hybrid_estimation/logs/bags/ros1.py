"""ROS 1 storage, read from the front, so that a bag that was never indexed opens too."""

from __future__ import annotations

from functools import lru_cache

from hybrid_estimation.flight.arrays import NS_PER_S
from hybrid_estimation.logs.bags.streams import Stream, read_chunk, skip, take
from hybrid_estimation.logs.bags.topics import LARGEST_MESSAGE, Contents, DamageError, Topic

MAGIC = b"#ROSBAG V2.0\n"

_MESSAGE, _BAG_HEADER, _CHUNK, _CONNECTION = b"\x02", b"\x03", b"\x05", b"\x07"
_TIME_FIELD = b"\x0d\0\0\0time="


def read_ros1(stream: Stream, contents: Contents) -> None:
    """Add the file's messages to ``contents``. Raises EOFError if it stops before its index."""
    take(stream, len(MAGIC))
    records = _Records(contents)
    records.read(stream, in_chunk=False)
    if not 0 < records.index_position <= stream.tell():
        raise EOFError


class _Records:
    def __init__(self, contents: Contents) -> None:
        self._contents = contents
        self._connections: dict[bytes | None, Topic | None] = {}
        self.index_position = 0

    def read(self, stream: Stream, in_chunk: bool = True) -> None:
        while head := stream.read(4):
            record = take(stream, _number(head) + 4)
            size = _number(record[-4:])
            # The headers of a topic's messages differ only in their time, so each is parsed once.
            before, _, after = record[:-4].partition(_TIME_FIELD)
            header = _cached_fields(before + after[8:]) if after else _fields(before)
            kind = header.get(b"op")
            topic = self._connections.get(header.get(b"conn"))
            if kind == _MESSAGE and topic is not None and size <= LARGEST_MESSAGE:
                topic.add(take(stream, size), _number(after[:4]) * NS_PER_S + _number(after[4:8]))
            elif kind == _CONNECTION:
                self._add_connection(header, _fields(take(stream, size)))
            elif kind == _CHUNK and not in_chunk:
                # A chunk that was never closed has size 0, and its records follow it.
                if size:
                    compression = _text(header, b"compression")
                    read_chunk(stream, size, compression, 0, self._contents, self.read)
            elif kind is None:
                raise DamageError("a record is of no known kind")
            else:
                if kind == _BAG_HEADER:
                    self.index_position = _number(header.get(b"index_pos", b""))
                skip(stream, size)

    def _add_connection(self, header: dict[bytes, bytes], details: dict[bytes, bytes]) -> None:
        self._connections[header.get(b"conn")] = self._contents.declare(
            _text(header, b"topic"),
            _text(details, b"type"),
            _text(details, b"message_definition"),
            ros1=True,
        )


def _fields(header: bytes) -> dict[bytes, bytes]:
    found, start = {}, 0
    while start < len(header):
        end = start + 4 + int.from_bytes(header[start : start + 4], "little")
        name, equals, value = header[start + 4 : end].partition(b"=")
        if not equals or end > len(header):
            raise DamageError("a record's header is damaged")
        found[name], start = value, end
    return found


_cached_fields = lru_cache(maxsize=256)(_fields)


def _number(data: bytes) -> int:
    return int.from_bytes(data, "little")


def _text(fields: dict[bytes, bytes], name: bytes) -> str:
    return fields.get(name, b"").decode(errors="replace")
