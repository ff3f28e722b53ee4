"""Plain columns in and out of CSV files."""

from __future__ import annotations

import logging
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hybrid_estimation.errors import LogError
from hybrid_estimation.files import PathLike, replacing
from hybrid_estimation.flight.arrays import Floats, to_seconds
from hybrid_estimation.kernels.number_text import format_rows
from hybrid_estimation.logs.tables.layout import find_layout
from hybrid_estimation.logs.tables.names import index_of, recognise
from hybrid_estimation.settings.logs import LogSettings

_ROWS_AT_ONCE = 4096
_notes = logging.getLogger(__name__)


def column_names(path: PathLike) -> list[str]:
    """The names in a table's header, as they are spelled there."""
    with _naming(path):
        return [name for name in find_layout(Path(path)).names if name]


def read_columns(
    path: PathLike, names: Sequence[str], settings: LogSettings | None = None
) -> dict[str, Floats]:
    """The named columns, with NaN for empty cells, and "t" in seconds if there is a time column.

    Names match in any letter case, and without a unit in brackets. Values are not converted.
    """
    # pandas is slow to import, and writing does not need it.
    from hybrid_estimation.logs.tables.cells import Cells
    from hybrid_estimation.logs.tables.times import read_stamps, time_order

    settings = settings or LogSettings()
    with _naming(path):
        layout = find_layout(Path(path))
        # A T that is asked for by that name is a temperature, not the time.
        others = ["" if name == "T" and name in names else name for name in layout.names]
        known = recognise(others, settings.columns)
        timing = {name: column for name, column in known.items() if name in ("t", "date")}
        wanted = {name: index_of(name, layout.names) for name in names if name != "t" or not timing}
        indices = [*wanted.values(), *(column.index for column in timing.values())]
        if not indices:
            return {}
        cells = Cells(Path(path), layout, indices, _notes.warning)
        columns = {name: cells.numbers(index) for name, index in wanted.items()}
        if not timing:
            return columns
        stamps = read_stamps(cells, timing, settings)
        rows = time_order(stamps, _notes.warning)
        return {"t": to_seconds(stamps[rows])} | {name: v[rows] for name, v in columns.items()}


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
        for start in range(0, max(lengths, default=0), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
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


@contextmanager
def _naming(path: PathLike) -> Iterator[None]:
    try:
        if not Path(path).is_file():
            raise LogError("it is not a CSV file" if Path(path).exists() else "no such file")
        yield
    except LogError as error:
        raise LogError(f"{path}: {error}") from error
