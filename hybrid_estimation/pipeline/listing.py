"""Which logs a user's files and folders stand for."""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from hybrid_estimation.logs.folders import is_folder_of_logs, logs_in

# How the tables of track, replay, fuse, manoeuvres and mobility begin.
_RESULT = re.compile(
    rb"t,x,y,vx,vy,mode,p|t,x,y,z,vx,vy,vz,qw,qx,qy,qz,[a-z,]*position_sigma,"
    rb"|start,end,mode,|series,t,\S*,p_switch,"
)
_notes = logging.getLogger(__name__)


def listed_logs(sources: Iterable[Any]) -> list[Any]:
    """Each folder of logs replaced by those of its logs that are not among the sources already."""
    sources, opened = list(sources), []
    known = {os.path.realpath(source) for source in sources if is_path(source)}
    for source in sources:
        if not (is_path(source) and is_folder_of_logs(Path(source))):
            opened.append(source)
            continue
        for path in _flights_in(Path(source)):
            if (real := os.path.realpath(path)) not in known:
                known.add(real)
                opened.append(path)
    return opened


def is_path(source: Any) -> bool:
    """Whether a log is given by its name."""
    return isinstance(source, str | os.PathLike)


def _flights_in(folder: Path) -> list[Path]:
    """Our own tables beside their logs would count a flight twice. Alone, they are the flights."""
    found = logs_in(folder)
    flights = [path for path in found if not _is_result(path)] or found
    if spare := len(found) - len(flights):
        _notes.info("%s: tables left out as results of this program: %d", folder, spare)
    return flights


def _is_result(path: Path) -> bool:
    if path.suffix.lower() != ".csv" or not (path.is_file() and os.access(path, os.R_OK)):
        return False
    with path.open("rb") as stream:
        return bool(_RESULT.match(stream.read(256)))
