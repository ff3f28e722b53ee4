"""The MAVLink frames of a telemetry log, as columns. pymavlink supplies their layouts."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pymavlink.dialects.v20 import common

from hybrid_estimation.flight.arrays import Bools, Ints
from hybrid_estimation.logs.records import Bytes, find, mapped, values_at
from hybrid_estimation.sensors import fields

_TIME_SIZE, _CHECKSUM_SIZE, _SIGNATURE_SIZE = 8, 2, 13


@dataclass(frozen=True)
class _Version:
    """Where a version of the protocol keeps things, in bytes from its marker."""

    marker: int
    sender: int
    message_id: int
    payload: int


_VERSIONS = (_Version(0xFE, 3, 5, 6), _Version(0xFD, 5, 7, 10))


@dataclass(frozen=True)
class Frames:
    """The sound frames of one kind of message."""

    received: Ints  # ns on the ground station's clock
    system: Ints
    component: Ints
    values: NDArray[np.void]

    def __getitem__(self, rows: Bools | Ints) -> Frames:
        return Frames(*(column[rows] for column in vars(self).values()))


def read_frames(path: Path, names: Collection[str]) -> tuple[dict[str, Frames], int, bool]:
    """The frames of these messages, how many failed their checksum, and whether the end is cut."""
    data = mapped(path)
    kinds = {getattr(common, f"MAVLINK_MSG_ID_{name}"): name for name in names}
    wanted = np.isin(np.arange(256), list(kinds))
    offsets = np.sort(np.concatenate([_candidates(data, v, wanted) for v in _VERSIONS]))
    new = data[offsets] == _VERSIONS[1].marker
    sender, id_at, payload = (
        offsets + np.where(new, getattr(_VERSIONS[1], part), getattr(_VERSIONS[0], part))
        for part in ("sender", "message_id", "payload")
    )
    ids, sizes = values_at(data, id_at, "u1"), values_at(data, offsets + 1, "u1").astype(np.int64)
    received = fields.microsecond_stamps(values_at(data, offsets - _TIME_SIZE, ">u8"))
    frames, failed = {}, []
    sound = np.zeros(len(offsets), dtype=bool)
    for number, name in kinds.items():
        message = common.mavlink_map[number]
        rows = np.flatnonzero((ids == number) & (payload + sizes + _CHECKSUM_SIZE <= len(data)))
        good = _checksums_hold(data, offsets[rows] + 1, (payload + sizes)[rows], message.crc_extra)
        failed.append(received[rows[~good]])
        if len(rows := rows[good]):
            sound[rows] = True
            system, component = (data[sender[rows] + i].astype(np.int64) for i in (0, 1))
            values = _payloads(data, payload[rows], sizes[rows], _layout(message))
            frames[name] = Frames(received[rows], system, component, values)
    if not frames:
        return frames, 0, False
    # A marker inside another frame fails too, but has no plausible time before it.
    usual, span = np.median(received[sound]), np.ptp(np.percentile(received[sound], [1, 99]))
    damaged = int(np.sum(np.abs(np.concatenate(failed) - usual) < span))
    return frames, damaged, _is_cut_short(data, int(offsets[sound][-1]))


def _candidates(data: Bytes, version: _Version, wanted: Bools) -> Ints:
    def suits(at: Ints) -> Bools:
        id_type = "u1" if version is _VERSIONS[0] else "<u4"
        ids = values_at(data, at + version.message_id, id_type).astype(np.int64) & 0xFFFFFF
        return (at >= _TIME_SIZE) & (ids < 256) & wanted[ids & 0xFF]

    return find(data, version.marker, suits)


def _checksums_hold(data: Bytes, starts: Ints, ends: Ints, seed_byte: int) -> Bools:
    """MAVLink's X.25 checksum, a byte of every frame at a time."""
    checksums = np.full(len(starts), 0xFFFF, dtype=np.uint16)
    sizes = ends - starts
    for size in np.unique(sizes):
        rows = np.flatnonzero(sizes == size)
        running = checksums[rows]
        for byte in values_at(data, starts[rows], ("u1", (size,))).T.copy():
            running = _accumulate(running, byte)
        checksums[rows] = _accumulate(running, np.uint8(seed_byte))
    return np.asarray(checksums == values_at(data, ends, "<u2"))


def _accumulate(checksums: NDArray[np.uint16], byte: Any) -> NDArray[np.uint16]:
    mixed = (checksums ^ byte) & 0xFF
    mixed = (mixed ^ (mixed << 4)) & 0xFF
    return (checksums >> 8) ^ (mixed << 8) ^ (mixed << 3) ^ (mixed >> 4)


def _layout(message: Any) -> np.dtype[np.void]:
    codes = re.findall(r"\d*[a-zA-Z]", message.unpacker.format)
    return np.dtype([(n, f"<{c}") for n, c in zip(message.ordered_fieldnames, codes, strict=True)])


def _payloads(data: Bytes, starts: Ints, sizes: Ints, layout: np.dtype[np.void]) -> Any:
    """Senders leave out trailing zeros and fields newer than they are."""
    padded = np.zeros((len(starts), layout.itemsize), dtype=np.uint8)
    for size in np.unique(sizes[sizes > 0]):
        rows, width = sizes == size, min(size, layout.itemsize)
        padded[rows, :width] = values_at(data, starts[rows], ("u1", (width,)))
    return padded.view(layout)[:, 0]


def _is_cut_short(data: Bytes, position: int) -> bool:
    """Whether the frames from a sound one onwards fail to end where the file does."""
    view = data.data
    while position + 3 <= len(view) and view[position] in (0xFE, 0xFD):
        new = view[position] == _VERSIONS[1].marker
        signature = _SIGNATURE_SIZE * (new and view[position + 2] & 1)
        position += _VERSIONS[new].payload + view[position + 1] + _CHECKSUM_SIZE + signature
        position += _TIME_SIZE
    return position != len(view) + _TIME_SIZE
