"""The compiled filters of a model."""

from __future__ import annotations

import logging
import math
from dataclasses import astuple

import numpy as np

from hybrid_estimation.automaton.aircraft import (
    FEATURES,
    FRAME_FEATURES,
    AircraftModel,
    Automaton,
    Scale,
    default_model,
)
from hybrid_estimation.flight.geodesy import Origin
from hybrid_estimation.kernels import forecast, imm, tracker

Frame = tuple[float, float, float, float]
"""Cosine and sine of a turn, then a shift in x and y: from a track's frame to a model's."""

SAME_FRAME: Frame = (1.0, 0.0, 0.0, 0.0)
_TRUST_RATES = (0.002, 0.05)  # per half turn: of the pattern ending, and of its coming back
_WIND_HALF_TURNS = 100  # in which the wind changes by as much as it differs between flights

_log = logging.getLogger(__name__)


def build_imm(
    automaton: Automaton, scale: Scale, frame: Frame = SAME_FRAME, ages: int = 1
) -> imm.Imm:
    """The filter of one automaton."""
    cos, sin = frame[:2]
    motions = [
        (
            mode.turn_rate,
            mode.rate_spread**2,
            mode.rate_wander**2,
            mode.rate_settling,
            mode.along_noise**2,
            mode.cross_noise**2,
            mode.drag,
            cos * mode.target[0] + sin * mode.target[1],
            cos * mode.target[1] - sin * mode.target[0],
            mode.top_acceleration,
            mode.top_speed,
            automaton.wind**2 / (_WIND_HALF_TURNS * scale.half_turn),
        )
        for mode in automaton.modes
    ]
    names = automaton.names
    guards = [
        mode.guard.compiled(FEATURES, names) if mode.guard else None for mode in automaton.modes
    ]
    noise = tuple(vars(automaton.noise).values())
    pace = (scale.speed, scale.half_turn)
    return imm.Imm(
        motions,
        automaton.switch_rates,
        guards,
        noise,
        automaton.switch_blur,
        automaton.wind,
        pace,
        frame,
        ages,
    )


def place(model: AircraftModel, origin: Origin | None) -> tuple[Automaton | None, Frame]:
    """The model's automaton, as far as it applies to a track about this origin, and its frame."""
    automaton = model.automaton
    if automaton is None or origin == model.origin:
        return automaton, SAME_FRAME
    if origin is None or model.origin is None:
        if automaton.features & FRAME_FEATURES:
            _log.warning(
                "Position guards are left out: only one of the model and the track has latitude "
                "and longitude, so their frames cannot be tied."
            )
        return automaton.without_guards(FRAME_FEATURES), SAME_FRAME
    # Exact at the model's origin, which is the middle of the field that its guards describe.
    centre = astuple(model.origin)
    (x, y, _), angle = origin.to_local(centre), -float(origin.convergence(centre))
    cos, sin = math.cos(angle), math.sin(angle)
    return automaton, (cos, sin, sin * y - cos * x, -sin * x - cos * y)


def build_tracker(model: AircraftModel, origin: Origin | None) -> tracker.Tracker:
    """Both filters and their blend, for a track about this origin."""
    automaton, frame = place(model, origin)
    lose, gain = np.divide(_TRUST_RATES, model.scale.half_turn)
    return tracker.Tracker(
        build_imm(automaton, model.scale, frame) if automaton else None,
        build_imm(model.partner, model.scale),
        list(model.mode_sides.values()),
        astuple(model.height),
        model.scale.step,
        (lose, gain),
        paced=model == default_model(),
    )


def build_forecaster(model: AircraftModel, futures: int) -> forecast.Forecaster:
    """The sampler of this model's futures."""
    spreads = (model.forecast_spread, model.partner_spread)
    return forecast.Forecaster(
        futures, model.scale.half_turn, model.roll_out, model.forecast_share, spreads
    )
