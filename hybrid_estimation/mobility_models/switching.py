"""When a manoeuvre ends: the paper's g0 and g1 of theta 2, widened to any age."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from scipy.special import log_ndtr

from hybrid_estimation.flight.arrays import Floats
from hybrid_estimation.mobility_models.parameters import Bounds, Parameter, Values

LEAST_HAZARD = 1e-12  # no switch and no stay is ever impossible


class Durations(NamedTuple):
    """Expected counts that say how long manoeuvres last."""

    steps: float  # from one sample to the next within a series
    ended: float  # steps that were switches
    fresh: float  # steps taken at age one
    at_once: float  # those of them that were switches
    log_ratio: float  # sum over ended manoeuvres of log(duration / nominal duration)
    log_ratio_squared: float


class Switching(ABC):
    """The probability of a switch, by the manoeuvre's age and nominal duration."""

    parameters: tuple[Parameter, ...]
    markov: bool = True  # whether only age one differs from the others, as in the paper

    @abstractmethod
    def hazard(self, values: Values, period: float, age: Any, nominal: Any) -> Any:
        """That a manoeuvre seen for ``age`` samples ends before the next. Arguments broadcast."""

    @abstractmethod
    def fit(self, values: Values, period: float, durations: Durations) -> dict[str, float]:
        """The values that maximise ``log_likelihood``; none, if the counts cannot tell."""

    @abstractmethod
    def guess(self, period: float, samples: float) -> dict[str, float]:
        """Starting values, if manoeuvres seem to last this many samples."""

    def bounds(self, period: float) -> Bounds:
        """What data at this period can tell apart."""
        return {}

    def log_likelihood(self, values: Values, period: float, durations: Durations) -> float:
        """Of these counts. This form holds if the switching is Markov."""
        steps, ended, fresh, at_once, _, _ = durations
        first, later = self.markov_hazards(values, period)
        return (
            at_once * math.log(first)
            + (fresh - at_once) * math.log1p(-first)
            + (ended - at_once) * math.log(later)
            + (steps - fresh - ended + at_once) * math.log1p(-later)
        )

    def markov_hazards(self, values: Values, period: float) -> tuple[float, float]:
        """The paper's g1 and g0."""
        first, later = (
            min(max(float(self.hazard(values, period, age, 1.0)), LEAST_HAZARD), 1 - LEAST_HAZARD)
            for age in (1, 2)
        )
        return first, later

    def hazards(self, values: Values, period: float, age: Floats, nominal: Any) -> Floats:
        """``hazard``, kept off 0 and 1, in the full shape of its arguments."""
        hazard = np.clip(self.hazard(values, period, age, nominal), LEAST_HAZARD, 1 - LEAST_HAZARD)
        return np.broadcast_to(hazard, np.broadcast_shapes(age.shape, np.shape(nominal)))


class Exponential(Switching):
    """Exponential durations with mean ``lambda``, so g0 = g1 = 1 - exp(-period / lambda)."""

    parameters: tuple[Parameter, ...] = (Parameter("lambda", "mean duration of a manoeuvre", "s"),)

    def hazard(self, values: Values, period: float, age: Any, nominal: Any) -> Any:
        return -math.expm1(-period / values["lambda"])

    def fit(self, values: Values, period: float, durations: Durations) -> dict[str, float]:
        return _mean_duration(period, durations.ended, durations.steps)

    def guess(self, period: float, samples: float) -> dict[str, float]:
        return {"lambda": period * samples}

    def bounds(self, period: float) -> Bounds:
        return {"lambda": (0.1 * period, 1e7 * period)}


class TwoRates(Exponential):
    """As ``Exponential`` for g0, but a switch follows a switch with probability ``repeat``."""

    parameters = (
        Parameter("lambda", "mean duration of a manoeuvre that outlasts one sample", "s"),
        Parameter("repeat", "probability of a switch right after a switch", kind="probability"),
    )

    def hazard(self, values: Values, period: float, age: Any, nominal: Any) -> Any:
        return np.where(age == 1, values["repeat"], super().hazard(values, period, age, nominal))

    def fit(self, values: Values, period: float, durations: Durations) -> dict[str, float]:
        steps, ended, fresh, at_once, _, _ = durations
        repeat = {"repeat": at_once / fresh} if 0 < at_once < fresh else {}
        return _mean_duration(period, ended - at_once, steps - fresh) | repeat

    def guess(self, period: float, samples: float) -> dict[str, float]:
        return super().guess(period, samples) | {"repeat": 1 / (1 + samples)}

    def bounds(self, period: float) -> Bounds:
        return {**super().bounds(period), "repeat": (1e-4, 1 - 1e-4)}


class AboutNominal(Switching):
    """A manoeuvre lasts its nominal duration times a log-normal factor with median 1."""

    parameters = (Parameter("jitter", "standard deviation of log(duration / nominal duration)"),)
    markov = False

    def hazard(self, values: Values, period: float, age: Any, nominal: Any) -> Any:
        def log_survival(samples: Any) -> Any:
            return log_ndtr(-np.log(samples * period / nominal) / values["jitter"])

        before = np.where(age > 1, log_survival(age - 0.5), 0.0)
        return -np.expm1(log_survival(age + 0.5) - before)

    def fit(self, values: Values, period: float, durations: Durations) -> dict[str, float]:
        if not (durations.ended > 0 and durations.log_ratio_squared > 0):
            return {}
        return {"jitter": math.sqrt(durations.log_ratio_squared / durations.ended)}

    def guess(self, period: float, samples: float) -> dict[str, float]:
        return {"jitter": 0.2}

    def bounds(self, period: float) -> Bounds:
        return {"jitter": (0.005, 3.0)}

    def log_likelihood(self, values: Values, period: float, durations: Durations) -> float:
        jitter = values["jitter"]
        return -durations.ended * math.log(jitter) - 0.5 * durations.log_ratio_squared / jitter**2


def _mean_duration(period: float, switches: float, steps: float) -> dict[str, float]:
    return {"lambda": -period / math.log1p(-switches / steps)} if 0 < switches < steps else {}
