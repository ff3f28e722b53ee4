"""Run the live ROS graph on this machine, fed from a log."""

from __future__ import annotations

import argparse

from hybrid_estimation.cli import options
from hybrid_estimation.settings.fusion import FusionSettings
from hybrid_estimation.settings.learning import LearningSettings
from hybrid_estimation.settings.logs import LogSettings
from hybrid_estimation.settings.nodes import PlayerSettings, VettingSettings
from hybrid_estimation.settings.tracking import TrackingSettings

_GROUPS = {
    "playing": PlayerSettings,
    "tracking": TrackingSettings,
    "relearning": VettingSettings,
    "learning": LearningSettings,
    "fusion": FusionSettings,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    options.add_log(parser)
    options.add_model(parser, "the built-in")
    options.add_output(parser, "T.csv", "write each estimate; else print changes of mode")
    for title, group in _GROUPS.items():
        options.add_settings(parser, group, title)
    options.add_reading_settings(parser, fusion=False)


def run(arguments: argparse.Namespace) -> None:
    """Play the log to its end, or until Ctrl-C."""
    from hybrid_estimation.nodes.executables import require_ros

    require_ros()
    from hybrid_estimation.nodes.replay import replay
    from hybrid_estimation.pipeline.fusing import read_samples

    log = read_samples(arguments.log, options.given_settings(arguments, LogSettings))
    settings = options.given_settings(arguments, *_GROUPS.values()) | {"model": arguments.model}
    replay(log, arguments.output, settings)
