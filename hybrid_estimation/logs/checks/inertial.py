"""Units, axes and gravity of the IMU, and the compass against the GNSS."""

from __future__ import annotations

from dataclasses import replace
from itertools import product

import numpy as np

from hybrid_estimation.flight.arrays import Bools, Floats, to_seconds
from hybrid_estimation.flight.geodesy import turned
from hybrid_estimation.flight.samples import Imu, Mag, SensorLog, rows_of
from hybrid_estimation.logs.checks.flown import interpolated
from hybrid_estimation.logs.checks.manoeuvres import Manoeuvres, manoeuvres_of
from hybrid_estimation.logs.checks.timing import longest_run
from hybrid_estimation.sensors.fields import GRAVITY

_FASTEST_GYRO = 70.0  # rad/s: 4000 °/s, the widest range that gyroscopes have
_ACCEL_UNITS = {"g": GRAVITY, "mg": GRAVITY / 1e3}
_SIGNS = sorted(product((1.0, -1.0), repeat=3), key=lambda signs: signs.count(-1))
_PLAINLY_BETTER = 0.55  # of the mismatch, for another reading of the axes to be believed
_SOMEWHAT_BETTER, _BEYOND_CHANCE = 0.85, 2.4  # of each stretch's mismatch; σ of a sign test
_ABOUT_AS_GOOD = 1.25
_HARMLESS_MISMATCH = 0.3  # m/s²
_HEADING_SHOWS = 0.5  # m/s² of horizontal acceleration
_HEADING_TOLERANCE, _LARGEST_DECLINATION = 15.0, 35.0  # degrees
_WORST_COMPASS = 0.4  # usual error, as a share of the field
_EARTH_FIELD = (1e-5, 1.5e-4)  # T, with room for a poor calibration


def accel_unit(accel: Floats) -> tuple[str, float] | None:
    """The unit that gravity betrays, and its factor, if that is not m/s².

    Gravity is steady, which tells 1 g from 1 m/s² of motion with the gravity taken out.
    """
    usual = _norm(accel, 50)
    if _norm(accel, 10) > 0.6 * usual and _norm(accel.mean(axis=0)[None], 50) > 0.3 * usual:
        for unit, factor in _ACCEL_UNITS.items():
            if 0.9 < usual * factor / GRAVITY < 1.4:
                return unit, factor
    return None


def gyro_in_degrees(log: SensorLog) -> bool:
    """Whether the gyroscope is too fast for rad/s, or fits the motion only in deg/s."""
    if log.imu is None or (fastest := _norm(log.imu.gyro, 99.5)) < 3:
        return False
    if fastest > _FASTEST_GYRO:
        return True
    manoeuvres = manoeuvres_of(log)
    return manoeuvres is not None and manoeuvres.reads_degrees()


def inertial_problems(log: SensorLog, declination: float | None) -> list[str]:
    """What is wrong with the IMU and the compass. ``declination`` is degrees east, if known."""
    if log.imu is None:
        return []
    problems, imu = [], log.imu
    strength = _norm(imu.accel, 50)
    if unit := accel_unit(imu.accel):
        problems.append(f"the accelerometer reads {strength:.3g}: its unit is {unit[0]}, not m/s²")
        imu = replace(imu, accel=imu.accel * unit[1])
    elif strength < 0.6 * GRAVITY:
        return [
            f"the accelerometer reads {strength:.2g} m/s², not about 9.8: gravity was removed."
            " Fusion needs the raw specific force"
        ]
    elif strength > 3 * GRAVITY:
        return [f"the accelerometer reads {strength:.3g}, not about 9.8: its unit is not m/s²"]
    if gyro_in_degrees(replace(log, imu=imu)):
        fastest = _norm(imu.gyro, 99.5)
        problems.append(f"the gyroscope reads up to {fastest:.3g}: its unit is deg/s, not rad/s")
        imu = replace(imu, gyro=np.radians(imu.gyro))
    problems += _mounting(imu)
    if (manoeuvres := manoeuvres_of(replace(log, imu=imu))) is None:
        return problems
    if flipped := _flipped_axes(manoeuvres):
        return [*problems, flipped]
    if log.mag is not None and log.fixes is not None:
        problems += _compass(manoeuvres, log.mag, declination)
    return problems


def compass_scale_notes(mag: Mag) -> list[str]:
    """A field that cannot be in tesla does no harm, but may surprise."""
    strength = _norm(mag.field, 50)
    if _EARTH_FIELD[0] < strength < _EARTH_FIELD[1]:
        return []
    return [f"the compass reads {strength:.3g}, which is not tesla; only its direction is used"]


