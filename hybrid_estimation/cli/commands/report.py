"""Show on one page how the aircraft flew, and whether a model is worth flying with."""

from __future__ import annotations

import argparse
import logging
import sys

from hybrid_estimation.cli.options import (
    add_logs,
    add_reading_settings,
    add_settings,
    given_settings,
)
from hybrid_estimation.cli.progress import progress_bar
from hybrid_estimation.errors import TooLittleDataError
from hybrid_estimation.settings.learning import LearningSettings
from hybrid_estimation.settings.tracking import TrackingSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    add_logs(parser)
    parser.add_argument("-o", "--output", metavar="R.html", help="where to write; else stdout")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--model", metavar="M.json", help="from `learn`; else one is learned")
    source.add_argument("--save-model", metavar="M.json", help="keep the model that is learned")
    add_settings(parser, TrackingSettings, "forecast")
    add_settings(parser, LearningSettings, "learning")
    add_reading_settings(parser)


def run(arguments: argparse.Namespace) -> None:
    """Write the page, and say its verdict."""
    from hybrid_estimation.automaton.model_file import save_model
    from hybrid_estimation.pipeline.inputs import refuse_overwriting
    from hybrid_estimation.pipeline.reviewing import SETTINGS
    from hybrid_estimation.reporting.page import report

    refuse_overwriting(arguments.save_model, arguments.logs)
    settings = given_settings(arguments, *SETTINGS)
    with progress_bar() as progress:
        result = report(arguments.logs, arguments.output, arguments.model, progress, **settings)
    if not arguments.output:
        sys.stdout.buffer.write(result.html.encode())
    logging.getLogger(__name__).info("%s\n%s", result.verdict, result.review.judgement.basis)
    if arguments.save_model:
        if result.model is None:
            raise TooLittleDataError(f"there is no model to save as {arguments.save_model}")
        save_model(result.model, arguments.save_model)
