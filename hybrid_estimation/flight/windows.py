"""Cutting a track at gaps, jumps and ground time, into what the learners take."""

from __future__ import annotations

import numpy as np

from hybrid_estimation.flight.arrays import NS_PER_S
from hybrid_estimation.flight.track import Track, TrackPoint
from hybrid_estimation.kernels.ground import WALKING, GroundWatch, Verdict
from hybrid_estimation.settings.windows import WindowSettings

_SPEED_SPAN = 4.0  # s


class Windower:
    """Gathers live points into windows that neither overlap nor span a break.

    Windows are numbered afresh: two that share a ``segment`` follow each other without a break.
    """

    def __init__(self, settings: WindowSettings | None = None) -> None:
        self.settings = settings or WindowSettings()
        self._watch = GroundWatch()
        self._undecided: list[TrackPoint] = []
        self._last: TrackPoint | None = None
        self._open: list[TrackPoint] = []
        self._segment = 0
        self._segment_used = False

    def add(self, point: TrackPoint) -> list[Track]:
        """Take a point; return the windows that it closes."""
        last = self._last
        follows = last is None or (
            point.segment == last.segment
            and point.origin == last.origin
            and point.stamp > last.stamp
        )
        windows = [] if follows else self.flush()
        self._last = point
        self._undecided.append(point)
        if self.settings.keep_ground:
            return windows + self._gather(Verdict.FLYING)
        verdict = self._watch.add(point.stamp / NS_PER_S, point.position, point.bank)
        return windows if verdict == Verdict.UNDECIDED else windows + self._gather(verdict)

    def flush(self) -> list[Track]:
        """End the segment; return what is left of it, however short."""
        windows = self._gather(self._watch.finish()) + self._break()
        self._watch, self._last = GroundWatch(), None
        return windows

    def _gather(self, verdict: int) -> list[Track]:
        points, self._undecided = self._undecided, []
        if verdict == Verdict.GROUNDED:
            return self._break()
        windows = []
        for point in points:
            self._open.append(point)
            span = (point.stamp - self._open[0].stamp) / NS_PER_S
            if (
                span >= self.settings.window_duration
                and len(self._open) >= self.settings.window_points
            ):
                windows.append(self._close())
        return windows

    def _break(self) -> list[Track]:
        windows = [self._close()] if self._open else []
        self._segment += self._segment_used
        self._segment_used = False
        return windows

    def _close(self) -> Track:
        window = Track.from_points(self._open)
        window.segment[:] = self._segment
        self._open, self._segment_used = [], True
        return window


def airborne_stretches(track: Track) -> list[Track]:
    """The longest unbroken stretches of flight, hover included, in their order.

    With hindsight it also leaves out what a ``Windower`` cannot know: stretches at walking pace
    by an aircraft that flies far faster, which is being carried.
    """
    stretches = [stretch for segment in track.segments() for stretch in _moving(segment)]
    speeds = [_top_speed(stretch) for stretch in stretches]
    slowest = min(WALKING, max(speeds, default=0.0) / 5)
    return [stretch for stretch, speed in zip(stretches, speeds, strict=True) if speed >= slowest]


def _moving(segment: Track) -> list[Track]:
    watch = GroundWatch()
    verdicts = np.append(watch.add_all(segment.t, segment.position, segment.bank), watch.finish())
    decided = np.flatnonzero(verdicts != Verdict.UNDECIDED)
    verdicts = np.repeat(verdicts[decided], np.diff(decided, prepend=-1))[:-1]
    flying = np.pad(verdicts == Verdict.FLYING, 1)
    return [segment[start:end] for start, end in np.flatnonzero(np.diff(flying)).reshape(-1, 2)]


def _top_speed(stretch: Track) -> float:
    """The highest horizontal speed over a few seconds, which noise does not inflate."""
    t, places = stretch.t, stretch.position[:, :2]
    later = np.minimum(np.searchsorted(t, t + _SPEED_SPAN), len(t) - 1)
    distance = np.hypot(*(places[later] - places).T)
    return float(np.max(distance / np.maximum(t[later] - t, _SPEED_SPAN)))
