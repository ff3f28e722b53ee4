"""What fusion gives besides the track: the latest state, and the state at every IMU sample."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hybrid_estimation.flight.arrays import Floats, Ints, to_seconds
from hybrid_estimation.flight.geodesy import Origin
from hybrid_estimation.flight.track import Track

_NAMES = ("x", "y", "z", "vx", "vy", "vz", "qw", "qx", "qy", "qz")
_SIGMA_NAMES = ("position_sigma", "velocity_sigma", "tilt_sigma", "heading_sigma")


class State(NamedTuple):
    """The estimate at one moment. Vectors are in the world frame unless noted."""

    stamp: int  # ns
    position: Floats  # m
    velocity: Floats  # m/s
    attitude: Floats  # w, x, y, z: body to world
    covariance: Floats  # (9, 9) of position, velocity and a small rotation about the world's axes
    angular_velocity: Floats  # rad/s, in the body frame
    gyro_bias: Floats  # rad/s, in the IMU's frame
    accel_bias: Floats  # m/s², in the IMU's frame
    origin: Origin | None


@dataclass(frozen=True)
class Fused:
    """A fused log: one row for each IMU sample, and the track at the rate of its fixes."""

    stamps: Ints
    rows: Floats
    track: Track
    resets: int
    gnss_delay: float  # s, as it was learned or set

    def __len__(self) -> int:
        return len(self.stamps)

    @property
    def t(self) -> Floats:
        """Seconds on the log's own clock."""
        return to_seconds(self.stamps)

    @property
    def position(self) -> Floats:
        """Rows of x, y, z in metres."""
        return self.rows[:, 0:3]

    @property
    def velocity(self) -> Floats:
        """Rows of vx, vy, vz in m/s."""
        return self.rows[:, 3:6]

    @property
    def attitude(self) -> Floats:
        """Rows of w, x, y, z that turn the body frame into ENU."""
        return self.rows[:, 6:10]

    @property
    def sigmas(self) -> Floats:
        """Rows of one σ: horizontal position (m) and velocity (m/s), tilt and heading (rad)."""
        return self.rows[:, 10:14]

    @cached_property
    def columns(self) -> dict[str, Floats]:
        """The table that the ``fuse`` command writes."""
        columns = {"t": self.t} | dict(zip(_NAMES, self.rows.T, strict=False))
        if self.track.origin is not None:
            places = np.transpose(self.track.origin.to_geodetic(self.position))
            columns |= dict(zip(("latitude", "longitude", "altitude"), places, strict=True))
        return columns | dict(zip(_SIGMA_NAMES, self.sigmas.T, strict=True))
