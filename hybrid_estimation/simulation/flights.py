"""The kinds of flight that can be simulated. Importing this table loads none of them."""

from __future__ import annotations

import importlib
from typing import Any, NamedTuple

from hybrid_estimation.errors import SettingError
from hybrid_estimation.settings.declare import Settings, refuse_unknown
from hybrid_estimation.settings.mobility import TraceSettings
from hybrid_estimation.settings.simulation import SimulationSettings
from hybrid_estimation.settings.switched import CircuitSettings, RunSettings


class Kind(NamedTuple):
    """``maker`` names a function in this folder of the kind's name and its settings.

    What that returns has ``save(path)``, which writes to standard output if the path is None.
    """

    summary: str
    settings: type[Settings] = SimulationSettings
    maker: str = "aircraft.fly"


KINDS = {
    "lawnmower": Kind("a fixed-wing survey: parallel legs joined by half turns"),
    "circuit": Kind("laps of a rectangle"),
    "loiter": Kind("orbits joined by transits"),
    "random-turns": Kind("straights and turns of random side and length"),
    "multirotor": Kind("a survey that brakes, steps sideways and sets off again"),
    "mobility": Kind("trajectories from a mobility model", TraceSettings, "traces.from_file"),
    "rc-circuit": Kind(
        "a capacitor switched between 3 and 4 V", CircuitSettings, "switched.circuit"
    ),
    "model": Kind(
        "a run of a model that `learn --states` wrote", RunSettings, "switched.from_file"
    ),
}


def simulate(kind: str, **settings: Any) -> Any:
    """A synthetic flight with its truth. The aircraft kinds give an ``aircraft.Flight``."""
    kind = kind.replace("_", "-")
    if kind not in KINDS:
        raise SettingError(f"unknown kind of flight {kind!r}; known: {', '.join(KINDS)}")
    entry = KINDS[kind]
    refuse_unknown(settings, entry.settings)
    module, function = entry.maker.split(".")
    make = getattr(importlib.import_module(f"{__package__}.{module}"), function)
    return make(kind, entry.settings.pick(settings))
