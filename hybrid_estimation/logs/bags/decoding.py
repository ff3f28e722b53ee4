"""Decoding all messages of a topic at once, into one message whose leaves are columns."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype

from hybrid_estimation.flight.arrays import Bools, Ints
from hybrid_estimation.logs.bags.definitions import Layouts
from hybrid_estimation.logs.bags.topics import DamageError
from hybrid_estimation.logs.records import Bytes, values_at

_ALIASES = {"bool": "uint8", "byte": "uint8", "char": "uint8", "octet": "uint8"}
_ENCAPSULATION = 4  # bytes before a CDR message, the second of which gives its byte order
_LONGEST_TEXT = 64  # of a frame's name only the end matters


class Columns:
    """Fields by name. Each is gathered when it is asked for, since most never are."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self._fields = fields

    def __getattr__(self, name: str) -> Any:
        if name not in self._fields:
            raise AttributeError(f"it has no field {name!r}")
        field = self._fields[name]
        return field if isinstance(field, Columns) else field()


def decode(
    data: Bytes, starts: Ints, ends: Ints, layouts: Layouts, kind: str, ros1: bool
) -> tuple[Columns, Bools]:
    """The columns of the messages that fit the layout, and which those are."""
    columns, fits = _Cursor(data, starts, ends, layouts, ros1).read_all(kind)
    if not fits.all():
        columns, _ = _Cursor(data, starts[fits], ends[fits], layouts, ros1).read_all(kind)
    return columns, fits


class _Cursor:
    """Steps through the fields of a layout. One position serves all messages until they differ."""

    def __init__(self, data: Bytes, starts: Ints, ends: Ints, layouts: Layouts, ros1: bool) -> None:
        self._data, self._ends, self._layouts, self._ros1 = data, ends, layouts, ros1
        self._base = starts if ros1 else starts + _ENCAPSULATION
        self._at: Any = 0  # from each message's base
        sizes = ends - starts
        self._size = int(sizes[0]) if len(sizes) and not np.ptp(sizes) else 0
        self._even = self._size > 0 and starts[-1] - starts[0] == self._size * (len(sizes) - 1)
        big_endian = not ros1 and 2 * np.sum(values_at(data, starts + 1, "u1") == 0) > len(starts)
        self._order = ">" if big_endian else "<"

    def read_all(self, kind: str) -> tuple[Columns, Bools]:
        try:
            columns = self._message(kind)
        except (KeyError, TypeError, ValueError, OverflowError, RecursionError) as error:
            raise DamageError(f"the definition of {kind} cannot be used") from error
        spare = (
            self._ends - self._base - self._at
        )  # CDR may pad a message to a multiple of four bytes
        return columns, (spare >= 0) & (spare <= (0 if self._ros1 else 3))

    def _message(self, kind: str) -> Columns:
        return Columns({name: self._field(*shape) for name, shape in self._layouts[kind][1]})

    def _field(self, node: Nodetype, details: Any) -> Any:
        if node == Nodetype.NAME:
            return self._message(details)
        if node == Nodetype.BASE:
            return self._text() if details[0] == "string" else self._numbers(details[0], ())
        (inner_node, inner), count = details
        if node != Nodetype.ARRAY or inner_node != Nodetype.BASE:
            raise ValueError("no sensor message has a sequence or an array of messages")
        return self._numbers(inner[0], (count,))

    def _numbers(self, name: str, shape: tuple[int, ...]) -> Any:
        item = np.dtype(self._order + np.dtype(_ALIASES.get(name, name)).char)
        start = self._at
        if not self._ros1:
            start = start + (-start & (item.itemsize - 1))
        dtype = np.dtype((item, shape))
        self._at = start + dtype.itemsize
        return partial(self._values, start, dtype)

    def _values(self, start: Any, dtype: np.dtype[Any]) -> Any:
        """A view where the messages are alike and end to end, as nearly always; else a copy."""
        if self._even and np.isscalar(start):
            first = int(self._base[0] + start)
            if first + dtype.itemsize <= self._ends[0]:
                record = np.dtype([("values", dtype)])
                rows = np.ndarray(self._base.shape, record, self._data, first, (self._size,))
                return rows["values"]
        return values_at(self._data, self._base + start, dtype)

    def _text(self) -> Any:
        sizes = self._numbers("uint32", ())().astype(np.int64)
        self._at = self._at + (int(sizes[0]) if len(sizes) and not np.ptp(sizes) else sizes)
        terminator = 0 if self._ros1 else 1
        return partial(_texts, self._data, self._base + self._at - terminator, sizes - terminator)


def _texts(data: Bytes, ends: Ints, sizes: Ints) -> Any:
    """A column of text, or one string if all are the same."""
    sizes = np.clip(sizes, 0, _LONGEST_TEXT)
    width = int(sizes.max(initial=0))
    if width == 0:
        return ""
    letters = values_at(data, ends - sizes, ("u1", (width,)))
    letters = np.where(np.arange(width) < sizes[:, None], letters & 0x7F, 0)
    texts = letters.view(f"S{width}")[:, 0]
    return texts[0].decode() if np.all(texts == texts[0]) else texts.astype(str)
