"""Track a flight: its mode, state and forecast at each fix, from the past alone."""

from __future__ import annotations

import argparse

from hybrid_estimation.cli import options
from hybrid_estimation.settings.tracking import TrackingSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    options.add_log(parser)
    options.add_output(parser, "T.csv")
    options.add_model(parser, "a guard-less default")
    parser.add_argument("--online", action="store_true", help="learn during the flight")
    options.add_settings(parser, TrackingSettings, "forecast")
    options.add_reading_settings(parser)


def run(arguments: argparse.Namespace) -> None:
    """Write one row for each fix."""
    from hybrid_estimation.logs.write_table import write_table
    from hybrid_estimation.pipeline.tracking import track

    tracked = track(
        arguments.log, arguments.model, arguments.online, **options.given_settings(arguments)
    )
    write_table(arguments.output, tracked.columns)
