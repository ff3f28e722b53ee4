"""From a log and a model to estimates, hindsight or a score."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, overload

import numpy as np

from hybrid_estimation.automaton.aircraft import AircraftModel
from hybrid_estimation.automaton.linear import LinearModel
from hybrid_estimation.automaton.model_file import Model
from hybrid_estimation.em.loop import Progress, no_progress
from hybrid_estimation.errors import SettingError
from hybrid_estimation.files import PathLike
from hybrid_estimation.flight.track import Track
from hybrid_estimation.flight.windows import Windower
from hybrid_estimation.pipeline import fusing
from hybrid_estimation.pipeline.inputs import Log, aircraft_of, flights_of, model_of, track_of
from hybrid_estimation.pipeline.marks import note_overlap
from hybrid_estimation.pipeline.switched import SwitchedTrack, track_switched
from hybrid_estimation.settings.declare import refuse_unknown
from hybrid_estimation.settings.fleet import FleetSettings
from hybrid_estimation.settings.tracking import TrackingSettings
from hybrid_estimation.tracking.estimates import Estimate, Forecast
from hybrid_estimation.tracking.evaluation import Evaluation, evaluate_tracks
from hybrid_estimation.tracking.manoeuvres import Smoothed, smooth_track
from hybrid_estimation.tracking.tracker import Tracker

SETTINGS = (TrackingSettings, *fusing.SETTINGS)


@dataclass(frozen=True)
class Tracked:
    """A flight as the tracker saw it: one row for each point, from that point and those before."""

    track: Track
    estimates: Estimate
    forecasts: Forecast
    model: AircraftModel  # the last in use

    @property
    def columns(self) -> dict[str, Any]:
        """The table that the ``track`` command writes."""
        now, ahead = self.estimates, self.forecasts
        (x, y, z), (vx, vy, vz), later = now.position.T, now.velocity.T, ahead.positions
        scatter = ahead.covariances
        return {
            "t": self.track.t,
            "x": x,
            "y": y,
            "vx": vx,
            "vy": vy,
            "mode": now.mode,
            **{f"p_{name}": now.probabilities[:, k] for k, name in enumerate(now.mode_names)},
            "x_ahead": later[:, 0],
            "y_ahead": later[:, 1],
            **self.track.geodetic_columns(now.position),
            **self.track.geodetic_columns(later, "_ahead"),
            "z": z,
            "vz": vz,
            "z_ahead": later[:, 2],
            "turn_rate": now.turn_rate,
            "sigma": np.sqrt(now.covariance[:, 0, 0] + now.covariance[:, 1, 1]),
            "sigma_ahead": np.sqrt(np.maximum(scatter[:, 0, 0] + scatter[:, 1, 1], 0)),
            "switch_chance": ahead.switch_probabilities,
            "switch_in": ahead.switch_times,
            "trust": now.trust,
            "misfit": now.misfit,
        }


@overload
def track(
    log: Log, model: AircraftModel | None = None, online: bool = False, **settings: Any
) -> Tracked: ...
@overload
def track(
    log: Any, model: LinearModel | PathLike, online: bool = False, **settings: Any
) -> Tracked | SwitchedTrack: ...
def track(
    log: Any, model: Model | PathLike | None = None, online: bool = False, **settings: Any
) -> Tracked | SwitchedTrack:
    """Track a flight causally. ``online`` learns as it goes, from the model if there is one.

    With a model that was learned with states, the log is a table: see ``track_switched``.
    """
    loaded = None if model is None else model_of(model)
    if isinstance(loaded, LinearModel):
        if online:
            raise SettingError(
                "online is for aircraft; to update this model, learn with it as start"
            )
        return track_switched(log, loaded, **settings)
    refuse_unknown(settings, *SETTINGS)
    tracker = Tracker(loaded, TrackingSettings.pick(settings))
    flight = track_of(log, settings)
    estimates, forecasts = (
        _joined(list(_run_online(tracker, flight))) if online else tracker.run(flight)
    )
    return Tracked(flight, estimates, forecasts, tracker.model)


def smooth(log: Log, model: AircraftModel | PathLike, **settings: Any) -> Smoothed:
    """The flight in hindsight, with its table of manoeuvres."""
    refuse_unknown(settings, *fusing.SETTINGS)
    return smooth_track(aircraft_of(model), track_of(log, settings))


def evaluate(
    logs: Log | Iterable[Log],
    model: AircraftModel | PathLike,
    progress: Progress | None = None,
    **settings: Any,
) -> Evaluation:
    """Compare a model with its guard-less partner on the airborne part of some flights."""
    refuse_unknown(settings, FleetSettings, *SETTINGS)
    aircraft, chosen = aircraft_of(model), TrackingSettings.pick(settings)
    flights = flights_of(logs, settings, progress or no_progress)
    note_overlap(aircraft, flights)
    return evaluate_tracks(aircraft, flights, chosen)


def _run_online(tracker: Tracker, flight: Track) -> Iterator[tuple[Estimate, Forecast]]:
    """Windows and models flow as they do between the nodes. A model serves from the next point."""
    from hybrid_estimation.learning.online import OnlineLearner  # scipy is slow to import

    windower, learner, done = Windower(), OnlineLearner(tracker.model), 0
    for seen, point in enumerate(flight.points(), start=1):
        for window in windower.add(point):
            model = learner.add(window)
            if model:
                yield tracker.run(flight[done:seen])
                tracker.set_model(model)
                done = seen
    yield tracker.run(flight[done:])


def _joined(parts: list[tuple[Estimate, Forecast]]) -> tuple[Estimate, Forecast]:
    """Modes come and go as the model changes, so online results are by kind of mode."""
    estimates = [estimate.by_kind() for estimate, _ in parts]
    stamps = np.concatenate([estimate.stamp for estimate in estimates])
    values = np.concatenate([estimate.values for estimate in estimates])
    return Estimate(stamps, estimates[0].mode_names, values), Forecast(
        np.concatenate([ahead.values for _, ahead in parts])
    )
