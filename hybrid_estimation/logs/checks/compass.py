"""The compass against the heading that the IMU and the GNSS show."""

from __future__ import annotations

import numpy as np

from hybrid_estimation.flight.arrays import Floats, to_seconds
from hybrid_estimation.flight.geodesy import turned
from hybrid_estimation.flight.samples import Mag, rows_of
from hybrid_estimation.logs.checks.axes import (
    ABOUT_AS_GOOD,
    PLAINLY_BETTER,
    SIGNS,
    flipped_names,
    length_at,
)
from hybrid_estimation.logs.checks.flown import interpolated
from hybrid_estimation.logs.checks.manoeuvres import Manoeuvres
from hybrid_estimation.logs.checks.timing import longest_run

_HEADING_SHOWS = 0.5  # m/s² of horizontal acceleration
_HEADING_TOLERANCE, _LARGEST_DECLINATION = 15.0, 35.0  # degrees
_WORST_COMPASS = 0.4  # usual error, as a share of the field
_EARTH_FIELD = (1e-5, 1.5e-4)  # T, with room for a poor calibration


def compass_scale_notes(mag: Mag) -> list[str]:
    """A field that cannot be in tesla does no harm, but may surprise."""
    strength = length_at(mag.field, 50)
    if _EARTH_FIELD[0] < strength < _EARTH_FIELD[1]:
        return []
    return [f"the compass reads {strength:.3g}, which is not tesla; only its direction is used"]


def compass_problems(manoeuvres: Manoeuvres, mag: Mag, declination: float | None) -> list[str]:
    """Flipped axes, a steady offset, or none that fits. ``declination`` is degrees east."""
    mag = rows_of(mag, longest_run(mag.stamps))
    body = interpolated(
        to_seconds(mag.stamps), mag.field / length_at(mag.field, 50), manoeuvres.times
    )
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
    when_flipped = np.array([error(body * signs) for signs in SIGNS])
    given, offset = when_flipped[0], int(angles[when_turned.argmin()])
    if when_flipped.min() < PLAINLY_BETTER * when_turned.min():
        signs = SIGNS[int(np.argmax(when_flipped <= ABOUT_AS_GOOD * when_flipped.min()))]
        axes = ", ".join(flipped_names("compass", signs))
        return [f"the compass fits the motion only with these axes flipped: {axes}"]
    tolerance = _LARGEST_DECLINATION if declination is None else _HEADING_TOLERANCE
    if abs(offset) > tolerance and when_turned.min() < PLAINLY_BETTER * given:
        beyond = "" if declination is None else f", after a declination of {declination:+.0f}°"
        return [
            f"the compass heading is offset {abs(offset)}° {'anti' * (offset > 0)}clockwise from"
            f" the one that the GNSS shows{beyond}: check how the compass is mounted"
        ]
    if given > _WORST_COMPASS:
        return ["the compass and the GNSS disagree on heading, by no steady offset: calibrate it"]
    return []
