"""Writing files safely: never over an input, and whole even after a crash or a power cut."""

from __future__ import annotations

import errno
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from hybrid_estimation.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[TextIO]:
    """A text stream whose content takes the place of ``path`` when the block ends without error."""
    if Path(path).exists() and not Path(path).is_file():  # a pipe or device must not be replaced
        with open(path, "w", encoding="utf-8", newline="") as stream:
            yield stream
        return
    target = Path(path).resolve()
    require_folder(target.parent)
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.part")
    try:
        with draft.open("x", encoding="utf-8", newline="") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(target.parent)


def require_folder(path: Path) -> None:
    """Raise unless there is a folder to write into."""
    if not path.is_dir():
        raise FileNotFoundError(errno.ENOENT, "no such folder", str(path))


def refuse_overwriting(output: PathLike | None, inputs: Iterable[object]) -> None:
    """Raise if writing the output would destroy one of the inputs."""
    paths = (os.path.realpath(path) for path in inputs if isinstance(path, str | os.PathLike))
    if output is not None and os.path.isfile(output) and os.path.realpath(output) in paths:
        raise InputError(f"{output} is an input; write to another file")


def sync_folder(path: PathLike) -> None:
    """Make a rename inside the folder survive a power cut."""
    folder = os.open(path, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
