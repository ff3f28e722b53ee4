"""Deciding whether a new model should replace the active one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from hybrid_estimation.automaton.aircraft import AircraftModel
from hybrid_estimation.em.loop import Progress, no_progress
from hybrid_estimation.errors import TooLittleDataError
from hybrid_estimation.files import PathLike
from hybrid_estimation.flight.track import Track
from hybrid_estimation.pipeline.inputs import flights_of
from hybrid_estimation.pipeline.learning import learn
from hybrid_estimation.settings.learning import LearningSettings
from hybrid_estimation.settings.nodes import VettingSettings
from hybrid_estimation.tracking.scoring import log_likelihoods

_FEWEST_POINTS = 20

Trial = tuple[Track, int]
"""An unbroken stretch, and the first of its rows that counts. Those before warm the filters up."""


@dataclass(frozen=True)
class Verdict:
    """How a candidate scored against the active model, on points that it was not fitted to."""

    candidate: AircraftModel
    gain: float  # nats a point
    points: int
    accepted: bool

    def __str__(self) -> str:
        return (
            f"model {self.candidate.model_id} scores {self.gain:+.3f} nats a point against the "
            f"active one, over {self.points} held-out points"
        )


def relearn(
    flights: Sequence[PathLike | Track],
    reading: Mapping[str, Any],
    active: AircraftModel,
    learning: LearningSettings,
    vetting: VettingSettings,
    progress: Progress = no_progress,
) -> Verdict:
    """Fit a model to the start of each flight, and judge it on the end.

    ``reading`` holds the settings by which those that are paths are read.
    """
    fitted: list[Track] = []
    trials: list[Trial] = []
    for flight in flights:
        found = flights_of(flight, reading)
        stretches = [stretch for track in found for stretch in track.segments()]
        left = round((1 - vetting.held_out) * sum(map(len, stretches)))
        for stretch in stretches:
            if left > 0:
                fitted.append(stretch[:left])
            if left < len(stretch):
                trials.append((stretch, max(left, 0)))
            left -= len(stretch)
    _count(trials)
    candidate = learn(fitted, start=active, progress=progress, **asdict(learning))
    progress("vetting", 1.0)
    return _judge(candidate, active, trials, vetting)


def try_candidate(
    candidate: AircraftModel,
    active: AircraftModel,
    flight: Track,
    unseen: int,
    vetting: VettingSettings,
    progress: Progress = no_progress,
) -> Verdict:
    """Judge a candidate on the last ``unseen`` points of a flight, which came after its fit."""
    progress("vetting", 0.0)
    trials: list[Trial] = []
    for stretch in reversed(flight.segments()):
        if unseen > 0:
            trials.append((stretch, max(len(stretch) - unseen, 0)))
        unseen -= len(stretch)
    return _judge(candidate, active, trials, vetting)


def _count(trials: Sequence[Trial]) -> int:
    points = sum(len(stretch) - first for stretch, first in trials)
    if points < _FEWEST_POINTS:
        raise TooLittleDataError(
            f"only {points} airborne points can be held out, and a model is judged on at least "
            f"{_FEWEST_POINTS}; fly on and ask again"
        )
    return points


def _judge(
    candidate: AircraftModel,
    active: AircraftModel,
    trials: Sequence[Trial],
    vetting: VettingSettings,
) -> Verdict:
    points = _count(trials)
    gains = [
        (log_likelihoods(candidate, stretch) - log_likelihoods(active, stretch))[first:]
        for stretch, first in trials
    ]
    gain = float(np.concatenate(gains).mean())
    record = {"against": active.model_id, "points": points, **asdict(vetting)}
    if np.isfinite(gain):
        record["gain"] = gain
    noted = replace(candidate, provenance=candidate.provenance | {"vetting": record})
    return Verdict(noted, gain, points, accepted=gain > vetting.margin)
