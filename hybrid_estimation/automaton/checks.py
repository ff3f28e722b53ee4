"""The checks that every part of a model makes of itself."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from hybrid_estimation.errors import ModelError

Row = tuple[float, ...]
Matrix = tuple[Row, ...]

MAX_MODES = 12
LARGEST_NUMBER = 1e15  # products of a few such numbers stay finite
_MODE_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,39}")


def require(condition: object, complaint: str) -> None:
    """Raise a ModelError unless the condition holds."""
    if not condition:
        raise ModelError(complaint)


def require_range(name: str, value: ArrayLike, low: float, high: float) -> None:
    """Every number lies in the closed range; NaN does not."""
    if not all(low <= number <= high for number in np.ravel(value).tolist()):
        raise ModelError(f"{name} must lie in {low:g} to {high:g}")


def require_matrix(name: str, matrix: Matrix, rows: int, columns: int) -> None:
    """The matrix has this shape and finite numbers."""
    shaped = len(matrix) == rows and all(len(row) == columns for row in matrix)
    require(shaped, f"{name} must have {rows} rows of {columns} numbers")
    require_range(name, matrix, -LARGEST_NUMBER, LARGEST_NUMBER)


def require_chances(name: str, matrix: Matrix, rows: int, columns: int) -> None:
    """Each row of the matrix is a probability distribution."""
    require_matrix(name, matrix, rows, columns)
    require_range(name, matrix, 0, 1)
    require(np.allclose(np.sum(matrix, axis=1), 1, atol=1e-6), f"each row of {name} must sum to 1")


def require_mode_names(names: Sequence[str]) -> None:
    """Names are few, distinct, and safe as column names."""
    require(1 <= len(names) <= MAX_MODES, f"a model has 1 to {MAX_MODES} modes, not {len(names)}")
    require(len(set(names)) == len(names), "mode names must differ")
    for name in names:
        require(_MODE_NAME.fullmatch(name), f"mode name {name!r} must be letters, digits and _")


def as_row(values: ArrayLike) -> Row:
    """An immutable copy of a vector."""
    return tuple(np.asarray(values, dtype=np.float64).tolist())


def as_matrix(values: ArrayLike) -> Matrix:
    """An immutable copy of a matrix."""
    return tuple(map(tuple, np.asarray(values, dtype=np.float64).tolist()))
