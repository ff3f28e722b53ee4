"""MCAP storage, read from the front: the index at the end is the first thing that a crash loses."""

from __future__ import annotations

import struct

from hybrid_estimation.logs.bags.streams import Stream, read_chunk, skip, take
from hybrid_estimation.logs.bags.topics import LARGEST_MESSAGE, Contents, DamageError, Topic

MAGIC = b"\x89MCAP0\r\n"

_FOOTER, _SCHEMA, _CHANNEL, _MESSAGE, _CHUNK = 2, 3, 4, 5, 6
_RECORD = struct.Struct("<BQ")  # kind, length
_MESSAGE_HEAD = struct.Struct("<H4xQ8x")  # channel, time received
_CHUNK_HEAD = struct.Struct("<24xII")  # checksum, length of the compression's name


def read_mcap(stream: Stream, contents: Contents) -> None:
    """Add the file's messages to ``contents``. Raises EOFError if it stops before its footer."""
    take(stream, len(MAGIC))
    _Records(contents).read(stream, in_chunk=False)


class _Records:
    def __init__(self, contents: Contents) -> None:
        self._contents = contents
        self._schemas: dict[bytes, tuple[str, str]] = {}
        self._channels: dict[int, Topic | None] = {}

    def read(self, stream: Stream, in_chunk: bool = True) -> None:
        read, channels = stream.read, self._channels
        record_head, message_head = _RECORD.unpack, _MESSAGE_HEAD.unpack_from
        while len(head := read(9)) == 9:
            kind, size = record_head(head)
            if kind == _MESSAGE and 22 <= size <= LARGEST_MESSAGE:
                if len(body := read(size)) < size:
                    raise EOFError
                channel, received = message_head(body)
                if (topic := channels.get(channel)) is not None:
                    topic.add(body[22:], received)
            elif kind == _SCHEMA:
                body = take(stream, size)
                name, _, definition = _texts(body, 2, 3)
                self._schemas[body[:2]] = name, definition
            elif kind == _CHANNEL:
                self._add_channel(take(stream, size))
            elif kind == _CHUNK and not in_chunk:
                self._read_chunk(stream, size)
            elif kind == _FOOTER and not in_chunk:
                return
            elif kind == 0:
                raise DamageError("a record is of no known kind")
            else:
                skip(stream, size)
        if head or not in_chunk:
            raise EOFError

    def _add_channel(self, body: bytes) -> None:
        name, encoding = _texts(body, 4, 2)
        kind, definition = self._schemas.get(body[2:4], ("", ""))
        if encoding in ("cdr", "ros1"):
            topic = self._contents.declare(name, kind, definition, ros1=encoding == "ros1")
            self._channels[int.from_bytes(body[:2], "little")] = topic

    def _read_chunk(self, stream: Stream, size: int) -> None:
        checksum, name_size = _CHUNK_HEAD.unpack(take(stream, _CHUNK_HEAD.size))
        compression = take(stream, name_size).decode(errors="replace")
        stored = int.from_bytes(take(stream, 8), "little")
        read_chunk(stream, stored, compression, checksum, self._contents, self.read)
        skip(stream, size - _CHUNK_HEAD.size - name_size - 8 - stored)


def _texts(body: bytes, start: int, count: int) -> list[str]:
    texts = []
    for _ in range(count):
        end = start + 4 + int.from_bytes(body[start : start + 4], "little")
        if end > len(body):
            raise DamageError("a topic's description is damaged")
        texts.append(body[start + 4 : end].decode(errors="replace"))
        start = end
    return texts
