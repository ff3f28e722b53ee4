"""Command options derived from declared settings."""

from __future__ import annotations

import argparse
from typing import Any

from hybrid_estimation.settings.declare import Settings, declared
from hybrid_estimation.settings.fleet import FleetSettings
from hybrid_estimation.settings.fusion import FusionSettings
from hybrid_estimation.settings.logs import LogSettings


def add_settings(parser: argparse.ArgumentParser, group: type[Settings], title: str) -> None:
    """Add one option for each setting of the group."""
    section = parser.add_argument_group(title)
    for item in declared(group):
        details: dict[str, Any] = {"type": item.kind, "choices": item.choices or None}
        if item.kind is bool:
            details = {"action": argparse.BooleanOptionalAction}
        elif not item.choices:
            details["metavar"] = {int: "N", float: "X"}.get(item.kind, "TEXT")
        flag = "--" + item.name.replace("_", "-")
        help_text = item.description.replace("%", "%%")
        section.add_argument(flag, default=argparse.SUPPRESS, help=help_text, **details)


def add_logs(parser: argparse.ArgumentParser, what: str = "log files or bags") -> None:
    """Add the arguments of a command that takes many logs."""
    parser.add_argument("logs", metavar="LOG", nargs="+", help=f"{what}, or folders of them")
    add_settings(parser, FleetSettings, "many logs")


def add_reading_settings(parser: argparse.ArgumentParser) -> None:
    """Add the options of a command that turns a log into a track."""
    add_settings(parser, FusionSettings, "fusion")
    add_settings(parser, LogSettings, "reading the log")


def given_settings(arguments: argparse.Namespace, *groups: type[Settings]) -> dict[str, Any]:
    """The settings of these groups that the user gave, as keywords for the API."""
    given = vars(arguments)
    names = [item.name for group in groups for item in declared(group)]
    return {name: given[name] for name in names if name in given}
