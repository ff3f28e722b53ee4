"""Learn modes and guards from flights, with no labels."""

from __future__ import annotations

import argparse
import logging
import sys

from hybrid_estimation.cli import options
from hybrid_estimation.cli.progress import progress_bar
from hybrid_estimation.settings.learning import LearningSettings
from hybrid_estimation.settings.switched import SwitchedSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    options.add_logs(parser)
    options.add_output(parser, "M.json")
    parser.add_argument(
        "--start", metavar="M.json", help="a model to start from; its modes keep their names"
    )
    options.add_settings(parser, LearningSettings, "learning")
    options.add_settings(
        parser, SwitchedSettings, "any switched system, from the columns of CSV files"
    )
    options.add_reading_settings(parser)


def run(arguments: argparse.Namespace) -> None:
    """Write the model, and say what it holds."""
    from hybrid_estimation.automaton.description import describe
    from hybrid_estimation.automaton.model_file import save_model, to_json
    from hybrid_estimation.pipeline.learning import learn

    with progress_bar() as progress:
        model = learn(
            arguments.logs, arguments.start, progress, **options.given_settings(arguments)
        )
    if arguments.output:
        save_model(model, arguments.output)
    else:
        sys.stdout.write(to_json(model))
    logging.getLogger(__name__).info("%s", describe(model).rstrip())
