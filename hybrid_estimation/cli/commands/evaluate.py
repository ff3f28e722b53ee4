"""Compare a model with its guard-less partner on flights that it was not learned from."""

from __future__ import annotations

import argparse
import json
from dataclasses import asdict

from hybrid_estimation.cli.options import (
    add_logs,
    add_reading_settings,
    add_settings,
    given_settings,
)
from hybrid_estimation.cli.progress import progress_bar
from hybrid_estimation.settings.fleet import FleetSettings
from hybrid_estimation.settings.tracking import TrackingSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    add_logs(parser)
    parser.add_argument("--model", metavar="M.json", required=True, help="from `learn`")
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    add_settings(parser, TrackingSettings, "forecast")
    add_reading_settings(parser)


def run(arguments: argparse.Namespace) -> None:
    """Print the verdict and the scores."""
    from hybrid_estimation.pipeline.tracking import SETTINGS, evaluate

    settings = given_settings(arguments, FleetSettings, *SETTINGS)
    with progress_bar() as progress:
        result = evaluate(arguments.logs, arguments.model, progress, **settings)
    print(
        json.dumps({"verdict": result.verdict} | asdict(result), indent=2)
        if arguments.json
        else result
    )
