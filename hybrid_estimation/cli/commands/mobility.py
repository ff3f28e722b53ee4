"""Fit a random mobility model: how tight the turns are, and how long they last."""

from __future__ import annotations

import argparse
import math

from hybrid_estimation.cli import options
from hybrid_estimation.cli.progress import progress_bar
from hybrid_estimation.settings.mobility import MOBILITY_MODELS, MobilitySettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    add = parser.add_argument
    options.add_logs(parser, "flights or tables with a curvature column")
    add("--model", choices=MOBILITY_MODELS, default=MOBILITY_MODELS[0], help="default %(default)s")
    add("--online", action="store_true", help="estimate recursively, taking the logs in order")
    add("--json", action="store_true", help="print JSON, not words")
    options.add_output(parser, "FILE", "save the JSON, for `simulate mobility`")
    add(
        "--switches",
        metavar="FILE",
        type=options.Output,
        help="save each sample's switch probability and manoeuvre",
    )
    add("--start-from", metavar="FILE", help="start from the values of an earlier fit")
    add(
        "--start",
        action="append",
        default=[],
        type=_named_value,
        metavar="NAME=X",
        help="a parameter's starting value; repeatable",
    )
    add(
        "--bound",
        action="append",
        default=[],
        type=_named_bounds,
        metavar="NAME=LOW:HIGH",
        help="keep a parameter within bounds, of which one may be empty; NAME=X fixes it",
    )
    options.add_settings(parser, MobilitySettings, "estimation")
    options.add_reading_settings(parser)


def run(arguments: argparse.Namespace) -> None:
    """Print the fit, and save what was asked for."""
    from hybrid_estimation.errors import SettingError
    from hybrid_estimation.files import replacing
    from hybrid_estimation.logs.write_table import write_table
    from hybrid_estimation.mobility_models.estimate import load_estimate
    from hybrid_estimation.pipeline.mobility import mobility

    if arguments.online and arguments.switches:
        raise SettingError("--switches needs hindsight over the whole flight: leave out --online")
    earlier = load_estimate(arguments.start_from).values if arguments.start_from else {}
    with progress_bar() as progress:
        estimate = mobility(
            arguments.logs,
            model=arguments.model,
            online=arguments.online,
            start={**earlier, **dict(arguments.start)},
            bounds=dict(arguments.bound),
            progress=progress,
            **options.given_settings(arguments),
        )
    print(estimate.to_json().rstrip() if arguments.json else estimate.describe(), flush=True)
    if arguments.output:
        with replacing(arguments.output) as stream:
            stream.write(estimate.to_json())
    if arguments.switches:
        write_table(arguments.switches, estimate.columns)


def _named_value(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    try:
        return name.strip(), float(value)
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected such as lambda=20, not {text!r}") from None


def _named_bounds(text: str) -> tuple[str, tuple[float, float]]:
    name, _, pair = text.partition("=")
    low, colon, high = pair.partition(":")
    try:
        if not colon:
            return name.strip(), (float(low), float(low))
        return name.strip(), (float(low or -math.inf), float(high or math.inf))
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected such as lambda=2:30, not {text!r}") from None
