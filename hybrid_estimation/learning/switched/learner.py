"""From steps to a model: find the modes, choose their guards, and fit both together."""

from __future__ import annotations

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from hybrid_estimation.automaton.linear import LinearModel
from hybrid_estimation.em.loop import Fit, Outcome, Progress
from hybrid_estimation.errors import SettingError, TooLittleDataError
from hybrid_estimation.learning.switched.choosing import Candidate, Choice, choose, cross_validated
from hybrid_estimation.learning.switched.em import Em, Iterate, first_iterate
from hybrid_estimation.learning.switched.evidence import GuardEvidence, GuardFitter
from hybrid_estimation.learning.switched.exporting import from_model, switch_points, to_model
from hybrid_estimation.learning.switched.growing import grow
from hybrid_estimation.learning.switched.soft import tuned_fitter
from hybrid_estimation.learning.switched.steps import Steps
from hybrid_estimation.learning.switched.svm import SvmFitter
from hybrid_estimation.settings.learning import LearningSettings
from hybrid_estimation.settings.switched import SwitchedSettings

_FAMILIES = ("linear", "radial")
_MOST_SVM_ROWS = 6000  # an SVM's time grows with the square of its rows
_ROUNDS = 2
_SETTLED = 0.05  # steps that changed mode, per switch
_BENEFIT_OF_DOUBT = 2.0  # nats by which a warm start's guard must be beaten
_notes = logging.getLogger(__name__)


def fit_model(
    steps: Steps,
    learning: LearningSettings,
    switched: SwitchedSettings,
    *,
    start: LinearModel | None,
    label_names: Sequence[str],
    outputs: Sequence[str],
    fitter: GuardFitter | None,
    progress: Progress,
) -> LinearModel:
    """Learn from a model, else from the steps' labels if they have names, else from nothing."""
    candidates = _candidates(learning, switched, fitter)
    needed = steps.dynamics.fewest_steps * (learning.modes or len(label_names) or 1)
    if len(steps) < needed:
        raise TooLittleDataError(f"there are {len(steps)} steps to learn from; {needed} are needed")
    stages = _Stages(progress)
    em = Em(steps, learning.seed, stages.tick)
    if switched.guard_method == "svm":
        em.most_rows = _MOST_SVM_ROWS
    if start is not None:
        first = from_model(steps, start if learning.guards else start.without_guards())
        fit = em.run(first, learning.max_iterations)
    elif label_names:
        weights = (steps.labels[:, None] == np.arange(len(label_names))).astype(float)
        fit = em.run(first_iterate(steps, label_names, weights), learning.max_iterations)
    else:
        fit = grow(em, learning.modes, learning.max_iterations, learning.seed)
    fit, choices = _with_guards(em, fit, candidates, learning.max_iterations, stages)
    progress("done", 1.0)
    _warn_of_doubts(fit)
    model = to_model(fit.parameters, outputs, start)
    return replace(model, provenance=_provenance(em, fit, choices))


def _candidates(
    learning: LearningSettings, switched: SwitchedSettings, fitter: GuardFitter | None
) -> dict[str, Candidate]:
    if learning.features not in ("auto", *_FAMILIES):
        raise SettingError(
            f"{learning.features} features are for aircraft; with states, use linear or radial"
        )
    families = _FAMILIES if learning.features == "auto" else (learning.features,)
    if not learning.guards:
        return {}
    if fitter is not None:
        return {"custom": cross_validated(fitter)}
    if switched.guard_method == "soft":
        return {family: partial(tuned_fitter, family=family) for family in families}
    return {
        f"{family} SVM": cross_validated(SvmFitter(family == "radial", switched.svm_penalty))
        for family in families
    }


def _with_guards(
    em: Em,
    fit: Fit[Iterate, None],
    candidates: dict[str, Candidate],
    max_iterations: int,
    stages: _Stages,
) -> tuple[Fit[Iterate, None], list[Choice]]:
    """Choose each mode's fitter, and run EM with them."""
    inherited = fit.parameters.guards
    choices: list[Choice] = []
    for _ in range(_ROUNDS if candidates else 0):
        before, choices, guards = fit.parameters, [], []
        stages.name = "choosing guards"
        stages.tick()
        for seen in em.evidence(before, visits=True):
            choice = choose(seen, candidates)
            kept = seen.previous if seen.previous is inherited[seen.mode] else None
            # To a guard that came with a warm start, all of these data are held out.
            if kept and (gain := float(seen.gains(kept).sum())) > choice.gain - _BENEFIT_OF_DOUBT:
                choice = Choice(None, "inherited", gain)
            else:
                kept = choice.fitter(replace(seen, previous=None)) if choice.fitter else None
            choices.append(choice)
            guards.append(kept)
            stages.tick()
        if any(guards) or any(before.guards):
            stages.name, fitters = "fitting guards", [choice.fitter for choice in choices]
            fit = em.run(replace(before, guards=tuple(guards)), max_iterations, fitters)
        moved = np.abs(fit.parameters.posterior.smoothed - before.posterior.smoothed).sum()
        if moved < _SETTLED * before.posterior.turnover.sum() + 1e-9:
            break  # else guards have sharpened the posterior, and the choice may now differ
    return fit, choices


def _switches(seen: GuardEvidence) -> float:
    return float(seen.counts.sum() - seen.counts[:, seen.mode].sum())


def _provenance(em: Em, fit: Fit[Iterate, None], choices: list[Choice]) -> dict[str, Any]:
    iterate = fit.parameters
    evidence = em.evidence(iterate)
    families = sorted({choice.family for choice in choices if choice.family})
    provenance = {
        "outcome": fit.outcome.value,
        "samples": len(em.steps) + int(em.steps.starts.sum()),
        "log_likelihood": iterate.posterior.log_evidence,
        "mode_shares": dict(
            zip(iterate.names, (iterate.masses / len(em.steps)).tolist(), strict=True)
        ),
        "switch_points": switch_points(evidence),
    }
    if families:
        gain = sum(choice.gain for choice in choices) / max(sum(map(_switches, evidence)), 1)
        provenance |= {"features": " and ".join(families), "held_out_gain": gain}
    elif choices and len(choices) > 1 and not any(iterate.guards):
        _notes.info("no guard predicted held-out switches, so the modes switch at fixed chances")
    return provenance


def _warn_of_doubts(fit: Fit[Iterate, None]) -> None:
    iterate = fit.parameters
    if fit.outcome is not Outcome.CONVERGED:
        _notes.warning(
            "the fit has not converged (%s); the best iterate is kept", fit.outcome.value
        )
    if glitches := round(len(iterate.steps) - iterate.weights.sum()):
        _notes.warning("steps that fit no mode, and were taken for glitches: %d", glitches)
    for name, mass in zip(iterate.names, iterate.masses, strict=True):
        if mass < iterate.steps.dynamics.fewest_steps:
            _notes.warning("%s has only %.0f steps, so it keeps its first equations", name, mass)


class _Stages:
    """Reports a fit of unknown length, at each iteration, as a share that creeps towards 1."""

    def __init__(self, progress: Progress) -> None:
        self._progress, self.name, self._ticks = progress, "finding modes", 0

    def tick(self) -> None:
        self._ticks += 1
        self._progress(self.name, -math.expm1(-self._ticks / 200))
