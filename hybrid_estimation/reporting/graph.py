"""A picture of an automaton: modes in a ring, numbered arrows, and a key with each guard."""

from __future__ import annotations

import io
import re
import textwrap
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch

from hybrid_estimation.automaton.description import Outline, outline
from hybrid_estimation.automaton.model_file import Model
from hybrid_estimation.errors import InputError
from hybrid_estimation.files import PathLike, replacing
from hybrid_estimation.reporting.colours import MODE_COLOURS

_FORMATS = ("png", "svg", "pdf")
_BEND = 0.14  # keeps the two arrows between a pair of modes apart
_LINE = 0.19  # inches for a line of the key
_KEY_WIDTH, _KEY_LETTERS = 5.6, 72  # inches, and the letters that fit
_GUARDED, _RANDOM = "black", "0.5"


def draw_graph(model: Model | PathLike, path: PathLike) -> None:
    """Draw the modes and switches of a model. The file's ending picks PNG, SVG or PDF."""
    ending = Path(path).suffix.lower().lstrip(".")
    if ending not in _FORMATS:
        raise InputError(f"{path}: a graph's name must end in .png, .svg or .pdf")
    picture = io.BytesIO()
    with rc_context({"text.parse_math": False, "svg.fonttype": "none", "font.size": 9}):
        _figure(outline(model)).savefig(picture, format=ending, dpi=130, bbox_inches="tight")
    with replacing(path) as stream:
        stream.buffer.write(picture.getvalue())


def _figure(found: Outline) -> Figure:
    count = len(found.modes)
    radius = max(1.7, 0.48 * count)  # the axes are in inches
    key = [
        (
            textwrap.wrap(
                f"{k}  {s.source} → {s.target} {s.words}", _KEY_LETTERS, subsequent_indent="     "
            ),
            s.guarded,
        )
        for k, s in enumerate(found.switches, start=1)
    ]
    key_height = _LINE * sum(len(lines) + 0.4 for lines, _ in key)
    left, top = radius + 1.1, max(radius + 0.6, key_height / 2)
    figure = Figure((2 * left + _KEY_WIDTH * bool(key), 2 * top))
    axes: Any = figure.add_axes(
        (0, 0, 1, 1), xlim=(-left, figure.get_figwidth() - left), ylim=(-top, top)
    )
    axes.set_axis_off()
    axes.set_title(found.title, loc="left")
    angles = np.pi / 2 + 2 * np.pi * np.arange(count) / count
    ring = radius * np.column_stack([np.cos(angles), np.sin(angles)]) * (count > 1)
    places = dict(zip(found.modes, ring, strict=True))
    boxes = {name: _node(axes, name, found.modes[name][0], places[name]) for name in places}
    for number, switch in enumerate(found.switches, start=1):
        start, end = places[switch.source], places[switch.target]
        colour = _GUARDED if switch.guarded else _RANDOM
        arrow = FancyArrowPatch(
            start,
            end,
            patchA=boxes[switch.source],
            patchB=boxes[switch.target],
            connectionstyle=f"arc3,rad={_BEND}",
            arrowstyle="-|>",
            mutation_scale=14,
            color=colour,
            linestyle="-" if switch.guarded else ":",
            zorder=4,  # after the boxes, whose size it needs
        )
        axes.add_patch(arrow)
        east, north = end - start
        middle = (start + end) / 2 + _BEND / 2 * np.array([north, -east])
        badge = {"boxstyle": "circle,pad=0.2", "facecolor": "white", "edgecolor": colour}
        axes.text(*middle, str(number), ha="center", va="center", size=8, bbox=badge, zorder=5)
    height = key_height / 2
    for lines, guarded in key:
        colour = _GUARDED if guarded else _RANDOM
        axes.text(left + 0.1, height, "\n".join(lines), va="top", color=colour, linespacing=1.4)
        height -= _LINE * (len(lines) + 0.4)
    return figure


def _node(axes: Any, name: str, summary: str, place: Any) -> Any:
    colour = next((c for kind, c in MODE_COLOURS.items() if kind in name), MODE_COLOURS["left"])
    lines = [line for part in re.split("[;,] ", summary) for line in textwrap.wrap(part, 28)]
    box = {"boxstyle": "round,pad=0.5", "facecolor": (*colour, 0.12), "edgecolor": colour}
    text = axes.text(*place, "\n".join([name, "", *lines]), ha="center", va="center", bbox=box)
    return text.get_bbox_patch()
