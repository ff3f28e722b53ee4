"""What is learned before any mode: the aircraft's scale, its noise, the partner and the height."""

from __future__ import annotations

import math
from dataclasses import astuple, dataclass, replace

import numpy as np
from scipy import constants

from hybrid_estimation.automaton.aircraft import (
    Automaton,
    Height,
    Noise,
    Scale,
    default_model,
    partner_for,
)
from hybrid_estimation.flight.arrays import Floats
from hybrid_estimation.kernels.tracker import score_heights
from hybrid_estimation.learning.polish import (
    Knob,
    field_knob,
    mode_knob,
    noise_knob,
    polish,
    rate_knob,
)
from hybrid_estimation.tracking.estimates import Estimate
from hybrid_estimation.tracking.filters import build_imm, build_tracker
from hybrid_estimation.tracking.fixes import BANK, HEIGHT, TURN_RATE, VELOCITY, FixRows
from hybrid_estimation.tracking.smoothing import FEW_AGES, smooth

_LEAST_WOBBLE = 0.03  # rad of course in the time of a half turn
_FEWEST_CROSSINGS = 6  # between slow and fast; a take-off and a landing are two
_SLOWEST_CRUISE = 0.2  # m/s
_HALF_TURNS = (1.0, 600.0)  # s


@dataclass(frozen=True)
class Survey:
    """The fitted partner, and the flights as it sees them in hindsight."""

    partner: Automaton
    scale: Scale
    dt: Floats
    velocities: Floats  # (n, 2) m/s
    turn_rates: Floats  # rad/s; 0 on straights
    rate_measured: bool

    @property
    def speeds(self) -> Floats:
        """Ground speed in m/s."""
        return np.hypot(*self.velocities.T)


def survey_flights(start: Automaton, scale: Scale, stretches: list[FixRows]) -> Survey:
    """Fit the partner, and take the aircraft's scale from its smoothed track."""
    fixes = FixRows.joined(stretches)
    partner = fit_partner(start, scale, fixes)
    views = [smooth(partner, scale, stretch, most_ages=FEW_AGES) for stretch in stretches]
    turned = np.concatenate([view.heading_changes * view.path for view in views])
    velocities = np.concatenate([view.states[:, VELOCITY] for view in views])
    survey = Survey(
        partner,
        scale,
        fixes.dt,
        velocities,
        np.nan_to_num(turned / fixes.dt),
        _measures(fixes, TURN_RATE),
    )
    return replace(survey, scale=scale_of(fixes.dt, survey.speeds, survey.turn_rates, scale.period))


def weighted_quantile(values: Floats, weights: Floats, shares: Floats | float) -> Floats:
    """The values below which these shares of the weight lie."""
    order = np.argsort(values)
    reached = np.cumsum(weights[order])
    return values[order][np.searchsorted(reached, np.multiply(shares, reached[-1]))]


def scale_of(dt: Floats, speeds: Floats, turn_rates: Floats, period: float) -> Scale:
    """The speed at which most distance is flown, and the rate at which most turning is done."""
    dt = np.nan_to_num(dt)
    # A track's first estimates and its jumps are few but wild, so they count as ordinary speeds.
    distances = np.minimum(speeds, np.quantile(speeds, 0.98)) * dt
    speed = max(float(weighted_quantile(speeds, distances, 0.5)), _SLOWEST_CRUISE)
    rates = np.abs(turn_rates) * (speeds > 0.4 * speed)
    rate = max(float(weighted_quantile(rates, rates * dt, 0.5)), _stopping_rate(dt, speeds / speed))
    half_turn = float(
        np.clip(
            math.pi / max(rate, 1e-9),
            max(_HALF_TURNS[0], 2 * period),
            max(_HALF_TURNS[1], 2 * period),
        )
    )
    return Scale(period, speed, half_turn)


def _stopping_rate(dt: Floats, paces: Floats) -> float:
    """For an aircraft that stops instead of turning: the turn rate with the same acceleration."""
    outside = np.flatnonzero((paces < 0.25) | (paces > 0.75))
    crossings = np.flatnonzero(np.diff(paces[outside] > 0.5))
    if len(crossings) < _FEWEST_CROSSINGS:
        return 0.0
    t = np.cumsum(dt)
    return 0.5 / max(float(np.median(np.diff(t[outside])[crossings])), 1e-3)


