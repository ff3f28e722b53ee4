"""Array types and the clock that every stage shares."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hybrid_estimation.errors import InputError

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

NS_PER_S = 1_000_000_000
_LARGEST_SECONDS = 9e9  # what 64-bit nanoseconds hold


def to_stamps(seconds: ArrayLike) -> Ints:
    """Integer nanoseconds from seconds."""
    values = np.asarray(seconds, dtype=np.float64)
    if not np.all(np.abs(values) < _LARGEST_SECONDS):
        raise InputError(f"times must be finite seconds below {_LARGEST_SECONDS:g}")
    whole = np.floor(values)  # split first: a float of epoch nanoseconds has 256 ns steps
    fraction = np.rint((values - whole) * NS_PER_S)
    return np.asarray(whole.astype(np.int64) * NS_PER_S + fraction.astype(np.int64))


def to_seconds(stamps: ArrayLike) -> Floats:
    """Seconds from integer nanoseconds."""
    whole, rest = np.divmod(np.asarray(stamps, dtype=np.int64), NS_PER_S)
    return np.asarray(whole + rest / NS_PER_S)
