"""Print a model's modes and guards in words and physical units."""

from __future__ import annotations

import argparse

from hybrid_estimation.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument(
        "model", metavar="MODEL.json", type=options.Input, help="a model that `learn` wrote"
    )
    parser.add_argument(
        "--graph",
        metavar="F.png",
        type=options.Output,
        help="also draw the automaton: png, svg or pdf",
    )


def run(arguments: argparse.Namespace) -> None:
    """Print the description."""
    from hybrid_estimation.automaton.description import describe

    text = describe(arguments.model)
    if arguments.graph:
        from hybrid_estimation.reporting.graph import draw_graph

        draw_graph(arguments.model, arguments.graph)
    print(text, end="")
