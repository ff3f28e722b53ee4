"""A flight in hindsight: its smoothed track, and the manoeuvres that it was made of."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from hybrid_estimation.automaton.aircraft import AircraftModel
from hybrid_estimation.errors import ModelError
from hybrid_estimation.flight.arrays import Floats, Ints
from hybrid_estimation.flight.track import Track
from hybrid_estimation.tracking.filters import place
from hybrid_estimation.tracking.fixes import FixRows
from hybrid_estimation.tracking.smoothing import smooth


@dataclass(frozen=True)
class Smoothed:
    """One row for each point of the track, given the whole flight."""

    track: Track
    mode_names: tuple[str, ...]
    probabilities: Floats
    path: Ints  # the likeliest sequence of modes, as indices
    states: Floats  # x, y, vx, vy, turn rate and wind
    turned: Floats  # rad since the point before

    @property
    def columns(self) -> dict[str, Any]:
        """The smoothed track as a table."""
        x, y, vx, vy = self.states.T[:4]
        columns = {"t": self.track.t, "x": x, "y": y, "vx": vx, "vy": vy}
        columns["mode"] = np.array(self.mode_names)[self.path]
        columns |= {f"p_{name}": self.probabilities[:, k] for k, name in enumerate(self.mode_names)}
        return columns | self.track.geodetic_columns(self.states)

    @property
    def manoeuvres(self) -> dict[str, Any]:
        """One row per manoeuvre: start and end in s, mode, rate in °/s, radius in m and speed."""
        t, breaks = self.track.t, np.append(True, np.diff(self.track.segment) != 0)
        firsts = np.flatnonzero(breaks | np.append(True, np.diff(self.path) != 0))
        lasts = np.append(firsts[1:], len(t)) - 1
        starts = t[firsts - ~breaks[firsts]]  # a mode carries the aircraft from the fix before
        rates = np.add.reduceat(self.turned, firsts) / np.maximum(t[lasts] - starts, 1e-9)
        speeds = np.add.reduceat(np.hypot(*self.states[:, 2:4].T), firsts) / (lasts - firsts + 1)
        modes = np.array(self.mode_names)[self.path[firsts]]
        turns = np.array(["left" in mode or "right" in mode for mode in modes]) & (rates != 0)
        radii = np.divide(speeds, np.abs(rates), out=np.full(len(rates), np.nan), where=turns)
        return {
            "start": starts,
            "end": t[lasts],
            "mode": modes,
            "rate": np.where(turns, np.degrees(rates), 0.0).round(3),
            "radius": radii.round(1),
            "speed": speeds.round(2),
        }


def smooth_track(model: AircraftModel, track: Track) -> Smoothed:
    """Smooth each segment with a learned model's automaton."""
    automaton, frame = place(model, track.origin)
    if automaton is None:
        raise ModelError("smoothing needs a learned model")
    track = track.placed()
    parts = []
    for segment in track.segments():
        stretch, measured = FixRows.of(segment).padded(model.scale.step)
        view = smooth(automaton, model.scale, stretch, frame)
        turned = np.diff(np.cumsum(view.heading_changes)[measured], prepend=0.0)
        parts.append(
            (view.probabilities[measured], view.path[measured], view.states[measured], turned)
        )
    probabilities, path, states, turned = (
        np.concatenate(column) for column in zip(*parts, strict=True)
    )
    return Smoothed(track, automaton.names, probabilities, path, states, turned)
