"""Write a synthetic flight, with its truth."""

from __future__ import annotations

import argparse

from hybrid_estimation.cli.options import add_settings, given_settings
from hybrid_estimation.simulation.flights import KINDS, simulate


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare each kind, with its own settings."""
    kinds = parser.add_subparsers(title="kinds", metavar="KIND", required=True)
    for name, kind in KINDS.items():
        options = kinds.add_parser(name, help=kind.summary, description=kind.summary)
        options.add_argument(
            "-o", "--output", metavar="OUT", help="a .csv file or a new bag folder; else stdout"
        )
        add_settings(options, kind.settings, "settings")
        options.set_defaults(kind=name)


def run(arguments: argparse.Namespace) -> None:
    """Simulate and write."""
    settings = given_settings(arguments, KINDS[arguments.kind].settings)
    simulate(arguments.kind, **settings).save(arguments.output)
