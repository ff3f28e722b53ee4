"""Columns as a CSV file."""

from __future__ import annotations

import re
import sys
from collections.abc import Mapping
from contextlib import nullcontext
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hybrid_estimation.files import PathLike, replacing
from hybrid_estimation.kernels.number_text import format_rows

ROWS_AT_ONCE = 4096


def write_table(path: PathLike | None, columns: Mapping[str, ArrayLike]) -> None:
    """Write columns of one length as CSV, to standard output if ``path`` is None.

    NaN leaves its cell empty. Numbers have 12 significant digits; times keep their nanoseconds.
    """
    arrays = {name: np.asarray(values) for name, values in columns.items()}
    lengths = {len(values) for values in arrays.values()}
    if len(lengths) > 1:
        raise ValueError(f"the columns of a table must have one length, not {sorted(lengths)}")
    with nullcontext(sys.stdout) if path is None else replacing(path) as stream:
        stream.write(",".join(map(_as_text, arrays)) + "\n")
        runs = [
            list(run) for _, run in groupby(arrays, lambda name: arrays[name].dtype.kind == "f")
        ]
        for start in range(0, max(lengths, default=0), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            parts = [_lines({name: arrays[name][rows] for name in run}) for run in runs]
            stream.write("\n".join(map(",".join, zip(*parts, strict=True))) + "\n")


def _lines(columns: dict[str, NDArray[Any]]) -> list[str]:
    """Each row's text, for neighbouring columns that are all floats or all something else."""
    if next(iter(columns.values())).dtype.kind == "f":
        values = np.column_stack(list(columns.values())).astype(np.float64, order="C")
        times = np.array([name == "t" for name in columns])
        return format_rows(values, times.astype(np.uint8)).splitlines()
    return list(map(",".join, zip(*map(_cells, columns.values()), strict=True)))


def _cells(values: NDArray[Any]) -> list[str]:
    plain = values.tolist()
    numeric = values.dtype.kind in "iub"
    texts = {value: str(int(value)) if numeric else _as_text(str(value)) for value in set(plain)}
    return [texts[value] for value in plain]


def _as_text(text: str) -> str:
    """A cell that stays text: a spreadsheet would run one that starts like a formula."""
    if text.startswith(("=", "+", "-", "@", "\t", "\r")):
        text = f"'{text}"
    return '"{}"'.format(text.replace('"', '""')) if re.search(r'[",;\t\r\n]', text) else text
