"""A simulated flight: the log that its sensors wrote, and the truth."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hybrid_estimation.errors import SettingError
from hybrid_estimation.files import PathLike
from hybrid_estimation.flight.arrays import Ints, to_seconds
from hybrid_estimation.flight.geodesy import Origin
from hybrid_estimation.flight.samples import LOG_FIELDS, Odometry, SensorLog
from hybrid_estimation.flight.track import Track
from hybrid_estimation.logs.sensor_columns import log_columns
from hybrid_estimation.logs.write_table import write_table
from hybrid_estimation.settings.simulation import SimulationSettings
from hybrid_estimation.simulation.instruments import Instruments
from hybrid_estimation.simulation.motion import Motion, Truth
from hybrid_estimation.simulation.patterns import PATTERNS

_ALTITUDE = 500.0  # m
_MOST_IMU_SAMPLES = 10_000_000


@dataclass(frozen=True)
class Flight:
    """``log`` is what the sensors reported; ``origin`` is the frame of the truth."""

    log: SensorLog
    origin: Origin | None
    motion: Motion

    @property
    def truth(self) -> Truth:
        """The truth at each stamp of the log."""
        batches = (getattr(self.log, name) for name in LOG_FIELDS.values())
        return self.truth_at(np.unique(np.concatenate([b.stamps for b in batches if b])))

    def truth_at(self, stamps: Ints) -> Truth:
        """The truth at any stamps within the flight."""
        t, motion = to_seconds(stamps), self.motion
        attitude = np.roll(motion.attitude(t).as_quat(), 1, axis=1)
        place, velocity = motion.position(t), motion.velocity(t)
        return Truth(stamps, place, velocity, attitude, motion.mode(t), self.origin)

    def truth_of(self, track: Track) -> Track:
        """The true positions and velocities at a track's stamps, in that track's frame."""
        t = track.t
        true = Track.from_arrays(t, self.motion.position(t), self.motion.velocity(t), self.origin)
        return true.in_frame(track.origin)

    @property
    def columns(self) -> dict[str, Any]:
        """The table: a row for each stamp, the sensors' columns, then those named ``true_*``."""
        truth = self.truth
        values = [*truth.position.T, *truth.velocity.T, *truth.attitude.T, truth.mode]
        names = ["x", "y", "z", "vx", "vy", "vz", "qw", "qx", "qy", "qz", "mode"]
        if self.origin is not None:
            values += list(self.origin.to_geodetic(truth.position).T)
            names += ["latitude", "longitude", "altitude"]
        true = {f"true_{name}": column for name, column in zip(names, values, strict=True)}
        return log_columns(self.log, truth.stamps) | true

    def save(self, path: PathLike | None) -> None:
        """Write CSV to a name that ends in .csv or to standard output, else a ROS 2 bag."""
        if path is None or Path(path).suffix.lower() == ".csv" or Path(path).is_char_device():
            write_table(path, self.columns)
            return
        from hybrid_estimation.logs.write_bag import write_bag

        assert self.log.fixes is not None
        truth = self.truth_at(self.log.fixes.stamps)
        state = truth.position, truth.velocity, truth.attitude
        write_bag(path, self.log, Odometry(truth.stamps, *state, truth.stamps * 0, self.origin))


def fly(kind: str, settings: SimulationSettings) -> Flight:
    """Fly one of the patterns."""
    path = PATTERNS[kind](settings)
    rng = np.random.default_rng([settings.seed, 1])  # apart from the pattern's own stream
    motion = Motion(path, (settings.wind_east, settings.wind_north), rng)
    if not settings.fixes_only and motion.duration * settings.imu_rate > _MOST_IMU_SAMPLES:
        raise SettingError(
            f"that is over {_MOST_IMU_SAMPLES:,} IMU samples; lower the duration or imu_rate"
        )
    origin = Origin(settings.latitude, settings.longitude, _ALTITUDE)
    log = Instruments(motion, origin, settings, rng).record(f"{kind} {settings.seed}")
    return Flight(log, origin if settings.geodetic else None, motion)
