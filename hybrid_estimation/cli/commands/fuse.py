"""Fuse IMU, GNSS, barometer and compass into position, velocity and attitude."""

from __future__ import annotations

import argparse

from hybrid_estimation.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    options.add_log(parser)
    options.add_output(parser, "F.csv")
    options.add_reading_settings(parser)


def run(arguments: argparse.Namespace) -> None:
    """Write one row for each IMU sample."""
    from hybrid_estimation.logs.write_table import write_table
    from hybrid_estimation.pipeline.fusing import fuse

    fused = fuse(arguments.log, **options.given_settings(arguments))
    write_table(arguments.output, fused.columns)
