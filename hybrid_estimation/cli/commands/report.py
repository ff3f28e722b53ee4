"""Show on one page how the aircraft flew, and whether a model is worth flying with."""

from __future__ import annotations

import argparse
import logging
import sys

from hybrid_estimation.cli import options
from hybrid_estimation.cli.progress import progress_bar
from hybrid_estimation.errors import InputError, TooLittleDataError
from hybrid_estimation.settings.learning import LearningSettings
from hybrid_estimation.settings.tracking import TrackingSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    options.add_logs(parser)
    options.add_output(parser, "R.html")
    source = parser.add_mutually_exclusive_group()
    options.add_model(source, "one is learned")
    source.add_argument(
        "--save-model", metavar="M.json", type=options.Output, help="keep the model that is learned"
    )
    options.add_settings(parser, TrackingSettings, "forecast")
    options.add_settings(parser, LearningSettings, "learning")
    options.add_reading_settings(parser)


def run(arguments: argparse.Namespace) -> None:
    """Write the page, and say its verdict."""
    from hybrid_estimation.automaton.model_file import save_model
    from hybrid_estimation.reporting.page import report

    if not arguments.output and sys.stdout.isatty():
        raise InputError("the page is megabytes of HTML: name a file with -o report.html")
    settings = options.given_settings(arguments)
    with progress_bar() as progress:
        result = report(arguments.logs, arguments.output, arguments.model, progress, **settings)
    if not arguments.output:
        sys.stdout.buffer.write(result.html.encode())
    said = result.verdict, result.review.judgement.basis, result.advice
    logging.getLogger(__name__).info("%s", "\n".join(said))
    if arguments.save_model:
        if result.model is None:
            raise TooLittleDataError(f"there is no model to save as {arguments.save_model}")
        save_model(result.model, arguments.save_model)
