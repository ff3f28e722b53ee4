"""A log's sensors as the columns of one table, under the names that the reader knows."""

from __future__ import annotations

import numpy as np

from hybrid_estimation.flight.arrays import Floats, Ints, to_seconds
from hybrid_estimation.flight.samples import SensorLog


def log_columns(log: SensorLog, stamps: Ints) -> dict[str, Floats]:
    """A row for each of the rising ``stamps``, which include the log's; NaN between samples."""
    columns = {"t": to_seconds(stamps)}

    def put(names: str, own_stamps: Ints, values: Floats) -> None:
        block = np.full((len(stamps), values.shape[1]), np.nan)
        block[np.searchsorted(stamps, own_stamps)] = values
        columns.update(zip(names.split(), block.T, strict=True))

    geodetic = log.fixes is None or log.fixes.geodetic
    if fixes := log.fixes:
        put("latitude longitude altitude" if geodetic else "x y z", fixes.stamps, fixes.position)
        put("eph epv", fixes.stamps, np.sqrt(fixes.position_variance[:, 1:]))
    if log.velocities:
        put("ve vn vu" if geodetic else "vx vy vz", log.velocities.stamps, log.velocities.velocity)
    if log.imu:
        put("gx gy gz ax ay az", log.imu.stamps, np.hstack([log.imu.gyro, log.imu.accel]))
    if log.mag:
        put("mx my mz", log.mag.stamps, log.mag.field)
    if log.baro:
        put("pressure", log.baro.stamps, log.baro.pressure[:, None])
    return columns
