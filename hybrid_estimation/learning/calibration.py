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
from hybrid_estimation.tracking.scoring import outcomes, warmed_up
from hybrid_estimation.tracking.tracker import Tracker

_FORECASTS = 600
_FEWEST_OUTCOMES = 20
_TRIAL_ROLL_OUT = 0.05  # half turns
_LEAST_GAIN = 0.02  # of the squared error; less could be luck
_SHARE_INSIDE = 0.915  # flights that the model was fitted to flatter it a little
_SPREADS = np.geomspace(0.3, 10, 72)


def calibrated(model: AircraftModel, flights: Sequence[Track]) -> AircraftModel:
    """The model that forecasts a half turn ahead best, with 90% of outcomes in its 90% region."""
    settings = TrackingSettings(horizon=min(model.scale.half_turn, 3600.0))
    every = sum(map(len, flights)) // _FORECASTS + 1
    truth = np.concatenate([outcomes(flight, settings.horizon)[::every] for flight in flights])
    settled = np.concatenate([warmed_up(flight)[::every] for flight in flights])

    def ahead(model: AircraftModel) -> Floats:
        runs = [Tracker(model, settings).run(flight, every) for flight in flights]
        return np.concatenate([forecasts.values[::every] for _, forecasts in runs])

    model = replace(
        model, roll_out=0.0, forecast_share=1.0, forecast_spread=1.0, partner_spread=1.0
    )
    own, plain = ahead(model), ahead(replace(model, automaton=None))
    known = np.isfinite(own[:, 0]) & np.isfinite(truth[:, 0])
    if known.sum() < _FEWEST_OUTCOMES:
        return model
    settled &= known

    def pull(other: Floats, most: float) -> float:
        return _pull(Forecast(own[settled]), Forecast(other[settled]), truth[settled], most)

    # Trust follows the likelihood of the next fix, which says little of who sees further.
    if given_up := pull(plain, 1):
        model = replace(model, forecast_share=1 - given_up)
        own = ahead(model)
    trial = _TRIAL_ROLL_OUT * model.scale.half_turn
    if _rolls_out(model) and (times := pull(ahead(replace(model, roll_out=trial)), 2)):
        model = replace(model, roll_out=times * trial)
        own = ahead(model)
    truth, noise = truth[known], model.partner.noise.position**2
    return replace(
        model,
        forecast_spread=_spread(Forecast(own[known]), truth, noise),
        partner_spread=_spread(Forecast(plain[known]), truth, noise),
    )


def _rolls_out(model: AircraftModel) -> bool:
    """With a measured turn rate, a straight begins while the wings are still coming level."""
    modes = model.automaton.modes if model.automaton else ()
    return any(mode.rate_settling and not mode.side for mode in modes)


def _pull(own: Forecast, other: Forecast, truth: Floats, most: float) -> float:
    """How far towards the other forecast the squared error is least; 0 if that gains little."""
    miss, lead = (own.positions[:, :2] - truth), (own.positions - other.positions)[:, :2]
    pull = float(np.clip(np.sum(miss * lead) / (np.sum(lead**2) + 1e-300), 0, most))
    gains = np.sum((miss - pull * lead) ** 2) < (1 - _LEAST_GAIN) * np.sum(miss**2)
    return round(pull, 3) if gains else 0.0


def _spread(forecasts: Forecast, truth: Floats, noise: float) -> float:
    for spread in _SPREADS.tolist():
        # An outcome is itself a noisy fix, and that noise is no part of the forecast's.
        distances = forecasts.distances(truth, noise / spread**2) / spread**2
        if np.mean(distances < REGION_90) >= _SHARE_INSIDE:
            break
    return round(spread, 3)
