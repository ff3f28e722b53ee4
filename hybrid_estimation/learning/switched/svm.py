"""The paper's hard guards: scikit-learn's multi-class SVM, exported so that kernels evaluate it."""

from __future__ import annotations

import itertools
import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from hybrid_estimation.automaton.checks import as_matrix, as_row
from hybrid_estimation.automaton.guards import LinearTerm, RadialTerm, Term, VoteGuard
from hybrid_estimation.flight.arrays import Floats
from hybrid_estimation.learning.switched.evidence import GuardEvidence

_MOST_SOLVER_STEPS = 30_000  # on classes that overlap, a high penalty would take minutes


@dataclass(frozen=True)
class SvmFitter:
    """Fits a linear or a radial (RBF) SVM to the labels of equation (25)."""

    radial: bool = False
    penalty: float = 1000.0  # scikit-learn's C

    def __call__(self, evidence: GuardEvidence) -> VoteGuard | None:
        # scikit-learn takes a second to import, and soft guards do not need it.
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.svm import SVC

        sure = evidence.confident()
        labels = sure.labels()
        if len(np.unique(labels)) < 2:
            return None
        centre, spread = sure.spreads()
        used = np.flatnonzero(spread)
        if not len(used):
            return None
        centre, spread = centre[used], spread[used]
        kernel = "rbf" if self.radial else "linear"
        svm = SVC(C=self.penalty, kernel=kernel, gamma=1 / len(used), max_iter=_MOST_SOLVER_STEPS)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # the objective judges the result
            svm.fit((sure.features[:, used] - centre) / spread, labels, sure.weights)
        bias, term = export_svm(svm, tuple(evidence.names[k] for k in used), centre, spread)
        contests = list(itertools.combinations(svm.classes_.tolist(), 2))
        return evidence.vote_guard(bias, [term], contests)


def export_svm(
    svm: Any, names: tuple[str, ...], centre: Floats, spread: Floats
) -> tuple[Floats, Term]:
    """An SVC of standardised features as a score per pair of classes, positive for the first."""
    classes = len(svm.classes_)
    owner = np.repeat(np.arange(classes), svm.n_support_)
    duals = np.column_stack(
        [
            svm.dual_coef_[second - 1] * (owner == first)
            + svm.dual_coef_[first] * (owner == second)
            for first, second in itertools.combinations(range(classes), 2)
        ]
    )
    sign = -1 if classes == 2 else 1  # scikit-learn turns libsvm's scores round for two classes
    duals, bias = sign * duals, sign * svm.intercept_
    if svm.kernel == "linear":
        slopes = svm.support_vectors_.T @ duals / spread[:, None]
        return bias - centre @ slopes, LinearTerm(names, as_matrix(slopes))
    centres, widths = svm.support_vectors_ * spread + centre, spread / math.sqrt(2 * svm.gamma)
    return bias, RadialTerm(names, as_matrix(centres), as_row(widths), as_matrix(duals))
