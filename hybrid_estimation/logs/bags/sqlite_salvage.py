"""Messages out of a database that SQLite cannot walk.

Rows sit in leaf pages, and SQLite finds those through an index tree that a cut or a hole takes
away. Each leaf can be read by itself, as the SQLite file format describes.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from hybrid_estimation.logs.bags.topics import Topic

_TABLE_LEAF = 13
_INTEGER_SIZES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8, 8: 0, 9: 0}  # by serial type
_ONE, _FIRST_BLOB = 9, 12


def page_size(path: Path) -> int:
    """As the file's header gives it."""
    with path.open("rb") as stream:
        size = int.from_bytes(stream.read(18)[16:], "big")
    return size if size >= 512 else 1 << 16


def salvage(path: Path, topics: Mapping[int, Topic]) -> None:
    """Add the messages on every whole leaf to their topics, in the order of recording."""
    size, found = page_size(path), {}
    with path.open("rb") as stream:
        while len(page := stream.read(size)) == size:
            if page[0] == _TABLE_LEAF:
                with suppress(IndexError, struct.error):
                    for row, topic, received, message in _messages(page):
                        if topic in topics:
                            found[row] = topic, message, received
    for row in sorted(found):
        topic, message, received = found[row]
        topics[topic].add(message, received)


def _messages(page: bytes) -> Iterator[tuple[int, int, int, bytes]]:
    """The rows that look like a bag's messages and that fit on the page."""
    for cell in struct.unpack_from(f">{int.from_bytes(page[3:5], 'big')}H", page, 8):
        size, at = _varint(page, cell)
        row, start = _varint(page, at)
        header_size, key, topic_type, time_type = struct.unpack_from("4B", page, start)
        blob_type, at = _varint(page, start + 4)
        if key or at != start + header_size or not {topic_type, time_type} <= _INTEGER_SIZES.keys():
            continue
        topic, at = _integer(page, at, topic_type)
        received, at = _integer(page, at, time_type)
        end = start + size
        if blob_type == _FIRST_BLOB + 2 * (end - at) and end <= len(page):
            yield row, topic, received, page[at:end]


def _varint(page: bytes, at: int) -> tuple[int, int]:
    value = 0
    for position in range(at, at + 9):
        value = value << 7 | page[position] & 0x7F
        if page[position] < 0x80:
            break
    return value, position + 1


def _integer(page: bytes, at: int, serial_type: int) -> tuple[int, int]:
    end = at + _INTEGER_SIZES[serial_type]
    return 1 if serial_type == _ONE else int.from_bytes(page[at:end], "big"), end
