"""Which guard each mode gets, by held-out score, and its fit to the E-step's switches."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hybrid_estimation.automaton.aircraft import FEATURES, Automaton, Scale
from hybrid_estimation.automaton.guards import Term
from hybrid_estimation.flight.arrays import Floats, Ints
from hybrid_estimation.learning.examples import joined
from hybrid_estimation.learning.families import FRAME_FREE, mirrored, terms_of
from hybrid_estimation.learning.hazards import Examples, HazardProblem
from hybrid_estimation.learning.modes import mirrors, mode_groups
from hybrid_estimation.settings.learning import FEATURE_FAMILIES, LearningSettings

FLOOR = 0.01
_PENALTIES = (3.0, 0.3, 0.03, 0.003, 0.0003)
_FEWEST_SWITCHES = 1.5  # expected, for an exit to get a guard
_LEAST_GAIN = 3.0  # nats
_STANDARD_ERRORS = 1.0  # by which a guard must beat having none


@dataclass(frozen=True)
class Choice:
    """How one mode's guard is fitted."""

    family: str
    terms: tuple[Term, ...]
    penalty: float
    gain: float  # held-out nats over no guard


def choose_guards(
    automaton: Automaton, examples: Sequence[Examples], scale: Scale, settings: LearningSettings
) -> list[Choice | None]:
    """For each mode, the family and penalty that best predict held-out switches, if any does."""
    chosen: list[Choice | None] = [None] * len(automaton.modes)
    families = FEATURE_FAMILIES if settings.features == "auto" else (settings.features,)
    for group in mode_groups(automaton) if settings.guards else ():
        best = 0.0
        for family in families:
            trials = [
                _trial(automaton, examples, scale, family, settings.seed, mode)
                for mode in group[: 1 if _pooled(automaton, family) else 2]
            ]
            scored = [trial for trial in trials if trial is not None]
            if not scored:
                continue
            gains = np.concatenate([gains for _, gains in scored])
            error = (
                math.sqrt(len(gains)) * float(np.std(gains))
                if np.isfinite(gains).all()
                else math.inf
            )
            if gains.sum() > max(best, _LEAST_GAIN, _STANDARD_ERRORS * error):
                best = gains.sum()
                for position, mode in enumerate(group):
                    trial = trials[position % len(trials)]
                    chosen[mode] = replace(trial[0], gain=best / len(group)) if trial else None
    return chosen


def fit_guards(
    automaton: Automaton, examples: Sequence[Examples], choices: Sequence[Choice | None]
) -> Automaton:
    """The automaton with a newly fitted guard for each mode that has a choice."""
    modes = list(automaton.modes)
    for index, choice in enumerate(choices):
        if choice:
            steps, targets = _exits(_steps_for(automaton, examples, choice.family, index))
            if len(targets):
                problem = HazardProblem(choice.terms, FEATURES, steps)
                weights = problem.fit(choice.penalty, problem.fit(choice.penalty))
                guard = problem.guard(weights, [automaton.names[k] for k in targets], FLOOR)
                modes[index] = replace(modes[index], guard=guard)
    return replace(automaton, modes=tuple(modes))


def _pooled(automaton: Automaton, family: str) -> bool:
    return family in FRAME_FREE and mirrors(automaton) is not None


def _steps_for(
    automaton: Automaton, examples: Sequence[Examples], family: str, mode: int
) -> Examples:
    """The mode's own steps, then its mirror image's where the family allows."""
    images = mirrors(automaton)
    if images is None or family not in FRAME_FREE:
        return examples[mode]
    return joined([examples[mode], mirrored(examples[images[mode]], images)])


def _exits(examples: Examples) -> tuple[Examples, Ints]:
    """The steps with only the exits that were seen often enough, and which those are."""
    targets = np.flatnonzero(examples.switched.sum(axis=0) >= _FEWEST_SWITCHES)
    return replace(examples, switched=examples.switched[:, targets]), targets


def _trial(
    automaton: Automaton,
    examples: Sequence[Examples],
    scale: Scale,
    family: str,
    seed: int,
    mode: int,
) -> tuple[Choice, Floats] | None:
    """The family's best penalty, and its held-out gain in each block of real steps."""
    steps, targets = _exits(_steps_for(automaton, examples, family, mode))
    if not len(targets):
        return None
    terms = tuple(terms_of(family, automaton.modes[mode], scale, steps, seed))
    problem = HazardProblem(terms, FEATURES, steps)
    penalty, gains = problem.held_out(_PENALTIES, FLOOR)
    if _pooled(automaton, family) and not automaton.modes[mode].side:
        # A mode that is its own mirror image has each step twice, and its own rates to beat.
        real = len(examples[mode])
        own = HazardProblem((), FEATURES, steps[np.arange(real)])
        gains = (gains + problem.log_likelihoods(problem.unguarded(), FLOOR))[:real]
        gains, steps = gains - own.log_likelihoods(own.unguarded(), FLOOR), own.examples
    by_block = np.bincount(np.unique(steps.block, return_inverse=True)[1], gains)
    return Choice(family, terms, penalty, float(gains.sum())), by_block.astype(np.float64)
