"""Where a fit starts, and the bounds that keep it among values that the data can tell apart."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from hybrid_estimation.errors import SettingError, TooLittleDataError
from hybrid_estimation.flight.arrays import Floats
from hybrid_estimation.mobility_models.model import MobilityModel
from hybrid_estimation.mobility_models.observations import Observations
from hybrid_estimation.mobility_models.parameters import Bounds, Coordinates, Values

FEWEST_STEPS = 20
_FINEST = 1e-4  # of a channel's scatter: the likelihood of equal samples has no maximum without it
_SHAPES = ((1.0, 8.0), (0.3, 2.0), (3.0, 40.0))  # times the noise guess, samples a manoeuvre


@dataclass(frozen=True)
class Problem:
    """A model, with the starting values and bounds that the user gave. Equal bounds fix a value."""

    model: MobilityModel
    start: Values = field(default_factory=dict)
    bounds: Bounds = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "start", self.model.checked(self.start))
        domains = {p.name: p.domain for p in self.model.parameters}
        bounds = {}
        for name, pair in self.bounds.items():
            if np.shape(pair) != (2,) or not pair[0] <= pair[1]:
                raise SettingError(f"the bounds of {name} must be low then high, not {pair!r}")
            lowest, highest = domains.get(name, pair)
            bounds[name] = max(pair[0], lowest), min(pair[1], highest)
            self.model.checked({name: bounds[name][0]})
            self.model.checked({name: bounds[name][1]})
        object.__setattr__(self, "bounds", bounds)

    def starts(self, data: Observations, count: int, seed: int) -> tuple[list[Values], Bounds]:
        """The user's start, completed from the data, then others; and the bounds in force."""
        model, rng = self.model, np.random.default_rng(seed)
        steps = np.diff(data.values, axis=0)[~data.first[1:]]
        if len(steps) < FEWEST_STEPS:
            raise TooLittleDataError(
                f"a mobility model needs over {FEWEST_STEPS} samples in unbroken series; "
                f"there are {len(data)} samples with {len(steps)} steps between them"
            )
        noise, floors = self._noise_levels(data, steps)
        rough = model.rough_characteristic(data.values)
        known: dict[str, float] = {}
        if rough is not None and len(rough):
            moments = model.moments(rough).sum(axis=0).tolist()
            for law, part in zip(model.laws, model.moment_slices, strict=True):
                known |= law.fit({}, len(rough), moments[part])
        for law in model.laws:
            floors |= law.floors(min(floors[channel.noise] for channel in model.channels))
        bounds = {name: (floor, 1e30) for name, floor in floors.items()}
        bounds |= model.switching.bounds(data.period)
        for name, (low, high) in self.bounds.items():
            usual_low, usual_high = bounds.get(name, (low, high))
            apart = low > usual_high or high < usual_low or low == high
            bounds[name] = (low, high) if apart else (max(low, usual_low), min(high, usual_high))
        fixed = {name: low for name, (low, high) in bounds.items() if low == high}
        starts: list[Values] = []
        for i in range(count):
            factor, samples = _SHAPES[i] if i < len(_SHAPES) else np.exp(rng.normal([0, 2], 1))
            guess = {name: level * factor for name, level in noise.items()}
            guess = {**self.start, **known, **guess, **model.switching.guess(data.period, samples)}
            guess |= {**(self.start if i == 0 else {}), **fixed}
            if missing := [p.name for p in model.parameters if p.name not in guess]:
                raise SettingError(
                    f"these data suggest no starting value for {', '.join(missing)}: give one"
                )
            starts.append(Coordinates(model.parameters, guess, bounds).clipped(guess))
        return starts, bounds

    def _noise_levels(
        self, data: Observations, steps: Floats
    ) -> tuple[dict[str, float], dict[str, float]]:
        """A guess from the typical step, and the least noise that the samples' rounding allows."""
        guesses: dict[str, float] = {}
        floors: dict[str, float] = {}
        for channel, column, step in zip(self.model.channels, data.values.T, steps.T, strict=True):
            size = float(np.abs(column).max())
            scatter = max(float(column.std()), 1e-3 * size)
            if np.ptp(column) > 1e-12 * size and scatter > 1e-20:
                floor = max(_FINEST * scatter, _rounding(column))
                guess = float(np.median(np.abs(step))) / (0.6745 * math.sqrt(2))
                guess = max(guess, 0.03 * scatter)
                guesses[channel.noise] = max(guess, guesses.get(channel.noise, 0.0))
                floors[channel.noise] = max(floor, floors.get(channel.noise, 0.0))
        if flat := [c.name for c in self.model.channels if c.noise not in guesses]:
            raise TooLittleDataError(f"{flat[0]} never changes, so there is no manoeuvre to learn")
        return guesses, floors


def _rounding(column: Floats) -> float:
    """The noise that rounding added, if most neighbouring values are one step apart; else 0."""
    gaps = np.diff(np.unique(column[:10_000]))
    if not 4 <= len(gaps) < min(len(column), 10_000) / 4:
        return 0.0
    return float(gaps.min()) / math.sqrt(12) if np.median(gaps) < 1.01 * gaps.min() else 0.0
