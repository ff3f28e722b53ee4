"""List a log's sensors, rates and gaps, and name what looks wrong."""

from __future__ import annotations

import argparse
import dataclasses
import json

from hybrid_estimation.cli.options import add_settings, given_settings
from hybrid_estimation.settings.logs import LogSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("log", metavar="LOG", help="a bag, ULog, DataFlash log, tlog or CSV file")
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")
    add_settings(parser, LogSettings, "reading the log")


def run(arguments: argparse.Namespace) -> None:
    """Print the findings."""
    from hybrid_estimation.pipeline.inspecting import inspect

    inspection = inspect(arguments.log, **given_settings(arguments, LogSettings))
    print(json.dumps(dataclasses.asdict(inspection), indent=2) if arguments.json else inspection)
