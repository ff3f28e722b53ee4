"""Maximum likelihood from whole series: EM from several starts, then quasi-Newton steps.

EM alone crawls at high noise, and stopping when it changes little stops too early. Its E-step
also gives the exact gradient, from which L-BFGS-B reaches the maximum within the bounds.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits

from hybrid_estimation.em.loop import Outcome, Progress, no_progress, run_em
from hybrid_estimation.flight.arrays import Floats
from hybrid_estimation.mobility_models.observations import Observations
from hybrid_estimation.mobility_models.parameters import Bounds, Coordinates, Values
from hybrid_estimation.mobility_models.smoothers import (
    ConjugateSmoother,
    GridSmoother,
    Posterior,
    Smoother,
    grid_axes,
)
from hybrid_estimation.mobility_models.starting import Problem
from hybrid_estimation.settings.mobility import MobilitySettings

_SCREENING_SAMPLES = 8000
_MOST_PASSES = 200
_PRECISE, _ROUGH = 0.005, 0.03  # the gradient at which a climb ends


@dataclass(frozen=True)
class OfflineFit:
    """The maximum, and how sharp it is."""

    values: dict[str, float]
    errors: dict[str, float]
    intervals: dict[str, tuple[float, float]]
    posterior: Posterior
    outcome: Outcome


def fit_offline(
    problem: Problem,
    data: Observations,
    settings: MobilitySettings,
    progress: Progress = no_progress,
    rough: bool = False,
) -> OfflineFit:
    """Try the starts on an excerpt, and take the best one to the maximum on all the data.

    A ``rough`` fit is a check on another one: it stops sooner, on a coarser grid.
    """
    starts, bounds = problem.starts(data, settings.starts, settings.seed)
    search = _Search(problem, bounds, settings, progress)
    excerpt = data.excerpt(_SCREENING_SAMPLES // (1 if problem.model.conjugate else 4))
    values, best = starts[0], -math.inf
    for i, start in enumerate(starts if len(starts) > 1 or not rough else []):
        search.share = 0.4 * i / len(starts)
        likelihood, screened = search.screen(start, excerpt)
        if likelihood > best:
            values, best = screened, likelihood
    search.share = 0.4
    if not problem.model.conjugate:  # the grid follows the values, so let them settle first
        values = search.iterate(search.smoother(values, data, fine=False), values, 3)[1]
    smoother = search.smoother(values, data, fine=not rough)
    values, outcome = search.climb(smoother, values, _ROUGH if rough else _PRECISE)
    search.share = 0.8
    posterior = smoother.expect(values, switches=not rough)
    errors, intervals = search.uncertainty(smoother, values, posterior)
    return OfflineFit(values, errors, intervals, posterior, outcome)


class _Search:
    def __init__(
        self, problem: Problem, bounds: Bounds, settings: MobilitySettings, progress: Progress
    ) -> None:
        self.model, self.bounds = problem.model, bounds
        self.settings, self.progress, self.share = settings, progress, 0.0

    def smoother(self, values: Values, data: Observations, fine: bool) -> Smoother:
        model, settings = self.model, self.settings
        if model.conjugate:
            return ConjugateSmoother(model, data, settings.pruning)
        spacing = 0.25 ** (1 / len(model.laws)) * (1 if fine else 2)
        nodes = settings.grid_nodes if fine else max(settings.grid_nodes // 4, 64)
        axes = grid_axes(model, values, data, nodes, spacing)
        return GridSmoother(model, data, settings.pruning, axes)

    def expect(self, smoother: Smoother, values: Values) -> Posterior:
        self.progress("mobility", self.share)
        return smoother.expect(values)

    def screen(self, values: Values, data: Observations) -> tuple[float, Values]:
        """A start's rough maximum and the likelihood there."""
        for _ in range(1 if self.model.conjugate else 3):
            smoother = self.smoother(values, data, fine=False)
            likelihood, values = self.iterate(smoother, values, 3)
        if self.model.conjugate:
            values, _ = self.climb(smoother, values, _ROUGH)
            likelihood = self.expect(smoother, values).log_likelihood
        return likelihood, values

    def iterate(self, smoother: Smoother, values: Values, iterations: int) -> tuple[float, Values]:
        """Plain EM."""
        clipped = Coordinates(self.model.parameters, values, self.bounds).clipped

        def expect(trial: Values) -> tuple[float, Posterior]:
            posterior = self.expect(smoother, trial)
            return posterior.log_likelihood, posterior

        def maximise(trial: Values, posterior: Posterior) -> Values:
            return clipped(posterior.statistics.maximum(trial))

        fit = run_em(values, expect, maximise, tolerance=0.5, max_iterations=iterations)
        return fit.objective, fit.parameters

    def climb(
        self, smoother: Smoother, values: Values, precision: float
    ) -> tuple[dict[str, float], Outcome]:
        """L-BFGS-B, in units of the standard errors that known switches would give."""
        coordinates = Coordinates(self.model.parameters, values, self.bounds)
        if not coordinates.free:
            return coordinates.clipped(values), Outcome.CONVERGED
        origin, first = coordinates.vector(values), self.expect(smoother, values)
        scale = _complete_errors(coordinates, origin, first)

        def cost(steps: Floats) -> tuple[float, Floats]:
            vector = origin + scale * steps
            posterior = self.expect(smoother, coordinates.values(vector)) if steps.any() else first
            gradient = coordinates.gradient(posterior.objective, vector)
            return first.log_likelihood - posterior.log_likelihood, -scale * gradient

        reach = 20.0  # a factor of e^20: keeps a wild line search among finite numbers
        low = np.maximum(coordinates.low - origin, -reach) / scale
        high = np.minimum(coordinates.high - origin, reach) / scale
        with threadpool_limits(1):  # its tiny solves would leave BLAS threads spinning
            result = minimize(
                cost,
                np.zeros(len(origin)),
                jac=True,
                method="L-BFGS-B",
                bounds=list(zip(low, high, strict=True)),
                options={"gtol": precision, "ftol": 1e-10, "maxfun": _MOST_PASSES, "maxls": 8},
            )
        outcome = Outcome.ITERATION_LIMIT if result.status == 1 else Outcome.CONVERGED
        return coordinates.clipped(coordinates.values(origin + scale * result.x)), outcome

    def uncertainty(
        self, smoother: Smoother, values: Values, posterior: Posterior
    ) -> tuple[dict[str, float], dict[str, tuple[float, float]]]:
        """From the observed information. A parameter on a bound has no standard error."""
        coordinates = Coordinates(self.model.parameters, values, self.bounds)
        vector = coordinates.vector(values)
        inner = coordinates.inner(vector)
        steps = 0.02 * _complete_errors(coordinates, vector, posterior)
        gradient, information = coordinates.gradient(posterior.objective, vector), []
        for i in inner:
            moved = vector + steps * (np.arange(len(vector)) == i)
            objective = self.expect(smoother, coordinates.values(moved)).objective
            information.append(
                (gradient - coordinates.gradient(objective, moved))[inner] / steps[i]
            )
        deviations = np.full(len(vector), math.nan)
        deviations[inner] = _standard_deviations(np.reshape(information, (len(inner), len(inner))))
        return coordinates.uncertainty(vector, deviations)


def _standard_deviations(information: Floats) -> Floats:
    """From an information matrix; NaN if it is not positive definite."""
    try:
        root = np.linalg.cholesky((information + information.T) / 2)
    except np.linalg.LinAlgError:
        return np.full(len(information), math.nan)
    return np.sqrt(np.sum(np.linalg.inv(root) ** 2, axis=0))


def _complete_errors(coordinates: Coordinates, vector: Floats, posterior: Posterior) -> Floats:
    step, centre = 1e-3, posterior.objective(coordinates.values(vector))
    curvature = [
        2 * centre
        - posterior.objective(coordinates.values(vector + offset))
        - posterior.objective(coordinates.values(vector - offset))
        for offset in step * np.eye(len(vector))
    ]
    return 1 / np.sqrt(np.maximum(np.array(curvature) / step**2, 1.0))
