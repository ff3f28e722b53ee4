"""Named columns out of a table, whatever they mean."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from hybrid_estimation.errors import LogError
from hybrid_estimation.files import PathLike
from hybrid_estimation.flight.arrays import to_seconds
from hybrid_estimation.logs.tables.layout import find_layout
from hybrid_estimation.logs.tables.names import index_of, recognise
from hybrid_estimation.settings.logs import LogSettings

_notes = logging.getLogger(__name__)


def column_names(path: PathLike) -> list[str]:
    """The names in a table's header, as they are spelled there."""
    with _naming(path):
        return [name for name in find_layout(Path(path)).names if name]


def read_columns(
    path: PathLike, names: Sequence[str], settings: LogSettings | None = None, labels: str = ""
) -> dict[str, NDArray[Any]]:
    """The named columns, with NaN for empty cells, and "t" in seconds if there is a time column.

    Names match in any letter case, and without a unit in brackets. Values are not converted.
    The one of them that ``labels`` names may hold words.
    """
    # pandas is slow to import, and a look at the header does not need it.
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
        columns = {
            name: cells.labels(index) if name == labels else cells.numbers(index)
            for name, index in wanted.items()
        }
        if not timing:
            return columns
        stamps = read_stamps(cells, timing, settings)
        rows = time_order(stamps, _notes.warning)
        return {"t": to_seconds(stamps[rows])} | {name: v[rows] for name, v in columns.items()}


@contextmanager
def _naming(path: PathLike) -> Iterator[None]:
    try:
        if not Path(path).is_file():
            raise LogError("it is not a CSV file" if Path(path).exists() else "no such file")
        yield
    except LogError as error:
        raise LogError(f"{path}: {error}") from error
