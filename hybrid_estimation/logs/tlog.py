"""A ground station's MAVLink telemetry log, on the autopilot's own clock."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from hybrid_estimation.flight.arrays import Floats, Ints
from hybrid_estimation.flight.geodesy import Origin, on_earth
from hybrid_estimation.flight.samples import Baro, Fixes, Imu, Mag, Odometry, Velocities, rows_of
from hybrid_estimation.logs.assembly import Assembly, require_instance
from hybrid_estimation.logs.clock import Clock
from hybrid_estimation.logs.tlog_frames import Frames, read_frames
from hybrid_estimation.sensors import fields
from hybrid_estimation.settings.logs import LogSettings

_FIX_3D, _UNKNOWN = 3, 0xFFFF
_MILLI_G = fields.GRAVITY / 1e3
_FIRST_IMU = ("HIGHRES_IMU", "RAW_IMU", "SCALED_IMU")
# The messages that each instance of a sensor may come in.
_MESSAGES = {
    "imu": (_FIRST_IMU, ("SCALED_IMU2",), ("SCALED_IMU3",)),
    "gnss": (("GPS_RAW_INT",), ("GPS2_RAW",)),
    "baro": (("SCALED_PRESSURE", "HIGHRES_IMU"), ("SCALED_PRESSURE2",), ("SCALED_PRESSURE3",)),
    "mag": (_FIRST_IMU, ("SCALED_IMU2",), ("SCALED_IMU3",)),
}
_POSITION, _ATTITUDE = "GLOBAL_POSITION_INT", "ATTITUDE"
_OLDEST_ATTITUDE = 500_000_000  # ns: telemetry is slow


def read_tlog(path: Path, settings: LogSettings, log: Assembly) -> None:
    """Read the vehicle that sent the most."""
    names = {name for sensor in _MESSAGES.values() for instance in sensor for name in instance}
    frames, damaged, cut_short = read_frames(path, sorted({*names, _POSITION, _ATTITUDE}))
    streams = _Streams(_one_vehicle(frames, log), log)
    adders = {"imu": _add_imu, "gnss": _add_gnss, "baro": _add_baro, "mag": _add_mag}
    for sensor, add in adders.items():
        for name in streams.offered(sensor, getattr(settings, f"{sensor}_instance")):
            add(name, *streams.timed(name), log)
            if log.has(sensor):
                break
    if _POSITION in streams.frames:
        _add_estimate(streams, log)
    if damaged:
        log.dropped["bad checksum"] += damaged
    if cut_short:
        log.note_early_end("the log is cut short")
    if not frames:
        log.note("no MAVLink position or IMU message was found")


def _one_vehicle(frames: dict[str, Frames], log: Assembly) -> dict[str, Frames]:
    """A link may carry several vehicles, and a gimbal's or a companion's messages too."""
    counts: Counter[int] = Counter()
    for found in frames.values():
        senders, sent = np.unique(found.system * 256 + found.component, return_counts=True)
        counts.update(dict(zip(senders.tolist(), sent.tolist(), strict=True)))
    if not counts:
        return {}
    autopilots = [sender for sender in counts if sender % 256 == 1] or list(counts)
    system, component = divmod(max(autopilots, key=counts.__getitem__), 256)
    if len(systems := sorted({sender // 256 for sender in autopilots})) > 1:
        log.note(f"of the vehicles {systems}, {system} was read, because it sent the most")
    own = {n: f[(f.system == system) & (f.component == component)] for n, f in frames.items()}
    return {name: found for name, found in own.items() if len(found.values)}


class _Streams:
    def __init__(self, frames: dict[str, Frames], log: Assembly) -> None:
        self.frames, self._clock = frames, Clock(log.note)

    def offered(self, sensor: str, instance: int | None) -> list[str]:
        """The messages to try: lowest instance first, and within it the most frequent."""
        groups = [[name for name in group if name in self.frames] for group in _MESSAGES[sensor]]
        if instance is not None:
            require_instance(sensor, instance, (n for n, group in enumerate(groups) if group))
            groups = [groups[instance]]
        return [n for g in groups for n in sorted(g, key=lambda n: -len(self.frames[n].values))]

    def timed(self, name: str) -> tuple[Ints, Any]:
        """Stamps and values, without the repeats that a stream faster than its sensor sends."""
        frames = self.frames[name]
        labels = frames.values.dtype.names or ()
        if "id" in labels:
            frames = frames[frames.values["id"] == frames.values["id"].min()]
        if "time_usec" in labels:
            stamps = fields.microsecond_stamps(frames.values["time_usec"])
        else:
            stamps = frames.values["time_boot_ms"].astype(np.int64) * 1_000_000
        stamps = self._clock.stamps(name, stamps, frames.received)
        new = np.append(True, stamps[1:] != stamps[:-1])
        return stamps[new], frames.values[new]


def _add_imu(name: str, stamps: Ints, values: Any, log: Assembly) -> None:
    rate, force = (1.0, 1.0) if name == "HIGHRES_IMU" else (1e-3, _MILLI_G)
    log.add(Imu(stamps, _body(values, "gyro") * rate, _body(values, "acc") * force), name)


def _add_mag(name: str, stamps: Ints, values: Any, log: Assembly) -> None:
    field = _body(values, "mag") * (1e-4 if name == "HIGHRES_IMU" else 1e-7)
    if field.any():  # all zeros without a compass
        log.add(Mag(stamps, field), name)


def _add_baro(name: str, stamps: Ints, values: Any, log: Assembly) -> None:
    pressure = fields.column(values["abs_pressure" if name == "HIGHRES_IMU" else "press_abs"])
    # MAVLink asks for hPa, but PX4 has long sent Pa.
    log.add(Baro(stamps, pressure * (100 if np.median(pressure) < 2000 else 1)), name)


def _add_gnss(name: str, stamps: Ints, values: Any, log: Assembly) -> None:
    fixed = values["fix_type"] >= _FIX_3D
    horizontal, vertical, speed = (values[key] / 1e3 for key in ("h_acc", "v_acc", "vel_acc"))
    variance = fields.variances_of(horizontal, horizontal, vertical)
    position = np.where(fixed[:, None], _places(values), np.nan)
    log.add(Fixes(stamps, position, variance, geodetic=True), name, "mean sea level")
    velocity = fields.ground_velocity(values["vel"] / 100, values["cog"] / 100)
    known = fixed & (values["vel"] != _UNKNOWN) & (values["cog"] != _UNKNOWN)
    log.add(rows_of(Velocities(stamps, velocity, fields.variances_of(*[speed] * 3)), known), name)


def _add_estimate(streams: _Streams, log: Assembly) -> None:
    """The autopilot's estimate, about its first position."""
    stamps, values = streams.timed(_POSITION)
    places = _places(values)
    known = on_earth(places)
    if not known.any():
        return
    stamps, values, places = stamps[known], values[known], places[known]
    origin = log.memory.origin = Origin(*places[0].tolist())
    velocity = fields.enu(fields.side_by_side(values["vx"], values["vy"], values["vz"])) / 100
    attitude = np.full((len(stamps), 4), np.nan)
    if _ATTITUDE in streams.frames:
        times, angles = streams.timed(_ATTITUDE)
        given = fields.euler_attitude(
            fields.side_by_side(*(angles[a] for a in ("roll", "pitch", "yaw")))
        )
        attitude = fields.latest(times, given, stamps, _OLDEST_ATTITUDE)
    position, resets = origin.to_local(places), np.zeros_like(stamps)
    log.add(Odometry(stamps, position, velocity, attitude, resets, origin), _POSITION)


def _places(values: Any) -> Floats:
    return fields.side_by_side(values["lat"], values["lon"], values["alt"]) / [1e7, 1e7, 1e3]


def _body(values: Any, sensor: str) -> Floats:
    return fields.flu(fields.side_by_side(*(values[axis + sensor] for axis in "xyz")))
