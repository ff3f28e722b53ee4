"""List a flight's manoeuvres, found in hindsight from the whole log."""

from __future__ import annotations

import argparse

from hybrid_estimation.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    options.add_log(parser)
    options.add_model(parser)
    options.add_output(parser, "F.csv")
    parser.add_argument(
        "--smoothed",
        metavar="S.csv",
        type=options.Output,
        help="also write the smoothed track here",
    )
    options.add_reading_settings(parser)


def run(arguments: argparse.Namespace) -> None:
    """Write one row for each manoeuvre."""
    from hybrid_estimation.logs.write_table import write_table
    from hybrid_estimation.pipeline.tracking import smooth

    smoothed = smooth(arguments.log, arguments.model, **options.given_settings(arguments))
    write_table(arguments.output, smoothed.manoeuvres)
    if arguments.smoothed:
        write_table(arguments.smoothed, smoothed.columns)
