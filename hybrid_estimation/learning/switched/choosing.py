"""Which guard each mode gets, if any: the simplest that predicts stays it was not fitted to."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from hybrid_estimation.automaton.guards import check_guard
from hybrid_estimation.flight.arrays import Floats
from hybrid_estimation.learning.switched.evidence import GuardEvidence, GuardFitter

Candidate = Callable[[GuardEvidence], tuple[GuardFitter, Floats] | None]
"""Gives a fitter, and each row's held-out gain in nats over no guard."""

_FOLDS = 4
_LEAST_GAIN = 2.0  # nats
_LEAST_SHARE = 0.05  # of a simpler guard's gain, which an engineer can read more easily
_STANDARD_ERRORS = 2.0


@dataclass(frozen=True)
class Choice:
    """The winner for one mode."""

    fitter: GuardFitter | None = None
    family: str = ""
    gain: float = 0.0  # nats, held out


def choose(evidence: GuardEvidence, candidates: Mapping[str, Candidate]) -> Choice:
    """Each candidate, simplest first, must clearly beat the best so far."""
    best, bar = Choice(), np.zeros(len(evidence.visits))
    visits = np.unique(evidence.visits, return_inverse=True)[1]
    for family, candidate in candidates.items() if len(visits) and visits.max() else ():
        tried = candidate(replace(evidence, previous=None))
        if tried is not None and np.isfinite(tried[1]).all():
            lead = np.bincount(visits, tried[1] - bar)
            doubt = _STANDARD_ERRORS * lead.std() * math.sqrt(len(lead))
            if lead.sum() > max(_LEAST_GAIN, doubt, _LEAST_SHARE * best.gain):
                best, bar = Choice(tried[0], family, float(tried[1].sum())), tried[1]
    return best


def cross_validated(fitter: GuardFitter) -> Candidate:
    """Any fitter as a candidate."""

    def candidate(evidence: GuardEvidence) -> tuple[GuardFitter, Floats]:
        folds = np.unique(evidence.visits, return_inverse=True)[1] % _FOLDS
        gains = np.zeros(len(folds))
        for fold in np.unique(folds):
            held, guard = evidence.rows(folds == fold), fitter(evidence.rows(folds != fold))
            check_guard(guard, held.modes[held.mode], held.modes, held.names)
            gains[folds == fold] = held.gains(guard)
        return fitter, gains

    return candidate