def _mounting(imu: Imu) -> list[str]:
    usual = np.median(imu.accel, axis=0)
    axis = int(np.abs(usual).argmax())
    if axis == 2 and usual[2] > 0:
        return []
    if axis == 2:
        cause = "the axes are flipped to forward-right-down, or the IMU is upside down"
    else:
        cause = "the IMU is mounted on its side, or its axes are swapped"
    return [f"gravity reads along {'+' if usual[axis] > 0 else '-'}{'xyz'[axis]}, not +z: {cause}"]


def _flipped_axes(manoeuvres: Manoeuvres) -> str:
    """The fewest changes of sign that explain the motion plainly better than none."""
    ones = np.ones(3)
    given, _ = manoeuvres.fit(ones, ones)
    if np.median(given) < _HARMLESS_MISMATCH:
        return ""
    # Two flips of the accelerometer are a rotation, which the mounting check sees.
    mirrors = [signs for signs in _SIGNS if signs.count(-1) != 2]
    readings = sorted(product(_SIGNS, mirrors), key=lambda pair: (pair[0] + pair[1]).count(-1))
    upright = np.median(manoeuvres.accel[..., 2]) > 0
    readings.sort(key=lambda pair: upright != (pair[1][2] > 0))
    mismatches = np.array([manoeuvres.fit(np.array(g), np.array(a))[0] for g, a in readings])
    usual = np.median(mismatches, axis=1)
    better = (usual < _PLAINLY_BETTER * np.median(given)) | _steadily_better(mismatches, given)
    if not better.any():
        return ""
    gyro, accel = readings[int(np.argmax(better & (usual <= _ABOUT_AS_GOOD * usual[better].min())))]
    axes = ", ".join([*_named("gyroscope", gyro), *_named("accelerometer", accel)])
    return f"the IMU fits the motion only with these axes flipped: {axes}"


def _steadily_better(mismatches: Floats, given: Floats) -> Bools:
    """A barely excited axis gains little in each stretch, but gains in more than chance allows."""
    lead = np.sign(given - mismatches).sum(axis=1) / np.sqrt(len(given))
    return (np.median(mismatches / given, axis=1) < _SOMEWHAT_BETTER) & (lead > _BEYOND_CHANCE)


def _compass(manoeuvres: Manoeuvres, mag: Mag, declination: float | None) -> list[str]:
    mag = rows_of(mag, longest_run(mag.stamps))
    body = interpolated(to_seconds(mag.stamps), mag.field / _norm(mag.field, 50), manoeuvres.times)
    mismatches, attitudes = manoeuvres.fit(np.ones(3), np.ones(3))
    mismatch = float(np.median(mismatches))
    horizontal = np.linalg.norm(manoeuvres.force[0, ..., :2].std(axis=1), axis=1)
    telling = (horizontal > max(_HEADING_SHOWS, 2 * mismatch)) & np.isfinite(body).all(axis=(1, 2))
    if telling.sum() < 3:
        return []
    attitudes, body = attitudes[telling, ::10], body[telling, ::10]
    north = np.radians(declination or 0)

    def error(field: Floats) -> float:
        """How far the field in the world frame strays from magnetic north, at its own dip."""
        world = np.einsum("nsij,nsj->nsi", attitudes, field)
        flat, up = np.median(np.hypot(world[..., 0], world[..., 1])), np.median(world[..., 2])
        expected = np.array([flat * np.sin(north), flat * np.cos(north), up])
        return float(np.median(np.linalg.norm(world - expected, axis=2)))

    angles = np.arange(-179, 181)
    when_turned = np.array([error(turned(body, np.radians(angle))) for angle in angles])
    when_flipped = np.array([error(body * signs) for signs in _SIGNS])
    given, offset = when_flipped[0], int(angles[when_turned.argmin()])
    if when_flipped.min() < _PLAINLY_BETTER * when_turned.min():
        signs = _SIGNS[int(np.argmax(when_flipped <= _ABOUT_AS_GOOD * when_flipped.min()))]
        axes = ", ".join(_named("compass", signs))
        return [f"the compass fits the motion only with these axes flipped: {axes}"]
    tolerance = _LARGEST_DECLINATION if declination is None else _HEADING_TOLERANCE
    if abs(offset) > tolerance and when_turned.min() < _PLAINLY_BETTER * given:
        beyond = "" if declination is None else f", after a declination of {declination:+.0f}°"
        return [
            f"the compass heading is offset {abs(offset)}° {'anti' * (offset > 0)}clockwise from"
            f" the one that the GNSS shows{beyond}: check how the compass is mounted"
        ]
    if given > _WORST_COMPASS:
        return ["the compass and the GNSS disagree on heading, by no steady offset: calibrate it"]
    return []


def _named(sensor: str, signs: tuple[float, ...]) -> list[str]:
    return [f"{sensor} {axis}" for axis, sign in zip("xyz", signs, strict=True) if sign < 0]


def _norm(vectors: Floats, percentile: float) -> float:
    return float(np.percentile(np.linalg.norm(vectors, axis=1), percentile))
