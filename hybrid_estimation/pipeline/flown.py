"""One flight under a model, as maps and reports show it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from hybrid_estimation.automaton.aircraft import AircraftModel
from hybrid_estimation.flight.track import Track
from hybrid_estimation.pipeline.notes import or_why
from hybrid_estimation.tracking.estimates import Estimate
from hybrid_estimation.tracking.manoeuvres import Smoothed, smooth_track
from hybrid_estimation.tracking.tracker import Tracker


@dataclass(frozen=True)
class Flown:
    """One log's flight under the model."""

    track: Track
    estimates: Estimate  # causal
    hindsight: Smoothed | str

    @property
    def modes(self) -> Any:
        """The name of each point's mode: in hindsight if possible, else as it was tracked."""
        if isinstance(self.hindsight, str):
            return self.estimates.mode
        return np.array(self.hindsight.mode_names)[self.hindsight.path]

    @property
    def runs(self) -> list[slice]:
        """The rows of each manoeuvre. A mode carries the aircraft from the fix before its first."""
        modes, follows = self.modes, np.append(False, np.diff(self.track.segment) == 0)
        firsts = np.flatnonzero(~follows | np.append(True, modes[1:] != modes[:-1]))
        return list(map(slice, firsts - follows[firsts], [*firsts[1:], len(modes)]))


def on_models_map(tracks: list[Track], model: AircraftModel | None) -> list[Track]:
    """In the frame that the guards' x and y are given in, if the first track is on their field."""
    whole, origin = tracks[0], model.origin if model else None
    if origin is None or whole.origin is None:
        return tracks
    places = whole.in_frame(origin).position[:, :2]
    if np.hypot(*places.T).min() > np.ptp(places, axis=0).max():
        return tracks  # far from its origin a map is warped, and north is not up
    return [track.in_frame(origin) for track in tracks]


def flown(whole: Track, flight: list[Track], model: AircraftModel | None) -> Flown:
    """The airborne part of a track or, if it has none, all of it, tracked and smoothed."""
    stretches = flight or whole.segments()
    numbers = np.repeat(np.arange(len(stretches)), list(map(len, stretches)))
    track = replace(Track.joined(stretches), segment=numbers)
    estimates, _ = Tracker(model).run(track, forecast_every=0)
    hindsight: Smoothed | str = "Manoeuvres need a learned model."
    if not flight:
        hindsight = "The aircraft never leaves the ground."
    elif model:
        hindsight = or_why(partial(smooth_track, model, track))
    return Flown(track, estimates, hindsight)
