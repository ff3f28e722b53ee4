"""The guard regions around a flight, as polygons for maps."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from contourpy import contour_generator

from hybrid_estimation.automaton.aircraft import AircraftModel
from hybrid_estimation.flight.arrays import Floats
from hybrid_estimation.pipeline.flown import Flown
from hybrid_estimation.reporting.guard_regions import guard_regions

_CELLS = 120  # along each side
_MARGIN = 0.08  # of the flight's extent
_SECTORS = 12
_USUAL_SHARE = 0.1  # of the switches between two modes
_MOST_INSIDE = 0.5  # of the flight; a guard that holds on more of it does not mark a place


@dataclass(frozen=True)
class GuardArea:
    """Where an aircraft in the mode ``source``, on this course, soon switches to ``target``."""

    source: str
    target: str
    course: float  # degrees clockwise from north
    polygons: list[list[Floats]]  # closed rings of x, y: an anticlockwise outline, then its holes


def guard_areas(model: AircraftModel | None, flown: Flown) -> list[GuardArea]:
    """The regions of the switches that the flight made, for the courses that it made them on."""
    flight = flown.hindsight
    if model is None or isinstance(flight, str):
        return []
    states, origin = flight.states, flight.track.origin
    low, high = states[:, :2].min(axis=0), states[:, :2].max(axis=0)
    margin = _MARGIN * max(np.max(high - low), 1.0)
    xs, ys = np.linspace(low - margin, high + margin, _CELLS).T
    places = np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)
    visited = states[:: len(states) // len(places) + 1, :2]
    areas, sources, targets = [], flight.path[:-1], flight.path[1:]
    switches = (sources != targets) & (np.diff(flight.track.segment) == 0)
    for one, other in np.unique(np.column_stack([sources, targets])[switches], axis=0):
        source, target = flight.mode_names[one], flight.mode_names[other]
        rows = np.flatnonzero(switches & (sources == one) & (targets == other))
        for velocity in _usual_velocities(states[rows, 2:4]):
            course = float(np.degrees(np.arctan2(*velocity)).round() % 360)
            inside, flown_inside = (
                guard_regions(model, source, points, velocity, origin).get(target, points[:0])
                for points in (places, visited)
            )
            if len(inside) and len(flown_inside) < _MOST_INSIDE * len(visited):
                areas.append(GuardArea(source, target, course, _polygons(xs, ys, inside)))
    return areas


def _usual_velocities(velocities: Floats) -> Iterator[Floats]:
    """A guard may read the velocity too, so its region is drawn for each busy course."""
    course = np.arctan2(velocities[:, 1], velocities[:, 0])
    sectors = np.rint(course / (2 * np.pi) * _SECTORS).astype(int) % _SECTORS
    counts = np.bincount(sectors, minlength=_SECTORS)
    peaks = (counts >= np.roll(counts, 1)) & (counts > np.roll(counts, -1))
    for sector in np.flatnonzero(peaks & (counts >= min(_USUAL_SHARE * len(course), counts.max()))):
        yield np.median(velocities[sectors == sector], axis=0)


def _polygons(xs: Floats, ys: Floats, inside: Floats) -> list[list[Floats]]:
    marked = np.zeros((len(ys), len(xs)))
    marked[np.searchsorted(ys, inside[:, 1]), np.searchsorted(xs, inside[:, 0])] = 1
    filled: Any = contour_generator(xs, ys, marked, fill_type="OuterOffset").filled(0.5, 2.0)
    return [np.split(points, offsets[1:-1]) for points, offsets in zip(*filled, strict=True)]
