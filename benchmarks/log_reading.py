"""Reading speed: a race with rosbags' own loop, and one live message."""

import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from rosbags.highlevel import AnyReader

from benchmarks.peers import ROOT, race, record
from hybrid_estimation import read_log
from hybrid_estimation.sensors.adapter import Adapter
from hybrid_estimation.sensors.discovery import default_sources
from hybrid_estimation.settings.logs import SourceSettings

sys.path.append(str(ROOT / "test"))  # the tests' encoders write the logs
from bridge_messages import published, write_bag
from climbing_turn import climbing_turn

RATE = 200  # Hz
RACED = 100_000  # messages


def with_rosbags(path):
    """Stamps and six columns, the quickest way that rosbags offers."""
    stamps, values = [], []
    with AnyReader([path]) as reader:
        deserialise = reader.typestore.deserialize_cdr
        for connection, _, data in reader.messages():
            message = deserialise(data, connection.msgtype)
            w, a, stamp = (
                message.angular_velocity,
                message.linear_acceleration,
                message.header.stamp,
            )
            stamps.append(stamp.sec * 10**9 + stamp.nanosec)
            values.append((w.x, w.y, w.z, a.x, a.y, a.z))
    return np.array(stamps), np.array(values)


def race_rosbags(imu_rows, folder):
    ratios = []
    for count in (10_000, len(imu_rows)):
        for compression in ("NONE", "STORAGE"):
            path = write_bag(
                folder / f"imu{count}{compression}", imu_rows[:count], "MCAP", compression
            )
            imu, (stamps, values) = read_log(path).imu, with_rosbags(path)
            assert np.array_equal(imu.stamps, stamps)
            assert np.array_equal(np.hstack([imu.gyro, imu.accel]), values)
            entrants = {"ours": partial(read_log, path), "rosbags": partial(with_rosbags, path)}
            times = race(entrants, rounds=3)
            ratios.append(times["rosbags"] / times["ours"])
            rates = ", ".join(f"{name} {count / time / 1e3:.0f}k/s" for name, time in times.items())
            kind = "plain" if compression == "NONE" else "zstd"
            print(f"{count} Imu messages, {kind} MCAP: {rates}, ratio {ratios[-1]:.1f}")
    record({"bag_read": min(ratios)})


def time_adapter(imu_rows):
    adapter, source = Adapter(), default_sources(SourceSettings())[0]
    time = race({"": lambda: [adapter.convert(source, row[2]) for row in imu_rows]})[""]
    print(f"one live Imu message: {time / len(imu_rows) * 1e6:.1f} µs")


def main():
    rows = published("standard", climbing_turn(RACED // RATE, RATE))
    imu_rows = [row for row in rows if row[0] == "/imu/data"]
    time_adapter(imu_rows[:5000])
    with TemporaryDirectory() as folder:
        race_rosbags(imu_rows, Path(folder))


if __name__ == "__main__":
    main()
