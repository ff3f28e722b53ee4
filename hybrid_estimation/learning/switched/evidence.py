"""What a guard fitter is given. A fitter is any function from this to a guard, or to None."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from hybrid_estimation.automaton.checks import as_matrix, as_row
from hybrid_estimation.automaton.guards import Guard, Term, VoteGuard, check_guard
from hybrid_estimation.flight.arrays import Bools, Floats, Ints

FLOOR = 0.01  # the share of a guard's chances that stays unguarded, so that none is zero
_OBEDIENCE = 0.9  # before any table is known, the chance of going where the guard says


@dataclass(frozen=True)
class GuardEvidence:
    """The steps on which the system may have been in one mode, and where it went next."""

    mode: int
    modes: tuple[str, ...]
    names: tuple[str, ...]  # of the features: the states, then the inputs
    period: float  # s
    unguarded: Floats  # (modes,) this mode's row of the transition matrix
    previous: Guard | None  # the guard of the last iteration
    features: Floats  # (rows, features), in their own units
    pairs: Floats  # (rows, modes) ξ: the chance of being in this mode, and then in each mode
    weights: Floats  # (rows,) the steps that a row stands for, as long logs are thinned
    visits: Ints  # (rows,) the number of the stay in this mode that a row belongs to

    @property
    def counts(self) -> Floats:
        """The expected number of steps from each row to each mode."""
        return self.pairs * self.weights[:, None]

    def rows(self, chosen: Bools) -> GuardEvidence:
        """The evidence of some rows only."""
        columns = ("features", "pairs", "weights", "visits")
        return replace(self, **{name: getattr(self, name)[chosen] for name in columns})

    def confident(self) -> GuardEvidence:
        """The rows that are more likely in this mode than not. The labels of the rest are noise."""
        return self.rows(self.pairs.sum(axis=1) > 0.5)

    def spreads(self) -> tuple[Floats, Floats]:
        """Each feature's mean in this mode, and its standard deviation: 0 if it is constant."""
        shares = self.counts.sum(axis=1)
        centre = shares @ self.features / shares.sum()
        spread = np.sqrt(shares @ (self.features - centre) ** 2 / shares.sum())
        return centre, np.where(spread > 1e-9 * np.abs(centre) + 1e-14, spread, 0.0)

    def chances(self, guard: Guard | None) -> Floats:
        """The chance that a guard gives each next mode, at each row."""
        if guard is None:
            return np.broadcast_to(self.unguarded, self.pairs.shape)
        compiled = guard.compiled(self.names, self.modes)
        return compiled.chances(self.mode, self.features, self.period, self.unguarded)

    def gains(self, guard: Guard | None) -> Floats:
        """The nats by which a guard predicts each row better than having none."""
        odds = np.maximum(self.chances(guard), 1e-300) / self.unguarded
        return (self.counts * np.log(odds)).sum(axis=1)

    def labels(self) -> Ints:
        """Equation (25): the vote that would make each row's outcome likeliest."""
        table = self.previous.table if isinstance(self.previous, VoteGuard) else self._obedient()
        return np.argmax(self.pairs @ np.log(np.maximum(table, 1e-300)).T, axis=1)

    def vote_guard(
        self, bias: ArrayLike, terms: Sequence[Term], contests: Sequence[tuple[int, int]]
    ) -> VoteGuard:
        """A classifier's scores as a guard, with the table of equation (23)."""
        named = tuple((self.modes[first], self.modes[second]) for first, second in contests)
        frozen = tuple(replace(term, weights=as_matrix(term.weights)) for term in terms)
        voter = VoteGuard(as_row(bias), frozen, named, as_matrix(np.eye(len(self.modes))))
        check_guard(voter, self.modes[self.mode], self.modes, self.names)
        tallies = self.chances(voter).T @ self.counts + 0.01 * self._obedient()
        table = (1 - FLOOR) * tallies / tallies.sum(axis=1, keepdims=True) + FLOOR * self.unguarded
        return replace(voter, table=as_matrix(table))

    def _obedient(self) -> Floats:
        return _OBEDIENCE * np.eye(len(self.modes)) + (1 - _OBEDIENCE) / len(self.modes)


GuardFitter = Callable[[GuardEvidence], Guard | None]
