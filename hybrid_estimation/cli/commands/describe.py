"""Print a model's modes and guards in words and physical units."""

from __future__ import annotations

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("model", metavar="MODEL.json", help="a model that `learn` wrote")


def run(arguments: argparse.Namespace) -> None:
    """Print the description."""
    from hybrid_estimation.automaton.description import describe

    print(describe(arguments.model), end="")
