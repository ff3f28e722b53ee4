"""Track a flight: its mode, state and forecast at each fix, from the past alone."""

from __future__ import annotations

import argparse

from hybrid_estimation.cli.options import add_reading_settings, add_settings, given_settings
from hybrid_estimation.settings.tracking import TrackingSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("log", metavar="LOG", help="a log file or bag folder")
    parser.add_argument("-o", "--output", metavar="T.csv", help="where to write; else stdout")
    parser.add_argument("--model", metavar="M.json", help="from `learn`; else a guard-less default")
    parser.add_argument("--online", action="store_true", help="learn during the flight")
    add_settings(parser, TrackingSettings, "forecast")
    add_reading_settings(parser)


def run(arguments: argparse.Namespace) -> None:
    """Write one row for each fix."""
    from hybrid_estimation.logs.table import write_table
    from hybrid_estimation.pipeline.tracking import SETTINGS, track

    tracked = track(
        arguments.log, arguments.model, arguments.online, **given_settings(arguments, *SETTINGS)
    )
    write_table(arguments.output, tracked.columns)
