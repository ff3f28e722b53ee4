"""Write a synthetic flight, with its truth."""

from __future__ import annotations

import argparse

from hybrid_estimation.cli import options
from hybrid_estimation.simulation.flights import KINDS, simulate


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare each kind, with its own settings."""
    kinds = parser.add_subparsers(title="kinds", metavar="KIND", required=True)
    for name, kind in KINDS.items():
        own = kinds.add_parser(name, help=kind.summary, description=kind.summary)
        options.add_output(own, "OUT", "a .csv file or a new bag folder; else stdout")
        options.add_settings(own, kind.settings, "settings")
        own.set_defaults(kind=name)


def run(arguments: argparse.Namespace) -> None:
    """Simulate and write."""
    simulate(arguments.kind, **options.given_settings(arguments)).save(arguments.output)
