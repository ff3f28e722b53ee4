"""List a log's sensors, rates and gaps, and name what looks wrong."""

from __future__ import annotations

import argparse
import dataclasses
import json

from hybrid_estimation.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    options.add_log(parser)
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")
    options.add_reading_settings(parser, fusion=False)


def run(arguments: argparse.Namespace) -> None:
    """Print the findings."""
    from hybrid_estimation.pipeline.inspecting import inspect

    inspection = inspect(arguments.log, **options.given_settings(arguments))
    print(json.dumps(dataclasses.asdict(inspection), indent=2) if arguments.json else inspection)
