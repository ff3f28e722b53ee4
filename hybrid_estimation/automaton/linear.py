"""The model of any switched linear system in discrete time.

    x[k] = A x[k-1] + B u[k-1] + offset + w,    w ~ N(0, Q)
    y[k] = C x[k]   + D u[k]   + bias   + v,    v ~ N(0, R)

The matrices are those of mode[k], which the guard of mode[k-1] draws from x[k-1] and u[k-1].
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from hybrid_estimation.automaton.checks import (
    LARGEST_NUMBER,
    Matrix,
    Row,
    as_matrix,
    as_row,
    require,
    require_chances,
    require_matrix,
    require_mode_names,
    require_range,
)
from hybrid_estimation.automaton.encoding import fingerprint
from hybrid_estimation.automaton.guards import Guard, check_guard
from hybrid_estimation.errors import ModelError
from hybrid_estimation.flight.arrays import Floats
from hybrid_estimation.kernels import guards as kernel

MAX_SIZE = 16  # of the state, the input and the output, each
PARTS = ("A", "B", "offset", "Q", "C", "D", "bias", "R")
_VECTORS = ("offset", "bias")
_PERIOD_TOLERANCE = 0.02


@dataclass(frozen=True)
class LinearMode:
    """One mode's equations. A part left empty is zero, except that C is then the identity."""

    name: str
    A: Matrix
    Q: Matrix
    B: Matrix = ()
    offset: Row = ()
    C: Matrix = ()
    D: Matrix = ()
    bias: Row = ()
    R: Matrix = ()
    guard: Guard | None = None

    def __post_init__(self) -> None:
        for part in PARTS:
            _freeze(self, part, 1 if part in _VECTORS else 2)


@dataclass(frozen=True)
class LinearModel:
    """A guarded hybrid automaton. Without guards, it is a jump Markov linear system.

    Arrays may be given wherever tuples are stored.
    """

    kind: ClassVar[str] = "linear"
    states: tuple[str, ...]
    period: float  # s
    modes: tuple[LinearMode, ...]
    transitions: Matrix  # chance per step from row to column, where no guard says otherwise
    initial: Row  # chance of each mode at the start
    centres: Row  # usual value of each state, then each input: the tracker's first guess
    spreads: Row  # one sigma about those
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()  # what the tracker measures; the states themselves if empty
    provenance: dict[str, Any] = field(default_factory=dict, compare=False)

    def __post_init__(self) -> None:
        for part in ("states", "modes", "inputs", "outputs"):
            object.__setattr__(self, part, tuple(getattr(self, part)))
        for part in ("transitions", "initial", "centres", "spreads"):
            _freeze(self, part, 2 if part == "transitions" else 1)
        check_names(self.states, self.inputs, self.outputs)
        require_mode_names(self.mode_names)
        require_range("period", self.period, 1e-9, 1e9)
        require_chances("transitions", self.transitions, len(self.modes), len(self.modes))
        require_chances("initial", (self.initial,), 1, len(self.modes))
        require_matrix("centres and spreads", (self.centres, self.spreads), 2, len(self.features))
        require_range("spreads", self.spreads, 1 / LARGEST_NUMBER, LARGEST_NUMBER)
        for mode in self.modes:
            self._check(mode)

    @property
    def model_id(self) -> str:
        """A short name that changes whenever the model's behaviour does."""
        return fingerprint(replace(self, provenance={}))

    @property
    def mode_names(self) -> tuple[str, ...]:
        """The names of the modes, in order."""
        return tuple(mode.name for mode in self.modes)

    @property
    def features(self) -> tuple[str, ...]:
        """What guards may read."""
        return self.states + self.inputs

    @property
    def measured(self) -> tuple[str, ...]:
        """The names of the tracker's measurements."""
        return self.outputs or self.states

    def stacked(self, part: str) -> Floats:
        """One of ``PARTS`` for every mode, as an array whose first axis is the mode."""
        return np.array([self._filled(mode, part) for mode in self.modes])

    def compiled_guards(self) -> list[kernel.Guard | None]:
        """Each mode's guard in the kernels' form."""
        return [
            mode.guard.compiled(self.features, self.mode_names) if mode.guard else None
            for mode in self.modes
        ]

    def without_guards(self) -> LinearModel:
        """The same modes, switching by ``transitions`` alone."""
        return replace(self, modes=tuple(replace(mode, guard=None) for mode in self.modes))

    def with_outputs(
        self, outputs: Sequence[str], C: ArrayLike, R: ArrayLike, D: ArrayLike = ()
    ) -> LinearModel:
        """The same system, seen through one sensor in every mode."""
        sensor: dict[str, Any] = {"C": C, "D": D, "R": R, "bias": ()}
        modes = tuple(replace(mode, **sensor) for mode in self.modes)
        return replace(self, outputs=tuple(outputs), modes=modes)

    def check_period(self, period: float) -> None:
        """Refuse data at another sample period, for which the matrices would be wrong."""
        require(
            abs(period / self.period - 1) <= _PERIOD_TOLERANCE,
            f"the model is for a sample every {self.period:.6g} s, but the table has one every "
            f"{period:.6g} s; resample the table, or learn a model at its period",
        )

    def _shape(self, part: str) -> tuple[int, ...]:
        n, p, m = len(self.states), len(self.inputs), len(self.measured)
        shapes = ((n, n), (n, p), (n,), (n, n), (m, n), (m, p), (m,), (m, m))
        return shapes[PARTS.index(part)]

    def _filled(self, mode: LinearMode, part: str) -> Floats:
        given, shape = getattr(mode, part), self._shape(part)
        return (
            np.array(given)
            if given
            else np.eye(shape[0], shape[1])
            if part == "C"
            else np.zeros(shape)
        )

    def _check(self, mode: LinearMode) -> None:
        require(mode.A and mode.Q, f"{mode.name} needs A and Q")
        require(mode.C or not self.outputs, f"{mode.name} needs C, as the model has outputs")
        for part in PARTS:
            values, shape = self._filled(mode, part), self._shape(part)
            require(values.shape == shape, f"{mode.name}'s {part} must have the shape {shape}")
            require_range(f"{mode.name}'s {part}", values, -LARGEST_NUMBER, LARGEST_NUMBER)
        Q, C, R = (self._filled(mode, part) for part in "QCR")
        require(
            min(_least_variance(Q), _least_variance(R)) > -1e-9,
            f"{mode.name}'s Q and R must be covariances: symmetric, with no negative variance",
        )
        require(
            _least_variance(C @ Q @ C.T + R) > 1e-14,
            f"{mode.name} predicts some output exactly; give it noise in Q or R",
        )
        check_guard(mode.guard, mode.name, self.mode_names, self.features)


