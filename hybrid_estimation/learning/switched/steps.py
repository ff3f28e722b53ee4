"""The data to learn from: every step from one sample to the next, within unbroken runs."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hybrid_estimation.errors import TooLittleDataError
from hybrid_estimation.flight.arrays import Bools, Floats, Ints
from hybrid_estimation.learning.switched.regression import Regression

_GRID_ROWS = 5000
_FEW_SPIKES = 8


@dataclass(frozen=True)
class Series:
    """One table, with a row per sample. NaN marks what is missing."""

    features: Floats  # the states, then the inputs
    outputs: Floats
    follows: Bools  # whether a row comes one period after the row before
    labels: Ints  # a first guess at the mode that led to each row, or -1


class Steps:
    """Step k leads from ``before[k]`` to ``after[k]``. No step crosses a gap or a table's end."""

    def __init__(
        self, tables: Sequence[Series], names: Sequence[str], size: int, period: float, affine: bool
    ) -> None:
        """``names`` are those of the features, of which the first ``size`` are the states."""
        self.names, self.size, self.period, self.affine = tuple(names), size, period, affine
        # By content, so that the order in which they were given does not matter.
        tables = sorted(tables, key=lambda table: hashlib.sha256(table.features.tobytes()).digest())
        features = np.concatenate([table.features for table in tables])
        follows = np.concatenate([np.append(False, table.follows[1:]) for table in tables])
        known = np.isfinite(features)
        known[_spikes(features[:, :size], follows)] = False
        ends = 1 + np.flatnonzero(
            follows[1:] & known[:-1].all(axis=1) & known[1:, :size].all(axis=1)
        )
        if not len(ends):
            raise TooLittleDataError("no two rows in a row have all their states and inputs")
        self.before, self.after = features[ends - 1], features[ends]
        self.starts: Bools = np.diff(ends, prepend=-1) > 1
        self.outputs = np.concatenate([table.outputs for table in tables])[ends]
        self.labels = np.concatenate([table.labels for table in tables])[ends]
        # Fitting the change of state keeps the digits that matter when A is near the identity.
        changes = (self.after - self.before)[:, :size]
        rounding = [_grid(values) for values in self.before[:_GRID_ROWS, :size].T]
        self.dynamics = Regression(self.before, changes, affine, rounding)

    def __len__(self) -> int:
        return len(self.before)


def _spikes(states: Floats, follows: Bools) -> Ints:
    """Lone rows, such as -9999, so wild that they would set the scale and steer the first fit."""
    changes = np.where(follows[1:, None], np.diff(states, axis=0), np.nan)
    sizes = np.nan_to_num(np.abs(changes))
    usual = np.quantile(sizes, 0.95, axis=0) if len(sizes) else np.zeros(states.shape[1])
    heights = np.minimum(sizes[:-1], sizes[1:]) * (changes[:-1] * changes[1:] < 0)
    heights = (heights / np.where(usual > 0, usual, np.inf)).max(axis=1)
    # Spikes that are many and of modest size may be a mode of the system.
    return 1 + np.flatnonzero(heights > (20 if np.sum(heights > 20) < _FEW_SPIKES else 1000))


def _grid(values: Floats) -> float:
    """The step to which the values were rounded, or 0."""
    gaps = np.diff(np.unique(values))
    multiples = gaps / gaps.min(initial=np.inf)
    on_grid = len(gaps) and np.abs(multiples - np.rint(multiples)).max() < 0.1
    return float(gaps.min()) if on_grid else 0.0
