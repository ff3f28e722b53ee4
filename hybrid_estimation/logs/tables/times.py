"""A table's time column as stamps: counts of any unit, clock times, or dates."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from hybrid_estimation.errors import LogError
from hybrid_estimation.flight.arrays import NS_PER_S, Floats, Ints, to_stamps
from hybrid_estimation.logs.tables.cells import Cells
from hybrid_estimation.logs.tables.names import Column
from hybrid_estimation.logs.tables.units import TIME
from hybrid_estimation.sensors.fields import NO_STAMP
from hybrid_estimation.settings.logs import LogSettings

_DAY = 86_400  # s
_LATEST = 9e9  # s: what stamps hold
_EPOCH_YEARS = (6e8, 4.2e9)  # s: 1989 to 2103
_UNIX_EPOCH_SERIAL, _SERIAL_YEARS = 25_569, (32_000, 73_000)  # days: 1970, and 1987 to 2099
_CLOCK = r"(?:(\d+):)?(\d+):(\d\d(?:[.,]\d*)?)\s*([AaPp][Mm])?(?:Z| ?UTC)?"
_NUMERIC_DATE = r"^(\d{1,2})([./-])(\d{1,2})\2(\d{4}|\d\d)\b,?"


def read_stamps(
    cells: Cells, columns: dict[str, Column], settings: LogSettings, inertial: bool = False
) -> Ints:
    """One stamp for each row, NO_STAMP where there is none."""
    column = columns.get("t") or columns["date"]
    if cells.raw(column.index).dtype.kind not in "iuf":
        text = cells.text(column.index)
        first = text[text != ""].head(9)
        if (
            first.str.contains(r"\d:\d|\d[-/.]\w+[-/.]\d\d?\b|\d{8}T|[A-Za-z]{3}.* \d{4}").mean()
            > 0.5
        ):
            if first.str.fullmatch(_CLOCK).mean() <= 0.5:
                stamps = _dates(text, cells, column, settings)
            elif "date" in columns and columns["date"] != column:
                date = columns["date"]
                stamps = _dates(cells.text(date.index) + " " + text, cells, date, settings)
            else:
                stamps = _clock_times(text)
            cells.tolerate(column.index, stamps == NO_STAMP, "a time")
            return stamps
    counts = cells.numbers(column.index)
    if not (TIME.get(settings.time_unit) or column.factor) and _are_serial_days(counts, inertial):
        cells.note(f"{column.name!r} was read as a spreadsheet's days since 1900")
        return _stamps(np.round((counts - _UNIX_EPOCH_SERIAL) * _DAY, 4))
    factor = TIME.get(settings.time_unit) or column.factor or _unit(counts, column, inertial, cells)
    whole = cells.raw(column.index)
    if whole.dtype.kind == "i" and np.all(np.abs(counts * factor) < _LATEST):
        return np.asarray(whole, dtype=np.int64) * round(factor * NS_PER_S)  # floats would round
    return _stamps(counts / round(1 / factor) if factor < 1 else counts * factor)


def _are_serial_days(counts: Floats, inertial: bool) -> bool:
    """Whether these are dates that lost their format: as seconds they would be far too close."""
    counts = counts[np.isfinite(counts)]
    steps = np.abs(np.diff(counts))
    if not steps.any() or not _SERIAL_YEARS[0] < np.median(counts) < _SERIAL_YEARS[1]:
        return False
    return bool(np.median(steps[steps > 0]) < (5e-5 if inertial else 8e-4))


def _unit(counts: Floats, column: Column, inertial: bool, cells: Cells) -> float:
    """Seconds per count, for a column whose name does not say."""
    ask = "give --time-unit, or put the unit in the name, as in time_ms"
    if column.unknown_unit:
        raise LogError(f"the unit of {column.name!r} is not known; {ask}")
    counts = counts[np.isfinite(counts)]
    steps = np.diff(counts)
    if not np.any(steps > 0):
        return 1.0
    usual, step = np.median(counts), np.median(steps[steps > 0])
    whole = np.all(counts == np.round(counts))
    # An hour after boot, a count of microseconds looks like Unix seconds. Its step gives it away.
    for unit in ("ns", "us", "ms", "s"):
        if _EPOCH_YEARS[0] < usual * TIME[unit] < _EPOCH_YEARS[1] and step * TIME[unit] < 600:
            return TIME[unit]
    if inertial and step >= 2:
        # An IMU runs at 5 Hz to 2 kHz, a span that only one unit can fit.
        for unit in ("ms", "us", "ns"):
            if 1 / 2100 < step * TIME[unit] < 0.21:
                cells.note(
                    f"{column.name!r} names no unit; the IMU's rate shows it to be in {unit}"
                )
                return TIME[unit]
    if (whole and step >= 100 and column.name != "t") or abs(usual) >= _LATEST:
        raise LogError(f"{column.name!r} steps by {step:g}, which may not be seconds; {ask}")
    return 1.0


def _stamps(seconds: Floats) -> Ints:
    known = np.abs(seconds) < _LATEST
    return np.where(known, to_stamps(np.where(known, seconds, 0)), NO_STAMP)


def _clock_times(text: Any) -> Ints:
    """Since the first midnight; or since the first full hour, for minutes and seconds alone."""
    parts = text.str.extract(f"^{_CLOCK}$")
    hours, minutes = (np.array(parts[i].astype(float)) for i in (0, 1))
    half = parts[3].fillna("").astype(str).str.lower()
    hours = np.where(half == "", hours, hours % 12 + 12 * (half == "pm"))
    seconds = np.nan_to_num(hours) * 3600 + minutes * 60
    seconds += np.array(parts[2].astype(str).str.replace(",", ".").astype(float))
    cycle, known = 3600 if np.isnan(hours).all() else _DAY, np.isfinite(seconds)
    seconds[known] += cycle * np.cumsum(np.diff(seconds[known], prepend=0) < -0.9 * cycle)
    return _stamps(seconds)


def _dates(text: Any, cells: Cells, column: Column, settings: LogSettings) -> Ints:
    """Unix time. A date without a zone counts as UTC."""
    text = text.str.replace(r"(:\d\d),(\d)", r"\1.\2", regex=True).str.replace(" UTC", "")
    numeric = text.str.extract(_NUMERIC_DATE)
    written = numeric[0].notna().to_numpy()
    if not written.any():
        return _parsed(text)

    def read(order: str) -> Ints:
        def iso(date: re.Match[str]) -> str:
            day, month = (date[1], date[3]) if order == "dmy" else (date[3], date[1])
            return f"{'20'[: 4 - len(date[4])]}{date[4]}-{month:0>2}-{day:0>2}"

        return _parsed(text.str.replace(_NUMERIC_DATE, iso, regex=True))

    if settings.date_order != "auto":
        return read(settings.date_order)
    day, month = (np.array(numeric[i][written].astype(int)) for i in (0, 2))
    if (numeric[1] == ".").any() or np.median(day) > 12 or np.all(day == month):
        return read("dmy")
    if np.median(month) > 12:
        return read("mdy")
    if len(set(day)) != len(set(month)):  # over midnight it is the day that changes
        return read("dmy" if len(set(day)) > len(set(month)) else "mdy")
    raise LogError(
        f"{cells.describe(column.index, written)}, where day and month could be either way round;"
        " give --date-order dmy or mdy"
    )


def _parsed(text: Any) -> Ints:
    moments = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")
    if moments.isna().mean() > 0.5:  # month names or a 12-hour clock: slower, cell by cell
        dated = text.where(text.str.contains(r"\d{4}"))
        moments = pd.to_datetime(dated, format="mixed", utc=True, errors="coerce")
    moments = moments.where(moments.dt.year.between(1700, 2250))
    return np.array(moments.dt.tz_localize(None), dtype="datetime64[ns]").astype(np.int64)


def time_order(stamps: Ints, note: Callable[[str], None]) -> Ints:
    """The rows that have a time, sorted if the table was saved in some other order.

    A log whose clock steps back now and then is left as it is: those steps part its segments.
    """
    rows = np.flatnonzero(stamps != NO_STAMP)
    if len(rows) < len(stamps):
        note(f"rows without a time that were left out: {len(stamps) - len(rows)}")
    steps = np.diff(stamps[rows])
    if np.sum(steps < 0) > 0.25 * np.sum(steps != 0):
        note("the rows were not in order of time, and were sorted")
        return rows[np.argsort(stamps[rows], kind="stable")]
    return rows
