"""Compare a model with its guard-less partner on flights that it was not learned from."""

from __future__ import annotations

import argparse
import json
from dataclasses import asdict

from hybrid_estimation.cli import options
from hybrid_estimation.cli.progress import progress_bar
from hybrid_estimation.settings.tracking import TrackingSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    options.add_logs(parser)
    options.add_model(parser)
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    options.add_settings(parser, TrackingSettings, "forecast")
    options.add_reading_settings(parser)


def run(arguments: argparse.Namespace) -> None:
    """Print the verdict and the scores."""
    from hybrid_estimation.pipeline.tracking import evaluate

    with progress_bar() as progress:
        result = evaluate(
            arguments.logs, arguments.model, progress, **options.given_settings(arguments)
        )
    facts = {"verdict": result.verdict} | asdict(result)
    print(json.dumps(facts, indent=2) if arguments.json else result)
