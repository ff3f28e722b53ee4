"""The forms that a guard can take. Any fitter exports to these, and the kernels evaluate them.

A guard belongs to one mode. It computes scores: a bias plus terms over named features, where each
term's ``weights`` has one row per basis function and one column per score.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from hybrid_estimation.automaton.checks import (
    LARGEST_NUMBER,
    Matrix,
    Row,
    as_matrix,
    require,
    require_chances,
    require_matrix,
    require_range,
)
from hybrid_estimation.flight.arrays import Floats
from hybrid_estimation.kernels import guards as kernel


@dataclass(frozen=True)
class LinearTerm:
    """The features themselves, in their own units."""

    kind: ClassVar[str] = "linear"
    features: tuple[str, ...]
    weights: Matrix = ()

    @property
    def size(self) -> int:
        """The number of basis functions."""
        return len(self.features)

    def add_to(self, guard: kernel.Guard, columns: Sequence[int]) -> None:
        """Hand this term to the kernel, given where its features stand."""
        guard.add_linear(columns, self.weights)


@dataclass(frozen=True)
class RadialTerm:
    """One bell, exp(-½ Σ ((feature - centre) / width)²), about each centre."""

    kind: ClassVar[str] = "radial"
    features: tuple[str, ...]
    centres: Matrix
    widths: Row
    weights: Matrix = ()

    def __post_init__(self) -> None:
        require_matrix("centres", self.centres, self.size, len(self.features))
        require(len(self.widths) == len(self.features), "widths must have one number per feature")
        require_range("widths", self.widths, 1 / LARGEST_NUMBER, LARGEST_NUMBER)

    @property
    def size(self) -> int:
        """The number of basis functions."""
        return len(self.centres)

    def add_to(self, guard: kernel.Guard, columns: Sequence[int]) -> None:
        """Hand this term to the kernel, given where its features stand."""
        guard.add_radial(columns, self.centres, self.widths, self.weights)


@dataclass(frozen=True)
class BumpTerm:
    """A piecewise-linear curve over the first feature, level past its ends, times the others."""

    kind: ClassVar[str] = "bumps"
    features: tuple[str, ...]
    knots: Row
    weights: Matrix = ()

    def __post_init__(self) -> None:
        require_range("knots", self.knots, -LARGEST_NUMBER, LARGEST_NUMBER)
        require(
            self.size > 1 and np.all(np.diff(self.knots) > 0), "knots must be two or more, rising"
        )

    @property
    def size(self) -> int:
        """The number of basis functions."""
        return len(self.knots)

    def add_to(self, guard: kernel.Guard, columns: Sequence[int]) -> None:
        """Hand this term to the kernel, given where its features stand."""
        guard.add_bumps(columns, self.knots, self.weights)


Term = LinearTerm | RadialTerm | BumpTerm


@dataclass(frozen=True)
class _Scores:
    bias: Row
    terms: tuple[Term, ...]

    def __post_init__(self) -> None:
        require(self.bias, "a guard needs at least one score")
        require_range("bias", self.bias, -LARGEST_NUMBER, LARGEST_NUMBER)
        for term in self.terms:
            require(0 < len(term.features) <= 32 and term.size, "a term reads 1 to 32 features")
            require_matrix("weights", term.weights, term.size, len(self.bias))

    @property
    def features(self) -> frozenset[str]:
        """The features that the guard reads."""
        return frozenset(name for term in self.terms for name in term.features)

    def scorer(self, features: Sequence[str]) -> kernel.Guard:
        """The compiled scores, for rows that hold these features."""
        guard = kernel.Guard(len(features), self.bias)
        for term in self.terms:
            term.add_to(guard, [features.index(name) for name in term.features])
        return guard


@dataclass(frozen=True)
class HazardGuard(_Scores):
    """A soft guard: each score is the log of a rate, per second, of switching to its target.

    Over a step dt, the odds of that switch against staying are rate × dt. A share ``floor`` of the
    chance follows the mode's unguarded rates, so that no switch is ever impossible.
    """

    kind: ClassVar[str] = "hazards"
    targets: tuple[str, ...]
    floor: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            len(set(self.targets)) == len(self.targets) == len(self.bias), "one target per score"
        )
        require_range("floor", self.floor, 0, 1)

    def check_modes(self, own: str, modes: Sequence[str]) -> None:
        """Raise unless the guard fits the mode ``own`` of a model with these modes."""
        require(set(self.targets) <= set(modes) - {own}, f"{own}'s guard must target other modes")

    def compiled(self, features: Sequence[str], modes: Sequence[str]) -> kernel.Guard:
        """The kernel's form of this guard."""
        guard = self.scorer(features)
        guard.read_as_hazards(len(modes), [modes.index(name) for name in self.targets], self.floor)
        return guard


@dataclass(frozen=True)
class VoteGuard(_Scores):
    """A hard guard, as a multi-class SVM gives it.

    Each score votes for the first mode of its contest if positive, else for the second. The mode
    with most votes, the earliest on a tie, picks the row of ``table`` with the next mode's chances.
    """

    kind: ClassVar[str] = "votes"
    contests: tuple[tuple[str, str], ...]
    table: Matrix

    def __post_init__(self) -> None:
        super().__post_init__()
        require(len(self.contests) == len(self.bias) <= 128, "one contest per score, at most 128")

    def check_modes(self, own: str, modes: Sequence[str]) -> None:
        """Raise unless the guard fits the mode ``own`` of a model with these modes."""
        named = {name for contest in self.contests for name in contest}
        require(named <= set(modes), f"{own}'s guard names an unknown mode")
        require_chances("table", self.table, len(modes), len(modes))

    def compiled(self, features: Sequence[str], modes: Sequence[str]) -> kernel.Guard:
        """The kernel's form of this guard."""
        guard = self.scorer(features)
        guard.read_as_votes(
            [[modes.index(name) for name in pair] for pair in self.contests], self.table
        )
        return guard


Guard = HazardGuard | VoteGuard


def check_guard(
    guard: Guard | None, own: str, modes: Sequence[str], features: Sequence[str]
) -> None:
    """Raise unless the guard of mode ``own`` names only these modes and features."""
    if guard is not None:
        guard.check_modes(own, modes)
        unknown = sorted(guard.features - set(features))
        require(not unknown, f"{own}'s guard reads {unknown}; the features are {list(features)}")


def basis(terms: Sequence[Term], features: Sequence[str], rows: Floats) -> Floats:
    """The value of every basis function of the terms at each row: a fitter's design matrix."""
    columns = [np.empty((len(rows), 0))]
    for term in terms:
        each_alone = replace(term, weights=as_matrix(np.eye(term.size)))
        columns.append(_Scores((0.0,) * term.size, (each_alone,)).scorer(features).scores(rows))
    return np.hstack(columns)


def with_weights(terms: Sequence[Term], weights: Floats) -> tuple[Term, ...]:
    """The terms, given weights whose rows follow the columns of :func:`basis`."""
    parts = np.split(weights, np.cumsum([term.size for term in terms]))
    return tuple(
        replace(term, weights=as_matrix(part)) for term, part in zip(terms, parts, strict=False)
    )
