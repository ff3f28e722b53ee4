"""Flights, faults and measures that the fusion tests share."""

from dataclasses import replace
from functools import cache

import numpy as np

from benchmarks.fusion_accuracy import attitude_errors, kept
from hybrid_estimation import Track, simulate
from hybrid_estimation.flight.arrays import to_seconds, to_stamps
from hybrid_estimation.flight.samples import LOG_FIELDS, Fixes, Imu, Mag, SensorLog

GNSS = ["fixes", "velocities"]


@cache
def flown(kind="circuit", **settings):
    """A simulated flight in x, y. It is shared: change copies only."""
    return simulate(kind, **{"duration": 120, "geodetic": False} | settings)


def altered(log, name, **columns):
    return replace(log, **{name: replace(getattr(log, name), **columns)})


def without(log, names, start, end):
    return kept(log, lambda t: (t < start) | (t >= end), names)


def restamped(log, change):
    for name in LOG_FIELDS.values():
        if batch := getattr(log, name):
            log = altered(log, name, stamps=change(batch.stamps))
    return log


def end_to_end(first, second):
    for name in LOG_FIELDS.values():
        if batch := getattr(first, name):
            columns = {
                field: np.concatenate([value, getattr(getattr(second, name), field)])
                for field, value in vars(batch).items()
                if isinstance(value, np.ndarray)
            }
            first = altered(first, name, **columns)
    return first


def moved_fixes(log, start, end, offset):
    t = to_seconds(log.fixes.stamps)
    position = log.fixes.position + np.outer((t >= start) & (t < end), offset)
    return altered(log, "fixes", position=position)


def bare(t, position):
    """A log of fixes in x, y, z and nothing else."""
    position = np.asarray(position, dtype=float)
    return SensorLog("bare", fixes=Fixes(to_stamps(t), position, position * np.nan, False))


def at_rest(attitude, seconds, field=None, gyro_bias=(0, 0, 0), seed=0):
    """A still IMU at 100 Hz; ``attitude`` is a Rotation and ``field`` is in ENU."""
    rng, n = np.random.default_rng(seed), 100 * seconds
    stamps = to_stamps(np.arange(n) / 100)
    accel = attitude.inv().apply([0, 0, 9.80665]) + rng.normal(0, 0.02, (n, 3))
    imu = Imu(stamps, gyro_bias + rng.normal(0, 0.002, (n, 3)), accel)
    mag = None if field is None else Mag(stamps, np.tile(attitude.inv().apply(field), (n, 1)))
    return SensorLog("at rest", imu, mag=mag)


def misses(flight, track):
    """Horizontal errors of position and of velocity at each point."""
    truth = flight.truth_of(track)
    differences = track.position - truth.position, track.velocity - truth.velocity
    return [np.hypot(*difference[:, :2].T) for difference in differences]


def tilt_and_heading(flight, fused, since=0.0):
    """Absolute errors in degrees at each row from a time on."""
    rows = fused.t >= since
    return np.abs(
        attitude_errors(fused.attitude[rows], flight.truth_at(fused.stamps[rows]).attitude)
    )


def assert_same_track(first, second):
    if isinstance(first, list):
        first = Track.from_points(first)
    for name, column in vars(second).items():
        if name != "name":
            np.testing.assert_array_equal(getattr(first, name), column, err_msg=name)
