"""Learning from a folder of simulated flights, and the report on it and on one long flight."""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import hybrid_estimation as he
from hybrid_estimation.pipeline.inputs import flights_of


def timed(title, work, *arguments, **settings):
    wall, cpu = time.perf_counter(), time.process_time()
    result = work(*arguments, **settings)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"{title:34}{wall:7.1f} s, {cpu:6.1f} s of CPU in this process", flush=True)
    return result


def reported(title, logs):
    result = timed(title, he.report, logs)
    print(f"  {len(result.html.encode()) / 1e6:.1f} MB. {result.verdict}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--flights", type=int, default=200)
    parser.add_argument("--hours", type=float, default=10.0)
    arguments = parser.parse_args()
    long = he.simulate("lawnmower", duration=3600 * arguments.hours, fixes_only=True, gnss_rate=5)
    reported(f"report, {arguments.hours:g} h at 5 Hz", long.log)
    with TemporaryDirectory() as folder:
        for seed in range(arguments.flights):
            he.simulate("lawnmower", seed=seed).save(Path(folder) / f"{seed:03}.csv")
        size = sum(path.stat().st_size for path in Path(folder).iterdir())
        print(f"{arguments.flights} flights with a 100 Hz IMU, {size / 1e6:.0f} MB of CSV")
        timed("read and fuse, one core", flights_of, folder, {"jobs": 1})
        flights = timed("read and fuse, all cores", flights_of, folder, {})
        timed("learn from those tracks", he.learn, flights)
        reported("report", folder)


if __name__ == "__main__":
    main()
