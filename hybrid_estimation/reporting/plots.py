"""The report's plots, as the plain data that plotly.js draws."""

from __future__ import annotations

import html
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hybrid_estimation.flight.track import Track
from hybrid_estimation.pipeline.flown import Flown
from hybrid_estimation.reporting.colours import shade_of
from hybrid_estimation.reporting.guard_areas import GuardArea
from hybrid_estimation.tracking.estimates import Estimate
from hybrid_estimation.tracking.evaluation import Evaluation

Plot = dict[str, Any]
_FILTERS = {"model": "learned model", "unguarded": "without guards", "partner": "plain IMM"}
_FILTER_LINES = {
    "model": {"color": "#0072b2", "width": 3},
    "unguarded": {"color": "#cc79a7", "dash": "dot"},
    "partner": {"color": "#555", "dash": "dash"},
}
_GAP = np.full((1, 2), np.nan)


def ground_track(flight: Flown, areas: Sequence[GuardArea], most_points: int) -> Plot:
    """The track with a line for each mode, over the guard regions."""
    track, modes, names = flight.track, flight.modes, flight.estimates.mode_names
    points = np.column_stack([track.position[:, :2], track.t])
    every, runs = -(-len(track) // most_points), flight.runs
    traces = [_area(area, names) for area in areas]
    for name in names:
        own = [points[rows] for rows in runs if modes[rows.stop - 1] == name]
        if lines := [np.vstack([line[:-1:every], line[-1]]) for line in own]:
            x, y, t = np.concatenate([np.vstack([line, [np.nan] * 3]) for line in lines]).T
            traces.append(
                _trace(name, x, y, line={"color": _colour(name, names), "width": 2})
                | {"customdata": _numbers(t), "hovertemplate": "%{customdata:.1f} s"}
            )
    start = {"mode": "markers", "marker": {"color": "black", "size": 9}}
    traces.append(_trace("start", points[:1, 0], points[:1, 1], **start))
    east, north = ("east", "north") if track.origin else ("x", "y")
    plot = _plot(traces, f"{east} (m)", f"{north} (m)", 600)
    plot["layout"]["yaxis"]["scaleanchor"] = "x"
    return plot


def mode_probabilities(track: Track, estimates: Estimate, most_points: int) -> Plot:
    """Stacked probabilities. On a long flight, each point is the mean of several fixes."""
    breaks = np.flatnonzero(np.diff(track.segment)) + 1
    firsts = np.union1d(np.arange(0, len(track), -(-len(track) // most_points)), breaks)
    counts = np.diff(firsts, append=len(track))[:, None]
    t, means = track.t[firsts], np.add.reduceat(estimates.probabilities, firsts) / counts
    after = np.repeat(np.searchsorted(firsts, breaks), 2)  # the stack falls to zero in a gap
    t = np.insert(t, after, t[after - np.tile([1, 0], len(breaks))])
    means, names = np.insert(means, after, 0.0, axis=0), estimates.mode_names
    stacked = {"stackgroup": "modes", "mode": "none"}
    traces = [
        _trace(name, t, column, fillcolor=_colour(name, names, 0.85), **stacked)
        for name, column in zip(names, means.T, strict=True)
    ]
    plot = _plot(traces, "time from the log's first fix (s)", "probability", 300)
    plot["layout"]["yaxis"] |= {"range": [0, 1], "fixedrange": True}
    plot["layout"]["hovermode"] = "x unified"
    return plot


def forecast_errors(curve: Sequence[Evaluation]) -> Plot:
    """Each filter's RMS error against the horizon."""
    horizons = [evaluation.horizon for evaluation in curve]
    traces = [
        _trace(title, horizons, [getattr(evaluation, name).forecast_error for evaluation in curve])
        | {"mode": "lines+markers", "line": _FILTER_LINES[name]}
        for name, title in filters_of(curve[0]).items()
    ]
    plot = _plot(traces, "horizon (s)", "RMS error (m)", 360)
    for axis in ("xaxis", "yaxis"):
        plot["layout"][axis]["rangemode"] = "tozero"
    return plot


def filters_of(evaluation: Evaluation) -> dict[str, str]:
    """The titles of the filters to compare. A model with no guards is not shown twice."""
    return {k: title for k, title in _FILTERS.items() if evaluation.has_guards or k != "unguarded"}


def _area(area: GuardArea, names: Sequence[str]) -> dict[str, Any]:
    rings = [np.vstack([ring, _GAP]) for polygon in area.polygons for ring in polygon]
    x, y = np.concatenate(rings).T
    return _trace(
        f"{area.source} → {area.target}, on course {area.course:03.0f}°",
        x,
        y,
        fill="toself",
        fillcolor=_colour(area.target, names, 0.15),
        line={"color": _colour(area.target, names, 0.5), "width": 1},
        hoverinfo="skip",
    )


def _trace(name: str, x: ArrayLike, y: ArrayLike, **style: Any) -> dict[str, Any]:
    label = html.escape(name, quote=False)  # plotly reads tags in a label
    return {"name": label, "x": _numbers(x), "y": _numbers(y), "mode": "lines"} | style


def _plot(traces: list[dict[str, Any]], across: str, up: str, height: int) -> Plot:
    layout = {
        "xaxis": {"title": {"text": across}, "zeroline": False, "exponentformat": "none"},
        "yaxis": {"title": {"text": up}, "zeroline": False, "exponentformat": "none"},
        "height": height,
        "modebar": {"orientation": "v"},
        "margin": {"l": 70, "r": 40, "t": 30, "b": 50},
        "legend": {"orientation": "h", "y": 1, "yanchor": "bottom", "traceorder": "normal"},
    }
    return {"data": traces, "layout": layout}


def _numbers(values: ArrayLike) -> list[float | None]:
    rounded = np.asarray(values, dtype=np.float64).round(2)
    return np.where(np.isfinite(rounded), rounded.astype(object), np.array(None)).tolist()


def _colour(name: str, names: Sequence[str], opacity: float = 1.0) -> str:
    red, green, blue = shade_of(name, names)
    return f"rgba({red},{green},{blue},{opacity})"
