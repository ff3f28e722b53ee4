"""Finding a bag's files and reading each with the storage that it uses.

``metadata.yaml`` is never needed: the files say all that it does, and a crash leaves none.
"""

from __future__ import annotations

import re
from pathlib import Path

from hybrid_estimation.errors import LogError
from hybrid_estimation.logs.bags import mcap, ros1, sqlite
from hybrid_estimation.logs.bags.streams import STREAM_ERRORS, ZSTD_MAGIC, expanding
from hybrid_estimation.logs.bags.topics import Contents, DamageError

_BAG_FILE = re.compile(r"[^.].*\.(mcap|db3|bag|bag\.active)(\.zstd)?", re.IGNORECASE)


def read_contents(path: Path) -> Contents:
    """The sensor messages of a bag folder, or of one of its files."""
    contents = Contents()
    for file in _files(path) if path.is_dir() else [path]:
        with file.open("rb") as stream:
            try:
                compressed = stream.peek(4).startswith(ZSTD_MAGIC)
                content = expanding(stream, "zstd" if compressed else "")
                head = content.read(len(sqlite.MAGIC))
                content.seek(0)
                if head.startswith(mcap.MAGIC):
                    mcap.read_mcap(content, contents)
                elif head.startswith(ros1.MAGIC):
                    ros1.read_ros1(content, contents)
                elif head != sqlite.MAGIC:
                    raise DamageError("it does not start as a bag does")
                elif compressed:
                    sqlite.read_sqlite_stream(content, contents)
                else:
                    sqlite.read_sqlite(file, contents)
            except EOFError:
                contents.notes.append(f"{file.name} is cut short")
            except STREAM_ERRORS as error:
                contents.notes.append(f"{file.name} is damaged or cut short ({error})")
    return contents


def _files(folder: Path) -> list[Path]:
    names = {path.name for path in folder.iterdir() if _BAG_FILE.fullmatch(path.name)}
    names -= {f"{name}.zstd" for name in names}  # a crash while compressing leaves both
    if not names:
        raise LogError("the folder holds no .mcap, .db3 or .bag file; name a bag or a log file")
    return [folder / name for name in sorted(names, key=_by_number)]


def _by_number(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)
