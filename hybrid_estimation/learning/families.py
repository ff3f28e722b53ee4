"""The families of features that an aircraft's guard may be fitted over."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from scipy.cluster.vq import kmeans2

from hybrid_estimation.automaton.aircraft import FEATURES, Mode, Scale
from hybrid_estimation.automaton.checks import as_matrix, as_row
from hybrid_estimation.automaton.guards import BumpTerm, LinearTerm, RadialTerm, Term
from hybrid_estimation.flight.arrays import Floats
from hybrid_estimation.learning.hazards import Examples

FRAME_FREE = ("dwell", "reversal")
"""Families that read neither position nor direction, and so hold in a mirror too."""

_STATE = ("x", "y", "vx", "vy")
_MIRROR_SIGNS = np.array([-1 if name == "leg_course" or "side" in name else 1 for name in FEATURES])
_DWELL_KNOTS = (0, 0.125, 0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4, 6, 8, 12)  # half turns
_TURNED_KNOTS = (0, 20, 45, 70, 90, 120, 150, 170, 190, 220, 270, 360)  # degrees
_LEG_LEFT_KNOTS = (-3, -1.5, -0.5, 0, 0.3, 0.6, 1, 1.5, 2.5, 4)  # half turns
_LEG_COURSE_KNOTS = (-135, -90, -60, -30, -12, 0, 12, 30, 60, 90, 135)  # degrees
_LOOK_AHEAD = 0.15  # half turns
_VELOCITY_LEEWAY = 8.0  # in log rate, at cruise speed
_MOST_CENTRES = 24


def forms_of(
    family: str, mode: Mode, scale: Scale, windy: bool, examples: Examples, seed: int
) -> list[list[Term]]:
    """The family's ways to build this mode's guard, simplest first, as terms without weights."""
    leg_left = as_row(np.multiply(_LEG_LEFT_KNOTS, scale.half_turn))
    leg_course = as_row(np.radians(_LEG_COURSE_KNOTS))
    courses = [
        BumpTerm(("leg_course",), leg_course),
        BumpTerm(("leg_course", "last_side"), leg_course),
    ]
    clocks: list[Term] = [BumpTerm(("dwell",), as_row(np.multiply(_DWELL_KNOTS, scale.half_turn)))]
    if mode.side:
        clocks.append(BumpTerm(("turned",), as_row(np.radians(_TURNED_KNOTS))))
    if family == "linear":
        stops = mode.drag and not any(mode.target)  # at rest, only a clock can say when to go
        # Velocity tells the two ends of a field apart; the speed takes the wind back out of it.
        edge = LinearTerm(_STATE + ("dwell",) * bool(stops) + ("speed",) * windy)
        # In a wind, the edge starts the turns and each turn's drift starts a correction.
        corrects = windy and not (mode.side or mode.drag)
        return [[edge], [edge, *clocks, *courses]] if corrects else [[edge]]
    if family == "radial":
        return [[_radial(scale, examples, seed)]]
    if family == "dwell":
        threshold = LinearTerm(("turned" if mode.side else "dwell",))
        forms: list[list[Term]] = [
            [threshold],
            [*clocks, LinearTerm(("last_side", "earlier_side"))],
        ]
        if not (mode.side or mode.drag):  # a few turns show that sides alternate, but not a curve
            forms.insert(1, [LinearTerm(("dwell", "last_side"))])
        return forms
    lengths = [
        BumpTerm(("leg_left", *side), leg_left) for side in ((), ("last_side",), ("earlier_side",))
    ]
    return [[*clocks, *lengths, *courses]]


def prior_of(family: str, mode: Mode, scale: Scale) -> Floats | None:
    """Holds a straight's edge close to a line that the aircraft is about to cross.

    Otherwise the fit leans on the sideways velocity, in which the filter already sees the turn
    begin, and leaves no margin against firing again on the way back.
    """
    if family != "linear" or mode.side or mode.drag:
        return None
    departures = np.hstack([-_LOOK_AHEAD * scale.half_turn * np.eye(2), np.eye(2)])
    return departures.T @ departures * (scale.speed / _VELOCITY_LEEWAY) ** 2


def mirrored(examples: Examples, images: list[int]) -> Examples:
    """The same steps seen in a mirror. Only frame-free features stay meaningful."""
    return replace(
        examples, features=examples.features * _MIRROR_SIGNS, switched=examples.switched[:, images]
    )


def _radial(scale: Scale, examples: Examples, seed: int) -> RadialTerm:
    """Bells over the places and directions where the mode was left."""
    exits = examples.switched.sum(axis=1)
    widths = np.repeat([scale.speed * scale.half_turn / math.pi * 1.5, 0.7 * scale.speed], 2)
    rng = np.random.default_rng(seed)
    places: Floats = (
        examples.features[rng.choice(len(exits), 200, p=exits / exits.sum()), : len(_STATE)]
        / widths
    )
    count = min(_MOST_CENTRES, math.ceil(exits.sum()), len(np.unique(places, axis=0)))
    centres = [places[0]]
    gaps = np.full(len(places), np.inf)
    while len(centres) < count:  # farthest first, until the bells cover every exit
        gaps = np.minimum(gaps, np.linalg.norm(places - centres[-1], axis=1))
        if gaps.max() < 0.7:
            break
        centres.append(places[gaps.argmax()])
    refined = kmeans2(places, np.array(centres), iter=1, minit="matrix")[0]
    return RadialTerm(_STATE, as_matrix(refined * widths), as_row(widths))
