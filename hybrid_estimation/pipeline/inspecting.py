"""What a log holds, and what looks wrong with it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from hybrid_estimation.files import PathLike
from hybrid_estimation.flight.magnetism import field_direction
from hybrid_estimation.flight.samples import LOG_FIELDS, SensorLog
from hybrid_estimation.logs.checks.compass import compass_scale_notes
from hybrid_estimation.logs.checks.inertial import inertial_problems
from hybrid_estimation.logs.checks.positions import position_problems
from hybrid_estimation.logs.checks.timing import Timing, timing_of, timing_problems
from hybrid_estimation.logs.reading import read_log
from hybrid_estimation.settings.declare import refuse_unknown
from hybrid_estimation.settings.fusion import FusionSettings
from hybrid_estimation.settings.logs import LogSettings

SENSOR_TITLES = {
    "imu": "IMU",
    "fixes": "GNSS",
    "velocities": "velocity",
    "baro": "barometer",
    "mag": "compass",
    "odometry": "odometry",
}


@dataclass(frozen=True)
class Inspection:
    """The findings about one log. ``str()`` lays them out for reading."""

    name: str
    sensors: dict[str, Timing]  # by the field of SensorLog
    sources: dict[str, str]
    problems: tuple[str, ...]
    notes: tuple[str, ...]

    def __str__(self) -> str:
        rows = [("sensor", "samples", "rate", "from", "to", "gaps", "source")]
        rows += [
            (
                SENSOR_TITLES[sensor],
                str(timing.samples),
                f"{timing.rate:.{1 if timing.rate >= 1 else 3}f} Hz",
                f"{timing.start:.1f} s",
                f"{timing.end:.1f} s",
                f"{timing.gaps}, up to {timing.longest_gap:.1f} s" if timing.gaps else "none",
                self.sources.get(sensor, ""),
            )
            for sensor, timing in self.sensors.items()
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [self.name, ""]
        lines += ["  ".join(map("{:{}{}}".format, row, "<>>>><<", widths)).rstrip() for row in rows]
        lines += ["", "Problems:" if self.problems else "Nothing looks wrong."]
        lines += [f"- {problem}" for problem in self.problems]
        if self.notes:
            lines += ["", "Notes:", *(f"- {note}" for note in self.notes)]
        # Names come out of the log, and must not be able to steer a terminal.
        return "\n".join("".join(c if c.isprintable() else "?" for c in line) for line in lines)


def inspect(log: PathLike | SensorLog, **settings: Any) -> Inspection:
    """List a log's sensors with their rates and gaps, and check them against each other."""
    refuse_unknown(settings, LogSettings)
    if not isinstance(log, SensorLog):
        log = read_log(log, LogSettings.pick(settings))
    streams = {name: getattr(log, name) for name in LOG_FIELDS.values()}
    sensors = {name: timing_of(s.stamps) for name, s in streams.items() if s and len(s.stamps)}
    log = SensorLog(
        log.name, notes=log.notes, sources=log.sources, **{n: streams[n] for n in sensors}
    )
    problems = timing_problems({SENSOR_TITLES[name]: timing for name, timing in sensors.items()})
    with np.errstate(all="ignore"):
        if log.fixes is not None:
            problems += position_problems(log.fixes, log.velocities)
        elif log.odometry is None:
            problems.append("there is no position fix: attitude can be fused, but nothing tracked")
        problems += inertial_problems(log, _declination(log))
        scale = compass_scale_notes(log.mag) if log.mag else []
    notes = (*log.notes, *scale, *_limits(log, sensors))
    return Inspection(log.name, sensors, dict(log.sources), tuple(problems), notes)


def _declination(log: SensorLog) -> float | None:
    """Degrees east in the middle of the flight, if the place and the magnetic model are known."""
    if log.mag is None or log.fixes is None or not log.fixes.geodetic:
        return None
    row = len(log.fixes.stamps) // 2
    latitude, longitude, _ = log.fixes.position[row].tolist()
    declination, _ = field_direction(latitude, longitude, int(log.fixes.stamps[row]))
    return None if math.isnan(declination) else math.degrees(declination)


def _limits(log: SensorLog, sensors: dict[str, Timing]) -> list[str]:
    """What cannot be known for want of a sensor."""
    if log.imu is None:
        return ["there is no IMU, so there is no attitude; the track comes from the positions"]
    if sensors["imu"].rate < FusionSettings().min_imu_rate:
        return ["the IMU is too slow to fuse; the track comes from the positions"]
    if log.mag is None:
        when = "unobservable" if log.fixes is None else "observable only while accelerating"
        return [f"there is no compass, so heading is {when}"]
    return []
