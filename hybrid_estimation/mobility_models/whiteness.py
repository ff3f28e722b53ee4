"""Whether a filter's innovations are uncorrelated, as they are when its model is right."""

from __future__ import annotations

import math

import numpy as np
from scipy.special import chdtrc

from hybrid_estimation.flight.arrays import Floats

_LAGS = 8


class Whiteness:
    """A Box-Pierce test in constant memory.

    Innovations are larger around switches, so each lag is scaled by its own products' scatter.
    """

    def __init__(self) -> None:
        self._recent, self._products, self._squares = np.zeros((3, _LAGS))

    def add(self, innovations: Floats | None) -> Whiteness:
        """Take in the next innovations, if the filter has any."""
        if innovations is not None:
            series = np.concatenate([self._recent, innovations])
            self._products = self._products + np.correlate(series[:-1], innovations)
            self._squares = self._squares + np.correlate(series[:-1] ** 2, innovations**2)
            self._recent = series[-_LAGS:].copy()
        return self

    @property
    def p_value(self) -> float:
        """The chance of this much correlation in white innovations. NaN without any."""
        if not np.all(self._squares > 0):
            return math.nan
        return float(chdtrc(_LAGS, np.sum(self._products**2 / self._squares)))
