"""The seam between the E-steps and the one M-step that they share."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from hybrid_estimation.flight.arrays import Bools, Floats
from hybrid_estimation.mobility_models.model import MobilityModel
from hybrid_estimation.mobility_models.parameters import Values
from hybrid_estimation.mobility_models.switching import Durations

COUNTS = 5  # manoeuvres, fresh, at_once, log_ratio, log_ratio_squared: the kernels' order


def statistics_vector(first: Bools, counts: Floats, moments: Floats, squares: Floats) -> Floats:
    """The expected sufficient statistics of some samples. Such vectors add and average."""
    series = np.count_nonzero(first)
    return np.concatenate([[len(first), series], counts, moments, squares])


@dataclass(frozen=True)
class Statistics:
    """A statistics vector, read for a model."""

    model: MobilityModel
    period: float
    samples: float
    manoeuvres: float
    durations: Durations
    moments: list[list[float]]
    squares: dict[str, tuple[float, int]]  # by noise parameter: the sum, and the channels in it

    @classmethod
    def read(cls, model: MobilityModel, period: float, vector: Floats) -> Statistics:
        """Unpack what ``statistics_vector`` packed."""
        samples, series, manoeuvres, *rest = vector.tolist()
        durations = Durations(samples - series, manoeuvres - series, *rest[: COUNTS - 1])
        moments = [rest[COUNTS - 1 :][part] for part in model.moment_slices]
        squares: dict[str, tuple[float, int]] = {}
        for channel, square in zip(model.channels, rest[-len(model.channels) :], strict=True):
            total, count = squares.get(channel.noise, (0.0, 0))
            squares[channel.noise] = total + square, count + 1
        return cls(model, period, samples, manoeuvres, durations, moments, squares)

    def objective(self, values: Values) -> float:
        """The expected complete log-likelihood (59), up to a constant."""
        switching = self.model.switching.log_likelihood(values, self.period, self.durations)
        return switching + self.objective_given_switches(values)

    def objective_given_switches(self, values: Values) -> float:
        """Its terms for the characteristics and the noise."""
        total = 0.0
        for law, moments in zip(self.model.laws, self.moments, strict=True):
            total += law.log_likelihood(values, self.manoeuvres, moments)
        for name, (square, channels) in self.squares.items():
            noise = values[name]
            total -= self.samples * channels * math.log(noise) + 0.5 * square / noise**2
        return total

    def maximum(self, values: Values) -> dict[str, float]:
        """The M-step. A parameter that the statistics cannot tell keeps its value."""
        best = {**values, **self.model.switching.fit(values, self.period, self.durations)}
        if self.manoeuvres > 0:
            for law, moments in zip(self.model.laws, self.moments, strict=True):
                best |= law.fit(values, self.manoeuvres, moments)
        for name, (square, channels) in self.squares.items():
            if square > 0:
                best[name] = math.sqrt(square / (self.samples * channels))
        return best