def check_names(states: Sequence[str], inputs: Sequence[str], outputs: Sequence[str]) -> None:
    """Raise unless these can name the columns of one system."""
    require(states, "name at least one column in states")
    for role, names in (("states", states), ("inputs", inputs), ("outputs", outputs)):
        require(len(names) <= MAX_SIZE, f"a system has at most {MAX_SIZE} {role}, not {len(names)}")
        for name in names:
            require(0 < len(name) <= 200 and name.isprintable(), f"{name[:40]!r} cannot be a name")
            require(name not in ("t", "mode"), f"{name!r} cannot be among the {role}; rename it")
    for names in ((*states, *inputs), (*outputs, *inputs)):
        for name in names:
            require(names.count(name) == 1, f"the column {name!r} is named twice")


def _freeze(owner: object, part: str, dimensions: int) -> None:
    try:
        values = np.asarray(getattr(owner, part), dtype=np.float64)
    except ValueError:
        raise ModelError(f"{part} must hold numbers, in rows of one length") from None
    require(
        values.ndim == dimensions or not values.size, f"{part} must be {dimensions}-dimensional"
    )
    frozen = as_row(values) if dimensions == 1 else as_matrix(values) if values.size else ()
    object.__setattr__(owner, part, frozen)


def _least_variance(covariance: Floats) -> float:
    """The least eigenvalue with each variance scaled to 1, so that units do not matter."""
    sigmas = np.sqrt(np.abs(np.diag(covariance)))
    sigmas[sigmas == 0] = 1
    scaled = covariance / np.outer(sigmas, sigmas)
    return float(np.linalg.eigvalsh(scaled)[0]) if np.allclose(scaled, scaled.T) else -np.inf
