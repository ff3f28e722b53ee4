"""Random mobility models from flights, in one call or window by window."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Any

import numpy as np

from hybrid_estimation.em.loop import Progress, no_progress, part_of
from hybrid_estimation.errors import SettingError, TooLittleDataError
from hybrid_estimation.files import PathLike
from hybrid_estimation.flight.track import Track
from hybrid_estimation.mobility_models.catalogue import model_named
from hybrid_estimation.mobility_models.estimate import MobilityEstimate, load_estimate
from hybrid_estimation.mobility_models.estimating import OnlineEstimator, estimate_offline
from hybrid_estimation.mobility_models.model import MobilityModel
from hybrid_estimation.mobility_models.motion import MotionSampler, Pace, has_bare_fixes, pace_of
from hybrid_estimation.mobility_models.parameters import Bounds, Values
from hybrid_estimation.mobility_models.starting import Problem
from hybrid_estimation.pipeline.inputs import reading_settings
from hybrid_estimation.pipeline.observing import gather, observe
from hybrid_estimation.settings.declare import refuse_unknown
from hybrid_estimation.settings.fleet import FleetSettings
from hybrid_estimation.settings.fusion import FusionSettings
from hybrid_estimation.settings.logs import LogSettings
from hybrid_estimation.settings.mobility import MobilitySettings

Start = Values | MobilityEstimate | PathLike | None
_PORTION = 10_000  # samples between reports of progress
_OPENING, _OPENING_POINTS = 60.0, 30  # s and points of bare fixes that show how noisy they are


def mobility(
    sources: Any,
    *,
    model: str | MobilityModel = "smooth-turn",
    online: bool = False,
    start: Start = None,
    bounds: Bounds | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> MobilityEstimate:
    """Fit a random mobility model to one source or a list of them.

    A source is a log's path, a track, or the model's observations as an array or a table.
    ``start`` is values by name, an earlier estimate, or its file. ``bounds`` is (low, high) by
    name; equal bounds fix a parameter. With ``online``, the sources are taken in order.
    """
    refuse_unknown(settings, MobilitySettings, FleetSettings, LogSettings, FusionSettings)
    own, progress = MobilitySettings.pick(settings), progress or no_progress
    problem = _problem(model, own, start, bounds)
    reading = reading_settings(settings)
    gathered = gather(
        sources,
        problem.model,
        own,
        reading,
        FleetSettings.pick(settings),
        part_of(progress, 0.0, 0.2),
    )
    progress = part_of(progress, 0.2, 1.0)
    data = gathered.observations
    if online:
        estimator = OnlineEstimator(problem, data.period, own)
        for row in range(0, len(data), _PORTION):
            progress("mobility", row / len(data))
            estimator.add(data[row : row + _PORTION])
        if (estimate := estimator.estimate()) is None:
            problem.starts(data, 1, own.seed)  # raises if it knows the cause
            raise TooLittleDataError(f"{len(data)} samples are too few for this online form")
    else:
        estimate = estimate_offline(problem, data, own, progress)
    return replace(estimate, left_out=gathered.left_out, speed=gathered.speed)


class OnlineMobility:
    """A mobility estimate that follows a flight, in constant memory, and on into the next one."""

    def __init__(
        self,
        settings: MobilitySettings | None = None,
        *,
        model: str | MobilityModel = "smooth-turn",
        start: Start = None,
        bounds: Bounds | None = None,
    ) -> None:
        self.settings = settings or MobilitySettings()
        self._problem = _problem(model, self.settings, start, bounds)
        self._stages: tuple[MotionSampler, OnlineEstimator] | None = None
        self._opening: list[Track] = []
        self._speeds = 0.0
        self._latest: MobilityEstimate | None = None

    def add(self, window: Track) -> None:
        """Take in a window. It may overlap the last one."""
        pieces = window.segments()
        if self._stages is None:
            self._opening += [piece for piece in pieces if len(piece) > 1]
            if (pace := self._settled_pace()) is None:
                return
            estimator = OnlineEstimator(self._problem, pace.period, self.settings)
            self._stages = MotionSampler(pace, self.settings.min_speed), estimator
            pieces, self._opening = self._opening, []
        for piece in pieces:
            sampler, estimator = self._stages
            sampler.survey(piece)
            if sampler.was_taxiing:
                sampler.disown()
                estimator = OnlineEstimator(self._problem, estimator.period, self.settings)
                self._stages, self._speeds, self._latest = (sampler, estimator), 0.0, None
            motion = sampler.add(piece)
            if len(motion.t):
                estimator.add(observe(self._problem.model, motion, estimator.period))
                self._speeds += float(np.hypot(*motion.velocity.T).sum())
                self._latest = None

    def estimate(self) -> MobilityEstimate | None:
        """None until there is enough to tell."""
        if self._stages is None:
            return None
        sampler, estimator = self._stages
        self._latest = self._latest or estimator.estimate()
        if self._latest is None:
            return None
        left_out = 1 - sampler.fast_points / sampler.points
        return replace(self._latest, left_out=left_out, speed=self._speeds / estimator.samples)

    def _settled_pace(self) -> Pace | None:
        seconds = sum(float(np.ptp(piece.t)) for piece in self._opening)
        short = seconds < _OPENING or sum(map(len, self._opening)) < _OPENING_POINTS
        if short and any(map(has_bare_fixes, self._opening)):
            return None
        return pace_of(self._opening, self.settings.period)


def _problem(
    model: str | MobilityModel, settings: MobilitySettings, start: Start, bounds: Bounds | None
) -> Problem:
    model = model_named(model)
    if isinstance(start, str | os.PathLike):
        start = load_estimate(start, model)
    if isinstance(start, MobilityEstimate):
        start = start.values
    bounds = dict(bounds or {})
    if settings.noise is not None:
        if "noise" in bounds:
            raise SettingError("noise is both fixed and bounded; give one or the other")
        bounds["noise"] = settings.noise, settings.noise
    return Problem(model, start or {}, bounds)
