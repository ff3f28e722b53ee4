"""The topics of a ULog, as columns. pyulog parses it, and is kept from harm on damaged files."""

from __future__ import annotations

import io
import mmap
import re
from collections import Counter
from contextlib import redirect_stdout
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from pyulog import ULog

from hybrid_estimation.errors import LogError

_HEADER_SIZE = 16
_BLANK = re.compile(rb"\0{8,}|\xff{8,}")
_SYNC_MESSAGE = b"\x08\x00S" + ULog.SYNC_BYTES
Topics = dict[tuple[str, int], SimpleNamespace]


def read_topics(path: Path, names: list[str]) -> tuple[Topics, bool]:
    """The topics of these names, by name and instance, and whether damage was met."""
    try:
        with _Guarded(io.FileIO(path)) as stream, redirect_stdout(io.StringIO()):  # pyulog prints
            parsed = ULog(stream, names)
            stopped_early = stream.last_position < path.stat().st_size
    except PermissionError:
        raise
    except Exception as error:  # pyulog lets all sorts escape from damaged definitions
        raise LogError(f"the ULog's header or definitions cannot be read ({error})") from error
    topics = {(topic.name, topic.multi_id): _message(topic.data) for topic in parsed.data_list}
    return topics, parsed.file_corruption or stopped_early


def _message(columns: dict[str, Any]) -> SimpleNamespace:
    """One message whose leaves are columns. pyulog gives ``q[0]`` or ``receiver.eph`` apart."""
    arrays: dict[str, list[Any]] = {}
    nested: dict[str, dict[str, Any]] = {}
    for name, values in columns.items():
        if element := re.fullmatch(r"(\w+)\[\d+\]", name):
            arrays.setdefault(element[1], []).append(values)
        elif member := re.fullmatch(r"(\w+)\.(.+)", name):
            nested.setdefault(member[1], {})[member[2]] = values
    joined = {name: np.column_stack(elements) for name, elements in arrays.items()}
    return SimpleNamespace(**columns | joined | {name: _message(m) for name, m in nested.items()})


class _Guarded(io.BufferedReader):
    """A file in which pyulog neither crawls over blank stretches nor retries one spot for ever."""

    def __init__(self, raw: io.FileIO) -> None:
        super().__init__(raw)
        self.last_position = 0
        self._recent: Counter[int] = Counter()

    def seek(self, offset: int, whence: int = 0, /) -> int:
        position = super().seek(offset, whence)
        if whence == io.SEEK_CUR and (blank := _BLANK.match(self.peek(1))):
            position = super().seek(blank.end() - 2, io.SEEK_CUR)  # a size may start like a blank
        if len(self._recent) > 1 << 17:
            self._recent.clear()
        self._recent[position] += 1
        if self._recent[position] > 100:
            raise EOFError("they are cut short or damaged")
        return position

    def close(self) -> None:
        if not self.closed:
            self.last_position = self.tell()
        super().close()


def is_cut_short(path: Path) -> bool:
    """Whether the last record is incomplete, which pyulog does not say."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        position, end = max(data.rfind(_SYNC_MESSAGE), _HEADER_SIZE), len(data)
        while position + 3 <= end:
            position += 3 + data[position] + 256 * data[position + 1]
        return position != end
