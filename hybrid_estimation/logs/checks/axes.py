"""What the checks of three-axis sensors share: their sizes, and other readings of their signs."""

from __future__ import annotations

from itertools import product

import numpy as np

from hybrid_estimation.flight.arrays import Floats

SIGNS = sorted(product((1.0, -1.0), repeat=3), key=lambda signs: signs.count(-1))
PLAINLY_BETTER = 0.55  # of the mismatch, for another reading of the axes to be believed
ABOUT_AS_GOOD = 1.25


def flipped_names(sensor: str, signs: tuple[float, ...]) -> list[str]:
    """Words for the axes whose sign is negative."""
    return [f"{sensor} {axis}" for axis, sign in zip("xyz", signs, strict=True) if sign < 0]


def length_at(vectors: Floats, percentile: float) -> float:
    """That percentile of the vectors' lengths."""
    return float(np.percentile(np.linalg.norm(vectors, axis=1), percentile))
