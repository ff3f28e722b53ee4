"""Online EM in constant memory and constant time a sample.

From a cold start the values follow statistics that decay by ``StepSizes``. Once they have
settled, the statistics are averaged instead. An M-step on that average is slow at high noise,
where the switches hide most of the information, so a Newton step from the mean score makes up
the difference. The scores' scatter is the information, and gives the standard errors too.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import eigh

from hybrid_estimation.em.steps import StepSizes
from hybrid_estimation.errors import SettingError, TooLittleDataError
from hybrid_estimation.flight.arrays import Floats
from hybrid_estimation.mobility_models.filters import ParticleFilter, RunLengthFilter
from hybrid_estimation.mobility_models.observations import Observations
from hybrid_estimation.mobility_models.offline import fit_offline
from hybrid_estimation.mobility_models.parameters import Bounds, Coordinates, Values
from hybrid_estimation.mobility_models.starting import Problem
from hybrid_estimation.mobility_models.statistics import Statistics
from hybrid_estimation.mobility_models.whiteness import Whiteness
from hybrid_estimation.settings.mobility import MobilitySettings

_EXPONENT = 0.7
_STEP_UNIT = 16  # samples; with fewer, the first steps hold too few manoeuvres
_FEWEST_SAMPLES = 100  # before the first M-step, as in the paper
_LONGEST_BLOCK = 64
_SETTLING_MANOEUVRES = 300  # from a cold start, before iterates are worth averaging
_LARGEST_CORRECTION = 0.5  # in free coordinates
_FEWEST_SCORES = 200  # samples, before their scatter is trusted
_LEAST_SEEN = 0.01  # share of the complete information that a Newton step counts on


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
            (values, typical), bounds = self.problem.starts(data, 2, settings.seed)
            if self._warm:
                values = fit_offline(self.problem, data, settings).values
        except TooLittleDataError:  # nothing has happened yet, so wait for samples that tell more
            return None
        e_step: RunLengthFilter | ParticleFilter
        if self.exact:
            e_step = RunLengthFilter(model, settings.pruning)
        else:
            particles = settings.particles or (1000 if len(model.laws) == 1 else 50_000)
            e_step = ParticleFilter(model, values, particles, settings.seed)
        recursion = _Recursion(e_step, values, typical, bounds, self.steps, settled=self._warm)
        for start in range(0, len(data), recursion.shortest_block):
            recursion.learn(data[start : start + recursion.shortest_block], hold=True)
        return recursion


class _Recursion:
    def __init__(
        self,
        e_step: RunLengthFilter | ParticleFilter,
        values: Values,
        typical: Values,
        bounds: Bounds,
        steps: StepSizes,
        settled: bool,
    ) -> None:
        self.e_step, self.model, self.values, self.steps = e_step, e_step.model, values, steps
        self.coordinates = Coordinates(self.model.parameters, values, bounds)
        laws = [p for law in self.model.laws for p in law.parameters]
        self.typical = {p.name: typical[p.name] for p in laws if p.kind == "positive"}
        self.seen, self.scored, self.manoeuvres, self.settled = 0, 0, 0.0, settled
        self.averaged = 0.0  # the samples that the means count as
        self.recent: Floats = np.zeros(1)
        self.mean: Floats = np.zeros(1)
        self.period = math.nan
        self.shortest_block = 8 if isinstance(e_step, RunLengthFilter) else 24  # dear to set up
        free = len(self.coordinates.free)
        self.score, self.deviations = np.zeros(free), np.full(free, math.nan)
        self.information, self.gain = np.zeros((2, free, free))
        self.squared_shares = 0.0  # one over the samples that the means are worth
        self.next_gain = _FEWEST_SCORES
        self.whiteness = Whiteness()

    @property
    def block_size(self) -> int:
        """Samples between M-steps, which grow rarer as the steps shrink."""
        remembered = min(self.seen, self.steps.memory)
        return int(min(max(remembered // 128, self.shortest_block), _LONGEST_BLOCK))

    def learn(self, block: Observations, hold: bool = False) -> None:
        """One E-step and, unless the values are held, one M-step."""
        size, added, self.period = len(block), self.e_step.advance(self.values, block), block.period
        news, steps = self._read(added), self.steps
        if not (self.settled or hold):
            self.averaged = min(self.averaged, self.seen / 3)  # early values were poor
        share = steps.averaging(self.averaged, size)
        self.mean = self.mean + share * (added / size - self.mean)
        self.squared_shares = (1 - share) ** 2 * self.squared_shares + share**2 / size
        if self.settled or not hold:
            self._add_score(news, size, share)
        if not self.settled:
            step = share if hold else steps.step(self.seen / _STEP_UNIT, size / _STEP_UNIT)
            self.recent = self.recent + step * (added / size - self.recent)
        self.seen, self.averaged = self.seen + size, self.averaged + size
        self.manoeuvres += news.manoeuvres
        if not hold:
            self.values = self._best() if self.settled else self._cautious()
            self.settled |= self.manoeuvres > _SETTLING_MANOEUVRES or self.seen > steps.memory

    def estimate(self) -> OnlineFit:
        """Reading it changes nothing."""
        values = self._best()
        deviations = self.deviations * math.sqrt(self.squared_shares)
        errors, intervals = self.coordinates.uncertainty(
            self.coordinates.vector(values), deviations
        )
        return OnlineFit(values, errors, intervals, self.whiteness.p_value)

    def _read(self, vector: Floats) -> Statistics:
        return Statistics.read(self.model, self.period, vector)

    def _maximum(self, statistics: Floats) -> dict[str, float]:
        return self.coordinates.clipped(self._read(statistics).maximum(self.values))

    def _cautious(self) -> dict[str, float]:
        """A spread that falls near zero never recovers, so early on it is let down slowly."""
        values, share = self._maximum(self.recent), math.sqrt(_FEWEST_SAMPLES / 4 / self.seen)
        raised = {name: max(values[name], share * x) for name, x in self.typical.items()}
        return self.coordinates.clipped(values | raised)

    def _best(self) -> dict[str, float]:
        correction = self.gain @ self.score
        correction /= np.abs(correction / _LARGEST_CORRECTION).max(initial=1.0)
        vector = self.coordinates.vector(self._maximum(self.mean)) + correction
        return self.coordinates.clipped(self.coordinates.values(vector))

    def _add_score(self, news: Statistics, size: int, share: float) -> None:
        score = self.coordinates.gradient(news.objective, self.coordinates.vector(self.values))
        self.score += share * (score / size - self.score)
        if not self.settled:
            return
        share = self.steps.averaging(self.scored, size)
        self.information += share * (np.outer(score, score) / size - self.information)
        self.scored += size
        self.whiteness.add(self.e_step.innovations)
        if self.scored >= self.next_gain:
            self.next_gain += int(min(self.scored, self.steps.memory) / 8)
            self._set_gain()

    def _set_gain(self) -> None:
        """Compare the observed information with what known switches would give."""
        coordinates, objective = self.coordinates, self._read(self.mean).objective
        vector = coordinates.vector(self._maximum(self.mean))
        inner = coordinates.inner(vector)
        self.gain[:], self.deviations[:] = 0, math.nan
        complete = [
            coordinates.gradient(objective, vector - offset)
            - coordinates.gradient(objective, vector + offset)
            for offset in 1e-3 * np.eye(len(vector))
        ]
        within = np.ix_(inner, inner)
        try:
            seen, axes = eigh(self.information[within], np.array(complete, ndmin=2)[within] / 2e-3)
        except (np.linalg.LinAlgError, ValueError):  # nothing is free, or nothing is known yet
            return
        # More scatter than complete data allow means a wrong model: no step, and a wider error.
        self.gain[within] = axes * (1 / np.clip(seen, _LEAST_SEEN, 1) - 1) @ axes.T
        self.deviations[inner] = np.sqrt(axes**2 @ np.maximum(seen, 1 / np.maximum(seen, 1e-12)))


def _as_beginning(data: Observations) -> Observations:
    return replace(data, first=data.first | (np.arange(len(data)) == 0))
