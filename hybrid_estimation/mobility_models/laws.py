"""How one component of a manoeuvre's characteristic is drawn: the paper's f(z; theta 1)."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import i0e, i1e

from hybrid_estimation.flight.arrays import Floats
from hybrid_estimation.mobility_models.parameters import Parameter, Values

_GRID_REACH = 5.0  # standard deviations


class Law(ABC):
    """An exponential family: all that a fit needs of the draws is the sum of their moments."""

    parameters: tuple[Parameter, ...]

    @abstractmethod
    def draw(self, values: Values, rng: np.random.Generator, count: int) -> Floats:
        """Independent draws."""

    @abstractmethod
    def nodes(self, values: Values, count: int) -> Floats:
        """Points that cover the law, evenly spaced in the variable of ``log_likelihood``."""

    @abstractmethod
    def moments(self, z: Floats) -> list[Floats]:
        """The sufficient statistics of each draw."""

    @abstractmethod
    def log_likelihood(self, values: Values, count: float, moments: Sequence[Any]) -> Any:
        """Of ``count`` draws with these summed moments (numbers or arrays), up to a constant."""

    @abstractmethod
    def fit(self, values: Values, count: float, moments: Sequence[float]) -> dict[str, float]:
        """The values that maximise ``log_likelihood``; none, if the moments cannot tell."""

    def floors(self, scatter: float) -> dict[str, float]:
        """Lower bounds, given the smallest scatter that the observations can show."""
        return {}

    def widened(self, values: Values, factor: float) -> dict[str, float]:
        """The values that change if draws are to scatter this many times as far."""
        return {}


class Normal(Law):
    """A normal law with a mean and a standard deviation."""

    def __init__(self, mean: str, spread: str, of: str, unit: str = "") -> None:
        self.mean, self.spread = mean, spread
        self.parameters = (
            Parameter(mean, f"mean {of}", unit, "real", scaled_by=spread),
            Parameter(spread, f"standard deviation of {of}", unit),
        )

    def draw(self, values: Values, rng: np.random.Generator, count: int) -> Floats:
        return rng.normal(values[self.mean], values[self.spread], count)

    def nodes(self, values: Values, count: int) -> Floats:
        reach = _GRID_REACH * values[self.spread]
        return values[self.mean] + np.linspace(-reach, reach, count)

    def moments(self, z: Floats) -> list[Floats]:
        return [z, z * z]

    def log_likelihood(self, values: Values, count: float, moments: Sequence[Any]) -> Any:
        mean, spread = values[self.mean], values[self.spread]
        squares = moments[1] - mean * (2 * moments[0] - count * mean)
        return -count * math.log(spread) - 0.5 * squares / spread**2

    def fit(self, values: Values, count: float, moments: Sequence[float]) -> dict[str, float]:
        mean = moments[0] / count
        variance = moments[1] / count - mean * mean
        return {self.mean: mean, self.spread: math.sqrt(variance)} if variance > 0 else {}

    def floors(self, scatter: float) -> dict[str, float]:
        return {self.spread: scatter}

    def widened(self, values: Values, factor: float) -> dict[str, float]:
        return {self.spread: factor * values[self.spread]}


class LogNormal(Law):
    """A positive quantity with a median, whose logarithm is normal."""

    def __init__(self, median: str, spread: str, of: str, unit: str = "") -> None:
        self.median, self.spread = median, spread
        self.parameters = (
            Parameter(median, f"median {of}", unit),
            Parameter(spread, f"standard deviation of the logarithm of {of}"),
        )
        self._log = Normal(median, spread, of)

    def draw(self, values: Values, rng: np.random.Generator, count: int) -> Floats:
        return np.exp(self._log.draw(self._logged(values), rng, count))

    def nodes(self, values: Values, count: int) -> Floats:
        return np.exp(np.clip(self._log.nodes(self._logged(values), count), -50, 50))

    def moments(self, z: Floats) -> list[Floats]:
        return self._log.moments(np.log(z))

    def log_likelihood(self, values: Values, count: float, moments: Sequence[Any]) -> Any:
        return self._log.log_likelihood(self._logged(values), count, moments)

    def fit(self, values: Values, count: float, moments: Sequence[float]) -> dict[str, float]:
        fitted = self._log.fit(values, count, moments)
        return fitted and fitted | {self.median: math.exp(min(fitted[self.median], 50))}

    def floors(self, scatter: float) -> dict[str, float]:
        return {self.spread: 1e-4}

    def widened(self, values: Values, factor: float) -> dict[str, float]:
        return self._log.widened(values, factor)

    def _logged(self, values: Values) -> Values:
        return {self.median: math.log(values[self.median]), self.spread: values[self.spread]}


class VonMises(Law):
    """An angle whose density is proportional to exp(east cos + north sin). Zeros are uniform."""

    def __init__(self, east: str, north: str, of: str) -> None:
        self.east, self.north = east, north
        self.parameters = (
            Parameter(east, f"pull of {of} to the east; 0 is none", kind="real"),
            Parameter(north, f"pull of {of} to the north; 0 is none", kind="real"),
        )

    def draw(self, values: Values, rng: np.random.Generator, count: int) -> Floats:
        return rng.vonmises(*self._polar(values), count)

    def nodes(self, values: Values, count: int) -> Floats:
        centre, pull = self._polar(values)
        reach = min(math.pi, 1.2 * _GRID_REACH / math.sqrt(pull + 1e-12))
        return centre + np.linspace(-reach, reach, count, endpoint=False)

    def moments(self, z: Floats) -> list[Floats]:
        return [np.cos(z), np.sin(z)]

    def log_likelihood(self, values: Values, count: float, moments: Sequence[Any]) -> Any:
        _, pull = self._polar(values)
        normaliser = math.log(i0e(pull)) + pull
        return values[self.east] * moments[0] + values[self.north] * moments[1] - count * normaliser

    def fit(self, values: Values, count: float, moments: Sequence[float]) -> dict[str, float]:
        length = math.hypot(*moments) / count
        if not 0 < length < 1 - 1e-6:
            return {self.east: 0.0, self.north: 0.0} if length == 0 else {}
        pull = length * (2 - length**2) / (1 - length**2)
        for _ in range(3):  # Newton's method on the mean resultant length
            ratio = float(i1e(pull) / i0e(pull))
            pull -= (ratio - length) / (1 - ratio**2 - ratio / pull)
        scale = pull / (length * count)
        return {self.east: scale * moments[0], self.north: scale * moments[1]}

    def widened(self, values: Values, factor: float) -> dict[str, float]:
        return {name: values[name] / factor**2 for name in (self.east, self.north)}

    def _polar(self, values: Values) -> tuple[float, float]:
        east, north = values[self.east], values[self.north]
        return math.atan2(north, east), math.hypot(east, north)
