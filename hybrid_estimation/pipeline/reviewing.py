"""Everything that a report says of some logs. A part that cannot be had is a text that says why."""

from __future__ import annotations

import logging
import math
import os
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hybrid_estimation.automaton.aircraft import AircraftModel
from hybrid_estimation.em.loop import Progress, part_of
from hybrid_estimation.errors import LogError
from hybrid_estimation.files import PathLike
from hybrid_estimation.flight.arrays import NS_PER_S
from hybrid_estimation.flight.track import Track
from hybrid_estimation.flight.windows import airborne_stretches
from hybrid_estimation.mobility_models.estimate import MobilityEstimate
from hybrid_estimation.pipeline import learning
from hybrid_estimation.pipeline.fleet import over_logs
from hybrid_estimation.pipeline.fusing import read_samples
from hybrid_estimation.pipeline.inputs import Log, aircraft_of, each_log, track_of
from hybrid_estimation.pipeline.inspecting import Inspection, inspect
from hybrid_estimation.pipeline.judging import Flight, Judgement, judge
from hybrid_estimation.pipeline.mobility import mobility
from hybrid_estimation.pipeline.notes import or_why, overheard
from hybrid_estimation.settings.declare import refuse_unknown
from hybrid_estimation.settings.fleet import FleetSettings
from hybrid_estimation.settings.learning import LearningSettings
from hybrid_estimation.settings.tracking import TrackingSettings

SETTINGS = (TrackingSettings, *learning.SETTINGS)
_LEAP = 86_400 * NS_PER_S


@dataclass(frozen=True)
class Reading:
    """One log, before any model is applied."""

    name: str
    health: Inspection | str
    track: Track | str  # on a clock that starts at the first fix
    first_fix: float  # s on the log's own clock
    flight: Flight
    notes: tuple[str, ...]  # from fusion
    folder: Path  # that holds the log


@dataclass(frozen=True)
class Review:
    """The findings about some logs."""

    readings: list[Reading]
    skipped: list[str]
    judgement: Judgement
    mobility: MobilityEstimate | str


def review(
    logs: Log | Iterable[Log],
    model: AircraftModel | PathLike | None,
    progress: Progress,
    settings: Mapping[str, Any],
) -> Review:
    """Read the logs, judge the model on them or learn one, and fit their mobility."""
    refuse_unknown(settings, *SETTINGS)
    given = None if model is None else aircraft_of(model)
    chosen = LearningSettings.pick(settings), TrackingSettings.pick(settings)
    with overheard() as records:
        read = partial(_read, settings=dict(settings))
        fleet = FleetSettings.pick(settings)
        readings = over_logs(read, each_log(logs), fleet, part_of(progress, 0.0, 0.3))
    skipped = [vars(record)["skipped"] for record in records if hasattr(record, "skipped")]
    flights = [reading.flight for reading in readings]
    judgement = judge(
        flights, given, *chosen, "horizon" not in settings, part_of(progress, 0.3, 0.8)
    )
    tracks = [reading.track for reading in readings if isinstance(reading.track, Track)]
    last_part = part_of(progress, 0.8, 1.0)
    fitting = partial(mobility, tracks, progress=lambda _, share: last_part("mobility", share))
    fit = or_why(fitting) if tracks else "No log has a track."
    return Review(_told_apart(readings), skipped, judgement, fit)


def _read(log: Log, settings: dict[str, Any]) -> Reading:
    health: Inspection | str = "A track was given, so there are no sensors to check."
    folder = Path(os.path.abspath(log)).parent if isinstance(log, str | os.PathLike) else Path.cwd()
    if not isinstance(log, Track):
        log = read_samples(log, settings)
        health = inspect(log)
    with overheard() as records:
        track = or_why(partial(_placed_track, log, settings))
    warnings = (record for record in records if record.levelno >= logging.WARNING)
    notes = tuple(record.getMessage().removeprefix(f"{log.name}: ") for record in warnings)
    first_fix, flight = math.nan, []
    if isinstance(track, Track):
        first_fix, track = float(track.t[0]), _from_zero(track)
        flight = airborne_stretches(track)
    return Reading(log.name or "track", health, track, first_fix, flight, notes, folder)


def _placed_track(log: Log, settings: dict[str, Any]) -> Track:
    track = track_of(log, settings).placed()
    if not len(track):
        raise LogError("the track has no positions")
    return track


def _told_apart(readings: list[Reading]) -> list[Reading]:
    """Logs that share a name are shown with the folders that differ."""
    counts = Counter(reading.name for reading in readings)
    top = os.path.commonpath([reading.folder for reading in readings])
    return [
        replace(reading, name=str(reading.folder.relative_to(top) / reading.name))
        if counts[reading.name] > 1
        else reading
        for reading in readings
    ]


def _from_zero(track: Track) -> Track:
    """On a clock that starts at the first fix, and neither falls back nor leaps."""
    steps = np.diff(track.stamps, prepend=track.stamps[0])
    steps[(steps < 0) | (steps >= _LEAP)] = NS_PER_S
    return replace(track, stamps=np.cumsum(steps))
