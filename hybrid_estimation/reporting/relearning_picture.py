"""The demo's picture."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hybrid_estimation.automaton.aircraft import kind_of
from hybrid_estimation.flight.arrays import Bools
from hybrid_estimation.reporting.colours import MODE_COLOURS
from hybrid_estimation.reporting.relearning import Relearning

_DRAWN_FORECASTS = 45  # on each map


def draw_relearning(replay: Relearning, path: Path) -> None:
    """A map of the flight on each side of the swap, over the forecast error against time."""
    figure = Figure(figsize=(12, 8), layout="constrained")
    axes = figure.subplot_mosaic("ab;cc", height_ratios=(5, 2))
    _draw_map(replay, axes["a"], ~replay.swapped, "Before: the built-in model")
    title = "After relearning in flight" if replay.swapped.any() else "No model was swapped in"
    _draw_map(replay, axes["b"], replay.swapped, title)
    _draw_errors(replay, axes["c"])
    lines = {line.get_label(): line for side in "ab" for line in axes[side].lines}
    figure.suptitle(" ")  # room for the legend: matplotlib 3.6 cannot place one outside
    figure.legend(handles=list(lines.values()), loc="upper center", ncols=5, frameon=False)
    figure.savefig(path, dpi=110)


def _draw_map(replay: Relearning, axes: Axes, when: Bools, title: str) -> None:
    x, y = replay.published["x"], replay.published["y"]
    kinds = np.array([kind_of(name) for name in replay.published["mode"]])
    for kind, colour in MODE_COLOURS.items():
        if (rows := when & (kinds == kind)).any():
            axes.plot(x[rows], y[rows], ".", color=colour, markersize=4, label=kind)
    starts = replay.track.stamps[when & replay.flying & np.isfinite(replay.errors)].tolist()
    for stamp in starts[:: max(1, len(starts) // _DRAWN_FORECASTS)]:
        style: dict[str, Any] = {"color": "#CC79A7", "linewidth": 1, "zorder": 1}
        axes.plot(*replay.forecasts[stamp].T, label=f"{replay.horizon:g} s forecast", **style)
    axes.set_aspect("equal", adjustable="datalim")
    axes.set(title=title, xlabel="east (m)", ylabel="north (m)")


def _draw_errors(replay: Relearning, axes: Axes) -> None:
    steps = np.where(np.diff(replay.track.segment), 0.0, np.diff(replay.track.t))
    t = np.append(0.0, np.cumsum(steps))  # without the clock's jumps
    known = replay.flying & np.isfinite(replay.errors)
    if (after := known & replay.swapped).any():
        label = "had the model not been swapped"
        axes.plot(t[after], replay.unswapped[1][after], color="0.7", linewidth=1, label=label)
        axes.axvline(t[replay.swapped][0], color="#009E73", linestyle="--", label="model swapped")
    axes.plot(t[known], replay.errors[known], color="black", linewidth=1, label="live")
    axes.set(xlabel="time (s)", ylabel="forecast error (m)")
    axes.set_ylim(0, 1.2 * axes.get_ylim()[1])
    axes.legend(loc="upper left", ncols=3, frameon=False)
