"""Whether a model, and its guards, beat the guard-less partner on recorded flights."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hybrid_estimation.automaton.aircraft import AircraftModel
from hybrid_estimation.errors import TooLittleDataError
from hybrid_estimation.flight.arrays import Bools, Floats, Ints
from hybrid_estimation.flight.track import Track
from hybrid_estimation.settings.tracking import TrackingSettings
from hybrid_estimation.tracking.estimates import REGION_90
from hybrid_estimation.tracking.scoring import outcomes, warmed_up
from hybrid_estimation.tracking.tracker import Tracker

_MOST_FORECASTS = 5000
_FEWEST_BLOCKS = 5
_RESAMPLES = 2000


@dataclass(frozen=True)
class Score:
    """How one filter did."""

    log_likelihood: float  # mean per fix
    forecast_error: float  # RMS, m
    coverage: float  # share of outcomes inside the 90% region


@dataclass(frozen=True)
class Ratio:
    """One forecast error over another, with its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Evaluation:
    """The model against itself without guards, and against its partner alone."""

    horizon: float
    fixes: int
    model: Score
    unguarded: Score
    partner: Score
    against_partner: Ratio
    against_unguarded: Ratio
    has_guards: bool

    @property
    def verdict(self) -> str:
        """The result in plain words."""
        ratio = self.against_unguarded
        if not self.has_guards:
            return "The model has no guards that apply to these flights, so guards do not help."
        if ratio.high < 1:
            return f"The guards help: they cut the forecast error by {1 - ratio.value:.0%}."
        if ratio.low > 1:
            return (
                f"The guards do not help: they raise the forecast error by {ratio.value - 1:.0%}."
            )
        return "The guards do not help measurably on these flights."

    def __str__(self) -> str:
        lines = [self.verdict, "", f"{self.fixes} fixes, forecasts {self.horizon:g} s ahead"]
        lines.append(f"{'':16}{'log-likelihood':>16}{'forecast RMS':>15}{'in 90% region':>15}")
        for name, score in (
            ("model", self.model),
            ("without guards", self.unguarded),
            ("plain IMM", self.partner),
        ):
            lines.append(
                f"{name:16}{score.log_likelihood:16.3f}"
                f"{score.forecast_error:13.1f} m{score.coverage:15.0%}"
            )
        lines.append("")
        for name, ratio in (
            ("plain IMM", self.against_partner),
            ("without guards", self.against_unguarded),
        ):
            lines.append(
                f"Forecast error, model / {name}: {ratio.value:.2f} "
                f"(95% interval {ratio.low:.2f} to {ratio.high:.2f})"
            )
        return "\n".join(lines)


def evaluate_tracks(
    model: AircraftModel,
    tracks: Sequence[Track],
    settings: TrackingSettings,
    lead_ins: Sequence[int] = (),
) -> Evaluation:
    """Score the three filters. Intervals come from resampling whole blocks of flight.

    ``lead_ins`` counts the first points of each track that are tracked but not scored.
    """
    scored = list(map(warmed_up, tracks, lead_ins or [0] * len(tracks)))
    flights = list(zip(tracks, scored, strict=True))
    segments = [part for track, rows in flights for part in track[rows].segments()]
    fixes = sum(map(len, segments))
    every = fixes // _MOST_FORECASTS + 1
    unguarded = replace(model, automaton=model.automaton and model.automaton.without_guards())
    scores, squares = [], []
    for variant in (model, unguarded, replace(model, automaton=None)):
        score, square = _score(variant, flights, settings, every)
        scores.append(score)
        squares.append(square)
    # Errors within a manoeuvre, or within one horizon, are not independent.
    seconds = sum(float(np.ptp(part.t)) for part in segments if len(part))
    blocks = int(seconds / (2 * max(model.scale.half_turn, settings.horizon)))
    if seconds > 2 * _FEWEST_BLOCKS * settings.horizon:
        blocks = max(blocks, _FEWEST_BLOCKS)
    if min(blocks, len(squares[0])) < _FEWEST_BLOCKS:
        raise TooLittleDataError(
            f"{seconds:.0f} s of flight is too little for a {settings.horizon:g} s horizon"
        )
    blocks = min(blocks, len(squares[0]), 500)
    sums = np.array([[part.sum() for part in np.array_split(square, blocks)] for square in squares])
    draws = np.random.default_rng(0).integers(blocks, size=(_RESAMPLES, blocks))
    return Evaluation(
        settings.horizon,
        fixes,
        scores[0],
        scores[1],
        scores[2],
        _ratio(sums[0], sums[2], draws),
        _ratio(sums[0], sums[1], draws),
        has_guards=scores[0] != scores[1],
    )


def _score(
    model: AircraftModel,
    flights: Sequence[tuple[Track, Bools]],
    settings: TrackingSettings,
    every: int,
) -> tuple[Score, Floats]:
    likelihoods, squares, distances = [], [], []
    for track, settled in flights:
        estimates, forecasts = Tracker(model, settings).run(track, every)
        truth = outcomes(track, settings.horizon)
        square = np.sum((forecasts.positions[:, :2] - truth) ** 2, axis=1)
        known = settled & np.isfinite(square)
        likelihoods.append(estimates.log_likelihood[settled])
        squares.append(square[known])
        distances.append(forecasts.distances(truth, model.partner.noise.position**2)[known])
    square = np.concatenate(squares)
    if not len(square):
        raise TooLittleDataError(
            f"no stretch of flight is longer than the {settings.horizon:g} s horizon"
        )
    coverage = float(np.mean(np.concatenate(distances) < REGION_90))
    return Score(
        float(np.nanmean(np.concatenate(likelihoods))), float(np.sqrt(square.mean())), coverage
    ), square


def _ratio(ours: Floats, theirs: Floats, draws: Ints) -> Ratio:
    ours, theirs = ours + 1e-12, theirs + 1e-12
    low, high = np.quantile(
        np.sqrt(ours[draws].sum(axis=1) / theirs[draws].sum(axis=1)), [0.025, 0.975]
    )
    return Ratio(float(np.sqrt(ours.sum() / theirs.sum())), float(low), float(high))
