"""A table's cells as numbers, however a spreadsheet or a locale wrote them."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hybrid_estimation.errors import LogError
from hybrid_estimation.flight.arrays import Bools, Floats
from hybrid_estimation.logs.tables.layout import (
    ENCODING,
    MISSING,
    SPACES,
    Layout,
    decimal_mark,
    split,
)

_TAIL_BYTES = 1 << 14
_TOLERATED_SHARE, _TOLERATED_COUNT = 0.02, 2  # of unreadable cells: a glitch or a footer


class Cells:
    """Some columns of a table, without the rows in which all of them are empty."""

    def __init__(
        self, path: Path, layout: Layout, columns: Iterable[int], note: Callable[[str], None]
    ) -> None:
        self.layout, self.note = layout, note
        frame = _load(path, layout, sorted(set(columns)))
        if _last_row_is_cut(path, layout):
            note(f"the table is cut short in line {self.line_of(frame.index[-1])}, its last")
            frame = frame.iloc[:-1]
        self._frame = frame.dropna(how="all")

    def __len__(self) -> int:
        return len(self._frame)

    def line_of(self, label: int) -> int:
        """The line in the file, from 1, of a row's label."""
        return self.layout.first_line + int(label) + 1

    def raw(self, column: int) -> Any:
        """The column as pandas read it."""
        return self._frame[column]

    def text(self, column: int) -> Any:
        """The column as trimmed text, empty where it is missing."""
        cells = self._frame[column]
        text = cells.astype(str).where(cells.notna(), "")
        return text.str.normalize("NFKC").str.strip(" \t\0'\"")

    def numbers(self, column: int) -> Floats:
        """The column as numbers, NaN where it is missing."""
        if self._frame[column].dtype.kind in "iufb":
            return np.array(self._frame[column], dtype=np.float64)
        text = self.text(column)
        plain = text.str.replace(r"[\s'’°]", "", regex=True).str.replace("−", "-")
        plain = plain.str.replace(r"^\((.+)\)$|^(.+)-$", r"-\1\2", regex=True)  # as in accounts
        decimal = decimal_mark(plain.tolist()) or self.layout.decimal
        if decimal is None and (unsure := plain.str.fullmatch(r"[-+]?\d{1,3},\d{3}")).any():
            if self.layout.separator != ";":
                raise LogError(
                    f"{self.describe(column, unsure.to_numpy())}, where the comma could mark"
                    " decimals or thousands; save the table with decimal points"
                )
            decimal = ","
        thousands = "." if decimal == "," else ","
        grouped = plain.str.fullmatch(
            rf"[-+]?\d{{1,3}}(\{thousands}\d{{3}})+(\{decimal or '.'}\d*)?"
        )
        plain = plain.mask(grouped, plain.str.replace(thousands, "")).str.replace(",", ".")
        values = np.array(pd.to_numeric(plain, errors="coerce"), dtype=np.float64)
        self.tolerate(column, np.isnan(values), "a number")
        return values

    def labels(self, column: int) -> NDArray[Any]:
        """The column as numbers or, if it holds words, as text that is empty where missing.

        Words that differ only in case or a full stop take their most common spelling.
        """
        given = self._given(column)
        text = self.text(column).where(given, "")
        if 2 * text.str.fullmatch(r"[-+−]?[\d.,]+").sum() >= given.sum():
            return self.numbers(column)
        alike = text.str.casefold().str.rstrip(".")
        usual = {word.casefold().rstrip("."): word for word in text.value_counts().index[::-1]}
        return np.array(alike.map(usual), dtype=str)

    def _given(self, column: int) -> Bools:
        """The cells that are neither a sign for "missing" nor the header over again."""
        text = self.text(column)
        return ~np.array(text.str.fullmatch(MISSING) | (text == self.layout.names[column]), bool)

    def tolerate(self, column: int, unread: Bools, expected: str) -> None:
        """Note a few cells that hold something other than was expected; refuse more."""
        given = self._given(column)
        bad = unread & given
        if not bad.any():
            return
        problem = f"{self.describe(column, bad)}, which is not {expected}"
        if bad.sum() > max(_TOLERATED_COUNT, _TOLERATED_SHARE * given.sum()) or unread.all():
            raise LogError(f"{problem}; {bad.sum()} cells of that column are like it")
        self.note(f"{problem}; cells like it were left out: {bad.sum()}")

    def describe(self, column: int, rows: Bools) -> str:
        """Words for the first of these rows' cells."""
        row = int(np.argmax(rows))
        line, value = self.line_of(self._frame.index[row]), self.text(column).iloc[row]
        return f"line {line} has {value[:40]!r} under {self.layout.names[column]!r}"


def _load(path: Path, layout: Layout, columns: list[int]) -> Any:
    try:
        with path.open(encoding=ENCODING, errors="replace") as stream, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about mixed types, which numbers() sorts out
            for _ in range(layout.first_line):
                stream.readline()
            return pd.read_csv(
                stream,
                sep=r"\s+" if layout.separator == SPACES else layout.separator,
                header=None,
                names=range(len(layout.names)),
                usecols=columns,
                index_col=False,
                decimal=layout.decimal if layout.decimal and layout.separator != "," else ".",
                skipinitialspace=True,
                skip_blank_lines=False,
            )
    except (ValueError, OverflowError) as error:
        raise LogError(f"the table cannot be read: {str(error).strip()}") from error


def _last_row_is_cut(path: Path, layout: Layout) -> bool:
    """Whether the file stops inside a row: it lacks cells, or digits that all others have."""
    with path.open("rb") as stream:
        stream.seek(max(0, stream.seek(0, os.SEEK_END) - _TAIL_BYTES))
        tail = stream.read().decode(errors="replace").rstrip("\0")
    *before, last = (split(line, layout.separator) for line in re.split(r"\r\n?|\n", tail)[-12:])
    before = [row for row in before[1:] if any(row)]
    if not any(last) or len(before) < 3:
        return False
    if len(last) < min(map(len, before)):
        return True
    *usual, decimals = (len(re.sub(r"^[^.,]*", "", row[-1])) for row in (*before, last))
    return decimals < min(usual) - (0 if min(usual) == max(usual) else 4)
