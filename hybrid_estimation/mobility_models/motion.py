"""From a track to evenly spaced samples of velocity and curvature.

Smoothing or averaging curvature shortens the manoeuvres that a fit finds; thinning does not. So
each value is taken over the shortest baseline that the track allows, and the rest are skipped.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hybrid_estimation.flight.arrays import NS_PER_S, Bools, Floats
from hybrid_estimation.flight.track import Track

USUAL_PERIOD = 1.0  # s
LONGEST_STEP = 1.75  # periods; a longer one parts two series


class Motion(NamedTuple):
    """Horizontal motion, a row a sample."""

    t: Floats  # s
    position: Floats  # m
    velocity: Floats  # m/s
    curvature: Floats  # 1/m, left positive
    first: Bools  # true where a series begins


def usual_step(track: Track) -> float:
    """The median time between points, or NaN without two in a segment."""
    steps = np.diff(track.stamps)[np.diff(track.segment) == 0]
    return float(np.median(steps)) / NS_PER_S if len(steps) else math.nan


def period_for(step: float, wanted: float | None) -> float:
    """The whole number of steps that is nearest to the wanted period."""
    return step * max(round((wanted or USUAL_PERIOD) / step), 1)


class MotionSampler:
    """Takes consecutive or overlapping pieces of a track, and gives what each one adds."""

    def __init__(self, period: float, step: float, min_speed: float) -> None:
        self.period, self.step, self.min_speed = period, step, min_speed
        self.points = self.fast_points = 0
        self._tail: Track | None = None  # the points that the next curvature reaches back to
        self._began = 0
        self._due, self._last, self._parted = -math.inf, -math.inf, True

    def add(self, piece: Track) -> Motion:
        """The new samples of one unbroken, non-empty piece."""
        tail, began, self._began = self._tail, self._began, int(piece.stamps[0])
        follows = (
            tail is not None
            and (tail.segment[0], tail.origin) == (piece.segment[0], piece.origin)
            and piece.stamps[-1] >= began
        )
        if tail is not None and follows:
            piece = Track.joined([tail, piece[piece.stamps > tail.stamps[-1]]])
        else:
            tail, self._due, self._parted = None, -math.inf, True
        self._tail = piece[-2:]
        velocity, curvature, fast = self._kinematics(piece)
        known = len(tail or ())
        self.points += len(piece) - known
        self.fast_points += int(np.count_nonzero(fast[known:]))
        t = piece.t
        rows, first = self._thin(t, np.isfinite(curvature), known)
        return Motion(t[rows], piece.position[rows, :2], velocity[rows], curvature[rows], first)

    def _kinematics(self, piece: Track) -> tuple[Floats, Floats, Bools]:
        """Curvature is turn rate over speed: fused, else from two velocities, else three fixes."""
        steps = np.diff(piece.stamps, prepend=piece.stamps[0]) / NS_PER_S
        steps[(steps <= 0) | (steps > LONGEST_STEP * self.period)] = np.nan
        position, measured = (v[:, 0] + 1j * v[:, 1] for v in (piece.position, piece.velocity))
        with np.errstate(invalid="ignore", divide="ignore"):
            chord = (position - _previous(position)) / steps
            velocity = np.where(np.isfinite(measured), measured, chord)
            speed = np.abs(velocity)
            fused = np.where(speed >= self.min_speed, piece.turn_rate / speed, np.nan)
            from_velocity = self._turned(measured, steps)
            from_fixes = self._turned(chord, (steps + _previous(steps)) / 2)
        sources = [np.isfinite(piece.turn_rate), np.isfinite(measured)]
        curvature = np.select(sources, [fused, from_velocity], from_fixes)
        return np.column_stack([velocity.real, velocity.imag]), curvature, ~(speed < self.min_speed)

    def _turned(self, velocity: NDArray[np.complex128], span: Floats) -> Floats:
        """The change of course since the previous point, over the distance flown."""
        before = _previous(velocity)
        fast = np.minimum(np.abs(velocity), np.abs(before)) >= self.min_speed
        distance = span * (np.abs(velocity) + np.abs(before)) / 2
        return np.where(fast, np.angle(velocity * before.conj()) / distance, np.nan)

    def _thin(self, t: Floats, usable: Bools, start: int) -> tuple[list[int], Bools]:
        rows, first, period = [], [], self.period
        every_point = period < 1.25 * self.step  # however the stamps jitter
        for row, now in zip(range(start, len(t)), t[start:].tolist(), strict=True):
            self._parted |= not usable[row] or now - self._last > LONGEST_STEP * period
            if usable[row] and now >= self._due - 0.6 * self.step:
                rows.append(row)
                first.append(self._parted)
                on_time = not self._parted and now - self._due < period / 2
                self._due = (self._due if on_time else now) + period
                if every_point:
                    self._due = now + 0.9 * period
                self._last, self._parted = now, False
        return rows, np.array(first, dtype=bool)


def _previous(values: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate([[np.nan], values[:-1]])
