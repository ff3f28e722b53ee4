"""Fitting a model's forecasts to what came next on the flights that it was learned from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hybrid_estimation.automaton.aircraft import AircraftModel
from hybrid_estimation.flight.arrays import Floats
from hybrid_estimation.flight.track import Track
from hybrid_estimation.settings.tracking import TrackingSettings
from hybrid_estimation.tracking.estimates import REGION_90, Forecast
from hybrid_estimation.tracking.scoring import outcomes
from hybrid_estimation.tracking.tracker import Tracker

_FORECASTS = 600
_FEWEST_OUTCOMES = 20
_SETTLING_FIXES = 5  # before the velocity is known, one miss would outweigh a flight's
_LEAST_GAIN = 0.02  # of the squared error, for the partner to be worth its wider scatter
_SHARE_INSIDE = 0.915  # flights that the model was fitted to flatter it a little
_SPREADS = np.geomspace(0.3, 10, 72)


def calibrated(model: AircraftModel, flights: Sequence[Track]) -> AircraftModel:
    """The model that forecasts a half turn ahead best, with 90% of outcomes in its 90% region."""
    settings = TrackingSettings(horizon=min(model.scale.half_turn, 3600.0))
    every = sum(map(len, flights)) // _FORECASTS + 1
    truth = np.concatenate([outcomes(flight, settings.horizon)[::every] for flight in flights])
    settled = np.concatenate([np.arange(0, len(f), every) >= _SETTLING_FIXES for f in flights])

    def ahead(model: AircraftModel) -> Floats:
        runs = [Tracker(model, settings).run(flight, every) for flight in flights]
        return np.concatenate([forecasts.values[::every] for _, forecasts in runs])

    model = replace(model, forecast_share=1.0, forecast_spread=1.0, partner_spread=1.0)
    own, plain = ahead(model), ahead(replace(model, automaton=None))
    known = np.isfinite(own[:, 0]) & np.isfinite(truth[:, 0])
    if known.sum() < _FEWEST_OUTCOMES:
        return model
    settled &= known
    share = _share(Forecast(own[settled]), Forecast(plain[settled]), truth[settled])
    if share < 1:
        model = replace(model, forecast_share=share)
        own = ahead(model)
    truth, noise = truth[known], model.partner.noise.position**2
    return replace(
        model,
        forecast_spread=_spread(Forecast(own[known]), truth, noise),
        partner_spread=_spread(Forecast(plain[known]), truth, noise),
    )


def _share(own: Forecast, plain: Forecast, truth: Floats) -> float:
    """The least-squares weight of the automaton's forecast against its partner's.

    Trust follows the likelihood of the next fix, which says little of who sees further.
    """
    miss, lead = (own.positions[:, :2] - truth), (own.positions - plain.positions)[:, :2]
    given_up = np.clip(np.sum(miss * lead) / (np.sum(lead**2) + 1e-300), 0, 1)
    gains = np.sum((miss - given_up * lead) ** 2) < (1 - _LEAST_GAIN) * np.sum(miss**2)
    return round(1 - float(given_up), 3) if gains else 1.0


def _spread(forecasts: Forecast, truth: Floats, noise: float) -> float:
    for spread in _SPREADS.tolist():
        # An outcome is itself a noisy fix, and that noise is no part of the forecast's.
        distances = forecasts.distances(truth, noise / spread**2) / spread**2
        if np.mean(distances < REGION_90) >= _SHARE_INSIDE:
            break
    return round(spread, 3)
