"""Plain columns in and out of CSV files."""

from __future__ import annotations

import logging
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hybrid_estimation.errors import LogError
from hybrid_estimation.files import PathLike, replacing
from hybrid_estimation.flight.arrays import Floats, to_seconds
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

    NaN leaves its cell empty. Numbers have 12 significant digits; times keep all of theirs.
    """
    arrays = {name: np.asarray(values) for name, values in columns.items()}
    lengths = {len(values) for values in arrays.values()}
    if len(lengths) > 1:
        raise ValueError(f"the columns of a table must have one length, not {sorted(lengths)}")
    with nullcontext(sys.stdout) if path is None else replacing(path) as stream:
        stream.write(",".join(map(_as_text, arrays)) + "\n")
        for start in range(0, max(lengths, default=0), _ROWS_AT_ONCE):
            block = (_cells(name, v[start : start + _ROWS_AT_ONCE]) for name, v in arrays.items())
            formats, cells = zip(*block, strict=True)
            rows = (",".join(formats) + "\n") * len(cells[0])
            stream.write(rows % tuple(chain.from_iterable(zip(*cells, strict=True))))


def _cells(name: str, values: NDArray[Any]) -> tuple[str, list[Any]]:
    """A format, and the values to put through it."""
    if values.dtype.kind in "iub":
        return "%d", values.tolist()
    if values.dtype.kind != "f":
        texts = {value: _as_text(str(value)) for value in set(values.tolist())}
        return "%s", [texts[value] for value in values.tolist()]
    style = "%r" if name == "t" or np.any(np.abs(values) > 1e8) else "%.12g"
    if np.isnan(values).any():
        return "%s", [style % value if value == value else "" for value in values.tolist()]
    return style, values.tolist()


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
