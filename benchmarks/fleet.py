"""A folder of simulated flights on one core and on all, and the report on one long flight."""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from joblib import Parallel, cpu_count, delayed

import hybrid_estimation as he


def timed(title, *words):
    """Wall time of the whole command, as a user waits for it: start-up and workers included."""
    command = [sys.executable, "-m", "hybrid_estimation", *map(str, words)]
    start = time.perf_counter()
    said = subprocess.run(command, stderr=subprocess.PIPE, text=True)
    seconds = time.perf_counter() - start
    if said.returncode:
        sys.exit(said.stderr)
    print(f"{title:32}{seconds:7.1f} s", flush=True)
    return seconds


def save_flight(seed, folder):
    he.simulate("lawnmower", seed=seed).save(folder / f"{seed:03}.csv")


def megabytes(*paths):
    return f"{sum(map(os.path.getsize, paths)) / 1e6:.1f} MB"


def fleet(flights, work):
    (folder := work / "flights").mkdir()
    Parallel(-1)(delayed(save_flight)(seed, folder) for seed in range(flights))
    print(f"{flights} flights with a 100 Hz IMU, {megabytes(*folder.iterdir())} of CSV")
    alone, shared = work / "alone.json", work / "shared.json"
    one = timed("learn, one core", "learn", folder, "-o", alone, "--jobs", 1)
    every = timed(f"learn, {cpu_count()} cores", "learn", folder, "-o", shared)
    if he.load_model(alone) != he.load_model(shared):
        sys.exit("the two models differ")
    print(f"  {one / every:.2f} times as fast, and the same model")
    timed(f"report, {cpu_count()} cores", "report", folder, "-o", page := work / "fleet.html")
    print(f"  a page of {megabytes(page)}")


def long_flight(hours, work):
    log, page = work / "long.csv", work / "long.html"
    he.simulate("lawnmower", duration=3600 * hours, fixes_only=True, gnss_rate=5).save(log)
    timed(f"report, {hours:g} h of fixes at 5 Hz", "report", log, "-o", page)
    print(f"  a page of {megabytes(page)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--flights", type=int, default=200)
    parser.add_argument("--hours", type=float, default=10.0)
    arguments = parser.parse_args()
    with TemporaryDirectory() as work:
        fleet(arguments.flights, Path(work))
        long_flight(arguments.hours, Path(work))


if __name__ == "__main__":
    main()
