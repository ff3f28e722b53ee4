"""From a track to evenly spaced samples of velocity and curvature.

Smoothing or averaging curvature shortens the manoeuvres that a fit finds; thinning does not. So
each value is taken over the shortest baseline that the track allows, and the rest are skipped.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hybrid_estimation.flight.arrays import NS_PER_S, Bools, Floats
from hybrid_estimation.flight.track import Track

USUAL_PERIOD = 1.0  # s
LONGEST_STEP = 1.75  # periods; a longer one parts two series
_LONGEST_BASELINE = 4.0  # s
HOVER = 2.0  # m/s
_TAXI = 0.25  # of the cruising speed
_SHARPEST = 2 * math.pi / 3  # a course that changes more between two points met a glitch or a cusp
_SPEEDS = np.geomspace(HOVER, 2000.0, 200)  # m/s; the edges of a histogram

Arrows = NDArray[np.complex128]  # east + i north


class Motion(NamedTuple):
    """Horizontal motion, a row a sample."""

    t: Floats  # s
    position: Floats  # m
    velocity: Floats  # m/s
    curvature: Floats  # 1/m, left positive
    first: Bools  # true where a series begins


class Pace(NamedTuple):
    """How a source is sampled."""

    step: float  # s between its points
    baseline: int  # points between the fixes that a course is taken from
    period: float  # s between observations


def pace_of(pieces: Sequence[Track], period: float | None) -> Pace | None:
    """For unbroken pieces of one flight, near the wanted period. None without two points in one."""
    steps = np.concatenate([[], *(np.diff(piece.stamps) / NS_PER_S for piece in pieces)])
    if not len(steps):
        return None
    step, baseline = float(np.median(steps)), 1
    every = max(round((period or USUAL_PERIOD) / step), 1)
    longest = (every - 1) / 2 if period else _LONGEST_BASELINE / step
    bare = [piece for piece in pieces if has_bare_fixes(piece)]
    while 2 * baseline <= longest and _swerve(bare, baseline) > 1.5 * _swerve(bare, 2 * baseline):
        baseline *= 2  # the fixes' noise hides the turns, and falls with the baseline's square
    if baseline > 1:
        every = max(every, 2 * baseline + 1)  # observations that share no fix have white noise
    return Pace(step, baseline, every * step)


def has_bare_fixes(piece: Track) -> bool:
    """Whether most points lack a velocity."""
    return bool(np.isnan(piece.velocity[:, 0]).mean() > 0.5)


class MotionSampler:
    """Takes consecutive or overlapping pieces of a track, and gives what each one adds."""

    def __init__(self, pace: Pace, min_speed: float | None) -> None:
        self.pace, self._min_speed = pace, min_speed
        self.points = self.fast_points = 0
        self._distances, self._used = np.zeros((2, len(_SPEEDS) - 1))  # by speed
        self._tail: Track | None = None  # the points that the next curvature reaches back to
        self._began = 0
        self._due, self._last, self._parted = -math.inf, -math.inf, True

    @property
    def min_speed(self) -> float:
        """As set, else a share of the speed at which half the surveyed distance was flown."""
        flown = np.cumsum(self._distances)
        cruise = float(_SPEEDS[np.searchsorted(flown, flown[-1] / 2)])
        return self._min_speed or max(HOVER, _TAXI * cruise)

    @property
    def was_taxiing(self) -> bool:
        """Whether most samples given so far have since proved too slow."""
        return bool(self._used[_SPEEDS[1:] < self.min_speed].sum() > self._used.sum() / 2)

    def survey(self, piece: Track) -> None:
        """Learn the cruising speed from a piece."""
        speed = np.nan_to_num(np.abs(self._velocities(piece)[0]))
        self._distances += np.histogram(speed, _SPEEDS, weights=speed)[0]

    def disown(self) -> None:
        """Count the samples given so far as left out."""
        self._used[:], self.fast_points, self._parted = 0, 0, True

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
        self._tail = piece[-2 * self.pace.baseline :]
        arrows, curvature = self._kinematics(piece)
        known, t, speed = len(tail or ()), piece.t, np.abs(arrows)
        rows, first = self._thin(t, np.isfinite(curvature), known)
        self.points += len(piece) - known
        self.fast_points += int(np.count_nonzero(~(speed[known:] < self.min_speed)))
        self._used += np.histogram(speed[rows], _SPEEDS)[0]
        velocity = np.column_stack([arrows.real[rows], arrows.imag[rows]])
        return Motion(t[rows], piece.position[rows, :2], velocity, curvature[rows], first)

    def _velocities(self, piece: Track) -> tuple[Arrows, Arrows]:
        """The best there is, and that from the fixes alone."""
        position, measured, back = (
            _arrows(piece.position),
            _arrows(piece.velocity),
            self.pace.baseline,
        )
        with np.errstate(invalid="ignore"):
            chord = (position - _earlier(position, back)) / self._spans(piece, back)
        return np.where(np.isfinite(measured), measured, chord), chord

    def _kinematics(self, piece: Track) -> tuple[Arrows, Floats]:
        """Curvature is turn rate over speed: fused, else from two velocities, else three fixes."""
        (velocity, chord), measured = self._velocities(piece), _arrows(piece.velocity)
        back, speed = self.pace.baseline, np.abs(velocity)
        spans = self._spans(piece, back)
        with np.errstate(invalid="ignore", divide="ignore"):
            fused = np.where(speed >= self.min_speed, piece.turn_rate / speed, np.nan)
            from_velocity = self._turned(measured, 1, self._spans(piece, 1))
            from_fixes = self._turned(chord, back, (spans + _earlier(spans, back)) / 2)
        sources = [np.isfinite(piece.turn_rate), np.isfinite(measured)]
        return velocity, np.select(sources, [fused, from_velocity], from_fixes)

    def _spans(self, piece: Track, back: int) -> Floats:
        since = (piece.stamps - piece.stamps[0]) / NS_PER_S
        spans = since - _earlier(since, back)
        return np.where((spans > 0) & (spans <= LONGEST_STEP * self.pace.period), spans, np.nan)

    def _turned(self, velocity: Arrows, back: int, spans: Floats) -> Floats:
        """The change of course since an earlier point, over the distance flown."""
        before = _earlier(velocity, back)
        turn = np.angle(velocity * before.conj())
        speeds = np.abs([velocity, before])
        usable = (speeds.min(axis=0) >= self.min_speed) & (np.abs(turn) < _SHARPEST)
        return np.where(usable, turn / (spans * speeds.mean(axis=0)), np.nan)

    def _thin(self, t: Floats, usable: Bools, start: int) -> tuple[list[int], Bools]:
        rows, first, (step, _, period) = [], [], self.pace
        every_point = period < 1.25 * step  # however the stamps jitter
        for row, now in zip(range(start, len(t)), t[start:].tolist(), strict=True):
            self._parted |= not usable[row] or now - self._last > LONGEST_STEP * period
            if usable[row] and now >= self._due - 0.6 * step:
                rows.append(row)
                first.append(self._parted)
                on_time = not self._parted and now - self._due < period / 2
                self._due = (self._due if on_time else now) + period
                if every_point:
                    self._due = now + 0.9 * period
                self._last, self._parted = now, False
        return rows, np.array(first, dtype=bool)


def _swerve(pieces: Sequence[Track], back: int) -> float:
    """RMS acceleration across the track over this baseline, glitches capped. NaN for few points."""
    across = [np.zeros(0)]
    for piece in pieces:
        position = _arrows(piece.position)
        before, middle, after = position[: -2 * back], position[back:-back], position[2 * back :]
        across.append(((before - 2 * middle + after) * np.exp(-1j * np.angle(after - before))).imag)
    sizes = np.abs(np.concatenate(across)) / back**2
    if len(sizes) < 16:
        return math.nan
    return float(np.sqrt(np.mean(np.minimum(sizes, np.quantile(sizes, 0.99)) ** 2)))


def _arrows(vectors: Floats) -> Arrows:
    return vectors[:, 0] + 1j * vectors[:, 1]


def _earlier(values: NDArray[Any], back: int) -> NDArray[Any]:
    return np.concatenate([np.full(back, np.nan), values])[: len(values)]
