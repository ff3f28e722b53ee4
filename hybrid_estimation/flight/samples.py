"""Sensor samples as columns. A live message is a batch of one row.

Everything is SI, with the body in FLU and the world in ENU. Stamps are integer nanoseconds on the
log's own clock, in the order of arrival. NaN marks a value that the sensor did not give.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from hybrid_estimation.flight.arrays import Bools, Floats, Ints
from hybrid_estimation.flight.geodesy import Origin


@dataclass(frozen=True)
class Imu:
    """Gyroscope and accelerometer."""

    stamps: Ints
    gyro: Floats  # (n, 3) rad/s
    accel: Floats  # (n, 3) specific force, m/s²: +g on z at rest


@dataclass(frozen=True)
class Fixes:
    """Valid position fixes."""

    stamps: Ints
    position: Floats  # (n, 3) latitude °, longitude °, altitude m if geodetic; else x, y, z m
    position_variance: Floats  # (n, 3) m²
    geodetic: bool


@dataclass(frozen=True)
class Velocities:
    """The receiver's own velocity, which some bridges send apart from its fixes."""

    stamps: Ints
    velocity: Floats  # (n, 3) m/s
    variance: Floats  # (n, 3) m²/s²


@dataclass(frozen=True)
class Baro:
    """Static pressure."""

    stamps: Ints
    pressure: Floats  # (n,) Pa


@dataclass(frozen=True)
class Mag:
    """The magnetic field. Only its direction is used, so any scale will do."""

    stamps: Ints
    field: Floats  # (n, 3)


@dataclass(frozen=True)
class Odometry:
    """The autopilot's own estimate."""

    stamps: Ints
    position: Floats  # (n, 3) m from the origin
    velocity: Floats  # (n, 3) m/s, in the world frame
    attitude: Floats  # (n, 4) w, x, y, z: body to world
    resets: Ints  # (n,) changes where the estimate jumps
    origin: Origin | None


Samples = Imu | Fixes | Velocities | Baro | Mag | Odometry
Kind = TypeVar("Kind", bound=Samples)


def rows_of(samples: Kind, rows: slice | Ints | Bools) -> Kind:
    """Some rows of a batch."""
    columns: dict[str, Any] = {
        name: value[rows] for name, value in vars(samples).items() if isinstance(value, np.ndarray)
    }
    return replace(samples, **columns)


@dataclass(frozen=True)
class SensorLog:
    """What one log holds. ``notes`` tell the user what was repaired, skipped or cut short."""

    name: str
    imu: Imu | None = None
    fixes: Fixes | None = None
    velocities: Velocities | None = None
    baro: Baro | None = None
    mag: Mag | None = None
    odometry: Odometry | None = None
    notes: tuple[str, ...] = ()
    sources: Mapping[str, str] = field(default_factory=dict)  # where each of the above came from


# The field of SensorLog that holds each kind of samples.
LOG_FIELDS: dict[type, str] = {
    Imu: "imu",
    Fixes: "fixes",
    Velocities: "velocities",
    Baro: "baro",
    Mag: "mag",
    Odometry: "odometry",
}
