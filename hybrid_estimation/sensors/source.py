"""What a bridge declares about each of its topics."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from hybrid_estimation.flight.geodesy import Origin
from hybrid_estimation.flight.samples import Odometry, Samples, Velocities

ROLES = ("imu", "fix", "velocity", "baro", "mag", "twist", "odometry", "origin")


@dataclass
class Memory:
    """What one message leaves behind for those that follow."""

    origin: Origin | None = None
    twist: Velocities | None = None
    pose: Odometry | None = None
    receiver: str | None = None


@dataclass(frozen=True)
class Source:
    """One topic and how to read it.

    ``pattern`` is a regular expression for the end of the names that the topic goes by. With none,
    the source is used only when the user names its topic.
    """

    role: str
    topic: str
    type: str
    convert: Callable[[Any, Memory], Sequence[Samples]] = field(compare=False, repr=False)
    pattern: str | None = None
    datum: str = ""  # what a fix's altitude is measured from
    bridge: str = ""
