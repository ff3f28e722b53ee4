"""Units, axes and gravity of the IMU."""

from __future__ import annotations

from dataclasses import replace
from itertools import product

import numpy as np

from hybrid_estimation.flight.arrays import Bools, Floats
from hybrid_estimation.flight.samples import Imu, SensorLog
from hybrid_estimation.logs.checks.axes import (
    ABOUT_AS_GOOD,
    PLAINLY_BETTER,
    SIGNS,
    flipped_names,
    length_at,
)
from hybrid_estimation.logs.checks.compass import compass_problems
from hybrid_estimation.logs.checks.manoeuvres import Manoeuvres, manoeuvres_of
from hybrid_estimation.sensors.fields import GRAVITY

_FASTEST_GYRO = 70.0  # rad/s: 4000 °/s, the widest range that gyroscopes have
_ACCEL_UNITS = {"g": GRAVITY, "mg": GRAVITY / 1e3}
_SOMEWHAT_BETTER, _BEYOND_CHANCE = 0.85, 2.4  # of each stretch's mismatch; σ of a sign test
_HARMLESS_MISMATCH = 0.3  # m/s²


def accel_unit(accel: Floats) -> tuple[str, float] | None:
    """The unit that gravity betrays, and its factor, if that is not m/s².

    Gravity is steady, which tells 1 g from 1 m/s² of motion with the gravity taken out.
    """
    usual = length_at(accel, 50)
    if length_at(accel, 10) > 0.6 * usual and length_at(accel.mean(axis=0)[None], 50) > 0.3 * usual:
        for unit, factor in _ACCEL_UNITS.items():
            if 0.9 < usual * factor / GRAVITY < 1.4:
                return unit, factor
    return None


def gyro_in_degrees(log: SensorLog) -> bool:
    """Whether the gyroscope is too fast for rad/s, or fits the motion only in deg/s."""
    if log.imu is None or (fastest := length_at(log.imu.gyro, 99.5)) < 3:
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
    strength = length_at(imu.accel, 50)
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
        fastest = length_at(imu.gyro, 99.5)
        problems.append(f"the gyroscope reads up to {fastest:.3g}: its unit is deg/s, not rad/s")
        imu = replace(imu, gyro=np.radians(imu.gyro))
    problems += _mounting(imu)
    if (manoeuvres := manoeuvres_of(replace(log, imu=imu))) is None:
        return problems
    if flipped := _flipped_axes(manoeuvres):
        return [*problems, flipped]
    if log.mag is not None and log.fixes is not None:
        problems += compass_problems(manoeuvres, log.mag, declination)
    return problems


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
    mirrors = [signs for signs in SIGNS if signs.count(-1) != 2]
    readings = sorted(product(SIGNS, mirrors), key=lambda pair: (pair[0] + pair[1]).count(-1))
    upright = np.median(manoeuvres.accel[..., 2]) > 0
    readings.sort(key=lambda pair: upright != (pair[1][2] > 0))
    mismatches = np.array([manoeuvres.fit(np.array(g), np.array(a))[0] for g, a in readings])
    usual = np.median(mismatches, axis=1)
    better = (usual < PLAINLY_BETTER * np.median(given)) | _steadily_better(mismatches, given)
    if not better.any():
        return ""
    gyro, accel = readings[int(np.argmax(better & (usual <= ABOUT_AS_GOOD * usual[better].min())))]
    axes = ", ".join([*flipped_names("gyroscope", gyro), *flipped_names("accelerometer", accel)])
    return f"the IMU fits the motion only with these axes flipped: {axes}"


def _steadily_better(mismatches: Floats, given: Floats) -> Bools:
    """A barely excited axis gains little in each stretch, but gains in more than chance allows."""
    lead = np.sign(given - mismatches).sum(axis=1) / np.sqrt(len(given))
    return (np.median(mismatches / given, axis=1) < _SOMEWHAT_BETTER) & (lead > _BEYOND_CHANCE)
