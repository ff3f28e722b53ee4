"""The fusion settings as the kernel takes them."""

from __future__ import annotations

import math
from statistics import NormalDist
from typing import Any

import numpy as np

from hybrid_estimation.flight.arrays import Floats
from hybrid_estimation.flight.magnetism import has_magnetic_model
from hybrid_estimation.settings.fusion import FusionSettings

_USUAL_DELAY = 0.18  # s
_KNOWN_DECLINATION, _UNKNOWN_DECLINATION = math.radians(3), math.radians(15)  # σ


def tuning_of(settings: FusionSettings) -> dict[str, Any]:
    """The settings in the kernel's units."""
    lever, mounting = _geometry(settings)
    knows_declination = settings.declination is not None or has_magnetic_model()
    return {
        "gyro_noise": settings.gyro_noise,
        "accel_noise": settings.accel_noise,
        "position_noise": settings.position_noise,
        "velocity_noise": settings.velocity_noise,
        "baro_noise": settings.baro_noise,
        "compass_noise": math.radians(settings.compass_noise),
        "gate": NormalDist().inv_cdf((1 + settings.gate) / 2),
        "delay": _USUAL_DELAY if settings.gnss_delay is None else settings.gnss_delay,
        "learns_delay": settings.gnss_delay is None,
        "declination": math.radians(settings.declination or 0.0),
        "declination_sigma": _KNOWN_DECLINATION if knows_declination else _UNKNOWN_DECLINATION,
        "slowest_imu_period": 1 / settings.min_imu_rate,
        "lever": dict(zip("xyz", lever, strict=True)),
        "mounting": dict(zip("xyzw", mounting, strict=True)),
    }


def _geometry(settings: FusionSettings) -> tuple[Floats, Floats]:
    """The lever arm in the IMU's axes, and the turn from the airframe's axes into those."""
    lever = np.array([settings.antenna_forward, settings.antenna_left, settings.antenna_up])
    angles = [settings.mount_roll, settings.mount_pitch, settings.mount_yaw]
    if not any(angles):
        return lever, np.array([0.0, 0.0, 0.0, 1.0])
    from scipy.spatial.transform import Rotation  # slow to import, and seldom needed

    to_imu = Rotation.from_euler("xyz", angles, degrees=True).inv()
    return to_imu.apply(lever), to_imu.as_quat()
