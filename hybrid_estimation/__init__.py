"""Learn how an aircraft flies, then track and predict it.

Names load on first use, so that ``--help`` is quick and nodes can limit BLAS threads before numpy.
"""

import importlib
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "Fuser": "fusion.stream",
    "fuse": "pipeline.fusing",
    "read_track": "pipeline.fusing",
    "simulate": "simulation.flights",
    "learn": "pipeline.learning",
    "track": "pipeline.tracking",
    "smooth": "pipeline.tracking",
    "evaluate": "pipeline.tracking",
    "load_model": "automaton.model_file",
    "save_model": "automaton.model_file",
    "Tracker": "tracking.tracker",
    "TrackingSettings": "settings.tracking",
    "LearningSettings": "settings.learning",
    "OnlineLearner": "learning.online",
    "InputError": "errors",
    "MobilityEstimate": "mobility_models.estimate",
    "MobilityModel": "mobility_models.model",
    "Observations": "mobility_models.observations",
    "ConjugateSmoother": "mobility_models.smoothers",
    "ParticleFilter": "mobility_models.filters",
    "OnlineMobility": "pipeline.mobility",
    "mobility": "pipeline.mobility",
    "mobility_traces": "simulation.traces",
    "Origin": "flight.geodesy",
    "SensorLog": "flight.samples",
    "inspect": "pipeline.inspecting",
    "read_log": "logs.reading",
    "Track": "flight.track",
    "TrackPoint": "flight.track",
    "describe": "automaton.description",
    "export": "reporting.exporting",
    "report": "reporting.page",
    "draw_graph": "reporting.graph",
    "learn_switched": "pipeline.switched",
    "track_switched": "pipeline.switched",
    "simulate_switched": "simulation.switched",
    "LinearMode": "automaton.linear",
    "LinearModel": "automaton.linear",
    "LinearTracker": "tracking.linear",
    "Smoothing": "kernels.forward_backward",
    "GuardEvidence": "learning.switched.evidence",
    "HazardGuard": "automaton.guards",
    "LinearTerm": "automaton.guards",
    "RadialTerm": "automaton.guards",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
