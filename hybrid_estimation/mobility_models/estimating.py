"""Fits with their checks. Real curvature is not piecewise constant, and then lambda is a range.

Thinning a true model's series leaves lambda as it is. So each fit is repeated at twice and four
times the period, and its innovations are tested for whiteness.
"""

from __future__ import annotations

import logging
import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from hybrid_estimation.em.loop import Outcome, Progress, no_progress
from hybrid_estimation.errors import TooLittleDataError
from hybrid_estimation.flight.arrays import Bools, Floats
from hybrid_estimation.mobility_models.estimate import MobilityEstimate
from hybrid_estimation.mobility_models.model import MobilityModel
from hybrid_estimation.mobility_models.observations import Observations
from hybrid_estimation.mobility_models.offline import fit_offline
from hybrid_estimation.mobility_models.online import OnlineEm
from hybrid_estimation.mobility_models.starting import Problem
from hybrid_estimation.mobility_models.whiteness import Whiteness
from hybrid_estimation.settings.mobility import MobilitySettings

_REFIT_SAMPLES = 20_000
_NOT_WHITE = 0.002

_notes = logging.getLogger(__name__)


def estimate_offline(
    problem: Problem,
    data: Observations,
    settings: MobilitySettings,
    progress: Progress = no_progress,
) -> MobilityEstimate:
    """The maximum-likelihood estimate, with switch probabilities and a segmentation."""
    fit = fit_offline(problem, data, settings, progress)
    if fit.outcome is Outcome.ITERATION_LIMIT:
        _notes.warning("the mobility fit stopped before it converged")
    probability = fit.posterior.switch_probability
    assert probability is not None
    columns: dict[str, ArrayLike] = {"series": np.cumsum(data.first) - 1, "t": data.t}
    columns |= zip([channel.name for channel in problem.model.channels], data.values.T, strict=True)
    columns |= {"p_switch": probability, "manoeuvre": np.cumsum(boundaries(probability)) - 1}
    estimate = MobilityEstimate(
        problem.model,
        fit.values,
        data.period,
        fit.errors,
        fit.intervals,
        len(data),
        whiteness=Whiteness().add(fit.posterior.innovations).p_value,
        log_likelihood=fit.posterior.log_likelihood,
        pruned=fit.posterior.pruned,
        columns=columns,
    )
    refits, cheap = {}, problem.model.conjugate and len(data) < _REFIT_SAMPLES
    for factor in _thinnings(problem.model):
        phases = factor if len(data) < _REFIT_SAMPLES else 1
        thinned = Observations.joined([data.thinned(factor, phase) for phase in range(phases)])
        try:
            refit = fit_offline(
                replace(problem, start=fit.values),
                thinned.excerpt(_REFIT_SAMPLES),
                settings if cheap else replace(settings, starts=1),
                lambda stage, share: progress(stage, 0.9),
                rough=True,
            )
        except TooLittleDataError:
            break
        # The phases repeat each other, so together they are trusted no more than one.
        refits[thinned.period] = refit.values["lambda"], refit.errors["lambda"] * math.sqrt(phases)
    progress("mobility", 1.0)
    return _judged(estimate, refits)


class OnlineEstimator:
    """Online EM at the observations' period, with the same checks beside it."""

    def __init__(self, problem: Problem, period: float, settings: MobilitySettings) -> None:
        self.model, self.period, self.samples, self._age = problem.model, period, 0, 0
        self._main = OnlineEm(problem, period, settings)
        self._refits = {
            factor: OnlineEm(problem, factor * period, settings)
            for factor in _thinnings(problem.model)
        }

    def add(self, data: Observations) -> None:
        """Take in samples, which continue the last series unless they are marked as a first."""
        if len(data):
            self._main.add(data)
            for factor, refit in self._refits.items():
                refit.add(data.thinned(factor, before=self._age))
            self._age = int(data.ages(self._age)[-1]) + 1
            self.samples += len(data)

    def estimate(self) -> MobilityEstimate | None:
        """None until there is enough to tell."""
        if (fit := self._main.estimate()) is None:
            return None
        estimate = MobilityEstimate(
            self.model,
            fit.values,
            self.period,
            fit.errors,
            fit.intervals,
            self.samples,
            form="exact" if self._main.exact else "particles",
            whiteness=fit.whiteness,
        )
        refits = {
            online.period: (refit.values["lambda"], refit.errors["lambda"])
            for online in self._refits.values()
            if (refit := online.estimate()) is not None
        }
        return _judged(estimate, refits)


def boundaries(probability: Floats) -> Bools:
    """Switches that are likelier than not, counting a peak's two neighbours towards it."""
    padded = np.pad(np.where(probability > 0.5, 0.0, probability), 1)
    before, here, after = padded[:-2], padded[1:-1], padded[2:]
    return (probability > 0.5) | ((here > before) & (here >= after) & (before + here + after > 0.5))


def _thinnings(model: MobilityModel) -> tuple[int, ...]:
    """Thinning keeps a model's form only if it has no dynamics within a manoeuvre."""
    if "lambda" not in {p.name for p in model.parameters} or model.inputs:
        return ()
    later = model.coefficients(np.ones((1, len(model.laws))), False)
    return (2, 4) if later.A is None and later.H is None else ()


def _disagrees(duration: float, refit: float, error: float, unsure: bool) -> bool:
    """A large gap takes less evidence than a small one, and none if no error is known."""
    gap, relative_error = abs(math.log(refit / duration)), error / refit
    if gap > math.log(1.5) and (unsure or 1.5 * relative_error < min(gap, 1.0)):
        return True
    return gap > 3 * relative_error


def _judged(
    estimate: MobilityEstimate, refits: dict[float, tuple[float, float]]
) -> MobilityEstimate:
    if "lambda" not in estimate.values:
        return estimate
    duration, doubts = estimate.mean_duration, []
    unsure = math.isnan(estimate.errors["lambda"])
    if any(_disagrees(duration, *refit, unsure) for refit in refits.values()):
        doubts.append("it depends on the sample period")
    if estimate.whiteness < _NOT_WHITE:
        doubts.append("the model's errors are not white")
    durations = {estimate.period: duration} | {period: x for period, (x, _) in refits.items()}
    return replace(estimate, refits=durations, doubts=tuple(doubts))
