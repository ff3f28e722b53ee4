"""Finding a table's separator, header and decimal mark from its first lines."""

from __future__ import annotations

import csv
import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import fmean

from hybrid_estimation.errors import LogError

ENCODING = "utf-8-sig"
SPACES = " "  # as a separator: any run of spaces and tabs
MISSING = r"(?i)|-+|–|nan|n/?a|#n/a|null|none"

_SEPARATORS = (",", ";", "\t", "|", SPACES)
_HEAD_LINES, _ROWS_JUDGED, _LONGEST_LINE = 300, 20, 100_000
_VALUE = re.compile(r"[-+−(]?[.,]?\d[\d\s.,:/'’+\-−eETZ)]*(\s?([AP]M|UTC|°))?", re.IGNORECASE)
_MISSING = re.compile(MISSING)
_UNIT = re.compile(
    r"[\[(].*[\])]|-?|[mµμun]?s|sec|k?m|ft|deg|°|rad|m?g|[hk]?pa|[µμun]?t|\w+/\S+|°/s", re.I
)
# A number whose mark cannot be a thousands separator.
_DECIMAL = r"[-+−]?(\d*{0}(\d{{1,2}}|\d{{4,}})|(0|\d{{4,}}|\d+[^\d{0}][^{0}]*){0}\d{{3}})([eE].*)?"


@dataclass(frozen=True)
class Layout:
    """Where the data are in a file, and how they are written."""

    separator: str
    names: list[str]
    first_line: int  # of data, from 0
    decimal: str | None  # None if the first lines do not tell


def find_layout(path: Path) -> Layout:
    """The reading of the file under which most values fall under a name."""
    with path.open(encoding=ENCODING, errors="replace") as stream:
        lines = [
            line.rstrip("\n")
            for line in islice(iter(lambda: stream.readline(_LONGEST_LINE), ""), _HEAD_LINES)
        ]
    start = "".join(lines)[:1000]
    if start.count("\0") + start.count("\ufffd") > 0.1 * len(start):
        raise LogError(
            "it is not a bag, ULog, DataFlash log, tlog or UTF-8 text; save a table as CSV in UTF-8"
        )
    readings = [reading for separator in _SEPARATORS for reading in _readings(lines, separator)]
    if not readings:
        raise LogError(
            "no row of column names with rows of numbers below it was found; a table needs a"
            " header such as t,latitude,longitude"
        )
    return max(readings, key=lambda reading: reading[0])[1]


def split(line: str, separator: str) -> list[str]:
    """The cells of one line."""
    if separator == SPACES:
        line = line.replace("\t", " ").strip()
    cells = next(
        csv.reader([line.replace("\0", "")], delimiter=separator, skipinitialspace=True), []
    )
    return [cell.strip() for cell in cells]


def decimal_mark(cells: list[str]) -> str | None:
    """The decimal mark that most of these cells show beyond doubt."""
    counts = {
        mark: sum(map(bool, map(re.compile(_DECIMAL.format(re.escape(mark))).fullmatch, cells)))
        for mark in ".,"
    }
    return max(counts, key=counts.__getitem__) if any(counts.values()) else None


def _readings(lines: list[str], separator: str) -> list[tuple[tuple[float, ...], Layout]]:
    """Each row that could be the header, with how well it suits the rows below."""
    rows = [(number, split(line, separator)) for number, line in enumerate(lines)]
    rows = [(number, cells) for number, cells in rows if any(cells)]
    values = [[bool(_VALUE.fullmatch(cell)) for cell in cells] for _, cells in rows]
    readings: list[tuple[tuple[float, ...], Layout]] = []
    for index, (_, names) in enumerate(rows[:-1]):
        if any(values[index]) or _is_units(names, strictly=True):
            continue
        below = index + 1
        if _is_units(units := rows[below][1]) and len(units) == len(names):
            names = [_with_unit(name, unit) for name, unit in zip(names, units, strict=True)]
            below += 1
        judged = range(below, min(below + _ROWS_JUDGED, len(rows)))
        if not judged or not (any(values[below]) or all(map(_MISSING.fullmatch, rows[below][1]))):
            continue
        if separator == SPACES and names[0] in "#%":
            names = names[1:]
        names = [names[0].lstrip("#%").strip(), *names[1:]] if names else [""]
        named = fmean(
            sum(bool(n) and v for n, v in zip(names, values[i], strict=False)) for i in judged
        )
        fitting = fmean(not any(rows[i][1][len(names) :]) for i in judged)
        # Spaces also part words and dates, so they separate only where every row agrees.
        if named and (
            separator != SPACES or all(len(rows[i][1]) == len(names) for i in judged[:3])
        ):
            cells = [cell for _, row in rows[below:] for cell in row] if len(readings) < 5 else []
            layout = Layout(separator, names, rows[below][0], decimal_mark(cells))
            readings.append(((round(named * (1 + fitting)), fitting, -index), layout))
    return readings


def _is_units(cells: list[str], strictly: bool = False) -> bool:
    """Whether a row holds units rather than names or data."""
    if strictly:
        return all(not cell or cell[0] in "[(" for cell in cells)
    if any(map(_VALUE.fullmatch, cells)) or all(map(_MISSING.fullmatch, cells)):
        return False
    return fmean(bool(_UNIT.fullmatch(cell)) for cell in cells if cell) > 0.6


def _with_unit(name: str, unit: str) -> str:
    unit = unit.strip("[]()-")
    return f"{name} ({unit})" if unit and not name.endswith((f"_{unit}", ")", "]")) else name
