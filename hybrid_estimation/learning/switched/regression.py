"""One linear regression per mode, by weighted least squares: equations (17) to (21)."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hybrid_estimation.flight.arrays import Floats
from hybrid_estimation.kernels import regressions as kernel

# Every column counts as blurred by this share of its variance. Noise-free data and columns that
# repeat each other then have a best fit, and the M-step still maximises the objective exactly.
_BLUR = 1e-10


@dataclass(frozen=True)
class Equations:
    """Per mode, in a regression's standard units. The first regressor is the constant."""

    gains: Floats  # (modes, targets, 1 + regressors)
    noises: Floats  # (modes, targets, targets)


class Regression:
    """Targets against regressors, given as one row per step. ``rounding`` is the targets' grid."""

    def __init__(
        self, regressors: Floats, targets: Floats, affine: bool, rounding: ArrayLike = 0.0
    ) -> None:
        self.steps, self.size = targets.shape
        self._split = 1 + regressors.shape[1]
        self._padded = np.zeros((self._split + self.size, self.steps + -self.steps % kernel.BLOCK))
        self.columns = self._padded[:, : self.steps]
        self.columns[0], values = affine, self.columns[1:]
        values[: -self.size], values[-self.size :] = regressors.T, targets.T
        level = values.mean(axis=1)
        self._centres = level if affine else np.zeros_like(level)
        values -= self._centres[:, None]
        self._scales = np.sqrt(np.einsum("ik,ik->i", values, values) / self.steps)
        constant = self._scales <= 1e-13 * np.abs(level)
        values[constant], self._scales[constant] = 0, 1
        values /= self._scales[:, None]
        blur = np.array([0.0 if affine else _BLUR, *[_BLUR] * len(values)])
        # A rounded value stands for its whole bin, or each value of the grid would get a mode.
        blur[self._split :] += (
            ~constant[-self.size :] * (rounding / self._scales[-self.size :]) ** 2 / 12
        )
        self._blur = np.diag(blur)
        self._free = affine + int(np.sum(~constant[: -self.size]))

    @property
    def fewest_steps(self) -> int:
        """What one mode needs, lest it fit its steps exactly."""
        return self._free + self.size + 2

    @property
    def parameter_count(self) -> int:
        """Of one mode."""
        return self._free * self.size + self.size * (self.size + 1) // 2

    @property
    def glitch_density(self) -> float:
        """A log density below which a step is more likely a glitch: some 6 sigma out."""
        return -float(np.log(self._scales[-self.size :]).sum()) - 16 - 3 * self.size

    def fit(
        self, weights: Floats, fallback: Equations | None = None, densities: Floats | None = None
    ) -> Equations:
        """The best equations for weights (steps, modes). A starved mode keeps its ``fallback``.

        Given the steps' log ``densities``, each mode leaves out what it takes for glitches.
        """
        sums, masses = kernel.weighted_moments(
            self._padded, np.ascontiguousarray(weights), densities, self.glitch_density
        )
        moments = sums / np.maximum(masses, 1e-300)[:, None, None]
        starved = masses < (1e-6 if fallback is None else self.fewest_steps)
        moments[starved] = np.eye(len(self.columns))
        # One factorisation gives both the gains and a noise that is sure to be positive.
        roots, k = np.linalg.cholesky(moments + self._blur), self._split
        gains = roots[:, k:, :k] @ np.linalg.inv(roots[:, :k, :k])
        noises = roots[:, k:, k:] @ roots[:, k:, k:].transpose(0, 2, 1)
        if fallback is not None:
            gains[starved], noises[starved] = fallback.gains[starved], fallback.noises[starved]
        return Equations(gains, noises)

    def log_densities(self, equations: Equations, least: float = -math.inf) -> Floats:
        """Of each step's targets under each mode, in the targets' own units: (steps, modes)."""
        whiteners = self.whiteners(equations)
        peaks = np.log(whiteners[:, :, self._split :].diagonal(0, 1, 2)).sum(axis=1)
        peaks -= np.log(self._scales[-self.size :] * math.sqrt(2 * math.pi)).sum()
        peaks -= 0.5 * (whiteners**2).sum(axis=1) @ self._blur.diagonal()
        return kernel.log_densities(self._padded, self.steps, whiteners, peaks, least)

    def whiteners(self, equations: Equations) -> Floats:
        """For each mode, the matrix that turns ``columns`` into residuals of unit covariance."""
        inverse_roots = np.linalg.inv(np.linalg.cholesky(equations.noises))
        return np.concatenate([-inverse_roots @ equations.gains, inverse_roots], axis=2)

    def in_own_units(self, equations: Equations) -> tuple[Floats, Floats, Floats]:
        """Each mode's slopes, offset and noise covariance."""
        scales, k = self._scales[-self.size :], self._split - 1
        slopes = scales[:, None] * equations.gains[:, :, 1:] / self._scales[:k]
        offsets = self._centres[k:] + scales * equations.gains[:, :, 0] - slopes @ self._centres[:k]
        return slopes, offsets, equations.noises * np.outer(scales, scales)

    def in_standard_units(self, slopes: Floats, offsets: Floats, noises: Floats) -> Equations:
        """The inverse of :meth:`in_own_units`."""
        scales, k = self._scales[-self.size :], self._split - 1
        levels = offsets + slopes @ self._centres[:k] - self._centres[k:]
        gains = np.concatenate([levels[:, :, None], slopes * self._scales[:k]], axis=2)
        noises = noises / np.outer(scales, scales) + _BLUR * np.eye(self.size)
        return Equations(gains / scales[:, None], noises)
