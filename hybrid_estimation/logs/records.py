"""Picking values out of many binary records at once."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from hybrid_estimation.flight.arrays import Ints

Bytes = NDArray[np.uint8]


def values_at(data: Bytes, offsets: Ints, dtype: DTypeLike) -> NDArray[Any]:
    """The value that starts at each offset. An offset out of range gives an arbitrary value."""
    dtype = np.dtype(dtype)
    if len(data) < dtype.itemsize:
        return np.zeros(len(offsets), dtype)
    count = len(data) - dtype.itemsize + 1
    everywhere = np.ndarray((count,), f"V{dtype.itemsize}", data, strides=(1,))
    return np.frombuffer(everywhere[np.clip(offsets, 0, count - 1)], dtype)
