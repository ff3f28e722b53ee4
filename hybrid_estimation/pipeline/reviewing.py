"""Everything that a report says of some logs. A part that cannot be had is a text that says why."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from hybrid_estimation.automaton.aircraft import AircraftModel
from hybrid_estimation.em.loop import Progress
from hybrid_estimation.errors import InputError, LogError, SettingError
from hybrid_estimation.files import PathLike
from hybrid_estimation.flight.arrays import NS_PER_S
from hybrid_estimation.flight.track import Track
from hybrid_estimation.flight.windows import airborne_stretches
from hybrid_estimation.mobility_models.estimate import MobilityEstimate
from hybrid_estimation.pipeline import learning
from hybrid_estimation.pipeline.fleet import over_logs, overheard
from hybrid_estimation.pipeline.fusing import read_samples
from hybrid_estimation.pipeline.inputs import Log, aircraft_of, each_log, track_of
from hybrid_estimation.pipeline.inspecting import Inspection, inspect
from hybrid_estimation.pipeline.judging import Flight, Judgement, judge
from hybrid_estimation.pipeline.mobility import mobility
from hybrid_estimation.settings.declare import refuse_unknown
from hybrid_estimation.settings.fleet import FleetSettings
from hybrid_estimation.settings.learning import LearningSettings
from hybrid_estimation.settings.tracking import TrackingSettings
from hybrid_estimation.tracking.estimates import Estimate
from hybrid_estimation.tracking.manoeuvres import Smoothed, smooth_track
from hybrid_estimation.tracking.tracker import Tracker

SETTINGS = (TrackingSettings, *learning.SETTINGS)
Part = TypeVar("Part")
_LEAP = 86_400 * NS_PER_S


@dataclass(frozen=True)
class Reading:
    """One log, before any model is applied."""

    name: str
    health: Inspection | str
    track: Track | str
    flight: Flight
    notes: tuple[str, ...] = ()  # from fusion


@dataclass(frozen=True)
class Flown:
    """One log's flight under the model."""

    track: Track
    estimates: Estimate  # causal
    hindsight: Smoothed | str

    @property
    def modes(self) -> Any:
        """The name of each point's mode: in hindsight if possible, else as it was tracked."""
        if isinstance(self.hindsight, str):
            return self.estimates.mode
        return np.array(self.hindsight.mode_names)[self.hindsight.path]

    @property
    def runs(self) -> list[slice]:
        """The rows of each manoeuvre. A mode carries the aircraft from the fix before its first."""
        modes, follows = self.modes, np.append(False, np.diff(self.track.segment) == 0)
        firsts = np.flatnonzero(~follows | np.append(True, modes[1:] != modes[:-1]))
        return list(map(slice, firsts - follows[firsts], [*firsts[1:], len(modes)]))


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
        readings = over_logs(read, each_log(logs), FleetSettings.pick(settings), progress)
    skipped = [vars(record)["skipped"] for record in records if hasattr(record, "skipped")]
    flights = [reading.flight for reading in readings]
    judgement = judge(flights, given, *chosen, "horizon" not in settings, progress)
    tracks = [reading.track for reading in readings if isinstance(reading.track, Track)]
    fit = _or_why(lambda: mobility(tracks, progress=progress)) if tracks else "No log has a track."
    return Review(readings, skipped, judgement, fit)


def flown(whole: Track, flight: Flight, model: AircraftModel | None) -> Flown:
    """The airborne part of a track or, if it has none, all of it, tracked and smoothed."""
    stretches = flight or whole.segments()
    numbers = np.repeat(np.arange(len(stretches)), list(map(len, stretches)))
    track = replace(Track.joined(stretches), segment=numbers)
    estimates, _ = Tracker(model).run(track, forecast_every=0)
    hindsight: Smoothed | str = "Manoeuvres need a learned model."
    if not flight:
        hindsight = "The aircraft never leaves the ground."
    elif model:
        hindsight = _or_why(partial(smooth_track, model, track))
    return Flown(track, estimates, hindsight)


def _read(log: Log, settings: dict[str, Any]) -> Reading:
    health: Inspection | str = "A track was given, so there are no sensors to check."
    if not isinstance(log, Track):
        log = read_samples(log, settings)
        health = inspect(log)
    with overheard() as records:
        track = _or_why(lambda: _from_zero(track_of(log, settings).placed()))
    warnings = (record for record in records if record.levelno >= logging.WARNING)
    notes = tuple(record.getMessage().removeprefix(f"{log.name}: ") for record in warnings)
    flight = airborne_stretches(track) if isinstance(track, Track) else []
    return Reading(log.name or "track", health, track, flight, notes)


def _from_zero(track: Track) -> Track:
    """On a clock that starts at the first fix, and neither falls back nor leaps."""
    if not len(track):
        raise LogError("the track has no positions")
    steps = np.diff(track.stamps, prepend=track.stamps[0])
    steps[(steps < 0) | (steps >= _LEAP)] = NS_PER_S
    return replace(track, stamps=np.cumsum(steps))


def _or_why(compute: Callable[[], Part]) -> Part | str:
    try:
        return compute()
    except SettingError:
        raise
    except InputError as error:
        return f"Not available: {error}."
