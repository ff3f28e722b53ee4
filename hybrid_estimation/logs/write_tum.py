"""Poses as a TUM trajectory."""

from __future__ import annotations

import numpy as np

from hybrid_estimation.files import PathLike, replacing
from hybrid_estimation.flight.arrays import to_seconds
from hybrid_estimation.flight.samples import Odometry
from hybrid_estimation.kernels.number_text import format_rows
from hybrid_estimation.logs.write_table import ROWS_AT_ONCE


def write_tum(path: PathLike, poses: Odometry) -> None:
    """Lines of ``t x y z qx qy qz qw``."""
    turns = np.roll(poses.attitude, -1, axis=1)
    rows = np.column_stack([to_seconds(poses.stamps), np.nan_to_num(poses.position), turns])
    is_time = (np.arange(rows.shape[1]) == 0).astype(np.uint8)
    with replacing(path) as stream:
        for start in range(0, len(rows), ROWS_AT_ONCE):
            lines = format_rows(rows[start : start + ROWS_AT_ONCE], is_time).splitlines()
            stream.write("\n".join(lines).replace(",", " ") + "\n")
