"""The model of an aircraft: a guarded automaton, its guard-less partner, and a height filter."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

from hybrid_estimation.automaton.checks import (
    Matrix,
    require,
    require_matrix,
    require_mode_names,
    require_range,
)
from hybrid_estimation.automaton.encoding import fingerprint
from hybrid_estimation.automaton.guards import Guard, check_guard
from hybrid_estimation.flight.geodesy import Origin

FEATURE_UNITS = {
    "x": "m",
    "y": "m",
    "vx": "m/s",
    "vy": "m/s",
    "speed": "m/s",
    "dwell": "s",  # time in this mode
    "turned": "rad",  # change of course since the aircraft began to turn this way
    "leg_left": "s",  # until this leg is as long as the last
    "leg_course": "rad",  # course, relative to straight back along the last leg
    "last_side": "",  # of the last reversal: 1 left, -1 right, 0 none yet
    "earlier_side": "",  # of the reversal before that, at the end now ahead
}
FEATURES = tuple(FEATURE_UNITS)
FRAME_FEATURES = frozenset({"x", "y", "vx", "vy"})
MODE_KINDS = ("straight", "left", "right", "hover")
_MODE_WORDS = {0: ("straight", "hover"), 1: ("left",), -1: ("right",)}


@dataclass(frozen=True)
class Mode:
    """One manoeuvre. Velocity turns, or closes on ``target`` at the rate ``drag``, plus noise."""

    name: str
    turn_rate: float = 0.0  # rad/s, left positive
    rate_spread: float = 0.0  # rad/s, one sigma on entry
    rate_wander: float = 0.0  # rad/s per √s
    rate_settling: float = 0.0  # 1/s, back towards turn_rate
    along_noise: float = 0.1  # m/s per √s
    cross_noise: float = 0.1  # m/s per √s
    drag: float = 0.0  # 1/s
    target: tuple[float, float] = (0.0, 0.0)  # m/s along x and y
    top_acceleration: float = 0.0  # m/s² that drag may cause; 0 for no limit
    top_speed: float = 0.0  # m/s above which it is not this mode; 0 for no limit
    guard: Guard | None = None

    def __post_init__(self) -> None:
        require_range("turn_rate", self.turn_rate, -100, 100)
        require_range("target", self.target, -1e5, 1e5)
        require(self.drag or not self.top_acceleration, "top_acceleration needs a drag")
        rates = (self.rate_spread, self.rate_wander, self.rate_settling, self.drag)
        require_range(
            "top_speed and top_acceleration", (self.top_speed, self.top_acceleration), 0, 1e5
        )
        require_range("rate_spread, rate_wander, rate_settling and drag", rates, 0, 1e3)
        require_range(
            "along_noise and cross_noise", (self.along_noise, self.cross_noise), 1e-9, 1e4
        )

    @property
    def side(self) -> int:
        """1 for a left turn, -1 for a right turn, else 0."""
        return (self.turn_rate > 0) - (self.turn_rate < 0)


@dataclass(frozen=True)
class Noise:
    """Scales of the Student-t measurement noise."""

    position: float  # m
    timing: float  # s; moves a fix along the track
    velocity: float  # m/s
    turn_rate: float  # rad/s
    dof: float
    bank: float = 0.0  # rad/s, of the turn rate that a coordinated turn at that bank has; 0 unused

    def __post_init__(self) -> None:
        require_range("noise", (self.position, self.velocity, self.turn_rate), 1e-9, 1e6)
        require_range("timing and bank", (self.timing, self.bank), 0, 1e4)
        require_range("dof", self.dof, 1, 1e6)


@dataclass(frozen=True)
class Automaton:
    """Modes, and how the aircraft moves between them."""

    modes: tuple[Mode, ...]
    switch_rates: Matrix  # 1/s from row to column, where no guard says otherwise
    noise: Noise
    switch_blur: float = 1.0  # doubt in a switch's time; 1 is anywhere within its step
    wind: float = 0.0  # m/s, one sigma per axis before a flight shows its own; 0 tracks no wind

    def __post_init__(self) -> None:
        require_mode_names(self.names)
        require_matrix("switch_rates", self.switch_rates, len(self.modes), len(self.modes))
        require_range("switch_rates", self.switch_rates, 0, 1e6)
        require_range("switch_blur and wind", (self.switch_blur, self.wind), 0, 1e3)
        for mode in self.modes:
            check_guard(mode.guard, mode.name, self.names, FEATURES)

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the modes, in order."""
        return tuple(mode.name for mode in self.modes)

    @property
    def features(self) -> frozenset[str]:
        """The features that any guard reads."""
        return frozenset().union(*(mode.guard.features for mode in self.modes if mode.guard))

    def without_guards(self, reading: frozenset[str] = frozenset(FEATURES)) -> Automaton:
        """The same automaton, less the guards that read any of these features."""
        modes = tuple(
            replace(mode, guard=None) if mode.guard and mode.guard.features & reading else mode
            for mode in self.modes
        )
        return replace(self, modes=modes)


