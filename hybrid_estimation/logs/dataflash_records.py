"""The records of an ArduPilot DataFlash log, binary or text, as columns."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hybrid_estimation.flight.arrays import Bools, Floats, Ints
from hybrid_estimation.logs.records import Bytes, find, mapped, values_at

Table = dict[str, Floats]

_HEAD, _HEAD_SIZE = (0xA3, 0x95), 3
_FORMAT_ID = 128
_FORMAT = np.dtype(
    [("id", "u1"), ("size", "u1"), ("name", "S4"), ("codes", "S16"), ("labels", "S64")]
)
# What each letter of a format stands for, and what its value is divided by.
_TYPES = {
    **dict(zip("bBhHiIqQ", ("i1", "u1", "<i2", "<u2", "<i4", "<u4", "<i8", "<u8"), strict=True)),
    "g": "<f2",
    "f": "<f4",
    "d": "<f8",
    "M": "u1",
    "n": "S4",
    "N": "S16",
    "Z": "S64",
    "a": "S64",
    "c": "<i2",
    "C": "<u2",
    "e": "<i4",
    "E": "<u4",
    "L": "<i4",
}
_DIVISORS = {"c": 100, "C": 100, "e": 100, "E": 100, "L": 1e7}


@dataclass
class Records:
    """The wanted kinds of record by name, and what could not be read."""

    tables: dict[str, Table]
    damaged: bool = False
    cut_short: bool = False


def read_records(path: Path, names: Collection[str]) -> Records:
    """The numeric fields of the records of these names."""
    data = mapped(path)
    return _read_text(path, names) if bytes(data[:4]) == b"FMT," else _read_binary(data, names)


def _read_binary(data: Bytes, names: Collection[str]) -> Records:
    heads = find(data, _HEAD[0], lambda at: values_at(data, at + 1, "u1") == _HEAD[1])
    ids = values_at(data, heads + 2, "u1")
    formats = _formats(values_at(data, heads[ids == _FORMAT_ID] + _HEAD_SIZE, _FORMAT))
    sizes = np.zeros(256, dtype=np.int64)
    for number, (_, dtype, _) in formats.items():
        sizes[number] = _HEAD_SIZE + dtype.itemsize
    ends = heads + sizes[ids]
    real = _chained(data, heads, ends)
    heads, ends, ids = heads[real], ends[real], ids[real]
    tables = {}
    for number, (name, dtype, codes) in formats.items():
        if name in names and len(rows := heads[ids == number]):
            values = values_at(data, rows + _HEAD_SIZE, dtype)
            tables[name] = {
                label: values[label].astype(np.float64) / _DIVISORS.get(code, 1)
                for label, code in zip(dtype.names or (), codes, strict=True)
                if values[label].dtype.kind != "S"
            }
    if not len(heads):
        return Records(tables, damaged=True)
    tail = data[ends[-1] :]  # flash chips pad a log with one of these two bytes
    cut_short = len(tail) > 0 and tail[0] not in (0x00, 0xFF)
    return Records(tables, bool(np.any(heads[1:] != ends[:-1])), cut_short)


def _formats(described: NDArray[np.void]) -> dict[int, tuple[str, np.dtype[np.void], str]]:
    """Name, layout and letters of each kind of record whose description is sound."""
    formats = {_FORMAT_ID: ("FMT", _FORMAT, "BBnNZ")}
    for number, size, *texts in described.tolist():
        name, codes, labels = (text.split(b"\0")[0].decode("latin-1") for text in texts)
        # Labels may be cut off by the room that they have, or repeat.
        unique = list(dict.fromkeys(filter(None, labels.split(","))))
        unique += [f" {index}" for index in range(len(codes))]
        with suppress(KeyError, ValueError):
            dtype = np.dtype([(label, _TYPES[c]) for label, c in zip(unique, codes, strict=False)])
            if codes and dtype.itemsize + _HEAD_SIZE == size:
                formats.setdefault(number, (name, dtype, codes))
    return formats


def _chained(data: Bytes, heads: Ints, ends: Ints) -> Bools:
    """Which heads start a record: the same two bytes also turn up inside records, and in damage.

    A record is followed by another head, by the end or by padding, and starts inside no other.
    """
    after = values_at(data, ends, "<u2")
    followed = np.isin(after, (_HEAD[0] + 256 * _HEAD[1], 0x0000, 0xFFFF)) | (ends + 2 > len(data))
    real = (ends > heads) & (ends <= len(data)) & followed
    rows = np.flatnonzero(real)
    starts, stops = heads[rows], ends[rows]
    reach = 0
    for row in np.flatnonzero(starts[1:] < np.maximum.accumulate(stops)[:-1]) + 1:  # very few
        if real[rows[row - 1]]:
            reach = stops[row - 1]
        real[rows[row]] = starts[row] >= reach
    return real


def _read_text(path: Path, names: Collection[str]) -> Records:
    """The ``.log`` that Mission Planner converts to: one record a line, already scaled."""
    labels: dict[str, list[str]] = {}
    lines: dict[str, list[str]] = {name: [] for name in names}
    records = Records({})
    with path.open(encoding="utf-8", errors="replace") as stream:
        for line in stream:
            name, _, rest = line.partition(",")
            if not line.endswith("\n"):
                records.cut_short = True
            elif name in lines:
                lines[name].append(rest)
            elif name == "FMT" and len(cells := [c.strip() for c in rest.split(",")]) > 4:
                labels.setdefault(cells[2], cells[4:])
    for name in lines.keys() & labels.keys():
        rows = _numbers(lines[name], len(labels[name]))
        records.damaged |= len(rows) < len(lines[name])
        if len(rows):
            records.tables[name] = dict(zip(labels[name], rows.T, strict=True))
    return records


def _numbers(lines: list[str], width: int) -> Floats:
    """The lines that hold this many numbers. Halving finds the bad ones, and spares the rest."""
    lines = [line for line in lines if line.count(",") == width - 1 and line.strip()]
    if lines:
        with suppress(ValueError):
            return np.loadtxt(lines, delimiter=",", comments=None, ndmin=2)
    if len(lines) <= 1:
        return np.empty((0, width))
    half = len(lines) // 2
    return np.vstack([_numbers(lines[:half], width), _numbers(lines[half:], width)])
