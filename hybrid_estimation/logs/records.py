"""Picking values out of many binary records at once."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from hybrid_estimation.flight.arrays import Bools, Ints

Bytes = NDArray[np.uint8]

_BLOCK = 1 << 21


def values_at(data: Bytes, offsets: Ints, dtype: DTypeLike) -> NDArray[Any]:
    """The value that starts at each offset. An offset out of range gives an arbitrary value."""
    dtype = np.dtype(dtype)
    if len(data) < dtype.itemsize:
        return np.zeros(len(offsets), dtype)
    count = len(data) - dtype.itemsize + 1
    everywhere = np.ndarray((count,), f"V{dtype.itemsize}", data, strides=(1,))
    return np.frombuffer(everywhere[np.clip(offsets, 0, count - 1)], dtype)


def mapped(path: Path) -> Bytes:
    """A file's bytes, which are paged in as they are used."""
    return np.asarray(np.memmap(path, dtype=np.uint8, mode="r"))


def find(data: Bytes, first_byte: int, suits: Callable[[Ints], Bools]) -> Ints:
    """The offsets of that byte which pass the test, searched for a block at a time."""
    found = []
    for start in range(0, len(data), _BLOCK):
        offsets = start + np.flatnonzero(data[start : start + _BLOCK] == first_byte)
        found.append(offsets[suits(offsets)])
    return np.concatenate(found)
