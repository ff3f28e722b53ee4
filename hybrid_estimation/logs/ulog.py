"""PX4's ULog. pyulog parses it, and the PX4 adapter converts its topics."""

from __future__ import annotations

import io
import mmap
import re
from collections import Counter
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from pyulog import ULog

from hybrid_estimation.errors import LogError
from hybrid_estimation.flight.samples import Baro, Imu, Mag, Odometry, Samples, rows_of
from hybrid_estimation.logs.assembly import Assembly, require_instance
from hybrid_estimation.sensors import fields, px4
from hybrid_estimation.sensors.source import Memory, Source
from hybrid_estimation.settings.logs import LogSettings

_HEADER_SIZE = 16
_BLANK = re.compile(rb"\0{8,}|\xff{8,}")
_SYNC_MESSAGE = b"\x08\x00S" + ULog.SYNC_BYTES


def _integrated_imu(message: Any, _: Memory) -> list[Samples]:
    gyro = message.delta_angle / (message.delta_angle_dt[:, None] * 1e-6)
    accel = message.delta_velocity / (message.delta_velocity_dt[:, None] * 1e-6)
    return [Imu(fields.microsecond_stamps(message.timestamp), fields.flu(gyro), fields.flu(accel))]


def _raw_baro(message: Any, _: Memory) -> list[Samples]:
    return [Baro(fields.microsecond_stamps(message.timestamp), fields.column(message.pressure))]


def _raw_mag(message: Any, _: Memory) -> list[Samples]:
    field = fields.flu(fields.xyz(message)) * px4.TESLA_PER_GAUSS
    return [Mag(fields.microsecond_stamps(message.timestamp), field)]


def _combined_baro(message: Any, _: Memory) -> list[Samples]:
    """Before 1.8 the barometer rode in ``sensor_combined``, as a standard-atmosphere height."""
    if not hasattr(message, "baro_alt_meter"):
        return []
    pressure = 101_325 * (1 - fields.column(message.baro_alt_meter) / 44_330.77) ** 5.25588
    return _riders(
        Baro(fields.microsecond_stamps(message.timestamp), pressure),
        message.baro_timestamp_relative,
    )


def _combined_mag(message: Any, memory: Memory) -> list[Samples]:
    if not hasattr(message, "magnetometer_ga"):
        return []
    (mag,) = px4.magnetometer(message, memory)
    return _riders(mag, message.magnetometer_timestamp_relative)


def _riders(samples: Samples, relative_time: Any) -> list[Samples]:
    """The readings of a slower sensor that every IMU message repeats, once each."""
    samples = replace(samples, stamps=samples.stamps + relative_time.astype(np.int64) * 1000)
    new = np.diff(samples.stamps, prepend=0) != 0
    return [rows_of(samples, new & (relative_time != px4.INVALID_RELATIVE_TIME))]


# Each sensor's topics, best first. PX4's own choice among several sensors comes first; the topics
# marked True are those of one particular sensor.
_SENSORS = {
    "imu": (
        ("sensor_combined", px4.sensor_combined, False),
        ("vehicle_imu", _integrated_imu, True),
    ),
    "gnss": (
        ("vehicle_gnss", px4.sensor_gps, False),
        ("vehicle_gps_position", px4.sensor_gps, False),
        ("sensor_gnss", px4.sensor_gps, True),
        ("sensor_gps", px4.sensor_gps, True),
        ("vehicle_gps_position", px4.sensor_gps, True),
    ),
    "baro": (
        ("vehicle_air_data", px4.air_data, False),
        ("sensor_combined", _combined_baro, False),
        ("sensor_baro", _raw_baro, True),
    ),
    "mag": (
        ("vehicle_magnetometer", px4.magnetometer, True),
        ("sensor_combined", _combined_mag, False),
        ("sensor_mag", _raw_mag, True),
    ),
}
_POSITION, _ATTITUDE = "vehicle_local_position", "vehicle_attitude"
_TOPICS = [name for topics in _SENSORS.values() for name, _, _ in topics]

Topics = dict[tuple[str, int], SimpleNamespace]


def read_ulog(path: Path, settings: LogSettings, log: Assembly) -> None:
    """Read a ULog of any PX4 release."""
    topics, damaged = _parse(path)
    for sensor in _SENSORS:
        _add_sensor(sensor, topics, settings, log)
    if (_POSITION, 0) in topics:
        source = Source("odometry", _POSITION, "", _odometry)
        topics[_POSITION, 0].attitude = topics.get((_ATTITUDE, 0))
        _try(source, topics[_POSITION, 0], log)
    if damaged:
        log.note_early_end("the log is damaged, and the records that cannot be read were left out")
    elif _is_cut_short(path):
        log.note_early_end("the log is cut short")


