"""The path of a simulated flight, seen from above."""

from __future__ import annotations

import math
from dataclasses import dataclass

from hybrid_estimation.errors import SettingError
from hybrid_estimation.flight.arrays import Floats, Ints
from hybrid_estimation.settings.simulation import SimulationSettings

STEP = 0.1  # s between the points of a path
# The first three are numbered as a Wing numbers them.
MODE_NAMES = ("straight", "left", "right", "hover", "brake", "speed_up", "sidestep")
HOVER, BRAKE, SPEED_UP, SIDESTEP = range(3, len(MODE_NAMES))
LONGEST = 36_000.0  # s


@dataclass(frozen=True)
class Path:
    """Points ``STEP`` apart. ``facing`` is a multirotor's fixed heading; a wing has none."""

    position: Floats  # (n, 2) m
    modes: Ints
    duration: float  # s that are recorded
    facing: float | None = None


def leg_count(settings: SimulationSettings, least_time_per_leg: float) -> int:
    """The legs of a survey: as many as were asked for, or enough to fill the duration."""
    if (1 if settings.duration else settings.legs) * least_time_per_leg > LONGEST:
        raise SettingError(f"the survey would take over {LONGEST:g} s; give fewer or shorter legs")
    if settings.duration is None:
        return settings.legs
    return math.ceil(settings.duration / least_time_per_leg) + 1
