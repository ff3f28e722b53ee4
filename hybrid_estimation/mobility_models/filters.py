"""The two recursive E-steps. Each takes a block of samples and returns what it adds."""

from __future__ import annotations

import numpy as np

from hybrid_estimation.flight.arrays import Floats
from hybrid_estimation.kernels.changepoints import RunLengths
from hybrid_estimation.kernels.particles import advance_particles
from hybrid_estimation.mobility_models.catalogue import model_named
from hybrid_estimation.mobility_models.folding import HazardTable, fold, is_static
from hybrid_estimation.mobility_models.model import MobilityModel
from hybrid_estimation.mobility_models.observations import Observations
from hybrid_estimation.mobility_models.parameters import Values
from hybrid_estimation.mobility_models.statistics import COUNTS, statistics_vector

MOST_RUNS = 1024
_POOL_PER_PARTICLE, _LARGEST_POOL = 2, 65_536
_WIDENING = 3.0
_PROBES = 256  # characteristics that show whether a model needs a state


class RunLengthFilter:
    """Exact up to pruning, for a conjugate model."""

    def __init__(self, model: MobilityModel, pruning: float) -> None:
        self.model = model
        self.runs = RunLengths(pruning, MOST_RUNS)
        self.innovations: Floats | None = None  # of the last block

    def advance(self, values: Values, block: Observations) -> Floats:
        """The block's statistics vector, with what it changes in hindsight about earlier blocks."""
        self._tune(values, block.period)
        sums, self.innovations = self.runs.advance(block.values[:, 0], block.first)
        return _as_vector(sums, block)

    def smooth(self, values: Values, observations: Observations) -> tuple[Floats, Floats]:
        """As ``advance`` on a new filter, with each sample's smoothed switch probability."""
        self._tune(values, observations.period)
        sums, self.innovations, switches = self.runs.smooth(
            observations.values[:, 0], observations.first
        )
        return _as_vector(sums, observations), switches

    def _tune(self, values: Values, period: float) -> None:
        mean, spread = (values[p.name] for p in self.model.laws[0].parameters)
        hazards = self.model.switching.markov_hazards(values, period)
        (noise,) = self.model.noise(values)
        self.runs.tune(mean, min(max(spread, 1e-20 * noise), 1e20 * noise), noise, *hazards)


def _as_vector(sums: Floats, block: Observations) -> Floats:
    counts = np.array([sums[0], sums[5], sums[1], 0.0, 0.0])
    return statistics_vector(block.first, counts, sums[2:4], sums[4:5])


class ParticleFilter:
    """The paper's bootstrap filter, for any model. It resamples at a low effective size.

    Particles that are alike share a row of ``characteristics``, ``weights`` and ``sizes``.
    """

    innovations = None

    def __init__(
        self,
        model: str | MobilityModel,
        values: Values,
        particles: int,
        seed: int = 0,
        resample_below: float = 0.5,
    ) -> None:
        self.model = model = model_named(model)
        self.particles, self.resample_below, self.log_likelihood = particles, resample_below, 0.0
        self._rng = np.random.default_rng(seed)
        z = model.draw(model.checked(values, complete=True), self._rng, _PROBES)
        self._static = is_static(model, z)
        # The first sample ends this placeholder, which must leave nothing behind.
        self.characteristics = z[:1]
        self.weights, self.sizes = np.array([1 / particles]), np.array([particles], dtype=np.intc)
        self._cohort, self._ages = np.zeros(1, dtype=np.intc), np.zeros(1)
        self._carried = np.zeros(fold(model, z[:1], self._static).maps.shape[1:3])
        self._past = np.hstack(
            [np.zeros((1, COUNTS)), -model.moments(z[:1]), np.zeros((1, len(model.channels)))]
        )
        self._counted = np.zeros(self._past.shape[1])

    def advance(self, values: Values, block: Observations) -> Floats:
        """The block's statistics vector, with what it changes in hindsight about earlier blocks."""
        model, channels = self.model, len(self.model.channels)
        z, moments, importance = self._table_of_draws(values)
        table = HazardTable(model, z, block.period, self._ages.max() + len(block))
        timed = not model.switching.markov
        gain, rows, self.weights, self.sizes, self._carried, cohort, ages, past = advance_particles(
            block.drive,
            block.first | ((np.arange(len(block)) == 0) & (self._ages[0] == 0)),
            *fold(model, z, self._static),
            model.noise(values),
            table.at(values),
            table.row,
            moments,
            importance,
            np.log(table.nominal / block.period)[table.row] if timed else None,
            self.weights,
            self.sizes,
            self._carried,
            self._cohort,
            self._ages,
            self._past,
            self.resample_below,
            int(self._rng.integers(2**63)),
        )
        self.log_likelihood += gain
        self.characteristics = z.take(rows, axis=0)
        weights = self.weights * self.sizes
        shares = np.bincount(cohort, weights, len(ages))
        alive = shares > 0
        self._cohort, self._ages, self._past = (
            (np.cumsum(alive) - 1)[cohort],
            ages[alive],
            past[alive],
        )
        total = shares @ past
        total[1] -= shares @ (ages == 1)  # these have had no chance to switch yet
        total[COUNTS:-channels] += weights @ moments.take(rows, axis=0)
        total[-channels:] += weights @ self._carried[:, -channels:]
        added, self._counted = total - self._counted, total
        return statistics_vector(
            block.first, added[:COUNTS], added[COUNTS:-channels], added[-channels:]
        )

    def _table_of_draws(self, values: Values) -> tuple[Floats, Floats, Floats]:
        """The families' characteristics and then a pool of new ones; their moments and weights.

        Every other draw comes from wider laws, and weighs less for it. Else no particle is near a
        manoeuvre far out in the tail, and the miss passes for noise or for more switches.
        """
        model, known = self.model, len(self.characteristics)
        pairs = min(_POOL_PER_PARTICLE * self.particles, _LARGEST_POOL) // 2
        wide = dict(values)
        for law in model.laws:
            wide |= law.widened(values, _WIDENING)
        z = np.empty((known + 2 * pairs, len(model.laws)))
        z[:known] = self.characteristics
        z[known::2] = model.draw(values, self._rng, pairs)
        z[known + 1 :: 2] = model.draw(wide, self._rng, pairs)
        moments, importance = model.moments(z), np.ones(len(z))
        pool = list(moments[known:].T)
        odds = sum(
            law.log_likelihood(wide, 1.0, pool[part]) - law.log_likelihood(values, 1.0, pool[part])
            for law, part in zip(model.laws, model.moment_slices, strict=True)
        )
        importance[known:] = 2 / (1 + np.exp(np.minimum(odds, 200.0)))
        return z, moments, importance
