"""Reading a bag's records as streams, so that no length in the file decides how much is held."""

from __future__ import annotations

import bz2
import io
import sys
import zlib
from collections.abc import Callable
from typing import Any

import lz4.frame

from hybrid_estimation.logs.bags.topics import Contents, DamageError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

Stream = io.BufferedIOBase

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
# What a damaged stream raises. lz4 has no error class of its own.
STREAM_ERRORS = (DamageError, EOFError, OSError, RuntimeError, zstd.ZstdError)
LARGEST_DESCRIPTION = 1 << 22  # bytes in a record that describes a topic

_BLOCK = 1 << 18


def expanding(stream: Any, compression: str) -> Stream:
    """The content of a compressed stream."""
    openers: dict[str, Callable[[Any], Any]] = {
        "zstd": zstd.ZstdFile,
        "lz4": lz4.frame.LZ4FrameFile,
        "bz2": bz2.BZ2File,
    }
    if compression in ("", "none"):
        return stream
    if compression not in openers:
        raise DamageError(f"unknown compression {compression[:20]!r}")
    return openers[compression](stream)


def take(stream: Stream, size: int) -> bytes:
    """Exactly ``size`` bytes."""
    if not 0 <= size <= LARGEST_DESCRIPTION:
        raise DamageError("a record has an impossible length")
    data = stream.read(size)
    if len(data) < size:
        raise EOFError
    return data


def skip(stream: Stream, size: int) -> None:
    """Pass over exactly ``size`` bytes."""
    while size > 0:
        size -= len(take(stream, min(size, _BLOCK)))


def read_chunk(
    stream: Stream,
    size: int,
    compression: str,
    checksum: int,
    contents: Contents,
    read_records: Callable[[Stream], None],
) -> None:
    """Read the records in the next ``size`` bytes. A checksum of 0 means none.

    A damaged chunk is left out whole. One that the file's end cuts off keeps what came before.
    """
    stored = _Stretch(stream, size)
    counts = contents.counts()
    try:
        content = _Checksummed(expanding(io.BufferedReader(stored), compression), bool(checksum))
        read_records(io.BufferedReader(content, _BLOCK))
        sound = content.checksum == checksum
    except STREAM_ERRORS:
        sound = False
    skip(stream, stored.left)
    if not sound:
        contents.keep_only(counts)
        contents.damaged_chunks += 1


class _Stretch(io.RawIOBase):
    def __init__(self, stream: Stream, size: int) -> None:
        self._stream, self.left = stream, size

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = self._stream.readinto1(memoryview(buffer)[: self.left]) if self.left else 0
        self.left -= size
        return size


class _Checksummed(io.RawIOBase):
    def __init__(self, stream: Stream, wanted: bool) -> None:
        self._stream, self._wanted, self.checksum = stream, wanted, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._stream.read1(len(buffer))
        buffer[: len(data)] = data
        if self._wanted:
            self.checksum = zlib.crc32(data, self.checksum)
        return len(data)
