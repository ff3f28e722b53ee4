"""From logs to a model."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from hybrid_estimation.automaton.aircraft import AircraftModel
from hybrid_estimation.em.loop import Progress, no_progress
from hybrid_estimation.errors import TooLittleDataError
from hybrid_estimation.files import PathLike
from hybrid_estimation.learning.aircraft import learn_aircraft
from hybrid_estimation.pipeline import fusing
from hybrid_estimation.pipeline.inputs import Log, flights_of, model_of
from hybrid_estimation.settings.declare import refuse_unknown
from hybrid_estimation.settings.learning import LearningSettings

SETTINGS = (LearningSettings, *fusing.SETTINGS)


def learn(
    logs: Log | Iterable[Log],
    start: AircraftModel | PathLike | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> AircraftModel:
    """Learn modes and guards from flights, with no labels. A start keeps its modes' names."""
    refuse_unknown(settings, *SETTINGS)
    chosen, progress = LearningSettings.pick(settings), progress or no_progress
    earlier = None if start is None else model_of(start)
    progress("reading", 0.0)
    flights = flights_of(logs, settings)
    if not flights:
        raise TooLittleDataError(
            "the aircraft never leaves the ground, so there is nothing to learn"
        )
    return learn_aircraft(flights, chosen, earlier, progress)
