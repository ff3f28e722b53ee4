"""Online EM in constant memory and constant time a sample.

The iterate follows decayed sufficient statistics. It is noisy, and at high noise it is slow, so
the estimate is the iterates' mean plus one Newton step from the mean score at those iterates.
The scores' scatter is the information, which gives the standard errors too.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from hybrid_estimation.em.steps import StepSizes
from hybrid_estimation.errors import SettingError, TooLittleDataError
from hybrid_estimation.flight.arrays import Floats
from hybrid_estimation.mobility_models.filters import ParticleFilter, RunLengthFilter
from hybrid_estimation.mobility_models.observations import Observations
from hybrid_estimation.mobility_models.offline import fit_offline, standard_deviations
from hybrid_estimation.mobility_models.parameters import Bounds, Coordinates, Values
from hybrid_estimation.mobility_models.starting import Problem
from hybrid_estimation.mobility_models.statistics import Statistics
from hybrid_estimation.mobility_models.whiteness import Whiteness
from hybrid_estimation.settings.mobility import MobilitySettings

_EXPONENT = 0.7
_FEWEST_SAMPLES = 100  # before the first M-step, as in the paper
_SHORTEST_BLOCK, _LONGEST_BLOCK = 8, 64
_SETTLING_MANOEUVRES = 300  # from a cold start, before iterates are worth averaging
_LARGEST_CORRECTION = 0.5  # in free coordinates


@dataclass(frozen=True)
class OnlineFit:
    """The estimate so far."""

    values: dict[str, float]
    errors: dict[str, float]
    intervals: dict[str, tuple[float, float]]
    whiteness: float


class OnlineEm:
    """Feed it observations in any portions: the result does not depend on them."""

    def __init__(self, problem: Problem, period: float, settings: MobilitySettings) -> None:
        model = problem.model
        if settings.online_form == "exact" and not model.conjugate:
            raise SettingError(f"{model.name} is not conjugate: its online form is particles")
        self.problem, self.period, self.settings = problem, period, settings
        self.exact = model.conjugate and settings.online_form != "particles"
        memory = max(settings.memory / period, _FEWEST_SAMPLES) if settings.memory else math.inf
        self.steps = StepSizes(_EXPONENT, memory)
        self._warm = self.exact and settings.warm_up > 0
        wanted = min(settings.warm_up, memory) if self._warm else 0
        self._opening = max(int(wanted), _FEWEST_SAMPLES)
        self._waiting: Observations | None = None
        self._recursion: _Recursion | None = None

    def add(self, data: Observations) -> None:
        """Take in samples. Estimates carry over from one series, or flight, to the next."""
        if self._waiting is not None:
            data = Observations.joined([self._waiting, data])
        data, used = replace(data, period=self.period), 0
        while used + (size := self._next_size()) <= len(data):
            block, used = data[used : used + size], used + size
            if self._recursion is None:
                self._recursion = self._opened(block)
            else:
                self._recursion.learn(block)
        self._waiting = data[np.arange(used, len(data))]

    def estimate(self) -> OnlineFit | None:
        """None until there is enough to tell."""
        if self._recursion is not None:
            return self._recursion.estimate()
        if self._waiting is None or not self._warm:
            return None
        try:
            fit = fit_offline(self.problem, _as_beginning(self._waiting), self.settings)
        except TooLittleDataError:
            return None
        whiteness = Whiteness().add(fit.posterior.innovations).p_value
        return OnlineFit(fit.values, fit.errors, fit.intervals, whiteness)

    def _next_size(self) -> int:
        return self._opening if self._recursion is None else self._recursion.block_size

    def _opened(self, data: Observations) -> _Recursion | None:
        model, settings, data = self.problem.model, self.settings, _as_beginning(data)
        try:
            if self._warm:
                fit = fit_offline(self.problem, data, settings)
                values: Values = fit.values
                bounds = fit.bounds
            else:
                (values,), bounds = self.problem.starts(data, 1, settings.seed)
        except TooLittleDataError:  # nothing has happened yet, so wait for samples that tell more
            return None
        e_step: RunLengthFilter | ParticleFilter
        if self.exact:
            e_step = RunLengthFilter(model, settings.pruning)
        else:
            particles = settings.particles or (1000 if len(model.laws) == 1 else 50_000)
            e_step = ParticleFilter(model, values, particles, settings.seed)
        recursion = _Recursion(e_step, values, bounds, self.steps, settled=self._warm)
        for start in range(0, len(data), _SHORTEST_BLOCK):
            recursion.learn(data[start : start + _SHORTEST_BLOCK], hold=True)
        return recursion


class _Recursion:
    def __init__(
        self,
        e_step: RunLengthFilter | ParticleFilter,
        values: Values,
        bounds: Bounds,
        steps: StepSizes,
        settled: bool,
    ) -> None:
        self.e_step, self.model, self.values, self.steps = e_step, e_step.model, values, steps
        self.coordinates = Coordinates(self.model.parameters, values, bounds)
        self.seen, self.averaged, self.manoeuvres, self.settled = 0, 0, 0.0, settled
        self.statistics: Floats | float = 0.0
        free = len(self.coordinates.free)
        self.mean, self.score = np.zeros((2, free))
        self.information = np.zeros((free, free))
        self.squared_shares = 0.0  # one over the samples that the means are worth
        self.whiteness = Whiteness()

    @property
    def block_size(self) -> int:
        """Samples between M-steps, which grow rarer as the steps shrink."""
        remembered = min(self.seen, self.steps.memory)
        return int(min(max(remembered // 128, _SHORTEST_BLOCK), _LONGEST_BLOCK))

    def learn(self, block: Observations, hold: bool = False) -> None:
        """One E-step and, unless the values are held, one M-step."""
        size, added = len(block), self.e_step.advance(self.values, block)
        news = Statistics.read(self.model, block.period, added)
        if self.settled:
            self._average(news, size)
        step = self.steps.averaging(self.seen, size) if hold else self.steps.step(self.seen, size)
        self.statistics = self.statistics + step * (added / size - self.statistics)
        self.seen, self.manoeuvres = self.seen + size, self.manoeuvres + news.manoeuvres
        self.settled |= self.manoeuvres > _SETTLING_MANOEUVRES or self.seen > self.steps.memory
        if not hold:
            remembered = Statistics.read(self.model, block.period, self.statistics)
            self.values = self.coordinates.clipped(remembered.maximum(self.values))

    def _average(self, news: Statistics, size: int) -> None:
        vector = self.coordinates.vector(self.values)
        score = self.coordinates.gradient(news.objective, vector)
        share = self.steps.averaging(self.averaged, size)
        self.mean += share * (vector - self.mean)
        self.score += share * (score / size - self.score)
        self.information += share * (np.outer(score, score) / size - self.information)
        self.squared_shares = (1 - share) ** 2 * self.squared_shares + share**2 / size
        self.averaged += size
        self.whiteness.add(self.e_step.innovations)

    def estimate(self) -> OnlineFit:
        coordinates = self.coordinates
        vector = coordinates.vector(self.values)
        deviations = np.full(len(vector), math.nan)
        if self.averaged >= _FEWEST_SAMPLES:
            vector = self.mean.copy()
            inner = np.minimum(vector - coordinates.low, coordinates.high - vector) > 1e-6
            information = self.information[np.ix_(inner, inner)]
            deviations[inner] = standard_deviations(information / self.squared_shares)
            if inner.any() and np.isfinite(deviations[inner]).all():
                correction = np.linalg.solve(information, self.score[inner])
                vector[inner] += correction / max(np.abs(correction).max() / _LARGEST_CORRECTION, 1)
            vector = np.clip(vector, coordinates.low, coordinates.high)
        errors, intervals = coordinates.uncertainty(vector, deviations)
        values = coordinates.clipped(coordinates.values(vector))
        return OnlineFit(values, errors, intervals, self.whiteness.p_value)


def _as_beginning(data: Observations) -> Observations:
    return replace(data, first=data.first | (np.arange(len(data)) == 0))
