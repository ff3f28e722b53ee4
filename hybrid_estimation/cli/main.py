"""The ``hybrid-estimation`` command."""

from __future__ import annotations

import argparse
import importlib
import logging
import os
import pkgutil
import sys
from collections.abc import Sequence

from hybrid_estimation import __version__
from hybrid_estimation.cli import commands
from hybrid_estimation.errors import InputError

PROGRAM = "hybrid-estimation"
_LOG_SKIPPED, _BAD_INPUT, _INTERRUPTED, _PIPE_CLOSED = 1, 2, 130, 141


class _Notes(logging.StreamHandler):  # type: ignore[type-arg]
    """Prints each note once, and keeps the exit status that they call for."""

    def __init__(self) -> None:
        super().__init__()
        self.status = 0
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if hasattr(record, "skipped"):
            self.status = _LOG_SKIPPED
        if (text := record.getMessage()) not in self._said:
            self._said.add(text)
            super().emit(record)


def build_parser() -> argparse.ArgumentParser:
    """The parser, with one sub-command for each module of ``commands``."""
    summary = "Learn how an aircraft flies, then track and predict it."
    parser = argparse.ArgumentParser(prog=PROGRAM, description=summary)
    parser.add_argument("--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for found in pkgutil.iter_modules(commands.__path__):
        command = importlib.import_module(f"{commands.__name__}.{found.name}")
        subparser = subparsers.add_parser(
            found.name, help=command.__doc__, description=command.__doc__
        )
        command.add_arguments(subparser)
        subparser.set_defaults(run=command.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status. Tracebacks are kept for our own faults."""
    arguments = build_parser().parse_args(argv)
    # Our matrices are small: BLAS threads only burn CPU on them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    notes = logging.getLogger("hybrid_estimation")
    handler = _Notes()
    notes.addHandler(handler)
    notes.setLevel(logging.INFO)
    try:
        return int(arguments.run(arguments) or handler.status)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except (InputError, OSError) as error:
        print(f"{PROGRAM}: {error}", file=sys.stderr)
        return _BAD_INPUT
    except KeyboardInterrupt:
        return _INTERRUPTED
    finally:
        notes.removeHandler(handler)
