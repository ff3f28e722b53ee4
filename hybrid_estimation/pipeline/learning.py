"""From logs to a model."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, overload

from hybrid_estimation.automaton.aircraft import AircraftModel
from hybrid_estimation.automaton.linear import LinearModel
from hybrid_estimation.automaton.model_file import Model
from hybrid_estimation.em.loop import Progress, no_progress, part_of
from hybrid_estimation.errors import SettingError, TooLittleDataError
from hybrid_estimation.files import PathLike
from hybrid_estimation.learning.aircraft import learn_aircraft
from hybrid_estimation.pipeline import fusing
from hybrid_estimation.pipeline.inputs import Log, flights_of, model_of
from hybrid_estimation.pipeline.marks import marks_of
from hybrid_estimation.pipeline.switched import learn_switched
from hybrid_estimation.settings.declare import declared, refuse_unknown
from hybrid_estimation.settings.fleet import FleetSettings
from hybrid_estimation.settings.learning import LearningSettings
from hybrid_estimation.settings.switched import SwitchedSettings

SETTINGS = (LearningSettings, FleetSettings, *fusing.SETTINGS)
_MOST_THREADS = 4  # more would wait for the GIL


@overload
def learn(  # type: ignore[overload-overlap]
    logs: Any,
    start: Model | PathLike | None = None,
    progress: Progress | None = None,
    *,
    states: str | Sequence[str],
    **settings: Any,
) -> LinearModel: ...
@overload
def learn(
    logs: Log | Iterable[Log],
    start: AircraftModel | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> AircraftModel: ...
@overload
def learn(
    logs: Any, start: LinearModel | PathLike, progress: Progress | None = None, **settings: Any
) -> Model: ...
def learn(
    logs: Any,
    start: Model | PathLike | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Model:
    """Learn modes and guards from flights, with no labels. A start keeps its modes' names.

    With ``states``, the logs are tables of any switched system: see ``learn_switched``.
    """
    earlier = None if start is None else model_of(start)
    if "states" in settings or isinstance(earlier, LinearModel):
        return learn_switched(logs, start=earlier, progress=progress, **settings)
    for item in declared(SwitchedSettings):
        if item.name in settings:
            raise SettingError(f"{item.name} is for a switched system: name its states too")
    refuse_unknown(settings, *SETTINGS)
    chosen, progress = LearningSettings.pick(settings), progress or no_progress
    progress("reading", 0.0)
    flights = flights_of(logs, settings, part_of(progress, 0.0, 0.2))
    if not flights:
        raise TooLittleDataError(
            "the aircraft stays on the ground or hovers in one spot, so there is nothing to learn"
        )
    threads = min(FleetSettings.pick(settings).jobs or os.cpu_count() or 1, _MOST_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        mapper = pool.map if threads > 1 else map
        model = learn_aircraft(flights, chosen, earlier, part_of(progress, 0.2, 1.0), mapper)
    return replace(model, provenance=model.provenance | marks_of(flights))
