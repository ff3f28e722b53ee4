"""What a mobility model is fitted to: any number of evenly sampled series, end to end."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from hybrid_estimation.errors import InputError
from hybrid_estimation.flight.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Observations:
    """Finite samples. A series begins with a new manoeuvre, as the paper's r_0 = s_1."""

    values: Floats  # (samples, channels)
    inputs: Floats  # (samples, inputs)
    first: Bools  # true where a series begins
    t: Floats  # s, only carried along
    period: float  # s

    @classmethod
    def from_array(cls, values: ArrayLike, period: float = 1.0) -> Observations:
        """One series without inputs, a row a sample."""
        rows = np.asarray(values, dtype=np.float64)
        if rows.ndim not in (1, 2) or not rows.size or not np.isfinite(rows).all():
            raise InputError("observations must be one or more rows of finite numbers")
        steps = np.arange(len(rows), dtype=np.float64)
        inputs = np.empty((len(rows), 0))
        return cls(rows.reshape(len(rows), -1), inputs, steps == 0, steps * period, period)

    @classmethod
    def joined(cls, parts: Sequence[Observations]) -> Observations:
        """One or more parts end to end, at their mean period."""
        sizes = [len(part) for part in parts]
        return cls(
            np.concatenate([part.values for part in parts]),
            np.concatenate([part.inputs for part in parts]),
            np.concatenate([part.first for part in parts]),
            np.concatenate([part.t for part in parts]),
            float(np.average([part.period for part in parts], weights=np.add(sizes, 1e-9))),
        )

    def __len__(self) -> int:
        return len(self.first)

    def __getitem__(self, rows: slice | Ints | Bools) -> Observations:
        return Observations(
            self.values[rows], self.inputs[rows], self.first[rows], self.t[rows], self.period
        )

    @cached_property
    def drive(self) -> Floats:
        """Inputs, observations and 1: what the kernels' affine maps act on."""
        return np.column_stack([self.inputs, self.values, np.ones(len(self))])

    def ages(self, before: int = 0) -> Ints:
        """Each sample's place in its series, if the first series had ``before`` samples already."""
        rows = np.arange(len(self))
        return rows - np.maximum.accumulate(np.where(self.first, rows, -before))

    def thinned(self, factor: int, phase: int = 0, before: int = 0) -> Observations:
        """Every ``factor``-th sample of each series. Averaging them would bias the durations."""
        ages = self.ages(before)
        marked = replace(self, first=ages < factor, period=self.period * factor)
        return marked[ages % factor == phase]

    def excerpt(self, samples: int, pieces: int = 8) -> Observations:
        """About this many samples, in pieces spread over the whole that begin where series do."""
        if len(self) <= samples:
            return self
        length, begins = samples // pieces, np.flatnonzero(self.first)
        starts = np.linspace(0, len(self) - length, pieces).astype(np.int64)
        near = begins[np.searchsorted(begins, starts, side="right") - 1]
        starts = np.where(starts - near < length, near, starts)
        excerpt = self[(starts[:, None] + np.arange(length)).ravel()]
        excerpt.first[::length] = True
        return excerpt
