"""What the tracker gives: estimates and forecasts, as views of the kernels' rows."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from hybrid_estimation.automaton.aircraft import MODE_KINDS, kind_of
from hybrid_estimation.flight.arrays import Floats
from hybrid_estimation.kernels.forecast import COLUMNS as FORECAST_COLUMNS
from hybrid_estimation.kernels.tracker import COLUMNS

REGION_90 = 4.605
"""A forecast's 90% region is the ellipse within this squared Mahalanobis distance in x and y."""


class Estimate(NamedTuple):
    """The belief after one fix. For a whole track, each value has a leading axis of fixes."""

    stamp: Any  # ns, of the fix
    mode_names: tuple[str, ...]
    values: Floats

    @property
    def probabilities(self) -> Floats:
        """The posterior over ``mode_names``."""
        return self.values[..., COLUMNS["probabilities"]]

    @property
    def mode(self) -> Any:
        """The name of the likeliest mode."""
        return np.array(self.mode_names, dtype=object)[self.probabilities.argmax(axis=-1)]

    @property
    def position(self) -> Floats:
        """x, y, z in metres. z is 0, with a huge variance, while no fix has had a height."""
        return self.values[..., COLUMNS["position"]]

    @property
    def velocity(self) -> Floats:
        """vx, vy, vz in m/s."""
        return self.values[..., COLUMNS["velocity"]]

    @property
    def covariance(self) -> Floats:
        """6 by 6, of position then velocity."""
        return self.values[..., COLUMNS["covariance"]].reshape((*self.values.shape[:-1], 6, 6))

    @property
    def turn_rate(self) -> Any:
        """rad/s, left positive."""
        return self.values.T[COLUMNS["turn_rate"]]

    @property
    def trust(self) -> Any:
        """The weight of the learned automaton against its guard-less partner, from 0 to 1."""
        return self.values.T[COLUMNS["trust"]]

    @property
    def misfit(self) -> Any:
        """The share of recent fixes that no mode explains: under 0.05 when all is well."""
        return self.values.T[COLUMNS["misfit"]]

    @property
    def log_likelihood(self) -> Any:
        """Of the fix, given those before it."""
        return self.values.T[COLUMNS["log_likelihood"]]

    def by_kind(self) -> Estimate:
        """With the modes summed into straight, left, right and hover."""
        member = np.array(
            [[kind_of(name) == kind for kind in MODE_KINDS] for name in self.mode_names]
        )
        others = self.values[..., : -len(self.mode_names)]
        return Estimate(
            self.stamp, MODE_KINDS, np.concatenate([others, self.probabilities @ member], axis=-1)
        )


class Forecast(NamedTuple):
    """A path ahead, one row per step. For a whole track, one row per fix, at the horizon."""

    values: Floats

    @property
    def times(self) -> Floats:
        """Seconds ahead."""
        return self.values[:, FORECAST_COLUMNS["time"]]

    @property
    def positions(self) -> Floats:
        """Mean x, y, z in metres."""
        return self.values[:, FORECAST_COLUMNS["position"]]

    @property
    def covariances(self) -> Floats:
        """3 by 3 for each position."""
        xx, xy, yy, zz = self.values[:, FORECAST_COLUMNS["scatter"]].T
        zero = np.zeros_like(xx)
        return np.stack([xx, xy, zero, xy, yy, zero, zero, zero, zz], axis=1).reshape(-1, 3, 3)

    @property
    def switch_probabilities(self) -> Floats:
        """The chance that the mode changes within the horizon, for each row."""
        return self.values[:, FORECAST_COLUMNS["switched"]]

    @property
    def switch_times(self) -> Floats:
        """Expected seconds until that change, if it comes; else the horizon."""
        return self.values[:, FORECAST_COLUMNS["switch_time"]]

    @property
    def switch_probability(self) -> float:
        """A path's chance that the mode changes within the horizon."""
        return float(self.switch_probabilities[-1])

    @property
    def switch_time(self) -> float:
        """A path's expected seconds until that change."""
        return float(self.switch_times[-1])

    def distances(self, outcomes: Floats, outcome_variance: float = 0.0) -> Floats:
        """Squared Mahalanobis distances of x, y outcomes; compare with ``REGION_90``."""
        xx, xy, yy, _ = self.values[:, FORECAST_COLUMNS["scatter"]].T
        xx, yy = xx + outcome_variance, yy + outcome_variance
        dx, dy = (outcomes[:, :2] - self.positions[:, :2]).T
        return (yy * dx**2 - 2 * xy * dx * dy + xx * dy**2) / np.maximum(xx * yy - xy**2, 1e-300)
