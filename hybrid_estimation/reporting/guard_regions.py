"""Where on the map an aircraft's position guards fire."""

from __future__ import annotations

import numpy as np

from hybrid_estimation.automaton.aircraft import FEATURES, AircraftModel
from hybrid_estimation.flight.arrays import Floats
from hybrid_estimation.flight.geodesy import Origin
from hybrid_estimation.flight.track import Track

_SOON = 0.25  # of a half turn


def guard_regions(
    model: AircraftModel, mode: str, places: Floats, velocity: Floats, origin: Origin | None
) -> dict[str, Floats]:
    """For each next mode, the places where ``mode`` at this velocity would soon switch to it.

    Places are rows of x, y about ``origin``. Empty unless the mode's guard reads the position.
    """
    automaton = model.automaton
    if not automaton or mode not in automaton.names or (origin is None) != (model.origin is None):
        return {}
    own = automaton.names.index(mode)
    guard = automaton.modes[own].guard
    if not guard or not guard.features & {"x", "y"}:
        return {}
    level = np.column_stack([places, np.zeros(len(places))])
    moving = np.tile(velocity, (len(places), 1))
    there = Track.from_arrays(np.arange(len(places)), level, moving, origin).in_frame(model.origin)
    known = {
        "x": there.position[:, 0],
        "y": there.position[:, 1],
        "vx": there.velocity[:, 0],
        "vy": there.velocity[:, 1],
        "speed": np.hypot(*velocity[:2]),
        "dwell": model.scale.half_turn,
    }
    rows = np.column_stack(
        [np.broadcast_to(known.get(name, 0.0), len(places)) for name in FEATURES]
    )
    staying = np.eye(len(automaton.modes))[own]
    compiled = guard.compiled(FEATURES, automaton.names)
    likeliest = compiled.chances(own, rows, _SOON * model.scale.half_turn, staying).argmax(axis=1)
    return {automaton.names[k]: places[likeliest == k] for k in np.unique(likeliest) if k != own}
