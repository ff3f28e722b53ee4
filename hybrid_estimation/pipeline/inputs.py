"""The logs and models that the verbs accept, in whichever form the caller has them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from hybrid_estimation.automaton.aircraft import AircraftModel
from hybrid_estimation.automaton.linear import LinearModel
from hybrid_estimation.automaton.model_file import Model, load_model
from hybrid_estimation.em.loop import Progress, no_progress
from hybrid_estimation.errors import LogError, ModelError
from hybrid_estimation.files import PathLike
from hybrid_estimation.flight.samples import SensorLog
from hybrid_estimation.flight.track import Track
from hybrid_estimation.flight.windows import airborne_stretches
from hybrid_estimation.pipeline.fleet import over_logs
from hybrid_estimation.pipeline.fusing import SETTINGS, read_track
from hybrid_estimation.settings.declare import declared
from hybrid_estimation.settings.fleet import FleetSettings

Log = PathLike | SensorLog | Track


def each_log(logs: Log | Iterable[Log]) -> list[Log]:
    """One log, or several, as a list."""
    given = [logs] if isinstance(logs, str | os.PathLike | SensorLog | Track) else list(logs)
    if not given:
        raise LogError("no log was given")
    return given


def track_of(log: Log, settings: Mapping[str, Any]) -> Track:
    """The log's track, read with those of the settings that apply to reading."""
    if not isinstance(log, str | os.PathLike | SensorLog | Track):
        raise LogError(
            f"expected a path, a SensorLog or a Track (see Track.from_arrays), "
            f"not {type(log).__name__}"
        )
    return read_track(log, **reading_settings(settings))


def reading_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the settings that apply to reading and fusing a log."""
    names = {item.name for group in SETTINGS for item in declared(group)}
    return {name: value for name, value in settings.items() if name in names}


def flights_of(
    logs: Log | Iterable[Log], settings: Mapping[str, Any], progress: Progress = no_progress
) -> list[Track]:
    """The airborne stretches of logs, or of folders of them. A Track is taken as it stands."""
    read = partial(_stretches, settings=dict(settings))
    found = over_logs(read, each_log(logs), FleetSettings.pick(settings), progress)
    return [stretch for stretches in found for stretch in stretches]


def _stretches(log: Log, settings: Mapping[str, Any]) -> list[Track]:
    return [log] if isinstance(log, Track) else airborne_stretches(track_of(log, settings))


def model_of(model: Model | PathLike) -> Model:
    """The model, loaded if it is a path."""
    return load_model(model) if isinstance(model, str | os.PathLike) else model


def aircraft_of(model: Model | PathLike) -> AircraftModel:
    """The model, for a job that only aircraft have."""
    loaded = model_of(model)
    if not isinstance(loaded, AircraftModel):
        raise ModelError("this needs an aircraft's model, not one that was learned with states")
    return loaded


def linear_model(model: Model | PathLike) -> LinearModel:
    """The model, for a job that only switched systems have."""
    loaded = model_of(model)
    if not isinstance(loaded, LinearModel):
        raise ModelError("this needs a model that was learned with states, not an aircraft's")
    return loaded
