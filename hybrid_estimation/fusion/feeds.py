"""Samples as the arrays that the kernel takes, in the local frame that the first fix sets."""

from __future__ import annotations

import math

import numpy as np

from hybrid_estimation.errors import InputError
from hybrid_estimation.flight.arrays import NS_PER_S, Floats, Ints
from hybrid_estimation.flight.geodesy import LARGEST_ALTITUDE, LARGEST_DEGREES, Origin
from hybrid_estimation.flight.magnetism import field_direction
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
from hybrid_estimation.kernels.navigation import Sensor
from hybrid_estimation.settings.fusion import FusionSettings

Feed = tuple[Ints, Floats, Floats | None]

SENSORS: dict[type, int] = {
    Imu: int(Sensor.IMU),
    Fixes: int(Sensor.FIXES),
    Odometry: int(Sensor.FIXES),
    Velocities: int(Sensor.VELOCITIES),
    Baro: int(Sensor.BARO),
    Mag: int(Sensor.MAG),
}
KINDS_OF_SOURCE: dict[str, frozenset[type]] = {
    "auto": frozenset((Imu, Fixes, Velocities, Baro, Mag)),
    "fixes": frozenset((Fixes, Velocities)),
    "odometry": frozenset((Odometry,)),
}

# The columns of a point, and of what goes with a fix.
POSITION, VELOCITY = slice(0, 3), slice(3, 6)
POSITION_VARIANCE, VELOCITY_VARIANCE = slice(6, 9), slice(9, 12)
TURN_RATE, BANK, _POINT_COLUMNS = 12, 13, 14
_CONVERGENCE, _FIELD, _EPOCH, _CONTEXT_COLUMNS = 0, slice(1, 3), 3, 4

_SLOWEST_COURSE = 1.0  # m/s; below it a turn rate means nothing
_LONGEST_TURN_STEP = 2.0  # s


class Feeds:
    """Converts samples, remembering the origin and what thinning needs."""

    def __init__(self, settings: FusionSettings) -> None:
        self.origin: Origin | None = None
        self._settings = settings
        self._geodetic: bool | None = None
        self._field = (math.nan, math.nan)
        self._odometry_slot: float = math.nan
        self._course = (0, math.nan)  # stamp and angle of the last odometry point
        self._origins = 0

    def convert(self, samples: Samples) -> Feed:
        """The stamps and the one or two arrays of the samples' sensor."""
        if isinstance(samples, Imu):
            return _stamps(samples.stamps), _dense(samples.gyro), _dense(samples.accel)
        if isinstance(samples, Fixes):
            return self._fixes(samples)
        if isinstance(samples, Velocities):
            return _stamps(samples.stamps), _dense(samples.velocity), _dense(samples.variance)
        if isinstance(samples, Baro):
            return _stamps(samples.stamps), _dense(samples.pressure).reshape(-1, 1), None
        if isinstance(samples, Mag):
            return _stamps(samples.stamps), _dense(samples.field), None
        return self._odometry(samples)

    def _fixes(self, fixes: Fixes) -> Feed:
        if self._geodetic not in (None, fixes.geodetic):
            raise InputError("fixes in latitude and longitude cannot be mixed with fixes in x, y")
        self._geodetic = fixes.geodetic
        points, context = _blank(len(fixes.stamps))
        points[:, POSITION], points[:, POSITION_VARIANCE] = fixes.position, fixes.position_variance
        if fixes.geodetic:
            places = points[:, POSITION]
            places[~(np.abs(places[:, :2]) <= LARGEST_DEGREES).all(axis=1)] = np.nan
            if self.origin is None:
                self._settle_origin(fixes.stamps, places)
            if self.origin is not None:
                points[:, POSITION], context[:, _CONVERGENCE] = self.origin.locate(places)
                context[:, _FIELD] = self._field
        return _stamps(fixes.stamps), points, context

    def _settle_origin(self, stamps: Ints, places: Floats) -> None:
        for row in np.flatnonzero(np.isfinite(places[:, 0]))[:1]:
            latitude, longitude, altitude = places[row].tolist()
            height = altitude if abs(altitude) < LARGEST_ALTITUDE else 0.0
            self.origin = Origin(latitude, longitude, height)
            declination, dip = field_direction(latitude, longitude, int(stamps[row]))
            given = self._settings.declination
            self._field = (declination if given is None else math.radians(given), dip)

    def _odometry(self, odometry: Odometry) -> Feed:
        """The first sample in each period of ``odometry_rate``."""
        if odometry.origin != self.origin:
            self.origin, self._origins = odometry.origin, self._origins + 1
        slots = odometry.stamps // round(NS_PER_S / self._settings.odometry_rate)
        kept = rows_of(odometry, np.diff(slots, prepend=self._odometry_slot) != 0)
        points, context = _blank(len(kept.stamps))
        if len(points):
            self._odometry_slot = int(slots[-1])
            w, x, y, z = kept.attitude.T
            points[:, POSITION], points[:, VELOCITY] = kept.position, kept.velocity
            points[:, BANK] = -np.arctan2(2 * (y * z + w * x), w * w - x * x - y * y + z * z)
            points[:, TURN_RATE] = self._turn_rates(kept)
            context[:, _EPOCH] = kept.resets % 2**32 + self._origins * 2**32
        return _stamps(kept.stamps), points, context

    def _turn_rates(self, kept: Odometry) -> Floats:
        east, north, _ = kept.velocity.T.copy()  # numpy 1.26 rounds a view's arctan2 unrepeatably
        course = np.where(np.hypot(east, north) > _SLOWEST_COURSE, np.arctan2(north, east), np.nan)
        dt = np.diff(kept.stamps, prepend=self._course[0]) / NS_PER_S
        turn = (np.diff(course, prepend=self._course[1]) + np.pi) % (2 * np.pi) - np.pi
        self._course = (int(kept.stamps[-1]), float(course[-1]))
        return turn / np.where((dt > 0) & (dt <= _LONGEST_TURN_STEP), dt, np.nan)


def _blank(n: int) -> tuple[Floats, Floats]:
    context = np.zeros((n, _CONTEXT_COLUMNS))
    context[:, _FIELD] = np.nan
    return np.full((n, _POINT_COLUMNS), np.nan), context


def _stamps(stamps: Ints) -> Ints:
    return np.ascontiguousarray(stamps, np.int64)


def _dense(values: Floats) -> Floats:
    return np.ascontiguousarray(values, np.float64)
