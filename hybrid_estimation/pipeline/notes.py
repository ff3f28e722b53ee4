"""Catching what a job would tell the user, to show it elsewhere."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import get_ident
from typing import TypeVar

from hybrid_estimation.errors import InputError, SettingError

Part = TypeVar("Part")


@contextmanager
def overheard() -> Iterator[list[logging.LogRecord]]:
    """The notes that this thread gives the user meanwhile."""
    records: list[logging.LogRecord] = []
    thread, logger = get_ident(), logging.getLogger("hybrid_estimation")

    class Listener(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.thread == thread:
                records.append(record)

    logger.addHandler(listener := Listener())
    try:
        yield records
    finally:
        logger.removeHandler(listener)


def or_why(compute: Callable[[], Part]) -> Part | str:
    """The result or, if the data do not allow it, a sentence that says why."""
    try:
        return compute()
    except SettingError:
        raise
    except InputError as error:
        return f"Not available: {error}."