@dataclass(frozen=True)
class Scale:
    """How fast the aircraft lives. Nothing else in the suite assumes a scale."""

    period: float  # s between the fixes that it was learned from
    speed: float  # m/s in cruise
    half_turn: float  # s to reverse course

    def __post_init__(self) -> None:
        require_range(
            "period, speed and half_turn", (self.period, self.speed, self.half_turn), 1e-4, 1e5
        )

    @property
    def step(self) -> float:
        """Seconds between chances to switch while there are no fixes."""
        return max(self.period, self.half_turn / 20)


@dataclass(frozen=True)
class Height:
    """The vertical filter: a climb rate that wanders, and fades back to level flight."""

    noise: float = 2.0  # m
    climb_noise: float = 0.5  # m/s per √s
    settling: float = 0.05  # 1/s

    def __post_init__(self) -> None:
        require_range("height", (self.noise, self.climb_noise, self.settling), 1e-9, 1e6)


@dataclass(frozen=True)
class AircraftModel:
    """Two filters that the tracker blends by likelihood. Without an automaton, it is unlearned."""

    kind: ClassVar[str] = "aircraft"
    automaton: Automaton | None
    partner: Automaton
    scale: Scale
    height: Height = Height()
    origin: Origin | None = None  # what x and y in guards refer to
    roll_out: float = 0.0  # s for which a forecast turn's rate outlasts its mode
    forecast_share: float = 1.0  # of a forecast's futures that the automaton flies when trusted
    forecast_spread: float = 1.0  # widens or narrows a forecast's sigma to fit outcomes
    partner_spread: float = 1.0  # the same off the learned pattern, where the partner leads
    provenance: dict[str, Any] = field(default_factory=dict, compare=False)

    def __post_init__(self) -> None:
        require(
            self.partner.names == ("straight", "turn")
            and not (self.partner.features or self.partner.wind),
            "the partner must have the unguarded modes straight and turn, and no wind",
        )
        require_range("roll_out", self.roll_out, 0, 1e5)
        require_range("forecast_share", self.forecast_share, 0, 1)
        require_range("forecast spreads", (self.forecast_spread, self.partner_spread), 1e-3, 1e3)
        for mode in self.automaton.modes if self.automaton else ():
            words = _MODE_WORDS[mode.side]
            require(
                any(word in mode.name for word in words),
                f"given its turn rate, {mode.name!r} must be named with {' or '.join(words)}",
            )

    @cached_property
    def model_id(self) -> str:
        """A short name that changes whenever the model's behaviour does."""
        return "default" if self == default_model() else fingerprint(replace(self, provenance={}))

    @cached_property
    def mode_sides(self) -> dict[str, int]:
        """The reported modes and their sides: the automaton's, then any only the partner has."""
        own = {mode.name: mode.side for mode in self.automaton.modes} if self.automaton else {}
        plain = {"straight": 0, "left": 1, "right": -1}
        return own | {name: side for name, side in plain.items() if side not in own.values()}

    @cached_property
    def mode_names(self) -> tuple[str, ...]:
        """The modes that the tracker reports, in order."""
        return tuple(self.mode_sides)


def kind_of(name: str) -> str:
    """Which of ``MODE_KINDS`` a mode's name says that it is."""
    return next(kind for kind in MODE_KINDS if kind in name)


def partner_for(scale: Scale, noise: Noise) -> Automaton:
    """A constant-velocity and free-turn filter that suits any aircraft of this scale."""
    rate = math.pi / scale.half_turn
    kick = scale.speed * rate * math.sqrt(scale.half_turn)
    straight = Mode("straight", along_noise=0.02 * kick, cross_noise=0.02 * kick)
    turn = Mode(
        "turn",
        rate_spread=0.8 * rate,
        rate_wander=0.3 * rate / math.sqrt(scale.half_turn),
        rate_settling=0.1 / scale.half_turn,
        along_noise=0.06 * kick,
        cross_noise=0.04 * kick,
    )
    rates = ((0.0, 0.3 / scale.half_turn), (0.8 / scale.half_turn, 0.0))
    return Automaton((straight, turn), rates, noise)


def default_model() -> AircraftModel:
    """What the tracker runs before anything is learned. It adapts to the speed and the noise."""
    scale = Scale(period=1.0, speed=15.0, half_turn=8.0)
    noise = Noise(position=0.3, timing=0.02, velocity=0.3, turn_rate=0.08, dof=5.0)
    return AircraftModel(None, partner_for(scale, noise), scale)
