"""The arguments that commands share, and options derived from declared settings."""

from __future__ import annotations

import argparse
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from hybrid_estimation.errors import InputError
from hybrid_estimation.files import refuse_overwriting, require_folder
from hybrid_estimation.settings.declare import Settings, declared
from hybrid_estimation.settings.fleet import FleetSettings
from hybrid_estimation.settings.fusion import FusionSettings
from hybrid_estimation.settings.logs import LogSettings

_SETTING = "setting:"  # begins the attribute that holds a setting, in the parsed arguments


class Input(str):
    """The type of an argument that names a file which must survive the command."""


class Output(str):
    """The type of an argument that names a file to write."""


class Parser(argparse.ArgumentParser):
    """Leaves the settings out of the usage line, which they would swamp."""

    def __init__(self, **details: Any) -> None:
        super().__init__(formatter_class=_ShortUsage, **details)


class _ShortUsage(argparse.HelpFormatter):
    def add_usage(
        self, usage: str | None, actions: Iterable[argparse.Action], *more: Any, **named: Any
    ) -> None:
        plain = [action for action in actions if not action.dest.startswith(_SETTING)]
        super().add_usage(usage, plain, *more, **named)


def add_log(parser: argparse.ArgumentParser) -> None:
    """Add the argument of a command that takes one log."""
    parser.add_argument(
        "log", metavar="LOG", type=Input, help="a bag, ULog, DataFlash log, tlog or CSV file"
    )


def add_logs(parser: argparse.ArgumentParser, what: str = "log files or bags") -> None:
    """Add the arguments of a command that takes many logs."""
    parser.add_argument(
        "logs", metavar="LOG", type=Input, nargs="+", help=f"{what}, or folders of them"
    )
    add_settings(parser, FleetSettings, "many logs")


def add_model(parser: argparse._ActionsContainer, otherwise: str = "") -> None:
    """Add ``--model``. It is required unless ``otherwise`` says what happens without it."""
    text = "from `learn`" + (otherwise and f"; else {otherwise}")
    parser.add_argument("--model", metavar="M.json", type=Input, required=not otherwise, help=text)


def add_output(
    parser: argparse.ArgumentParser, metavar: str, text: str = "where to write; else stdout"
) -> None:
    """Add ``-o``."""
    parser.add_argument("-o", "--output", metavar=metavar, type=Output, help=text)


def add_settings(parser: argparse.ArgumentParser, group: type[Settings], title: str) -> None:
    """Add one option for each setting of the group."""
    section = parser.add_argument_group(title)
    for item in declared(group):
        details: dict[str, Any] = {"type": item.kind, "choices": item.choices or None}
        if item.kind is bool:
            details = {"action": argparse.BooleanOptionalAction}
        elif item.names_input:
            details = {"type": Input, "metavar": "FILE"}
        elif not item.choices:
            details["metavar"] = {int: "N", float: "X"}.get(item.kind, "TEXT")
        section.add_argument(
            "--" + item.name.replace("_", "-"),
            dest=_SETTING + item.name,
            default=argparse.SUPPRESS,
            help=item.description.replace("%", "%%"),
            **details,
        )


def add_reading_settings(parser: argparse.ArgumentParser, fusion: bool = True) -> None:
    """Add the options for reading a log and, with ``fusion``, for turning it into a track."""
    if fusion:
        add_settings(parser, FusionSettings, "fusion")
    add_settings(parser, LogSettings, "reading the log")


def given_settings(arguments: argparse.Namespace, *groups: type[Settings]) -> dict[str, Any]:
    """The settings that the user gave, as keywords for the API: all, or those of some groups."""
    wanted = {item.name for group in groups for item in declared(group)}
    given = {
        key.removeprefix(_SETTING): value
        for key, value in vars(arguments).items()
        if key.startswith(_SETTING)
    }
    return {name: value for name, value in given.items() if name in wanted or not groups}


def check_outputs(arguments: argparse.Namespace) -> None:
    """Before any work: each output has a folder, and replaces no input or other output."""
    values = [
        value
        for given in vars(arguments).values()
        for value in (given if isinstance(given, list) else [given])
    ]
    inputs, written = [value for value in values if isinstance(value, Input)], set()
    for output in (value for value in values if isinstance(value, Output)):
        refuse_overwriting(output, inputs)
        require_folder((target := Path(output).resolve()).parent)
        if target in written and not target.is_char_device():
            raise InputError(f"{output} is named for two outputs")
        written.add(target)
