"""Tracking a switched linear system through its guards."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hybrid_estimation.automaton.linear import PARTS, LinearModel
from hybrid_estimation.errors import InputError
from hybrid_estimation.flight.arrays import Floats
from hybrid_estimation.kernels.linear_imm import Imm

MAX_STEPS_AHEAD = 100_000
_MOST_STEPS = 2e9  # in one run: some minutes


class Snapshot(NamedTuple):
    """All that a tracker remembers: a chance, a mean and a covariance for each mode."""

    probabilities: Floats
    means: Floats
    covariances: Floats
    inputs: Floats  # the latest
    started: bool  # else the next measurement is the first, and nothing is predicted before it


@dataclass(frozen=True)
class Estimates:
    """One row per period. Each depends only on the measurements up to its own."""

    states: Floats
    covariances: Floats
    probabilities: Floats
    log_likelihoods: Floats
    ahead: Floats  # the forecast state; no rows unless a horizon was given


class LinearTracker(Imm):
    """A guarded IMM. Call ``update`` once a period, then read ``state`` and ``probabilities``.

    ``state`` and ``covariance`` are the first guess; by default, the model's centres and spreads.
    """

    def __init__(
        self,
        model: LinearModel,
        state: ArrayLike | None = None,
        covariance: ArrayLike | None = None,
    ) -> None:
        self.model = model
        n, count = len(model.states), len(model.modes)
        mean = np.asarray(model.centres[:n] if state is None else state)
        spread = np.asarray(np.diag(model.spreads[:n]) ** 2 if covariance is None else covariance)
        prior = (model.initial, np.stack([mean] * count), np.stack([spread] * count))
        parts = [model.stacked(part) for part in PARTS]
        super().__init__(
            parts[:4],
            parts[4:],
            model.transitions,
            model.compiled_guards(),
            model.period,
            (*prior, model.centres[n:], False),
        )

    @property
    def mode(self) -> str:
        """The name of the likeliest mode."""
        return self.model.modes[int(self.probabilities.argmax())].name

    def run(
        self,
        measurements: ArrayLike,
        inputs: ArrayLike | None = None,
        *,
        periods: ArrayLike | None = None,
        horizon: float = 0.0,
    ) -> Estimates:
        """``update`` for every row, in one compiled call.

        ``periods`` counts those since the row before: it coasts through more than 1, and begins
        afresh at 0. Forecasts look ``horizon`` seconds ahead, with the inputs held.
        """
        rows = _as_rows(measurements)
        held = np.full((len(rows), len(self.model.inputs)), np.nan) if inputs is None else inputs
        elapsed = np.ones(len(rows), np.longlong) if periods is None else periods
        elapsed = np.ascontiguousarray(elapsed, dtype=np.longlong)
        ahead = self._steps(horizon)
        if len(rows) * ahead + np.sum(elapsed, dtype=np.float64) > _MOST_STEPS:
            raise InputError(
                f"that is over {_MOST_STEPS:g} steps; shorten the horizon or the table"
            )
        return Estimates(*self.sweep(rows, _as_rows(held), elapsed, ahead))

    def forecast(self, horizon: float) -> Estimates:
        """The belief at each period of the next ``horizon`` seconds, with the inputs held."""
        present = self.save()
        future = self.run(np.full((self._steps(horizon), len(self.model.measured)), np.nan))
        self.restore(present)
        return future

    def save(self) -> Snapshot:
        """A copy of what the tracker remembers."""
        return Snapshot(*self.belief())

    def restore(self, snapshot: Snapshot) -> None:
        """Go on from a snapshot, as the tracker that saved it would have."""
        self.believe(*snapshot)

    def _steps(self, horizon: float) -> int:
        longest = MAX_STEPS_AHEAD * self.model.period
        if not 0 <= horizon <= longest:
            raise InputError(f"this model's horizon must lie between 0 and {longest:g} s")
        return max(round(horizon / self.model.period), int(horizon > 0))


def _as_rows(values: ArrayLike) -> Floats:
    array = np.ascontiguousarray(values, dtype=np.float64)
    if array.ndim > 2:
        raise InputError(f"expected one row per period, not the shape {array.shape}")
    return array[:, None] if array.ndim == 1 else array