def _add_sensor(sensor: str, topics: Topics, settings: LogSettings, log: Assembly) -> None:
    instance = getattr(settings, f"{sensor}_instance")
    offered = [
        (name, number, convert)
        for name, convert, particular in _SENSORS[sensor]
        for number in sorted(number for topic, number in topics if topic == name)
        if particular or (instance is None and number == 0)
    ]
    require_instance(sensor, instance, (number for _, number, _ in offered))
    for name, number, convert in offered:
        if instance in (None, number) and not log.has(sensor):
            label = f"{name} {number}" if number else name
            source = Source(sensor, label, "", convert, datum="mean sea level")
            _try(source, topics[name, number], log)


def _try(source: Source, message: SimpleNamespace, log: Assembly) -> None:
    try:
        log.add_topic(source, message)
    except (LogError, ValueError, IndexError, TypeError):  # fields missing, or of another shape
        log.note(f"{source.topic} was left out: its fields are not those of any known release")


def _odometry(message: Any, memory: Memory) -> list[Samples]:
    px4.local_origin(message, memory)
    stamps = fields.microsecond_stamps(message.timestamp)
    position = fields.enu(fields.xyz(message))
    velocity = fields.enu(fields.side_by_side(message.vx, message.vy, message.vz))
    velocity[message.v_xy_valid == 0] = np.nan
    attitude = np.full((len(stamps), 4), np.nan)
    if message.attitude is not None:
        given = fields.enu_attitude(fields.matrix(message.attitude.q))
        attitude = fields.latest(
            fields.microsecond_stamps(message.attitude.timestamp), given, stamps
        )
    resets = np.zeros_like(stamps) + getattr(message, "xy_reset_counter", 0)
    odometry = Odometry(stamps, position, velocity, attitude, resets, memory.origin)
    return [rows_of(odometry, message.xy_valid != 0)]


def _parse(path: Path) -> tuple[Topics, bool]:
    """The topics that we use, by name and instance, and whether damage was met."""
    try:
        with _Guarded(io.FileIO(path)) as stream, redirect_stdout(io.StringIO()):  # pyulog prints
            parsed = ULog(stream, [*_TOPICS, _POSITION, _ATTITUDE])
            stopped_early = stream.last_position < path.stat().st_size
    except PermissionError:
        raise
    except Exception as error:  # pyulog lets all sorts escape from damaged definitions
        raise LogError(f"the ULog's header or definitions cannot be read ({error})") from error
    topics = {(topic.name, topic.multi_id): _message(topic.data) for topic in parsed.data_list}
    return topics, parsed.file_corruption or stopped_early


def _message(columns: dict[str, Any]) -> SimpleNamespace:
    """One message whose leaves are columns. pyulog gives ``q[0]`` or ``receiver.eph`` apart."""
    arrays: dict[str, list[Any]] = {}
    nested: dict[str, dict[str, Any]] = {}
    for name, values in columns.items():
        if element := re.fullmatch(r"(\w+)\[\d+\]", name):
            arrays.setdefault(element[1], []).append(values)
        elif member := re.fullmatch(r"(\w+)\.(.+)", name):
            nested.setdefault(member[1], {})[member[2]] = values
    joined = {name: np.column_stack(elements) for name, elements in arrays.items()}
    return SimpleNamespace(**columns | joined | {name: _message(m) for name, m in nested.items()})


class _Guarded(io.BufferedReader):
    """A file in which pyulog neither crawls over blank stretches nor retries one spot for ever."""

    def __init__(self, raw: io.FileIO) -> None:
        super().__init__(raw)
        self.last_position = 0
        self._recent: Counter[int] = Counter()

    def seek(self, offset: int, whence: int = 0, /) -> int:
        position = super().seek(offset, whence)
        if whence == io.SEEK_CUR and (blank := _BLANK.match(self.peek(1))):
            position = super().seek(blank.end() - 2, io.SEEK_CUR)  # a size may start like a blank
        if len(self._recent) > 1 << 17:
            self._recent.clear()
        self._recent[position] += 1
        if self._recent[position] > 100:
            raise EOFError("they are cut short or damaged")
        return position

    def close(self) -> None:
        if not self.closed:
            self.last_position = self.tell()
        super().close()


def _is_cut_short(path: Path) -> bool:
    """Whether the last record is incomplete, which pyulog does not say."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        position, end = max(data.rfind(_SYNC_MESSAGE), _HEADER_SIZE), len(data)
        while position + 3 <= end:
            position += 3 + data[position] + 256 * data[position + 1]
        return position != end
