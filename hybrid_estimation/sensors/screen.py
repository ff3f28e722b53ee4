"""The one place where unusable samples are dropped, and counted."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

import numpy as np

from hybrid_estimation.flight.arrays import Bools, Floats
from hybrid_estimation.flight.geodesy import LARGEST_ALTITUDE, on_map
from hybrid_estimation.flight.samples import (
    Baro,
    Fixes,
    Imu,
    Mag,
    Odometry,
    Samples,
    Velocities,
    rows_of,
)
from hybrid_estimation.sensors.fields import NO_STAMP, unit_quaternions

# Wide enough to let wrong units through, so that they can be named.
_LARGEST_INERTIAL = 1e5
_LARGEST_FIELD = 1e12
_LARGEST_COORDINATE = 1e8  # m
_LARGEST_SPEED = 1e4  # m/s
_LOWEST_PRESSURE, _HIGHEST_PRESSURE = 1200.0, 120_000.0  # Pa: from 30 km up to a deep valley
_PRESSURE_FACTORS = (1.0, 100.0, 1000.0, 0.01)  # Pa, hPa, kPa, and Pa mistaken for hPa


class Screen:
    """Keeps the usable rows of each batch. ``dropped`` counts the others by reason."""

    def __init__(self) -> None:
        self.dropped: Counter[str] = Counter()
        self.notes: list[str] = []

    def note(self, text: str) -> None:
        """Record something for the user, once."""
        if text not in self.notes:
            self.notes.append(text)

    def passed(self, samples: Samples) -> Samples | None:
        """The usable rows, or None if there are none."""
        if isinstance(samples, Baro):
            samples = self._in_pascals(samples)
        samples, usable, reason = _judged(samples)
        stamped = samples.stamps != NO_STAMP
        keep = usable & stamped
        if not keep.all():
            faults = {reason: ~usable, "impossible stamp": usable & ~stamped}
            self.dropped += Counter({name: int(rows.sum()) for name, rows in faults.items()})
            samples = rows_of(samples, keep)
        return samples if len(samples.stamps) else None

    def _in_pascals(self, baro: Baro) -> Baro:
        given = baro.pressure[(baro.pressure > 0) & (baro.pressure < 1e9)]
        usual = np.median(given) if len(given) else np.nan
        for factor in _PRESSURE_FACTORS:
            if _LOWEST_PRESSURE < usual * factor < _HIGHEST_PRESSURE:
                if factor == 1:
                    break
                self.note(f"pressure is not in pascals, so it was multiplied by {factor:g}")
                return replace(baro, pressure=np.clip(baro.pressure, 0, 1e9) * factor)
        return baro


def _judged(samples: Samples) -> tuple[Samples, Bools, str]:
    """The samples with wild optional values blanked, which rows are usable, and why not."""
    match samples:
        case Imu(gyro=gyro, accel=accel):
            usable = _within(gyro, _LARGEST_INERTIAL) & _within(accel, _LARGEST_INERTIAL)
            return samples, usable, "IMU value missing or out of range"
        case Fixes(position=position, geodetic=geodetic):
            usable = on_map(position) if geodetic else _within(position[:, :2], _LARGEST_COORDINATE)
            limits = np.array([np.inf, np.inf, LARGEST_ALTITUDE])
            return replace(samples, position=_blanked(position, limits)), usable, "no position fix"
        case Velocities(velocity=velocity):
            usable = _within(velocity[:, :2], _LARGEST_SPEED)
            velocity = _blanked(velocity, _LARGEST_SPEED)
            return replace(samples, velocity=velocity), usable, "no GNSS velocity"
        case Baro(pressure=pressure):
            usable = (pressure > _LOWEST_PRESSURE / 10) & (pressure < _HIGHEST_PRESSURE)
            return samples, usable, "pressure missing or out of range"
        case Mag(field=field):
            usable = _within(field, _LARGEST_FIELD) & (np.abs(field) > 1e-30).any(axis=1)
            return samples, usable, "compass value missing or out of range"
        case Odometry(position=position, velocity=velocity, attitude=attitude):
            cleaned = replace(
                samples,
                position=_blanked(position, _LARGEST_COORDINATE),
                velocity=_blanked(velocity, _LARGEST_SPEED),
                attitude=unit_quaternions(_blanked(attitude, 2.0)),
            )
            usable = _within(position[:, :2], _LARGEST_COORDINATE)
            return cleaned, usable, "odometry without a position"


def _within(values: Floats, limit: float) -> Bools:
    return np.asarray((np.abs(values) <= limit).all(axis=1))


def _blanked(values: Floats, limit: float | Floats) -> Floats:
    return np.where(np.abs(values) <= limit, values, np.nan)
