"""Hindsight: modes and states given a whole stretch of flight."""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hybrid_estimation.automaton.aircraft import Automaton, Scale
from hybrid_estimation.flight.arrays import Floats, Ints
from hybrid_estimation.kernels.smoother import smooth_modes, smooth_states
from hybrid_estimation.tracking.filters import SAME_FRAME, Frame, build_imm
from hybrid_estimation.tracking.fixes import FixRows

MOST_AGES = 24
FEW_AGES = 4  # enough for rates; guards need the sharper switch times of more
_EVIDENCE_HALF_TURNS = 0.6  # how long a switch takes to show beyond doubt


class Hindsight(NamedTuple):
    """One row per step."""

    log_likelihoods: Floats
    pairs: Floats  # (n, modes, modes): the mode before the step, and the mode that carried it
    features: Floats  # (n, modes, features): what each mode's guard read
    path: Ints  # the likeliest sequence of modes
    states: Floats  # (n, 7): x, y, vx, vy, turn rate and wind x, y along that sequence

    @property
    def probabilities(self) -> Floats:
        """The posterior of the mode that carried each step."""
        return self.pairs.sum(axis=1)

    @property
    def speeds(self) -> Floats:
        """Ground speed in m/s."""
        return np.hypot(self.states[:, 2], self.states[:, 3])

    @property
    def heading_changes(self) -> Floats:
        """Radians turned, relative to the air, over each step, left positive."""
        velocity = (self.states[:, 2:4] - self.states[:, 5:7]) @ np.array([1, 1j])
        return np.append(0.0, np.angle(velocity[1:] * velocity[:-1].conj()))


def smooth(
    automaton: Automaton,
    scale: Scale,
    stretch: FixRows,
    frame: Frame = SAME_FRAME,
    most_ages: int = MOST_AGES,
) -> Hindsight:
    """Smooth one unbroken stretch."""
    period = float(np.median(stretch.dt[1:])) if len(stretch.dt) > 1 else scale.period
    ages = int(np.clip(_EVIDENCE_HALF_TURNS * scale.half_turn / period, 3, most_ages))
    imm = build_imm(automaton, scale, frame, ages)
    log_likelihoods, pairs, features, path, starts = smooth_modes(imm, *stretch)
    states = []
    for start, end in pairwise([*starts, len(path)]):
        # Until there is a course, no fix can show a turn.
        path[start : min(start + 2, end)] = path[min(start + 2, end - 1)]
        states.append(smooth_states(imm, *stretch.part(start, end), path[start:end]))
    return Hindsight(log_likelihoods, pairs, features, path, np.concatenate(states))
