"""The ``hybrid-estimation`` command."""

from __future__ import annotations

import argparse
import importlib
import logging
import os
import pkgutil
import re
import sys
from collections.abc import Sequence

from hybrid_estimation import __version__
from hybrid_estimation.cli import commands
from hybrid_estimation.cli.options import Parser, check_outputs
from hybrid_estimation.errors import InputError, InstallError, advising_on_imports

PROGRAM = "hybrid-estimation"
_LOG_SKIPPED, _BAD_INPUT, _INTERRUPTED, _PIPE_CLOSED = 1, 2, 130, 141
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_CLEAR_LINE = "\r\x1b[K"


class _Notes(logging.Handler):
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
            _say(text)


def _say(text: str) -> None:
    """Names come out of logs, and must not be able to steer a terminal."""
    over_the_bar = _CLEAR_LINE if sys.stderr.isatty() else ""
    print(over_the_bar + _CONTROLS.sub("?", text), file=sys.stderr)


def build_parser() -> argparse.ArgumentParser:
    """The parser, with one sub-command for each module of ``commands``."""
    summary = "Learn how an aircraft flies, then track and predict it."
    parser = Parser(prog=PROGRAM, description=summary)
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
        check_outputs(arguments)
        with advising_on_imports():
            arguments.run(arguments)
        return handler.status
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except (InputError, InstallError, OSError) as error:
        named = isinstance(error, OSError) and error.filename
        _say(f"{PROGRAM}: " + ("{0.filename}: {0.strerror}" if named else "{0}").format(error))
        return _BAD_INPUT
    except KeyboardInterrupt:
        return _INTERRUPTED
    finally:
        notes.removeHandler(handler)
