"""The logs in a folder of flights."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterator
from pathlib import Path

from hybrid_estimation.errors import LogError

_ENDINGS = (".bag", ".bin", ".csv", ".db3", ".log", ".mcap", ".tlog", ".tsv", ".ulg", ".ulog")
_LISTED = 5
_notes = logging.getLogger(__name__)


def is_folder_of_logs(path: Path) -> bool:
    """Whether this is a folder and not a bag, which may have lost its metadata in a crash."""
    if not path.is_dir() or (path / "metadata.yaml").is_file():
        return False
    part = re.compile(re.escape(path.resolve().name) + r"_\d+\.(mcap|db3).*")
    names = [entry.name for entry in path.iterdir() if entry.is_dir() or _is_log(entry)]
    return not (names and all(map(part.fullmatch, names)))


def logs_in(folder: Path) -> list[Path]:
    """The log files and bags at any depth, in order of name. Hidden ones are left out."""
    found = list(_entries(folder, set()))
    logs = [path for path in found if path.is_dir() or _is_log(path)]
    if not logs:
        raise LogError(f"{folder} holds no bag, and no file that ends in {', '.join(_ENDINGS)}")
    if others := sorted({path.name for path in set(found) - set(logs)}):
        more = f" and {len(others) - _LISTED} more" * (len(others) > _LISTED)
        _notes.info("%s: not named like logs: %s%s", folder, ", ".join(others[:_LISTED]), more)
    return logs


def _entries(folder: Path, visited: set[Path]) -> Iterator[Path]:
    visited.add(folder.resolve())  # links may form a loop
    for entry in sorted(folder.iterdir()):
        if entry.name.startswith(".") or (entry.is_dir() and entry.resolve() in visited):
            continue
        yield from _entries(entry, visited) if is_folder_of_logs(entry) else [entry]


def _is_log(path: Path) -> bool:
    return path.name.lower().removesuffix(".zstd").endswith(_ENDINGS)
