"""The tables of a switched system: named columns, one row per period."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from hybrid_estimation.automaton.checks import LARGEST_NUMBER
from hybrid_estimation.errors import InputError, LogError
from hybrid_estimation.files import PathLike
from hybrid_estimation.flight.arrays import Floats
from hybrid_estimation.logs.tables.columns import read_columns
from hybrid_estimation.settings.logs import LogSettings

IN_MEMORY = "the table"  # the name of one that is not a file

_JITTER = 0.25  # of a period: how far a step may stray from a whole number of periods
_MOST_IRREGULAR = 0.1  # share of steps


class Columns(Protocol):
    """A dict of arrays, a pandas DataFrame, or the like."""

    def keys(self) -> Any: ...
    def __getitem__(self, name: str, /) -> Any: ...


TableLike = PathLike | Columns


@dataclass(frozen=True)
class Table:
    """The columns that were asked for, and "t" if there is one."""

    name: str
    columns: dict[str, NDArray[Any]]

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def numbers(self, names: Sequence[str]) -> Floats:
        """These columns side by side. What is missing or infinite is NaN."""
        values = np.empty((len(self), len(names)))
        for k, name in enumerate(names):
            try:
                values[:, k] = self.columns[name]
            except (TypeError, ValueError):
                raise LogError(f"{self.name}: the column {name!r} must hold numbers") from None
        values[np.isinf(values)] = np.nan
        if np.any(np.abs(values) > LARGEST_NUMBER):
            raise LogError(
                f"{self.name}: numbers must be below {LARGEST_NUMBER:g}; change the unit"
            )
        return values

    def intervals(self) -> Floats | None:
        """Seconds since the row before, for each row but the first; None without a time."""
        return np.diff(self.numbers(["t"])[:, 0]) if "t" in self.columns else None

    def period(self) -> float | None:
        """The time between rows, gaps aside; None if the table does not tell."""
        intervals = self.intervals()
        if intervals is None or not len(intervals):
            return None
        forward = np.sort(intervals[intervals > 0])
        if len(forward) < 0.75 * len(intervals):
            raise LogError(
                f"{self.name}: its times repeat or are missing; save them with more digits"
            )
        usual = forward[(len(forward) - 1) // 2]
        multiples = forward / usual
        if np.mean((np.abs(multiples - np.rint(multiples)) > _JITTER) | (multiples < 0.5)) > (
            _MOST_IRREGULAR
        ):
            raise LogError(
                f"{self.name}: its rows are unevenly spaced, mostly about {usual:.3g} s apart; "
                "a model with states needs one period, so resample the table"
            )
        return float(f"{forward[np.abs(multiples - 1) <= 2 * _JITTER].mean():.9g}")

    def periods(self, period: float) -> Floats:
        """Whole periods from the row before to each row; 0 at the first, or if time goes back."""
        intervals = self.intervals()
        whole = np.ones(len(self) - 1) if intervals is None else np.rint(intervals / period)
        return np.append(0, np.where(whole > 0, whole, 0))


def open_table(
    source: TableLike, names: Sequence[str], settings: LogSettings, labels: str = ""
) -> Table:
    """The named columns of a CSV file or of a mapping. The one named ``labels`` may hold words."""
    if isinstance(source, str | os.PathLike):
        table = Table(os.fspath(source), read_columns(source, list(names), settings, labels))
    elif hasattr(source, "keys"):
        present = list(source.keys())
        for name in names:
            if name not in present:
                raise LogError(f"the table has no column {name!r}; it has {present[:30]}")
        wanted = [*names, *(["t"] if "t" in present else [])]
        table = Table(IN_MEMORY, {name: np.asarray(source[name]) for name in wanted})
    else:
        raise InputError(
            f"a table is a CSV path or a mapping from names to columns, not {type(source).__name__}"
        )
    shapes = {values.shape for values in table.columns.values()}
    if len(shapes) > 1 or len(min(shapes)) != 1 or not math.prod(min(shapes)):
        raise LogError(f"{table.name}: its columns must be lists of one length, and not empty")
    return table


def column_list(names: str | Sequence[str]) -> tuple[str, ...]:
    """Names from a list, or from text such as ``"volts, amps"``."""
    parts = names.split(",") if isinstance(names, str) else names
    return tuple(str(part).strip() for part in parts if str(part).strip())
