"""How tracking changed when a model was swapped in mid-flight: a table and a picture."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hybrid_estimation.automaton.aircraft import AircraftModel, kind_of
from hybrid_estimation.flight.arrays import Bools, Floats
from hybrid_estimation.flight.track import Track
from hybrid_estimation.reporting.colours import MODE_COLOURS
from hybrid_estimation.settings.tracking import TrackingSettings
from hybrid_estimation.tracking.scoring import outcomes
from hybrid_estimation.tracking.tracker import Tracker

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_DRAWN_FORECASTS = 45  # on each map


@dataclass(frozen=True)
class Relearning:
    """A replay. ``published`` is the tracker's columns, a row for each point of the track."""

    track: Track
    flying: Bools
    published: Mapping[str, Any]
    forecasts: Mapping[int, Floats]  # paths of x, y, by the stamp that they start from
    horizon: float
    model: AircraftModel
    replies: list[str]

    def table(self, truth: Track | None = None) -> str:
        """RMS errors in flight. Position and velocity have them only where the truth is known."""
        live = np.column_stack([self.published[name] for name in ("x", "y", "vx", "vy")])
        before = self.flying & ~self._swapped
        after = self.flying & self._swapped
        rows = [
            ("before, built-in model", before, live, self._errors),
            ("after, learned model", after, live, self._errors),
            ("after, had it not been swapped", after, *self._unswapped),
        ]
        heads = [f"{self.horizon:g} s forecast", *(("position", "velocity") if truth else ())]
        lines = [f"{'RMS error':<32}" + "".join(f"{head:>15}" for head in heads)]
        for name, when, states, errors in rows:
            if not np.isfinite(errors[when]).any():
                continue
            cells = [f"{_rms(errors[when]):.1f} m"]
            if truth:
                position = np.hypot(*(states[:, :2] - truth.position[:, :2]).T)
                velocity = np.hypot(*(states[:, 2:] - truth.velocity[:, :2]).T)
                cells += [f"{_rms(position[when]):.2f} m", f"{_rms(velocity[when]):.2f} m/s"]
            lines.append(f"{name:<32}" + "".join(f"{cell:>15}" for cell in cells))
        return "\n".join(lines)

    def draw(self, path: Path) -> None:
        """Write the picture."""
        from matplotlib.figure import Figure

        figure = Figure(figsize=(12, 8), layout="constrained")
        axes = figure.subplot_mosaic("ab;cc", height_ratios=(5, 2))
        self._draw_map(axes["a"], ~self._swapped, "Before: the built-in model")
        title = "After relearning in flight" if self._swapped.any() else "No model was swapped in"
        self._draw_map(axes["b"], self._swapped, title)
        self._draw_errors(axes["c"])
        lines = {line.get_label(): line for side in "ab" for line in axes[side].lines}
        figure.suptitle(" ")  # room for the legend: matplotlib 3.6 cannot place one outside
        figure.legend(handles=list(lines.values()), loc="upper center", ncols=5, frameon=False)
        figure.savefig(path, dpi=110)

    @cached_property
    def _swapped(self) -> Bools:
        return np.asarray(self.published["model_id"] != "default")

    @cached_property
    def _outcomes(self) -> Floats:
        return outcomes(self.track, self.horizon)

    @cached_property
    def _errors(self) -> Floats:
        """The error of each live forecast; NaN at points that had none."""
        none = np.full((1, 2), np.nan)
        ends = [self.forecasts.get(stamp, none)[-1] for stamp in self.track.stamps.tolist()]
        return np.hypot(*(np.array(ends) - self._outcomes).T)

    @cached_property
    def _unswapped(self) -> tuple[Floats, Floats]:
        """The built-in model's states and forecast errors, at the same points."""
        estimate, ends = Tracker(None, TrackingSettings(horizon=self.horizon)).run(self.track)
        errors = np.hypot(*(ends.positions[:, :2] - self._outcomes).T)
        states = np.hstack([estimate.position[:, :2], estimate.velocity[:, :2]])
        return states, np.where(np.isnan(self._errors), np.nan, errors)

    def _draw_map(self, axes: Axes, when: Bools, title: str) -> None:
        x, y = self.published["x"], self.published["y"]
        kinds = np.array([kind_of(name) for name in self.published["mode"]])
        for kind, colour in MODE_COLOURS.items():
            if (rows := when & (kinds == kind)).any():
                axes.plot(x[rows], y[rows], ".", color=colour, markersize=4, label=kind)
        starts = self.track.stamps[when & self.flying & np.isfinite(self._errors)].tolist()
        for stamp in starts[:: max(1, len(starts) // _DRAWN_FORECASTS)]:
            style: dict[str, Any] = {"color": "#CC79A7", "linewidth": 1, "zorder": 1}
            axes.plot(*self.forecasts[stamp].T, label=f"{self.horizon:g} s forecast", **style)
        axes.set_aspect("equal", adjustable="datalim")
        axes.set(title=title, xlabel="east (m)", ylabel="north (m)")

    def _draw_errors(self, axes: Axes) -> None:
        steps = np.where(np.diff(self.track.segment), 0.0, np.diff(self.track.t))
        t = np.append(0.0, np.cumsum(steps))  # without the clock's jumps
        known = self.flying & np.isfinite(self._errors)
        if (after := known & self._swapped).any():
            label = "had the model not been swapped"
            axes.plot(t[after], self._unswapped[1][after], color="0.7", linewidth=1, label=label)
            axes.axvline(
                t[self._swapped][0], color="#009E73", linestyle="--", label="model swapped"
            )
        axes.plot(t[known], self._errors[known], color="black", linewidth=1, label="live")
        axes.set(xlabel="time (s)", ylabel="forecast error (m)")
        axes.set_ylim(0, 1.2 * axes.get_ylim()[1])
        axes.legend(loc="upper left", ncols=3, frameon=False)


def _rms(errors: Floats) -> float:
    return float(np.sqrt(np.nanmean(errors**2)))
