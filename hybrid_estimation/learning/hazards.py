"""Soft guards: penalised logistic hazards, fitted to expected switch counts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag, cho_factor, cho_solve
from scipy.special import expit

from hybrid_estimation.automaton.checks import as_row
from hybrid_estimation.automaton.guards import (
    BumpTerm,
    HazardGuard,
    LinearTerm,
    Term,
    basis,
    with_weights,
)
from hybrid_estimation.flight.arrays import Floats, Ints

_BIAS_PENALTY = 1e-4
_LEVEL_SHARE = 0.1  # of a bump's penalty that is on its height; the rest is on its slope
_LEADING_SHARE = 1e-3  # of the penalty, on a threshold that curves follow: it needs large weights
_MAX_NEWTON_STEPS = 40
_NEWTON_TOLERANCE = 0.01  # nats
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
    penalty matrix on the leading weights, in their features' own units.
    """

    def __init__(
        self,
        terms: Sequence[Term],
        names: Sequence[str],
        examples: Examples,
        prior: Floats | None = None,
    ) -> None:
        self.terms, self.examples = tuple(terms), examples
        values = basis(terms, names, examples.features)
        mass = examples.stayed + examples.switched.sum(axis=1)
        self._centre = np.average(values, axis=0, weights=mass)
        spread = np.sqrt(np.average((values - self._centre) ** 2, axis=0, weights=mass))
        kinds = [isinstance(term, LinearTerm) for term in terms for _ in range(term.size)]
        linear = np.array(kinds, dtype=bool)
        varies = spread > 1e-9 * np.abs(self._centre) + 1e-150
        self._spread = np.where(linear & varies, spread, 1.0)
        self.design = np.column_stack(
            [np.ones(len(values)), (values - self._centre) / self._spread]
        )
        penalties = [_roughness(term) for term in terms]
        if len(terms) > 1 and isinstance(terms[0], LinearTerm):
            penalties[0] *= _LEADING_SHARE
        self._roughness = block_diag(0.0, *penalties)
        self._prior = np.zeros_like(self._roughness)
        if prior is not None:
            leading, spread = slice(1, 1 + len(prior)), self._spread[: len(prior)]
            self._prior[leading, leading] = prior / np.outer(spread, spread)
        self._log_dt = np.log(examples.dt)

    def unguarded(self) -> Floats:
        """The weights that give each exit its mean rate."""
        weights = np.zeros((self.design.shape[1], self.examples.switched.shape[1]))
        exposure = self.examples.stayed @ self.examples.dt
        weights[0] = np.log((self.examples.switched.sum(axis=0) + 1e-3) / (exposure + 1e-9))
        return weights

    def fit(
        self,
        penalty: float,
        start: Floats | None = None,
        rows: Ints | slice = slice(None),
        floor: float = 0.0,
    ) -> Floats:
        """Improve each exit's weights in turn, given the others'. The objective never falls.

        With a floor, the guard is spared what the unguarded rates explain better than the start
        does, so that a stray switch cannot blunt a sharp edge.
        """
        weights = (self.unguarded() if start is None else start).copy()
        design, log_dt = self.design[rows], self._log_dt[rows]
        counts = np.column_stack([self.examples.stayed[rows], self.examples.switched[rows]])
        if floor:
            guarded = (1 - floor) * self._chances(weights, rows)
            counts *= guarded / (guarded + floor * self._chances(self.unguarded(), rows))
        switched, total = counts[:, 1:], counts.sum(axis=1)
        stiffness = self.stiffness(penalty)
        for target in range(weights.shape[1]):
            rivals = np.delete(design @ weights, target, axis=1) + log_dt[:, None]
            offset = log_dt - np.logaddexp.reduce(rivals, axis=1, initial=0.0)
            weights[:, target] = _logistic(
                design, offset, switched[:, target], total, stiffness, weights[:, target]
            )
        return weights

    def stiffness(self, penalty: float) -> Floats:
        """The matrix S of the penalty ½ wᵀ·S·w on each exit's weights."""
        stiffness = penalty * self._roughness + self._prior
        stiffness[0, 0] = min(_BIAS_PENALTY, 0.1 * penalty)
        return stiffness

    def log_likelihoods(
        self, weights: Floats, floor: float, rows: Ints | slice = slice(None)
    ) -> Floats:
        """The expected log chance of what followed each step."""
        counts = np.column_stack([self.examples.stayed[rows], self.examples.switched[rows]])
        chances = (1 - floor) * self._chances(weights, rows) + floor * self._chances(
            self.unguarded(), rows
        )
        return np.sum(counts * np.log(chances + 1e-300), axis=1)

    def held_out(self, penalties: Sequence[float], floor: float) -> tuple[float, Floats]:
        """The best of the falling penalties, and each step's held-out gain over no guard."""
        blocks = np.unique(self.examples.block, return_inverse=True)[1]
        folds = [blocks % _FOLDS == fold for fold in range(min(_FOLDS, blocks.max() + 1))]
        plain = self.log_likelihoods(self.unguarded(), floor)
        best = penalties[0], np.full(len(plain), -np.inf)
        starts = [self.unguarded()] * len(folds)
        for penalty in penalties if len(folds) > 1 else ():
            gains = -plain
            for k, fold in enumerate(folds):
                starts[k] = self.fit(penalty, starts[k], np.flatnonzero(~fold), floor)
                gains[fold] += self.log_likelihoods(starts[k], floor, np.flatnonzero(fold))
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

    def _chances(self, weights: Floats, rows: Ints | slice) -> Floats:
        odds = np.exp(np.minimum(self.design[rows] @ weights + self._log_dt[rows, None], 200))
        return np.column_stack([np.ones(len(odds)), odds]) / (1 + odds.sum(axis=1, keepdims=True))


def _roughness(term: Term) -> Floats:
    level = np.eye(term.size)
    if not isinstance(term, BumpTerm):
        return level
    slope = np.diff(level, axis=0)
    return _LEVEL_SHARE * level + slope.T @ slope


def _logistic(
    design: Floats, offset: Floats, hits: Floats, total: Floats, stiffness: Floats, weights: Floats
) -> Floats:
    """Damped Newton steps. scikit-learn's solvers take neither offsets nor a penalty matrix."""

    def objective(trial: Floats) -> tuple[float, Floats]:
        logit = design @ trial + offset
        normaliser = np.maximum(logit, 0) + np.log1p(np.exp(-np.abs(logit)))
        return hits @ logit - total @ normaliser - 0.5 * trial @ stiffness @ trial, logit

    value, logit = objective(weights)
    for _ in range(_MAX_NEWTON_STEPS):
        chance = expit(logit)
        gradient = design.T @ (hits - total * chance) - stiffness @ weights
        rooted = design * np.sqrt(total * chance * (1 - chance))[:, None]
        factors = cho_factor(rooted.T @ rooted + stiffness, check_finite=False)
        step = cho_solve(factors, gradient, check_finite=False)
        while gradient @ step > _NEWTON_TOLERANCE:
            trial_value, trial_logit = objective(weights + step)
            if trial_value > value:
                weights, value, logit = weights + step, trial_value, trial_logit
                break
            step /= 2
        else:
            break
    return weights
