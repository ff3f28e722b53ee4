"""Which guard each mode gets, by held-out score, and its fit to the E-step's switches."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hybrid_estimation.automaton.aircraft import FEATURES, Automaton, Scale
from hybrid_estimation.automaton.guards import LinearTerm, Term
from hybrid_estimation.flight.arrays import Floats, Ints
from hybrid_estimation.learning.examples import joined
from hybrid_estimation.learning.families import FRAME_FREE, forms_of, mirrored, prior_of
from hybrid_estimation.learning.hazards import Examples, HazardProblem
from hybrid_estimation.learning.modes import mirrors, mode_groups
from hybrid_estimation.settings.learning import FEATURE_FAMILIES, LearningSettings

_FLOOR = 0.001  # small, since the tracker's own doubt in the guards allows for surprises
_STRAY_SHARE = 0.05  # of switches, that a fit may put down to chance
_PENALTIES = (3.0, 1.0, 0.3, 0.1, 0.03, 0.01, 0.003)
_LINEAR_PENALTIES = (0.1, 1e-3, 1e-4, 1e-5)  # a sharp edge to a wide field needs large weights
_FIT_ROUNDS = 4
_FEWEST_SWITCHES = 1.5  # expected, for an exit to get a guard
_LEAST_GAIN = 3.0  # nats
_STANDARD_ERRORS = 0.5  # by which a guard must beat having none
_RUNS = 12
# What a held-out gain is worth, by family and by whether the guard is a plain threshold. Thresholds
# are the easiest to trust, and curves that know nothing of the legs carry over worst to new flying.
# An edge with curves also sees a flight's first turn coming, which the legs alone cannot.
_CREDIT = {
    ("dwell", True): 1.1,
    ("linear", True): 1.05,
    ("reversal", False): 1.0,
    ("linear", False): 1.3,
    ("dwell", False): 0.7,
    ("radial", False): 0.7,
}
_PLACED_TURN_CREDIT = 0.8  # a turn seldom ends because of where it is


@dataclass(frozen=True)
class Choice:
    """How one mode's guard is fitted, and its held-out nats over none, by block of flight."""

    family: str
    terms: tuple[Term, ...]
    prior: Floats | None
    penalty: float
    gains: Floats


def choose_guards(
    automaton: Automaton, examples: Sequence[Examples], scale: Scale, settings: LearningSettings
) -> list[Choice | None]:
    """For each mode, the terms and penalty that best predict held-out switches, if any do.

    Mirror images get the same family. A frame-free family is tried once, on the steps of both.
    """
    chosen: list[Choice | None] = [None] * len(automaton.modes)
    families = FEATURE_FAMILIES if settings.features == "auto" else (settings.features,)
    for group in mode_groups(automaton) if settings.guards else ():
        best = _LEAST_GAIN
        for family in families:
            tried = group[:1] if _pooled(automaton, family) else group
            trials = {
                mode: list(_trials(automaton, examples, scale, family, settings.seed, mode))
                for mode in tried
            }
            trials = {mode: forms for mode, forms in trials.items() if forms}
            for form in zip(*trials.values(), strict=True):
                merit = _merit(form)
                if family not in FRAME_FREE and automaton.modes[group[0]].side:
                    merit *= _PLACED_TURN_CREDIT
                if merit > best:
                    best, by_mode = merit, dict(zip(trials, form, strict=True))
                    for mode in group:
                        shared = replace(form[0], gains=np.zeros(0)) if mode not in tried else None
                        chosen[mode] = by_mode.get(mode, shared)
    return chosen


def fit_guards(
    automaton: Automaton, examples: Sequence[Examples], choices: Sequence[Choice | None]
) -> Automaton:
    """The automaton with a newly fitted guard for each mode that has a choice."""
    modes = list(automaton.modes)
    for index, choice in enumerate(choices):
        if choice:
            steps, targets = _exits(automaton, examples, choice.family, index)
            if len(targets):
                problem = HazardProblem(choice.terms, FEATURES, steps, choice.prior)
                weights = problem.unguarded
                for _ in range(_FIT_ROUNDS):
                    weights = problem.fit(choice.penalty, weights, floor=_STRAY_SHARE)
                guard = problem.guard(weights, [automaton.names[k] for k in targets], _FLOOR)
                modes[index] = replace(modes[index], guard=guard)
    return replace(automaton, modes=tuple(modes))


def _merit(choices: Sequence[Choice]) -> float:
    """The held-out gain, or 0 if it could be luck."""
    gains = np.concatenate([choice.gains for choice in choices])
    if not np.isfinite(gains).all():
        return 0.0
    if gains.sum() < _STANDARD_ERRORS * math.sqrt(len(gains)) * gains.std():
        return 0.0
    return float(gains.sum()) * _CREDIT[choices[0].family, _is_threshold(choices[0].terms)]


def _is_threshold(terms: Sequence[Term]) -> bool:
    return all(isinstance(term, LinearTerm) for term in terms)


def _pooled(automaton: Automaton, family: str) -> bool:
    return family in FRAME_FREE and mirrors(automaton) is not None


def _exits(
    automaton: Automaton, examples: Sequence[Examples], family: str, mode: int
) -> tuple[Examples, Ints]:
    """The mode's steps with only the exits that were seen often enough, and which those are.

    Its mirror image's steps follow its own, where the family allows.
    """
    steps, images = examples[mode], mirrors(automaton)
    if images and family in FRAME_FREE:
        steps = joined([steps, mirrored(examples[images[mode]], images)])
    targets = np.flatnonzero(steps.switched.sum(axis=0) >= _FEWEST_SWITCHES)
    return replace(steps, switched=steps.switched[:, targets]), targets


def _trials(
    automaton: Automaton,
    examples: Sequence[Examples],
    scale: Scale,
    family: str,
    seed: int,
    mode: int,
) -> Iterator[Choice]:
    """Each of the family's forms, at its best penalty."""
    steps, targets = _exits(automaton, examples, family, mode)
    if not len(targets):
        return
    own_image = _pooled(automaton, family) and not automaton.modes[mode].side
    real = steps[: len(examples[mode])] if own_image else steps
    blocks = np.unique(real.block, return_inverse=True)[1]
    steps = replace(steps, block=_runs(steps))
    prior = prior_of(family, automaton.modes[mode], scale)
    for terms in forms_of(family, automaton.modes[mode], scale, automaton.wind > 0, steps, seed):
        problem = HazardProblem(terms, FEATURES, steps, prior)
        penalty, gains = problem.held_out(
            _LINEAR_PENALTIES if _is_threshold(terms) else _PENALTIES, _STRAY_SHARE
        )
        if own_image:  # it has each step twice, and its own rates to beat
            scores = (gains + _plain_scores(problem))[: len(real)]
            gains = scores - _plain_scores(HazardProblem((), FEATURES, real))
        yield Choice(
            family, tuple(terms), prior, penalty, np.bincount(blocks, gains).astype(np.float64)
        )


def _runs(steps: Examples) -> Ints:
    """Runs of blocks with about equal numbers of switches, to be held out whole.

    A guard is used on later flying. Holding out scattered blocks would flatter one that has only
    memorised the neighbouring legs.
    """
    blocks = np.unique(steps.block, return_inverse=True)[1]
    switches = np.bincount(blocks, steps.switched.sum(axis=1))
    runs = _RUNS * (np.cumsum(switches) - switches / 2) / (switches.sum() + 1e-9)
    return runs.astype(np.int64)[blocks]


def _plain_scores(problem: HazardProblem) -> Floats:
    return problem.log_likelihoods(problem.unguarded, _STRAY_SHARE)