def first_guess(fixes: FixRows) -> tuple[Automaton, Scale]:
    """A partner of about the right scale, from one pass of the unlearned tracker."""
    model = default_model()
    kernel = build_tracker(model, None)
    seen = Estimate(None, model.mode_names, kernel.run(*fixes)[0])
    period = float(np.nanmedian(fixes.dt))
    turning = seen.probabilities[:, 0] < 0.5
    scale = scale_of(fixes.dt, np.hypot(*seen.velocity.T[:2]), seen.turn_rate * turning, period)
    position = max(math.sqrt(kernel.scatter), 2 * _least_position_noise(scale))
    noise = Noise(
        position, 0.05 * period, 0.02 * scale.speed, 0.3 * math.pi / scale.half_turn, dof=6.0
    )
    if _banks_to_turn(fixes):
        noise = replace(noise, bank=noise.turn_rate)
    return partner_for(scale, noise), scale


def fit_partner(start: Automaton, scale: Scale, fixes: FixRows) -> Automaton:
    """The partner of highest likelihood."""
    knobs = [
        *measurement_knobs(start.noise, scale, fixes),
        *(
            mode_knob([mode], name, low=least_process_noise(scale))
            for mode in (0, 1)
            for name in ("along_noise", "cross_noise")
        ),
        *(mode_knob([1], name) for name in ("rate_spread", "rate_wander")),
        mode_knob([1], "rate_settling", high=1 / scale.half_turn),
        rate_knob(0, 1),
        rate_knob(1, 0),
    ]
    return polish(start, knobs, lambda partner: build_imm(partner, scale).score(*fixes), rounds=12)[
        0
    ]


def measurement_knobs(noise: Noise, scale: Scale, fixes: FixRows) -> list[Knob[Automaton]]:
    """The noise of whatever these fixes measure, and the doubt in a switch's time.

    The floors matter: an interpolated or fused track would otherwise pass for an exact one.
    """
    knobs: list[Knob[Automaton]] = [
        noise_knob("position", _least_position_noise(scale), 1e5),
        noise_knob("timing", 0.0, 1e3),
        noise_knob("dof", 1.5, 300.0),
        field_knob("switch_blur", 0.5, 1.5),
    ]
    if _measures(fixes, VELOCITY):
        knobs.append(noise_knob("velocity", 0.002 * scale.speed, 1e4))
    if _measures(fixes, TURN_RATE):
        knobs.append(noise_knob("turn_rate", 0.15 * math.pi / scale.half_turn, 1e2))
    if noise.bank:
        knobs.append(noise_knob("bank", 0.15 * math.pi / scale.half_turn, 1e2))
    return knobs


def fit_height(start: Height, scale: Scale, fixes: FixRows) -> Height:
    """The height filter of highest likelihood, or the start where the fixes have no height."""
    if np.isfinite(fixes.rows[:, HEIGHT]).sum() < 20:
        return start
    knobs: list[Knob[Height]] = [
        field_knob("noise", 0.1, 1e4),
        field_knob("climb_noise", 0.01, 1e3),
        field_knob("settling", 0.02 / scale.half_turn, 10.0),
    ]
    return polish(start, knobs, lambda height: score_heights(astuple(height), *fixes), rounds=10)[0]


def least_process_noise(scale: Scale) -> float:
    """No aircraft holds course or speed better; with less, each wobble would pass for a turn."""
    return _LEAST_WOBBLE * scale.speed / math.sqrt(scale.half_turn)


def _banks_to_turn(fixes: FixRows) -> bool:
    """Whether the bank tells the turn rate, as on a fixed wing but not on a multirotor."""
    sideways = fixes.rows[:, TURN_RATE] * np.hypot(*fixes.rows[:, VELOCITY].T)
    lean = constants.g * np.tan(fixes.rows[:, BANK])
    level = (np.abs(fixes.rows[:, BANK]) < 1) & np.isfinite(sideways)
    return bool(np.sum((lean - sideways)[level] ** 2) < 0.25 * np.sum(sideways[level] ** 2))


def _measures(fixes: FixRows, columns: int | slice) -> bool:
    return bool(np.isfinite(fixes.rows[:, columns]).any())


def _least_position_noise(scale: Scale) -> float:
    step = scale.speed * scale.period
    return max(min(0.5, 0.05 * step), 0.03 * step)
