"""What `mobility` is given, loaded as flights or as tables of observations."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from hybrid_estimation.errors import InputError, LogError
from hybrid_estimation.flight.arrays import Floats
from hybrid_estimation.flight.samples import SensorLog
from hybrid_estimation.flight.track import Track
from hybrid_estimation.flight.windows import airborne_stretches
from hybrid_estimation.logs.tables.columns import column_names, read_columns
from hybrid_estimation.logs.tables.names import recognise, squeezed, without_unit
from hybrid_estimation.mobility_models.model import MobilityModel
from hybrid_estimation.pipeline.fusing import read_track
from hybrid_estimation.settings.logs import LogSettings

SERIES_COLUMN = "trajectory"


class Flight(NamedTuple):
    """The airborne part of a track."""

    stretches: list[Track]
    points: int  # with those on the ground


def each_source(sources: Any, model: MobilityModel) -> Sequence[Any]:
    """One array is one series, unless it has the wrong width for that: then each row is one."""
    if isinstance(sources, np.ndarray):
        width = len(model.channels) + len(model.inputs)
        return list(sources) if sources.ndim > 1 and sources.shape[1:] != (width,) else [sources]
    if isinstance(sources, str | os.PathLike | Track | SensorLog) or hasattr(sources, "keys"):
        return [sources]
    if not hasattr(sources, "__iter__"):
        raise InputError(f"expected logs, tracks, tables or arrays, not {sources!r}")
    items = list(sources)
    return [items] if items and isinstance(items[0], int | float | np.number) else items


def load_source(
    source: Any, model: MobilityModel, reading: Mapping[str, Any]
) -> Flight | dict[str, Floats]:
    """A flight, or the columns of a table. ``reading`` holds the settings of logs and fusion."""
    names = [*(channel.name for channel in model.channels), *model.inputs]
    if isinstance(source, str | os.PathLike) and (wanted := _table_columns(source, names)):
        return _by_series(read_columns(source, wanted, LogSettings.pick(reading), SERIES_COLUMN))
    if isinstance(source, str | os.PathLike | Track | SensorLog):
        track = read_track(source, **reading)
        return Flight(airborne_stretches(track), len(track))
    try:
        if hasattr(source, "keys"):
            present = [*names, *(name for name in ("t", SERIES_COLUMN) if name in source)]
            given = {name: source[name] for name in present}
            if SERIES_COLUMN in given:
                given[SERIES_COLUMN] = _numbered(given[SERIES_COLUMN])
            columns = np.column_stack([np.asarray(each, np.float64) for each in given.values()])
        else:
            present, columns = names, np.asarray(source, dtype=np.float64)
        if columns.ndim not in (1, 2) or columns.size != len(columns) * len(present):
            raise ValueError(f"its shape is {columns.shape}")
        return _by_series(dict(zip(present, columns.reshape(-1, len(present)).T, strict=True)))
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"a series for the {model.name} model has the columns {', '.join(names)}, "
            f"as numbers of one length ({type(error).__name__}: {error})"
        ) from error


def _by_series(table: dict[str, Any]) -> dict[str, Floats]:
    """The rows of one trajectory after those of another: a file may interleave them."""
    if SERIES_COLUMN not in table:
        return table
    table = table | {SERIES_COLUMN: _numbered(table[SERIES_COLUMN])}
    rows = np.argsort(table[SERIES_COLUMN], kind="stable")
    return {name: column[rows] for name, column in table.items()}


def _numbered(labels: Any) -> Floats:
    """One number for each distinct word or number."""
    return np.unique(labels, return_inverse=True)[1].astype(np.float64)


def _table_columns(path: str | os.PathLike[str], names: list[str]) -> list[str]:
    """What to read, if this is a table of the model's observations and not of one flight."""
    try:
        header = column_names(path)
    except LogError:  # not a table; the log reader says what is wrong, if anything is
        return []
    plain = {squeezed(without_unit(name)) for name in header}
    if not plain.issuperset(map(squeezed, names)):
        return []
    if SERIES_COLUMN in plain:
        return [*names, SERIES_COLUMN]
    known = recognise(header)
    return [] if "latitude" in known or ("x" in known and "y" in known) else names
