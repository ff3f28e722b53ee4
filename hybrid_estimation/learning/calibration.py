"""Making a forecast's stated uncertainty match its errors on the flights it was learned from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hybrid_estimation.automaton.aircraft import AircraftModel
from hybrid_estimation.flight.track import Track
from hybrid_estimation.settings.tracking import TrackingSettings
from hybrid_estimation.tracking.estimates import REGION_90, Forecast
from hybrid_estimation.tracking.scoring import outcomes
from hybrid_estimation.tracking.tracker import Tracker

_FORECASTS = 600
_FEWEST_OUTCOMES = 20
_SHARE_INSIDE = 0.915  # flights that the model was fitted to flatter it a little
_SPREADS = np.geomspace(0.3, 10, 72)


def calibrated(model: AircraftModel, flights: Sequence[Track]) -> AircraftModel:
    """The model whose 90% region, a half turn ahead, holds 90% of the outcomes."""
    partner_spread = _spread(replace(model, automaton=None), flights)
    return replace(model, forecast_spread=_spread(model, flights), partner_spread=partner_spread)


def _spread(model: AircraftModel, flights: Sequence[Track]) -> float:
    horizon = min(model.scale.half_turn, 3600.0)
    every = sum(map(len, flights)) // _FORECASTS + 1
    model = replace(model, forecast_spread=1.0, partner_spread=1.0)
    rows, truths = [], []
    for flight in flights:
        rows.append(
            Tracker(model, TrackingSettings(horizon=horizon))
            .run(flight, forecast_every=every)[1]
            .values
        )
        truths.append(outcomes(flight, horizon))
    values, truth = np.concatenate(rows), np.concatenate(truths)
    known = np.isfinite(values[:, 0]) & np.isfinite(truth[:, 0])
    if known.sum() < _FEWEST_OUTCOMES:
        return 1.0
    forecasts, noise = Forecast(values[known]), model.partner.noise.position**2
    for spread in _SPREADS.tolist():
        # An outcome is itself a noisy fix, and that noise is no part of the forecast's.
        distances = forecasts.distances(truth[known], noise / spread**2) / spread**2
        if np.mean(distances < REGION_90) >= _SHARE_INSIDE:
            break
    return round(spread, 3)
