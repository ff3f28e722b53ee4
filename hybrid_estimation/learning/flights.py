"""Training flights made ready: one frame, one order, and a sample of bounded size."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from hybrid_estimation.automaton.aircraft import Scale
from hybrid_estimation.errors import LogError, TooLittleDataError
from hybrid_estimation.flight.geodesy import Origin
from hybrid_estimation.flight.track import Track
from hybrid_estimation.tracking.fixes import FixRows

FEWEST_POINTS = 40
_SHORTEST_STRETCH = 8  # points
_SAME_FIELD = 100e3  # m
_FIXES_PER_HALF_TURN = 30


def in_one_frame(tracks: Sequence[Track], preferred: Origin | None = None) -> list[Track]:
    """The unbroken stretches in an order of their own, about the middle of the field.

    The preferred origin serves instead if it is near enough to be on the same field.
    """
    placed = (track.placed() for track in tracks)
    stretches = [
        part for track in placed for part in track.segments() if len(part) >= _SHORTEST_STRETCH
    ]
    points = sum(map(len, stretches))
    if points < FEWEST_POINTS:
        raise TooLittleDataError(
            f"too little flight to learn from: {points} points in unbroken stretches, "
            f"and at least {FEWEST_POINTS} are needed"
        )
    if len({stretch.origin is None for stretch in stretches}) > 1:
        raise LogError(
            "some flights have latitude and longitude and others plain x, y, so they cannot be "
            "put in one frame; learn from one kind"
        )
    stretches.sort(
        key=lambda part: (part.stamps[0], len(part), part.position.tobytes(), str(part.origin))
    )
    first = stretches[0].origin
    if first is None:
        return stretches
    places = np.concatenate(
        [part[:: len(part) // 200 + 1].in_frame(first).position for part in stretches]
    )
    middle = first.to_geodetic([*np.median(places[:, :2], axis=0), 0.0])
    origin = Origin(round(float(middle[0]), 6), round(float(middle[1]), 6), first.altitude)
    if preferred and np.hypot(*preferred.to_local(middle)[:2]) < _SAME_FIELD:
        origin = preferred
    return [stretch.in_frame(origin) for stretch in stretches]


def thinning(scale: Scale, points: int) -> int:
    """Every how many fixes one is needed. More cost time, and rarely err independently."""
    return max(1, min(int(scale.half_turn / scale.period / _FIXES_PER_HALF_TURN), points // 1000))


def sample_of(stretches: Sequence[FixRows], most_rows: int, pieces: int = 6) -> list[FixRows]:
    """About ``most_rows`` rows at most, as a few long pieces spread evenly over the flights."""
    ends = np.cumsum([len(stretch.dt) for stretch in stretches])
    if ends[-1] <= most_rows:
        return list(stretches)
    length, chosen = most_rows // pieces, []
    for first in np.linspace(0, ends[-1] - length, pieces).astype(int):
        for index in range(
            np.searchsorted(ends, first, "right"), np.searchsorted(ends, first + length) + 1
        ):
            stretch = stretches[index]
            offset = ends[index] - len(stretch.dt)
            measured = np.flatnonzero(np.isfinite(stretch.rows[:, 0]))
            inside = measured[(measured >= first - offset) & (measured < first + length - offset)]
            if len(inside) >= _SHORTEST_STRETCH:
                chosen.append(stretch.part(inside[0], inside[-1] + 1))
    return chosen
