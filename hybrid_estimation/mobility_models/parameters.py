"""A model's parameters, their bounds (16), and the free coordinates that optimisers work in."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from hybrid_estimation.flight.arrays import Floats, Ints

Values = Mapping[str, float]
Bounds = Mapping[str, tuple[float, float]]

_DOMAINS = {"real": (-1e30, 1e30), "positive": (1e-30, 1e30), "probability": (1e-12, 1 - 1e-12)}


@dataclass(frozen=True)
class Parameter:
    """One number of a model. A real one may name the parameter that says what a large step is."""

    name: str
    meaning: str
    unit: str = ""
    kind: Literal["real", "positive", "probability"] = "positive"
    scaled_by: str | None = None

    @property
    def domain(self) -> tuple[float, float]:
        """The lowest and highest value that it can take."""
        return _DOMAINS[self.kind]


class Coordinates:
    """The parameters that are not fixed, as a vector in which a step of 1 is large everywhere."""

    def __init__(self, parameters: Sequence[Parameter], values: Values, bounds: Bounds) -> None:
        self.bounds = {p.name: bounds.get(p.name, p.domain) for p in parameters}
        self.free = [p for p in parameters if self.bounds[p.name][0] < self.bounds[p.name][1]]
        self._base = self.clipped(values)
        self._scales = {p.name: self._base[p.scaled_by] if p.scaled_by else 1.0 for p in self.free}
        self.low = self.vector({name: low for name, (low, _) in self.bounds.items()})
        self.high = self.vector({name: high for name, (_, high) in self.bounds.items()})

    def clipped(self, values: Values) -> dict[str, float]:
        """The nearest values within the bounds."""
        return {
            name: float(min(max(values[name], low), high))
            for name, (low, high) in self.bounds.items()
        }

    def vector(self, values: Values) -> Floats:
        """The coordinates of these values."""
        return np.array([self._coordinate(p, values[p.name]) for p in self.free])

    def values(self, vector: Floats) -> dict[str, float]:
        """The values at these coordinates, the fixed ones included."""
        moved = zip(self.free, vector.tolist(), strict=True)
        return self._base | {p.name: self._value(p, x) for p, x in moved}

    def inner(self, vector: Floats) -> Ints:
        """The coordinates that are not on a bound."""
        return np.flatnonzero(np.minimum(vector - self.low, self.high - vector) > 1e-6)

    def gradient(self, function: Callable[[Values], float], vector: Floats) -> Floats:
        """By central differences, for functions that cost nothing beside a pass over the data."""
        values, step = self.values(vector), 1e-5
        return np.array([
            function(values | {p.name: self._value(p, x + step)})
            - function(values | {p.name: self._value(p, x - step)})
            for p, x in zip(self.free, vector.tolist(), strict=True)
        ]) / (2 * step)  # fmt: skip

    def uncertainty(
        self, vector: Floats, deviations: Floats
    ) -> tuple[dict[str, float], dict[str, tuple[float, float]]]:
        """Standard errors and 95% intervals from the coordinates' deviations, NaN if unknown."""
        errors = dict.fromkeys(self.bounds, 0.0)
        intervals = dict(self.bounds)
        for i, p in enumerate(self.free):
            x, deviation = float(vector[i]), float(deviations[i])
            slope = (self._value(p, x + 1e-5) - self._value(p, x - 1e-5)) / 2e-5
            errors[p.name] = slope * deviation
            low, high = np.clip(x + np.array([-1.96, 1.96]) * deviation, self.low[i], self.high[i])
            intervals[p.name] = self._value(p, float(low)), self._value(p, float(high))
        return errors, intervals

    def _coordinate(self, parameter: Parameter, value: float) -> float:
        if parameter.kind == "real":
            return value / self._scales[parameter.name]
        return math.log(value if parameter.kind == "positive" else value / (1 - value))

    def _value(self, parameter: Parameter, x: float) -> float:
        if parameter.kind == "real":
            return x * self._scales[parameter.name]
        return math.exp(x) if parameter.kind == "positive" else 1 / (1 + math.exp(-x))
