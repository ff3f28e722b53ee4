"""The streaming aircraft tracker behind the API, the ``track`` command and the node."""

from __future__ import annotations

import math
from dataclasses import astuple, replace
from typing import Any

import numpy as np

from hybrid_estimation.automaton.aircraft import AircraftModel, default_model
from hybrid_estimation.errors import InputError, ModelError
from hybrid_estimation.flight.arrays import NS_PER_S, Floats
from hybrid_estimation.flight.geodesy import Origin
from hybrid_estimation.flight.track import Track, TrackPoint
from hybrid_estimation.settings.tracking import TrackingSettings
from hybrid_estimation.tracking.estimates import Estimate, Forecast
from hybrid_estimation.tracking.filters import build_forecaster, build_tracker
from hybrid_estimation.tracking.fixes import FixRows, fix_row

_LATE_POINTS_TO_RESTART = 3  # in a row: the clock has gone back, and they are not stragglers


class Tracker:
    """Follows one aircraft in constant memory. Estimates are in the frame of the points."""

    def __init__(
        self, model: AircraftModel | None = None, settings: TrackingSettings | None = None
    ) -> None:
        self.settings = settings or TrackingSettings()
        self._stamp, self._late_points = 0, 0
        self._segment: int | None = None
        self._origin = model.origin if model else None
        self._model = model or default_model()
        self._load(self._model)

    @property
    def model(self) -> AircraftModel:
        """The model in use."""
        return self._model

    def update(self, point: TrackPoint, xy_covariance: float = math.nan) -> Estimate | None:
        """Take one point. Gives None for a straggler, and until some point has had a position.

        A NaN position coasts to the point's stamp. A new segment or origin starts afresh.
        """
        dt = self._seconds_to(point.stamp, point.segment, point.origin)
        if dt < 0:
            self._late_points += 1
            if self._late_points < _LATE_POINTS_TO_RESTART:
                return None
        self._stamp, self._segment, self._late_points = point.stamp, point.segment, 0
        values = self._kernel.update(dt, fix_row(point, xy_covariance))
        return None if values is None else Estimate(point.stamp, self._model.mode_names, values)

    def run(self, track: Track, forecast_every: int = 1) -> tuple[Estimate, Forecast]:
        """Take many points at once: an estimate for each, and where each expects to be.

        Forecasts cost most of the time. Those that ``forecast_every`` skips are NaN; 0 skips all.
        """
        dt, rows = FixRows.of(track)
        if len(track):
            dt[0] = self._seconds_to(int(track.stamps[0]), int(track.segment[0]), track.origin)
            self._stamp, self._segment = int(track.stamps[-1]), int(track.segment[-1])
        estimates, ends = self._kernel.run(
            dt, rows, self._forecaster, self.settings.horizon, forecast_every
        )
        return Estimate(track.stamps, self._model.mode_names, estimates), Forecast(ends)

    def forecast(self, horizon: float | None = None) -> Forecast:
        """The path ahead of the latest point, through the guards."""
        settings = self.settings if horizon is None else replace(self.settings, horizon=horizon)
        try:
            return Forecast(self._kernel.forecast(self._forecaster, settings.horizon))
        except ValueError as error:
            raise InputError(str(error)) from None

    def set_model(self, model: AircraftModel) -> None:
        """Carry on with another model, from the present estimate."""
        old_kernel, old = self._kernel, self._model.automaton
        if self._segment is None:
            self._origin = model.origin
        self._load(model)
        old_modes = {name: index for index, name in enumerate(old.names if old else ())}
        self._kernel.take_over(old_kernel, [old_modes.get(name, -1) for name in model.mode_names])

    def snapshot(self) -> dict[str, Any]:
        """The whole state as plain values, for :meth:`restore` on a tracker with the same model."""
        return {
            "model_id": self._model.model_id,
            "stamp": self._stamp,
            "segment": self._segment,
            "origin": astuple(self._origin) if self._origin else None,
            "filters": [part.tolist() for part in self._parts()],
        }

    def restore(self, snapshot: dict[str, Any]) -> None:
        """Go back to a snapshot."""
        fits = list(map(len, self._parts())) == list(map(len, snapshot["filters"]))
        if snapshot["model_id"] != self._model.model_id or not fits:
            raise ModelError(
                f"the snapshot is of model {snapshot['model_id']}, not {self._model.model_id}"
            )
        self._move_to(Origin(*snapshot["origin"]) if snapshot["origin"] else None)
        self._stamp, self._segment, self._late_points = snapshot["stamp"], snapshot["segment"], 0
        for part, saved in zip(self._parts(), snapshot["filters"], strict=True):
            np.copyto(part, saved)

    def _seconds_to(self, stamp: int, segment: int, origin: Origin | None) -> float:
        if origin is not self._origin:
            self._move_to(origin)
        return (stamp - self._stamp) / NS_PER_S if segment == self._segment else math.nan

    def _move_to(self, origin: Origin | None) -> None:
        moved, self._origin = origin != self._origin, origin
        if moved:
            self._kernel, self._segment = build_tracker(self._model, origin), None

    def _load(self, model: AircraftModel) -> None:
        if not isinstance(model, AircraftModel):
            raise ModelError("this tracker needs an aircraft model, not one learned with --states")
        self._kernel = build_tracker(model, self._origin)
        self._model, self._forecaster = model, build_forecaster(model, self.settings.futures)

    def _parts(self) -> list[Floats]:
        filters = (self._kernel.partner, self._kernel.automaton)
        return [self._kernel.shared_state, *(imm.state for imm in filters if imm is not None)]
