"""A table's recognised columns, in SI units and in order of time."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import numpy as np

from hybrid_estimation.errors import LogError
from hybrid_estimation.flight.arrays import Floats, Ints
from hybrid_estimation.logs.tables.cells import Cells
from hybrid_estimation.logs.tables.layout import Layout
from hybrid_estimation.logs.tables.names import Column
from hybrid_estimation.logs.tables.times import read_stamps, time_order
from hybrid_estimation.settings.logs import LogSettings

# A fault in any other column costs only that column.
_ESSENTIAL = ("latitude", "longitude", "altitude", *(s + a for s in ("", "g", "a") for a in "xyz"))


class Quantities:
    """Columns by the quantity that they hold. None stands for a column of NaN."""

    def __init__(
        self,
        path: Path,
        layout: Layout,
        columns: dict[str, Column],
        settings: LogSettings,
        note: Callable[[str], None],
    ) -> None:
        self.columns, self.settings = columns, settings
        self.cells = Cells(path, layout, (column.index for column in columns.values()), note)
        stamps = read_stamps(self.cells, columns, settings, inertial=self.has("gx", "ax"))
        self._order = time_order(stamps, note)
        self.stamps = stamps[self._order]

    def has(self, *quantities: str) -> bool:
        """Whether all of them have a column."""
        return all(quantity in self.columns for quantity in quantities)

    def values(self, quantity: str | None, factor: float | None = None) -> Floats:
        """One column. ``factor`` overrides the unit in its name."""
        column = self.columns.get(quantity or "")
        if column is None:
            return np.full(len(self.stamps), np.nan)
        try:
            if column.unknown_unit and not factor:
                raise LogError(
                    f"the unit of {column.name!r} is not known; convert the column to SI units"
                    " and take the unit out of its name"
                )
            numbers = self.cells.numbers(column.index)
        except LogError as error:
            if quantity in _ESSENTIAL:
                raise
            self.cells.note(f"{column.name!r} is unused: {error}")
            return self.values(None)
        return numbers[self._order] * (factor or column.factor or 1.0)

    def vectors(self, *quantities: str | None, factor: float | None = None) -> Floats:
        """Several columns side by side."""
        return np.column_stack([self.values(quantity, factor) for quantity in quantities])

    def source(self, *quantities: str | None) -> str:
        """Words for the columns that hold them."""
        names = [self.columns[quantity].name for quantity in quantities if quantity]
        return f"column{'s' * (len(names) > 1)} {', '.join(names)}"

    def fresh_rows(self, values: Floats, what: str) -> Ints:
        """The rows that hold a new reading: loggers leave the others empty, or repeat the last."""
        rows = np.flatnonzero(~np.isnan(values).all(axis=1))
        given = np.nan_to_num(values[rows])
        changes = np.flatnonzero(np.diff(given, axis=0, prepend=np.nan).any(axis=1))
        # A vehicle at rest repeats itself too, but in a few long runs and not in most of them.
        if len(changes) <= 3 or np.median(np.diff(changes)) < 2:
            return rows
        # So does a slow one whose values are rounded, but those change a unit or two at a time.
        steps = np.abs(np.diff(given[changes], axis=0))
        rounded = np.median(steps.max(axis=1)) < 10 * np.min(steps, initial=np.inf, where=steps > 0)
        if rounded and not self.has("gx"):  # an IMU always outruns the other sensors
            return rows
        self.cells.note(f"{what} are held from row to row; only their changes were taken")
        return rows[changes]
