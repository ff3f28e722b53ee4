"""Samples in, track points out: the one path that live nodes and recorded logs share."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from hybrid_estimation.flight.geodesy import Origin
from hybrid_estimation.flight.samples import Odometry, Samples, SensorLog
from hybrid_estimation.flight.track import Track, TrackPoint
from hybrid_estimation.fusion import feeds
from hybrid_estimation.fusion.order import chosen_samples
from hybrid_estimation.fusion.state import Fused, State
from hybrid_estimation.fusion.tuning import tuning_of
from hybrid_estimation.kernels.navigation import Navigator
from hybrid_estimation.settings.fusion import FusionSettings

DROP_REASONS = {
    "unusable": "held impossible values",
    "out_of_order": "had a repeated or earlier stamp",
    "stray_stamp": "had a stamp far from their neighbours'",
    "late": "came too late to be fused",
    "outlier": "were fixes far from the estimate",
    "slow_imu": "came from an IMU that is too slow to navigate by",
}
_UNKNOWN_HEADING = math.radians(30)  # σ


class Fuser:
    """Turns sensor samples into track points, one for each fix.

    Points are fused where there is an IMU, taken from odometry if the settings say so, and bare
    fixes otherwise. They do not depend on the size of the batches, nor on how the sensors'
    messages interleave. A point waits only for the IMU to reach its stamp and for its velocity.
    """

    def __init__(self, settings: FusionSettings | None = None) -> None:
        self.settings = settings or FusionSettings()
        self._kinds = feeds.KINDS_OF_SOURCE[self.settings.source]
        self._feeds = feeds.Feeds(self.settings)
        self._navigator = Navigator(tuning_of(self.settings))
        self._odometry: Odometry | None = None

    def add(self, samples: Samples) -> list[TrackPoint]:
        """Take a batch of any kind; return the points that it completes."""
        kind = type(samples)
        if kind not in self._kinds:
            return []
        if isinstance(samples, Odometry) and len(samples.stamps):
            self._odometry = samples
        ready = self._navigator.add(feeds.SENSORS[kind], *self._feeds.convert(samples))
        return self._points() if ready else []

    def flush(self) -> list[TrackPoint]:
        """At the end of the data, return the points that were still waiting."""
        self._navigator.finish()
        return self._points()

    def add_log(self, log: SensorLog, *, with_rows: bool = True) -> Fused:
        """Take a whole log in order of time, and flush."""
        batches = chosen_samples(log, self.settings)
        sensors = {feeds.SENSORS[type(batch)]: self._feeds.convert(batch) for batch in batches}
        stamps, rows = self._navigator.add_log(sensors, with_rows)
        labels, values = self._navigator.collect()
        measured = (values[:, columns] for columns in _POINT_COLUMNS)
        columns: list[Any] = [labels[:, 0], *measured, labels[:, 1]]
        track = Track(*map(np.ascontiguousarray, columns), self.origin, log.name)  # type: ignore
        return Fused(stamps, rows, track, self.resets, self.gnss_delay)

    @property
    def origin(self) -> Origin | None:
        """The place that x, y and z are measured from: the first fix, if that is geodetic."""
        return self._feeds.origin

    @property
    def state(self) -> State | None:
        """The estimate at the latest IMU or odometry sample; None while there is neither."""
        if self._odometry is not None:
            return _state_of(self._odometry)
        latest = self._navigator.state()
        if latest is None:
            return None
        stamp, v, covariance = latest
        return State(
            stamp, v[:3], v[3:6], v[6:10], covariance, v[10:13], v[13:16], v[16:], self.origin
        )

    @property
    def resets(self) -> int:
        """How often the filter has started again, or taken its position afresh from a fix."""
        return self._navigator.status()["resets"]

    @property
    def dropped(self) -> dict[str, int]:
        """How many samples were left out, for each of ``DROP_REASONS``."""
        status = self._navigator.status()
        return {reason: status[reason] for reason in DROP_REASONS}

    @property
    def gnss_delay(self) -> float:
        """The age of a fix at its stamp in seconds, as learned so far."""
        return self._navigator.status()["delay"]

    @property
    def compass_offset(self) -> float:
        """How far the compass's heading lies anticlockwise of the true one, in radians."""
        return self._navigator.status()["compass_offset"]

    @property
    def unobservable(self) -> list[str]:
        """What the filter cannot tell at present, and why, in words."""
        status = self._navigator.status()
        if not status["running"]:
            return []
        problems = {
            "position and velocity are unobservable without fixes": not status["aided"],
            "height is unobservable without a barometer or the fixes' altitude": (
                not status["has_height"]
            ),
            "heading is unobservable without a compass, until fixes show a turn or a change of "
            "speed": status["heading_sigma"] > _UNKNOWN_HEADING,
            "the IMU keeps contradicting the fixes, so the track is the bare fixes; check its "
            "units and axes": not status["trusted"],
        }
        return [problem for problem, holds in problems.items() if holds]

    def _points(self) -> list[TrackPoint]:
        labels, values = self._navigator.collect()
        origin = self.origin
        return [
            TrackPoint._make((stamp, v[:3], v[3:6], v[6:9], v[9:12], *v[12:], segment, origin))
            for (stamp, segment), v in zip(
                labels.tolist(), map(tuple, values.tolist()), strict=True
            )
        ]


_POINT_COLUMNS = (
    feeds.POSITION,
    feeds.VELOCITY,
    feeds.POSITION_VARIANCE,
    feeds.VELOCITY_VARIANCE,
    feeds.TURN_RATE,
    feeds.BANK,
)


def _state_of(odometry: Odometry) -> State:
    """The autopilot's estimate, which comes with no covariance, rate or biases."""
    unknown = np.full(3, np.nan)
    known = odometry.position[-1], odometry.velocity[-1], odometry.attitude[-1]
    covariance = np.full((9, 9), np.nan)
    return State(
        int(odometry.stamps[-1]), *known, covariance, unknown, unknown, unknown, odometry.origin
    )
