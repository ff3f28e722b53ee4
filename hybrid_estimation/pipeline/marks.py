"""How a model's file knows the flights that it was learned from."""

from __future__ import annotations

import logging
import zlib
from collections.abc import Sequence

import numpy as np

from hybrid_estimation.automaton.aircraft import AircraftModel
from hybrid_estimation.flight.track import Track


def marks_of(stretches: Sequence[Track]) -> dict[str, list[str]]:
    """The entries for a model's provenance."""
    return {
        "flights": sorted(set(map(flight_mark, stretches))),
        "starts": sorted(set(map(_start_mark, stretches))),
    }


def flight_mark(stretch: Track) -> str:
    """A checksum of a stretch, whatever its log is called."""
    metres = np.rint(np.nan_to_num(stretch.position[:, :2])).astype("<i8")
    return _checksum(metres.tobytes())


def has_marks(model: AircraftModel) -> bool:
    """Whether the model says what it was learned from."""
    return bool(_listed(model, "logs") or _listed(model, "flights"))


def was_fitted_to(model: AircraftModel, stretches: Sequence[Track]) -> bool:
    """By content, in case a log was renamed. Else by name, in case it was cut or fused otherwise.

    Ground stations give every log one name, so a namesake must also start at the same fix.
    """
    names, flights, starts = (_listed(model, key) for key in ("logs", "flights", "starts"))
    return any(
        flight_mark(stretch) in flights
        or (stretch.name in names and (not starts or _start_mark(stretch) in starts))
        for stretch in stretches
    )


def note_overlap(model: AircraftModel, stretches: Sequence[Track]) -> None:
    """Tell the user if a model is about to be scored on the very flights that it was fitted to."""
    flights = _listed(model, "flights")
    if seen := sorted({s.name or "a track" for s in stretches if flight_mark(s) in flights}):
        logging.getLogger(__name__).warning(
            "the model was learned from %s, so these scores flatter it; `report` holds flight out",
            seen[0] + (f" and {len(seen) - 1} more" if seen[1:] else ""),
        )


def _start_mark(stretch: Track) -> str:
    origin = stretch.origin
    return _checksum(f"{origin.latitude:.7f},{origin.longitude:.7f}".encode() if origin else b"")


def _checksum(content: bytes) -> str:
    return f"{zlib.crc32(content):08x}"


def _listed(model: AircraftModel, key: str) -> Sequence[object]:
    found = model.provenance.get(key)  # free-form, so it may hold anything
    return found if isinstance(found, list | tuple) else ()
