"""List a flight's manoeuvres, found in hindsight from the whole log."""

from __future__ import annotations

import argparse

from hybrid_estimation.cli.options import add_reading_settings, given_settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("log", metavar="LOG", help="a log file or bag folder")
    parser.add_argument("--model", metavar="M.json", required=True, help="from `learn`")
    parser.add_argument("-o", "--output", metavar="F.csv", help="where to write; else stdout")
    parser.add_argument("--smoothed", metavar="S.csv", help="also write the smoothed track here")
    add_reading_settings(parser)


def run(arguments: argparse.Namespace) -> None:
    """Write one row for each manoeuvre."""
    from hybrid_estimation.logs.table import write_table
    from hybrid_estimation.pipeline.fusing import SETTINGS
    from hybrid_estimation.pipeline.tracking import smooth

    smoothed = smooth(arguments.log, arguments.model, **given_settings(arguments, *SETTINGS))
    write_table(arguments.output, smoothed.manoeuvres)
    if arguments.smoothed:
        write_table(arguments.smoothed, smoothed.columns)
