"""Soft guards: penalised logistic hazards, fitted to expected switch counts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hybrid_estimation.automaton.checks import as_row
from hybrid_estimation.automaton.guards import (
    BumpTerm,
    HazardGuard,
    LinearTerm,
    Term,
    basis,
    with_weights,
)
from hybrid_estimation.flight.arrays import Bools, Floats, Ints
from hybrid_estimation.kernels.logistic import BLOCK, fit_logistic

_BIAS_PENALTY = 1e-4
_LEVEL_SHARE = 0.1  # of a bump's penalty that is on its height; the rest is on its slope
_LEADING_SHARE = 1e-3  # of the penalty, on a threshold that curves follow: it needs large weights
_FOLDS = 4


@dataclass(frozen=True)
class Examples:
    """Steps that began in one mode: what a guard saw, and what followed."""

    features: Floats  # (n, features)
    dt: Floats  # (n,) s
    stayed: Floats  # (n,) expected count
    switched: Floats  # (n, targets) expected counts
    block: Ints  # (n,) steps of a block are held out together

    def __getitem__(self, rows: Ints | slice) -> Examples:
        return Examples(*(column[rows] for column in vars(self).values()))

    def __len__(self) -> int:
        return len(self.dt)


class HazardProblem:
    """The fit of one mode's exits over one set of terms.

    Weights have one column per target, and a row for the bias and for each basis function. Linear
    terms are standardised here, so that a penalty means the same in any unit. ``prior`` is a fixed
    penalty matrix on the leading weights, in their features' own units. ``unguarded`` are the
    weights that give each exit its mean rate.
    """

    def __init__(
        self,
        terms: Sequence[Term],
        names: Sequence[str],
        examples: Examples,
        prior: Floats | None = None,
    ) -> None:
        self.terms, self._rows, self._blocks = tuple(terms), len(examples), examples.block
        values = np.ascontiguousarray(basis(terms, names, examples.features).T)
        # Steps run along the last axis, padded to the kernel's blocks with steps of no weight.
        self._counts = _padded(np.vstack([examples.stayed, examples.switched.T]))
        self._log_dt = _padded(np.log(examples.dt))
        shares = self._counts.sum(axis=0)[: self._rows] / self._counts.sum()
        self._centre = values @ shares
        values -= self._centre[:, None]
        spread = np.sqrt(values**2 @ shares)
        kinds = [isinstance(term, LinearTerm) for term in terms for _ in range(term.size)]
        varies = spread > 1e-9 * np.abs(self._centre) + 1e-150
        self._spread = np.where(np.array(kinds, dtype=bool) & varies, spread, 1.0)
        self._design = _padded(np.vstack([np.ones(self._rows), values / self._spread[:, None]]))
        self._roughness = _roughness(terms)
        self._prior = np.zeros_like(self._roughness)
        if prior is not None:
            leading, spread = slice(1, 1 + len(prior)), self._spread[: len(prior)]
            self._prior[leading, leading] = prior / np.outer(spread, spread)
        self.unguarded = np.zeros((len(self._design), len(self._counts) - 1))
        exposure = examples.stayed @ examples.dt
        self.unguarded[0] = np.log((self._counts[1:].sum(axis=1) + 1e-3) / (exposure + 1e-9))
        self._plain_chances = self._chances(self.unguarded)

    def fit(
        self, penalty: float, start: Floats, floor: float = 0.0, rows: Bools | None = None
    ) -> Floats:
        """Improve each exit's weights in turn, given the others'. The objective never falls.

        With a floor, the guard is spared what the unguarded rates explain better than the start
        does, so that a stray switch cannot blunt a sharp edge.
        """
        weights, counts = start.copy(), self._counts
        if rows is not None:
            counts = counts * _padded(rows)
        if floor:
            guarded = (1 - floor) * self._chances(weights)
            counts = counts * guarded / (guarded + floor * self._plain_chances)
        trials = counts.sum(axis=0)
        stiffness = penalty * self._roughness + self._prior
        stiffness[0, 0] = min(_BIAS_PENALTY, 0.1 * penalty)
        for target, hits in enumerate(counts[1:]):
            rivals = self._odds(weights[:, np.arange(weights.shape[1]) != target])
            offset = self._log_dt - np.log(rivals.sum(axis=0))
            weights[:, target] = fit_logistic(
                self._design, offset, hits, trials, stiffness, weights[:, target]
            )
        return weights

    def log_likelihoods(self, weights: Floats, floor: float) -> Floats:
        """The expected log chance of what followed each step."""
        chances = (1 - floor) * self._chances(weights) + floor * self._plain_chances
        return np.sum(self._counts * np.log(chances + 1e-300), axis=0)[: self._rows]

    def held_out(self, penalties: Sequence[float], floor: float) -> tuple[float, Floats]:
        """The best of the falling penalties, and each step's held-out gain over no guard."""
        blocks = np.unique(self._blocks, return_inverse=True)[1]
        folds = [blocks % _FOLDS == fold for fold in range(min(_FOLDS, blocks.max() + 1))]
        plain = self.log_likelihoods(self.unguarded, floor)
        best = penalties[0], np.full(len(plain), -np.inf)
        starts = [self.unguarded] * len(folds)
        for penalty in penalties if len(folds) > 1 else ():
            gains = -plain
            for k, fold in enumerate(folds):
                starts[k] = self.fit(penalty, starts[k], floor, ~fold)
                gains[fold] += self.log_likelihoods(starts[k], floor)[fold]
            if gains.sum() <= best[1].sum():
                break
            best = penalty, gains
        return best

    def guard(self, weights: Floats, targets: Sequence[str], floor: float) -> HazardGuard:
        """The guard that the weights stand for, in the features' own units."""
        slopes = weights[1:] / self._spread[:, None]
        bias = as_row(weights[0] - self._centre @ slopes)
        return HazardGuard(bias, with_weights(self.terms, slopes), tuple(targets), floor)

    def weights_of(self, guard: HazardGuard) -> Floats:
        """The inverse of :meth:`guard`, for a guard with these terms."""
        slopes = np.vstack([term.weights for term in guard.terms])
        return np.vstack([guard.bias + self._centre @ slopes, slopes * self._spread[:, None]])

    def _odds(self, weights: Floats) -> Floats:
        """Of staying, which are 1, and then of each exit."""
        odds = np.ones((1 + weights.shape[1], len(self._log_dt)))
        logits = weights.T @ self._design + self._log_dt
        np.exp(np.clip(logits, -200, 200, out=logits), out=odds[1:])
        return odds

    def _chances(self, weights: Floats) -> Floats:
        odds = self._odds(weights)
        return odds / odds.sum(axis=0)


def _padded(values: Floats | Bools) -> Floats:
    rows = values.shape[-1]
    padded = np.zeros((*values.shape[:-1], rows + -rows % BLOCK))
    padded[..., :rows] = values
    return padded


def _roughness(terms: Sequence[Term]) -> Floats:
    """The matrix S of the penalty ½ wᵀ·S·w on an exit's weights, with none on its bias."""
    ends = np.cumsum([1, *(term.size for term in terms)])
    roughness = np.zeros((ends[-1], ends[-1]))
    for term, end in zip(terms, ends[1:], strict=True):
        own = np.eye(term.size)
        if isinstance(term, BumpTerm):
            slope = np.diff(own, axis=0)
            own = _LEVEL_SHARE * own + slope.T @ slope
        elif isinstance(term, LinearTerm) and term is terms[0] and len(terms) > 1:
            own *= _LEADING_SHARE
        roughness[end - term.size : end, end - term.size : end] = own
    return roughness
