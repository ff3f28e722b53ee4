"""Reading any supported log. Its content decides the format, not its name."""

from __future__ import annotations

import importlib
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from hybrid_estimation.errors import LogError
from hybrid_estimation.files import PathLike
from hybrid_estimation.flight.samples import SensorLog
from hybrid_estimation.logs.assembly import Assembly
from hybrid_estimation.settings.logs import LogSettings

Reader = Callable[[Path, LogSettings, Assembly], None]

# Each reader with how its files start and, for when the start is damaged, how they are named.
# Readers load on demand, because each brings its own library.
_BAGS = "bags.reader:read_bag"
_FORMATS = (
    (_BAGS, rb"\x89MCAP|SQLite format 3|#ROSBAG|\x28\xb5\x2f\xfd", (".mcap", ".db3", ".bag")),
    ("ulog:read_ulog", rb"ULog\x01\x12\x35", (".ulg", ".ulog")),
    ("dataflash:read_dataflash", rb"\xa3\x95|FMT, ?\d+, ?\d+,", (".bin",)),
    ("tlog:read_tlog", rb"\0[\0-\x0f].{6}[\xfd\xfe]", (".tlog",)),
)
_TABLES = "tables.reader:read_table"


def read_log(path: PathLike, settings: LogSettings | None = None) -> SensorLog:
    """The sensors in a bag, a PX4 or ArduPilot log, or a CSV table."""
    path = Path(path)
    if path.name == "metadata.yaml" and path.is_file():
        path = path.resolve().parent
    assembly = Assembly()
    try:
        with np.errstate(all="ignore"):  # damage decodes to wild values, which are screened out
            _reader_of(path)(path, settings or LogSettings(), assembly)
        log = assembly.finish(path.resolve().name)
        if not assembly.parts:
            raise LogError("; ".join(("it holds no usable positions or IMU data", *log.notes)))
    except LogError as error:
        raise LogError(f"{path}: {error}") from error
    return log


def _reader_of(path: Path) -> Reader:
    module, function = _format_of(path).split(":")
    return getattr(importlib.import_module(f"{__package__}.{module}"), function)


def _format_of(path: Path) -> str:
    if path.is_dir():
        return _BAGS
    if not path.is_file():
        raise LogError(
            "a log must be a file or a folder" if path.exists() else "no such file or folder"
        )
    with path.open("rb") as stream:
        head = stream.read(64)
    if not head:
        raise LogError("the file is empty")
    by_content = (reader for reader, start, _ in _FORMATS if re.match(start, head, re.DOTALL))
    by_name = (reader for reader, _, suffixes in _FORMATS if path.suffix.lower() in suffixes)
    return next(by_content, None) or next(by_name, _TABLES)
