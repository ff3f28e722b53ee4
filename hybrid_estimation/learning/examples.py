"""The steps that guards are fitted to: gathered from a smoothed flight, and kept few."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.ndimage import maximum_filter1d

from hybrid_estimation.automaton.aircraft import Scale
from hybrid_estimation.flight.arrays import Floats
from hybrid_estimation.learning.hazards import Examples
from hybrid_estimation.tracking.smoothing import Hindsight

_BLOCK_HALF_TURNS = 8
_MOST_EXAMPLES = 1000


def examples_of(hindsight: Hindsight, dt: Floats, scale: Scale) -> list[Examples]:
    """For each mode, the steps of the stretch that may have begun in it."""
    block = (np.cumsum(dt) // (_BLOCK_HALF_TURNS * scale.half_turn)).astype(np.int64)
    found = []
    for mode in range(hindsight.pairs.shape[1]):
        switched = hindsight.pairs[:, mode].copy()
        stayed, switched[:, mode] = switched[:, mode].copy(), 0.0
        steps = Examples(hindsight.features[:, mode], dt, stayed, switched, block)
        found.append(steps[np.flatnonzero((dt > 0) & (stayed + switched.sum(axis=1) > 1e-3))])
    return found


def joined(parts: Sequence[Examples]) -> Examples:
    """The parts end to end."""
    columns = zip(*(vars(part).values() for part in parts), strict=True)
    return Examples(*(np.concatenate(column) for column in columns))


def thinned(examples: Examples, most: int = _MOST_EXAMPLES) -> Examples:
    """About ``most`` steps at most, reweighted to stand for all. Those near a switch go last."""
    if len(examples) <= most:
        return examples
    exits = examples.switched.sum(axis=1)
    near = maximum_filter1d(exits, size=7) + 1e-12
    importance = (
        2 * near / near.sum()
        + exits / (exits.sum() + 1e-12)
        + examples.stayed / examples.stayed.sum()
    )
    chances = importance
    for _ in range(4):  # what the certain ones do not use goes to the others
        chances = np.minimum(chances * most / chances.sum(), 1)
    rows = np.flatnonzero(np.diff(np.floor(np.cumsum(chances) + 0.5), prepend=0))
    kept = examples[rows]
    return replace(
        kept, stayed=kept.stayed / chances[rows], switched=kept.switched / chances[rows, None]
    )
