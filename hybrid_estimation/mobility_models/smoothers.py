"""The two offline E-steps: in closed form for a conjugate model, and on a grid for any other."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from hybrid_estimation.errors import SettingError
from hybrid_estimation.flight.arrays import Floats
from hybrid_estimation.kernels.changepoints_on_grid import smooth_on_grid
from hybrid_estimation.mobility_models.catalogue import model_named
from hybrid_estimation.mobility_models.filters import RunLengthFilter
from hybrid_estimation.mobility_models.folding import HazardTable, fold, is_static
from hybrid_estimation.mobility_models.model import MobilityModel
from hybrid_estimation.mobility_models.observations import Observations
from hybrid_estimation.mobility_models.parameters import Values
from hybrid_estimation.mobility_models.statistics import Statistics, statistics_vector
from hybrid_estimation.settings.mobility import MobilitySettings

_FEWEST_NODES = 15  # along one component


@dataclass(frozen=True)
class Posterior:
    """The result of an E-step."""

    log_likelihood: float
    statistics: Statistics
    objective: Callable[[Values], float]  # (59), whose gradient here is the likelihood's
    pruned: float  # filtered probability that was dropped, summed over the samples
    switch_probability: Floats | None
    innovations: Floats | None


class ConjugateSmoother:
    """Forward-backward over run lengths with the closed form (87)."""

    def __init__(
        self,
        model: str | MobilityModel,
        observations: Observations,
        pruning: float = MobilitySettings.pruning,
    ) -> None:
        self.model, self.observations, self.pruning = model_named(model), observations, pruning
        if not self.model.conjugate:
            raise SettingError(f"the {self.model.name} model is not conjugate")

    def expect(self, values: Values, switches: bool = False) -> Posterior:
        """One E-step. The backward pass is needed only for the switch probabilities."""
        runs = RunLengthFilter(self.model, self.pruning)
        if switches:
            vector, probability = runs.smooth(values, self.observations)
        else:
            vector, probability = runs.advance(values, self.observations), None
        statistics = Statistics.read(self.model, self.observations.period, vector)
        return Posterior(
            runs.runs.log_likelihood,
            statistics,
            statistics.objective,
            runs.runs.pruned,
            probability,
            runs.innovations,
        )


class GridSmoother:
    """Forward-backward over run lengths, with the integral (27) as a sum over ``axes``."""

    def __init__(
        self, model: MobilityModel, observations: Observations, pruning: float, axes: list[Floats]
    ) -> None:
        self.model, self.observations, self.axes = model, observations, axes
        z = _grid(axes)
        self._threshold = pruning * min(1.0, 100 / len(z))
        maps, log_dets = fold(model, z, is_static(model, z))
        self._maps = maps[[0, -1]]
        self._log_dets = np.zeros((2, len(z))) if log_dets is None else log_dets[[0, -1]]
        self._moments = model.moments(z)
        self._axis_moments = [law.moments(axis) for law, axis in zip(model.laws, axes, strict=True)]
        self._table = HazardTable(model, z, observations.period, observations.ages().max() + 1)

    def expect(self, values: Values, switches: bool = False) -> Posterior:
        """One E-step."""
        model, data, period = self.model, self.observations, self.observations.period
        log_prior = _grid([mass - logsumexp(mass) for mass in self._log_masses(values)]).sum(axis=1)
        log_likelihood, pruned, probability, starts, squares, ended, stayed = smooth_on_grid(
            data.drive,
            data.first,
            self._maps,
            self._log_dets,
            model.noise(values),
            log_prior,
            self._table.at(values),
            self._table.row,
            self._threshold,
        )
        rows, columns = np.nonzero(ended + stayed > 1e-12)
        ended, stayed = ended[rows, columns], stayed[rows, columns]
        ages, nominal = self._table.ages[columns], self._table.nominal[rows]
        ratio, young = np.log(ages * period / nominal), columns == 0
        counts = [
            starts.sum(),
            young @ (ended + stayed),
            young @ ended,
            ended @ ratio,
            ended @ ratio**2,
        ]
        vector = statistics_vector(data.first, np.array(counts), starts @ self._moments, squares)
        statistics = Statistics.read(model, period, vector)

        def objective(trial: Values) -> float:
            hazard = model.switching.hazards(trial, period, ages, nominal)
            normaliser = sum(logsumexp(mass) for mass in self._log_masses(trial))
            return float(
                statistics.objective_given_switches(trial)
                - statistics.manoeuvres * normaliser
                + ended @ np.log(hazard)
                + stayed @ np.log1p(-hazard)
            )

        return Posterior(log_likelihood, statistics, objective, pruned, probability, None)

    def _log_masses(self, values: Values) -> list[Floats]:
        parts = zip(self.model.laws, self._axis_moments, strict=True)
        return [law.log_likelihood(values, 1.0, moments) for law, moments in parts]


Smoother = ConjugateSmoother | GridSmoother


def grid_axes(
    model: MobilityModel, values: Values, data: Observations, most_nodes: int, spacing: float
) -> list[Floats]:
    """Nodes for each component, so close that neighbours differ by ``spacing`` noise levels."""
    coarse = [law.nodes(values, _FEWEST_NODES) for law in model.laws]
    middle, wanted = _FEWEST_NODES // 2, []
    for component, axis in enumerate(coarse):
        pair = np.tile([other[middle] for other in coarse], (2, 1))
        pair[1, component] = axis[middle + 1]
        steps = _separation(model, values, data, pair) / spacing
        wanted.append(max(steps, 1.0) * _FEWEST_NODES)
    counts = np.array(wanted)
    while counts.prod() > most_nodes:
        counts[counts.argmax() if counts.min() <= _FEWEST_NODES else slice(None)] *= 0.98
    return [law.nodes(values, max(int(n), 2)) for law, n in zip(model.laws, counts, strict=True)]


def _separation(model: MobilityModel, values: Values, data: Observations, pair: Floats) -> float:
    """RMS difference between two characteristics over a short manoeuvre, in noise levels."""
    maps, channels = fold(model, pair, static=False).maps, len(model.channels)
    state, gaps = np.zeros((2, maps.shape[2] - channels)), []
    for age, drive in enumerate(data[:16].drive):
        moved = maps[min(age, 1)] @ np.column_stack([state, np.tile(drive, (2, 1))])[..., None]
        state, noise = moved[:, :-channels, 0], moved[:, -channels:, 0]
        gaps.append(np.sum(((noise[0] - noise[1]) / model.noise(values)) ** 2))
    return min(math.sqrt(np.mean(gaps)), 1e6)


def _grid(axes: list[Floats]) -> Floats:
    return np.column_stack([part.ravel() for part in np.meshgrid(*axes, indexing="ij")])
