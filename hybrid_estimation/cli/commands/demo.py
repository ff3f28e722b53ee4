"""Replay a flight through the live ROS graph, relearn in mid-flight, and show what changed."""

from __future__ import annotations

import argparse
from pathlib import Path

from hybrid_estimation.cli import options
from hybrid_estimation.settings.tracking import TrackingSettings

_SURVEY_LEGS = 24


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("log", metavar="LOG", nargs="?", help="a log; else a simulated survey")
    parser.add_argument(
        "-o", "--output", metavar="FOLDER", default="demo", help="where the picture and model go"
    )
    parser.add_argument(
        "--horizon",
        metavar="X",
        type=float,
        default=TrackingSettings().horizon,
        help="how far ahead to forecast (s, default %(default)s)",
    )
    parser.add_argument(
        "--rate",
        metavar="X",
        type=float,
        default=0.0,
        help="speed against real time; else flat out",
    )
    options.add_reading_settings(parser, fusion=False)


def run(arguments: argparse.Namespace) -> None:
    """Print the learned modes and guards and the errors, and draw the flight."""
    from hybrid_estimation.nodes.executables import require_ros

    require_ros()
    from hybrid_estimation.automaton.description import describe
    from hybrid_estimation.automaton.model_file import save_model
    from hybrid_estimation.nodes.demo import run_demo
    from hybrid_estimation.pipeline.fusing import read_samples, read_track
    from hybrid_estimation.reporting.relearning_picture import draw_relearning
    from hybrid_estimation.simulation.flights import simulate

    survey = None if arguments.log else simulate("lawnmower", legs=_SURVEY_LEGS)
    given = options.given_settings(arguments)
    log = survey.log if survey else read_samples(arguments.log, given)
    track = read_track(log)
    folder = Path(arguments.output)
    folder.mkdir(parents=True, exist_ok=True)
    result = run_demo(log, track, arguments.horizon, arguments.rate)
    print(f"\n{len(result.published['t'])} ModePosterior messages came through the graph.")
    for reply in result.replies:
        print(f"relearn: {reply}")
    if result.model.automaton:
        print(f"\n{describe(result.model).rstrip()}")
    print(f"\n{result.table(survey.truth_of(track) if survey else None)}\n")
    if result.model.automaton:
        path = folder / f"{result.model.model_id}.json"
        save_model(result.model, path)
        print(f"Model:   {path}")
    draw_relearning(result, folder / "demo.png")
    print(f"Picture: {folder / 'demo.png'}")
