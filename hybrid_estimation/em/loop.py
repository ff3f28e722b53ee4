"""The EM loop that every offline learner runs."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import Generic, TypeVar

Parameters = TypeVar("Parameters")
Statistics = TypeVar("Statistics")

Progress = Callable[[str, float], None]
"""Told the stage of a fit and the share done, from 0 to 1. It may raise to cancel the fit."""


class Outcome(str, Enum):
    """Why a fit ended."""

    CONVERGED = "converged"
    ITERATION_LIMIT = "iteration limit"
    OBJECTIVE_FELL = "objective fell"


@dataclass(frozen=True)
class Fit(Generic[Parameters, Statistics]):
    """The best iterate, its E-step, and the objective at every iteration."""

    parameters: Parameters
    statistics: Statistics
    outcome: Outcome
    objectives: tuple[float, ...]

    @property
    def objective(self) -> float:
        """The objective of the best iterate."""
        return max(self.objectives)


def run_em(
    start: Parameters,
    expect: Callable[[Parameters], tuple[float, Statistics]],
    maximise: Callable[[Parameters, Statistics], Parameters],
    *,
    tolerance: float,
    max_iterations: int,
) -> Fit[Parameters, Statistics]:
    """Alternate the two steps until the objective gains less than ``tolerance``.

    An approximate step can lower the objective; the iterate before it is then kept.
    """
    parameters = start
    objective, statistics = expect(parameters)
    objectives = [objective]
    outcome = Outcome.ITERATION_LIMIT
    for _ in range(max_iterations):
        candidate = maximise(parameters, statistics)
        objective, candidate_statistics = expect(candidate)
        objectives.append(objective if math.isfinite(objective) else -math.inf)
        gain = objectives[-1] - objectives[-2]
        if gain > 0:
            parameters, statistics = candidate, candidate_statistics
        if not gain > tolerance:
            outcome = Outcome.CONVERGED if gain >= -tolerance else Outcome.OBJECTIVE_FELL
            break
    return Fit(parameters, statistics, outcome, tuple(objectives))


def part_of(progress: Progress, first: float, last: float) -> Progress:
    """The callback for a step that takes the whole from one share to another."""
    return lambda stage, share: progress(stage, first + float(share) * (last - first))


def no_progress(stage: str, share: float) -> None:
    """The progress callback of a caller that does not watch."""
