"""Soft guards: hazards fitted to ξ itself, with no labels in between."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from hybrid_estimation.automaton.checks import as_matrix, as_row
from hybrid_estimation.automaton.guards import HazardGuard, LinearTerm, RadialTerm, Term
from hybrid_estimation.flight.arrays import Floats
from hybrid_estimation.learning.hazards import Examples, HazardProblem
from hybrid_estimation.learning.switched.evidence import FLOOR, GuardEvidence

_PENALTIES = (10.0, 1.0, 0.1, 0.01, 1e-3, 1e-4, 1e-5, 1e-6)
_FEWEST_SWITCHES = 0.5  # to a mode, for a guard to have a say in it
_CENTRES = 8  # where switches happen, and as many again where time is spent


@dataclass(frozen=True)
class SoftFitter:
    """Fits the weights of fixed terms, under a fixed penalty."""

    terms: tuple[Term, ...]
    targets: tuple[int, ...]
    penalty: float

    def __call__(self, evidence: GuardEvidence) -> HazardGuard:
        names, previous = tuple(evidence.modes[k] for k in self.targets), evidence.previous
        problem = _problem(evidence, self.terms, self.targets)
        start = problem.unguarded
        if isinstance(previous, HazardGuard) and previous.targets == names:
            start = problem.weights_of(previous)
        return problem.guard(problem.fit(self.penalty, start, floor=FLOOR), names, FLOOR)


def tuned_fitter(evidence: GuardEvidence, family: str) -> tuple[SoftFitter, Floats] | None:
    """The family's fitter with its best penalty, and each row's held-out gain over no guard."""
    switches = evidence.counts.sum(axis=0)
    targets = tuple(
        k for k, n in enumerate(switches) if k != evidence.mode and n > _FEWEST_SWITCHES
    )
    spread = evidence.spreads()[1]
    used = np.flatnonzero(spread)
    if not (targets and len(used)):
        return None
    names = tuple(evidence.names[k] for k in used)
    terms: tuple[Term, ...] = (LinearTerm(names),)
    if family == "radial":
        points, counts = evidence.features[:, used] / spread[used], evidence.counts
        chosen = _spread_out(points, [counts[:, targets].sum(axis=1), counts.sum(axis=1)])
        widths = spread[used] * 0.6 * math.sqrt(len(used))
        terms += (RadialTerm(names, as_matrix(points[chosen] * spread[used]), as_row(widths)),)
    penalty, gains = _problem(evidence, terms, targets).held_out(_PENALTIES, FLOOR)
    return SoftFitter(terms, targets, penalty), gains


def _problem(
    evidence: GuardEvidence, terms: tuple[Term, ...], targets: tuple[int, ...]
) -> HazardProblem:
    counts, periods = evidence.counts, np.full(len(evidence.weights), evidence.period)
    examples = Examples(
        evidence.features, periods, counts[:, evidence.mode], counts[:, targets], evidence.visits
    )
    return HazardProblem(terms, evidence.names, examples)


def _spread_out(points: Floats, masses: list[Floats]) -> list[int]:
    """For each mass in turn, heavy points that lie far from those chosen so far."""
    chosen, nearest = [], np.full(len(points), 1e6)
    for mass in masses:
        for _ in range(_CENTRES):
            best = int(np.argmax(np.minimum(mass, 1) * nearest))
            if nearest[best] > 0.05:
                chosen.append(best)
                nearest = np.minimum(nearest, ((points - points[best]) ** 2).sum(axis=1))
    return chosen
