"""Write a flight for other tools: GeoJSON, a TUM trajectory, or a ROS 2 bag of our outputs."""

from __future__ import annotations

import argparse

from hybrid_estimation.cli import options
from hybrid_estimation.settings.tracking import TrackingSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    formats = "F.geojson, F.tum, or a new folder with no ending for a bag"
    options.add_log(parser)
    parser.add_argument(
        "-o", "--output", metavar="OUT", type=options.Output, required=True, help=formats
    )
    options.add_model(parser, "a guard-less default")
    options.add_settings(parser, TrackingSettings, "forecast")
    options.add_reading_settings(parser)


def run(arguments: argparse.Namespace) -> None:
    """Write the file."""
    from hybrid_estimation.reporting.exporting import export

    export(arguments.log, arguments.output, arguments.model, **options.given_settings(arguments))
