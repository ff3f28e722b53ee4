"""How tracking changed when a model was swapped in mid-flight."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hybrid_estimation.automaton.aircraft import AircraftModel
from hybrid_estimation.flight.arrays import Bools, Floats
from hybrid_estimation.flight.track import Track
from hybrid_estimation.settings.tracking import TrackingSettings
from hybrid_estimation.tracking.scoring import outcomes
from hybrid_estimation.tracking.tracker import Tracker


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
        before = self.flying & ~self.swapped
        after = self.flying & self.swapped
        rows = [
            ("before, built-in model", before, live, self.errors),
            ("after, learned model", after, live, self.errors),
            ("after, had it not been swapped", after, *self.unswapped),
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

    @cached_property
    def swapped(self) -> Bools:
        """Whether each point was tracked with a learned model."""
        return np.asarray(self.published["model_id"] != "default")

    @cached_property
    def _outcomes(self) -> Floats:
        return outcomes(self.track, self.horizon)

    @cached_property
    def errors(self) -> Floats:
        """The error of each live forecast; NaN at points that had none."""
        none = np.full((1, 2), np.nan)
        ends = [self.forecasts.get(stamp, none)[-1] for stamp in self.track.stamps.tolist()]
        return np.hypot(*(np.array(ends) - self._outcomes).T)

    @cached_property
    def unswapped(self) -> tuple[Floats, Floats]:
        """The built-in model's states and forecast errors, at the same points."""
        estimate, ends = Tracker(None, TrackingSettings(horizon=self.horizon)).run(self.track)
        errors = np.hypot(*(ends.positions[:, :2] - self._outcomes).T)
        states = np.hstack([estimate.position[:, :2], estimate.velocity[:, :2]])
        return states, np.where(np.isnan(self.errors), np.nan, errors)


def _rms(errors: Floats) -> float:
    return float(np.sqrt(np.nanmean(errors**2)))
