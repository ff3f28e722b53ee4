"""How well a model explains and predicts a recorded track."""

from __future__ import annotations

import numpy as np

from hybrid_estimation.automaton.aircraft import AircraftModel
from hybrid_estimation.flight.arrays import NS_PER_S, Bools, Floats
from hybrid_estimation.flight.track import Track
from hybrid_estimation.tracking.tracker import Tracker

_WARM_UP = 5  # points of a segment, before which the velocity is unknown


def log_likelihoods(model: AircraftModel, track: Track) -> Floats:
    """Each point's log-likelihood given those before it; 0 where a segment starts."""
    return np.nan_to_num(Tracker(model).run(track, forecast_every=0)[0].log_likelihood)


def warmed_up(track: Track, lead_in: int = 0) -> Bools:
    """The points whose forecasts are worth scoring, less the first ``lead_in``."""
    rows = np.concatenate([np.arange(len(part)) >= _WARM_UP for part in track.segments()])
    rows[:lead_in] = False
    return rows


def outcomes(track: Track, horizon: float) -> Floats:
    """The recorded x, y ``horizon`` seconds after each point; NaN past its segment's end."""
    parts = [np.empty((0, 2))]
    for segment in track.segments():
        t = (segment.stamps - segment.stamps[0]) / NS_PER_S
        later = [np.interp(t + horizon, t, axis, right=np.nan) for axis in segment.position.T[:2]]
        parts.append(np.column_stack(later))
    return np.concatenate(parts)
