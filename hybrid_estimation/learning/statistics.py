"""Expected counts over a stretch of flight, and the rates that best explain them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hybrid_estimation.automaton.aircraft import Automaton, Scale
from hybrid_estimation.automaton.checks import as_matrix
from hybrid_estimation.flight.arrays import Bools, Floats
from hybrid_estimation.learning.modes import mirrors, mode_groups, slowest_turn
from hybrid_estimation.tracking.smoothing import Hindsight

_PRIOR_SWITCHES = 0.05  # of each kind, so that none is impossible
_PASSING_SHARE = 0.15  # of all turning
_PASSING_HALF_TURNS = 0.15  # mean stay
_ROLL_HALF_TURNS = 0.1
_MOST_SWITCHES = 2  # per half turn; beyond it, modes flicker to imitate noise
_MIRROR_HALF_TURNS = 0.5  # how much of its mirror image's flying a turn borrows


@dataclass(frozen=True)
class ModeSums:
    """Expected counts. Every array has one row per mode."""

    switches: Floats  # to each other mode
    stayed: Floats  # s
    turned: Floats  # rad, while fast enough for the course to mean something
    turning: Floats  # s, likewise

    @classmethod
    def of(cls, hindsight: Hindsight, dt: Floats, scale: Scale) -> ModeSums:
        """The sums over one stretch. Steps whose ``dt`` is 0 count for nothing."""
        pairs = hindsight.pairs * (dt > 0)[:, None, None]
        # The smoothed course follows the likeliest path, so its changes are that path's.
        pace = np.minimum(2 * hindsight.speeds / scale.speed, 1) ** 2 * (dt > 0)
        pace *= _past_rolling_in(hindsight, dt, scale)
        moving = np.eye(pairs.shape[1])[hindsight.path] * pace[:, None]
        switches = pairs.sum(axis=0) * (1 - np.eye(pairs.shape[1]))
        return cls(
            switches,
            dt @ np.einsum("kii->ki", pairs),
            hindsight.heading_changes @ moving,
            dt @ moving,
        )

    @classmethod
    def total(cls, parts: Sequence[ModeSums]) -> ModeSums:
        """The sum of one or more."""
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(np.sum(column, axis=0) for column in columns))

    def faded(self, kept: Floats) -> ModeSums:
        """Each mode's sums scaled by its own share."""
        return ModeSums(*((column.T * kept).T for column in vars(self).values()))


def maximise_modes(automaton: Automaton, sums: ModeSums, scale: Scale) -> Automaton:
    """The switching rates, and turn rates, that best explain the sums."""
    count = len(automaton.modes)
    images = mirrors(automaton) or list(range(count))
    borrowed = _MIRROR_HALF_TURNS * scale.half_turn
    share = borrowed / (sums.stayed[images] + borrowed)
    switches = (
        sums.switches + share[:, None] * sums.switches[np.ix_(images, images)] + _PRIOR_SWITCHES
    )
    seconds = sums.stayed + share * sums.stayed[images] + _PRIOR_SWITCHES * count * scale.half_turn
    rates = switches / seconds[:, None] * (1 - np.eye(count))
    if not any(mode.top_acceleration for mode in automaton.modes):
        rates /= np.maximum(rates.sum(axis=1, keepdims=True) * scale.half_turn / _MOST_SWITCHES, 1)
    sides = np.array([mode.side for mode in automaton.modes])
    if np.count_nonzero(sides) > 2:  # untied, one side's gentle turn could become its steep one
        share = np.ones(count)
    old, angles = np.abs([mode.turn_rate for mode in automaton.modes]), sides * sums.turned
    # One step at the old rate counts too, so that an unused mode stays put.
    new = (angles + share * angles[images] + old * scale.period) / (
        sums.turning + share * sums.turning[images] + scale.period
    )
    least = np.maximum(old / 2, np.minimum(old, 1.1 * slowest_turn(scale)))
    turn_rates = sides * np.clip(new, least, np.minimum(2 * old, 100))
    modes = [
        replace(mode, turn_rate=rate)
        for mode, rate in zip(automaton.modes, turn_rates.tolist(), strict=True)
    ]
    return replace(automaton, modes=tuple(modes), switch_rates=as_matrix(rates))


def _past_rolling_in(hindsight: Hindsight, dt: Floats, scale: Scale) -> Bools:
    """Steps far enough into their mode for the rate to have built up."""
    ends = np.cumsum(dt)
    entered = np.maximum.accumulate(np.where(np.diff(hindsight.path, prepend=-1), ends - dt, 0))
    return ends - entered > _ROLL_HALF_TURNS * scale.half_turn


def has_passing_turns(automaton: Automaton, sums: ModeSums, scale: Scale) -> bool:
    """Whether some turn modes are no manoeuvres, but only moments of rolling into the others."""
    angles = np.abs(sums.turned) * [mode.side != 0 for mode in automaton.modes]
    return any(
        angles[group].sum() < _PASSING_SHARE * angles.sum()
        and sums.stayed[group].sum()
        < _PASSING_HALF_TURNS * scale.half_turn * sums.switches[group].sum()
        for group in mode_groups(automaton)
        if len(group) == 2
    )
