"""A mobility model's observations, at one period, out of flights and tables."""

from __future__ import annotations

import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from hybrid_estimation.em.loop import Progress
from hybrid_estimation.errors import InputError, TooLittleDataError
from hybrid_estimation.flight.arrays import Bools, Floats
from hybrid_estimation.mobility_models.model import MobilityModel
from hybrid_estimation.mobility_models.motion import (
    HOVER,
    LONGEST_STEP,
    USUAL_PERIOD,
    Motion,
    MotionSampler,
    Pace,
    pace_of,
)
from hybrid_estimation.mobility_models.observations import Observations
from hybrid_estimation.mobility_models.starting import FEWEST_STEPS
from hybrid_estimation.pipeline.fleet import over_logs
from hybrid_estimation.pipeline.mobility_sources import (
    SERIES_COLUMN,
    Flight,
    each_source,
    load_source,
)
from hybrid_estimation.settings.fleet import FleetSettings
from hybrid_estimation.settings.mobility import MobilitySettings

_LARGEST = 1e20
_notes = logging.getLogger(__name__)


@dataclass(frozen=True)
class Gathered:
    """Observations at one period, with what is known of the flights among their sources."""

    observations: Observations
    left_out: float = math.nan
    speed: float = math.nan


def gather(
    sources: Any,
    model: MobilityModel,
    settings: MobilitySettings,
    reading: Mapping[str, Any],
    fleet: FleetSettings,
    progress: Progress,
) -> Gathered:
    """From one source or several. ``reading`` holds the settings of the log readers and fusion."""
    load = partial(load_source, model=model, reading=reading)
    loaded = over_logs(load, each_source(sources, model), fleet, progress)
    paced = [(item, pace) for item in loaded if (pace := _pace(item, settings)) is not None]
    period = max((pace.period for _, pace in paced), default=0.0)
    if settings.period and period > 1.25 * settings.period:
        _notes.warning("the samples are %.3g s apart, so that is the period", period)
    parts, speeds, fast_points, slowest = [], [], 0, settings.min_speed or HOVER
    for item, pace in paced:
        if not isinstance(item, Flight):
            every = max(round(period / pace.step), 1)
            parts.append(_as_it_stands(item, model, pace.step).thinned(every))
            continue
        sampler = MotionSampler(pace._replace(period=period), settings.min_speed)
        for stretch in item.stretches:
            sampler.survey(stretch)
        motion = Motion(*map(np.concatenate, zip(*map(sampler.add, item.stretches), strict=True)))
        fast_points, slowest = fast_points + sampler.fast_points, max(slowest, sampler.min_speed)
        if len(motion.t):
            parts.append(observe(model, motion, _mean_step(motion.t, motion.first, period)))
            speeds.append(np.hypot(*motion.velocity.T))
    points, samples = sum(i.points for i in loaded if isinstance(i, Flight)), sum(map(len, parts))
    left_out = 1 - fast_points / points if points else math.nan
    if samples <= FEWEST_STEPS:
        cause = (
            f"; {left_out:.0%} of the track is still or slower than min_speed, {slowest:.2g} m/s"
        )
        raise TooLittleDataError(
            f"a mobility model needs over {FEWEST_STEPS} samples, and there are {samples}"
            + cause * (left_out > 0.5)
        )
    _refuse_mixed_periods([part.period for part in parts if len(part)])
    speed = float(np.concatenate(speeds).mean()) if speeds else math.nan
    return Gathered(Observations.joined(parts), left_out, speed)


def observe(model: MobilityModel, motion: Motion, period: float) -> Observations:
    """What the model sees of a flight."""
    data = Observations(
        model.observe(motion), np.empty((len(motion.t), 0)), motion.first, motion.t, period
    )
    return _without_blanks(data, model)


def _pace(item: Flight | dict[str, Floats], settings: MobilitySettings) -> Pace | None:
    if isinstance(item, Flight):
        return pace_of(item.stretches, settings.period)
    steps = np.diff(item["t"]) if "t" in item else np.array([settings.period or USUAL_PERIOD])
    if not np.any(steps > 0):
        return None
    step = float(np.median(steps[steps > 0]))
    return Pace(step, 1, step * max(round((settings.period or step) / step), 1))


def _as_it_stands(table: dict[str, Floats], model: MobilityModel, step: float) -> Observations:
    count = len(table[model.channels[0].name])
    t = table.get("t", np.arange(count, dtype=np.float64) * step)
    steps = np.diff(t, prepend=math.nan)
    first = ~((steps > 0) & (steps <= LONGEST_STEP * step))
    first[1:] |= np.diff(table.get(SERIES_COLUMN, np.zeros(count))) != 0
    values, inputs = (
        np.reshape([table[name] for name in names], (len(names), count)).T
        for names in ([channel.name for channel in model.channels], model.inputs)
    )
    data = Observations(values, inputs, first, t, _mean_step(t, first, step))
    if np.any(np.abs(data.drive) > _LARGEST):
        raise InputError(f"observations must be numbers below {_LARGEST:g}, or be left empty")
    return _without_blanks(data, model)


def _without_blanks(data: Observations, model: MobilityModel) -> Observations:
    """A row that is not finite parts two series, unless the model takes it for a transit."""
    blank = np.asarray(~np.isfinite(data.drive).all(axis=1))
    series = np.cumsum(data.first | (blank & (not model.has_transits)))[~blank]
    return replace(data[~blank], first=np.diff(series, prepend=0) > 0)


def _mean_step(t: Floats, first: Bools, usual: float) -> float:
    steps = np.diff(t)[~first[1:]]
    return float(steps.mean()) if len(steps) else usual


def _refuse_mixed_periods(periods: list[float]) -> None:
    if periods and max(periods) > 1.15 * min(periods):
        raise InputError(
            f"the sources thin to periods from {min(periods):.3g} to {max(periods):.3g} s; "
            "set period to a multiple of each one's step, or fit them apart"
        )
