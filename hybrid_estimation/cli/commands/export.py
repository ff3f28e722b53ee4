"""Write a flight for other tools: GeoJSON, a TUM trajectory, or a ROS 2 bag of our outputs."""

from __future__ import annotations

import argparse

from hybrid_estimation.cli.options import add_reading_settings, add_settings, given_settings
from hybrid_estimation.settings.tracking import TrackingSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    formats = "F.geojson, F.tum, or a new folder with no ending for a bag"
    parser.add_argument("log", metavar="LOG", help="a log file or bag folder")
    parser.add_argument("-o", "--output", metavar="OUT", required=True, help=formats)
    parser.add_argument("--model", metavar="M.json", help="from `learn`; else a guard-less default")
    add_settings(parser, TrackingSettings, "forecast")
    add_reading_settings(parser)


def run(arguments: argparse.Namespace) -> None:
    """Write the file."""
    from hybrid_estimation.pipeline.tracking import SETTINGS
    from hybrid_estimation.reporting.exporting import export

    export(arguments.log, arguments.output, arguments.model, **given_settings(arguments, *SETTINGS))
