"""Fuse IMU, GNSS, barometer and compass into position, velocity and attitude."""

from __future__ import annotations

import argparse

from hybrid_estimation.cli.options import add_settings, given_settings
from hybrid_estimation.settings.fusion import FusionSettings
from hybrid_estimation.settings.logs import LogSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("log", metavar="LOG", help="a log file or bag folder with an IMU")
    parser.add_argument("-o", "--output", metavar="F.csv", help="where to write; else stdout")
    add_settings(parser, FusionSettings, "fusion")
    add_settings(parser, LogSettings, "reading the log")


def run(arguments: argparse.Namespace) -> None:
    """Write one row for each IMU sample."""
    from hybrid_estimation.logs.table import write_table
    from hybrid_estimation.pipeline.fusing import SETTINGS, fuse

    fused = fuse(arguments.log, **given_settings(arguments, *SETTINGS))
    write_table(arguments.output, fused.columns)
