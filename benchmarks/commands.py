"""Time and peak memory of each command, as a user runs it: ``python -m benchmarks.commands``.

Times are CPU seconds of the whole process, start-up included. The exit status is 1 if a limit is
missed. `demo` and `replay` run the ROS graph, which has benchmarks of its own.
"""

import argparse
import os
import shutil
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import NamedTuple

from benchmarks.peers import ROOT

START_UP, FILE_TO_MODEL, GROWTH, LEARNING_MEGABYTES = 0.3, 8.0, 12.0, 600  # the limits
# Python may keep its bytecode, as it does for users. A first run that writes it is repeated.
ENVIRONMENT = os.environ | {"PYTHONPATH": str(ROOT), "PYTHONDONTWRITEBYTECODE": ""}
FORMATS = {
    "MCAP": "mcap",
    "sqlite3": "sqlite3",
    "ROS 1 bag": "flight.bag",
    "ULog": "flight.ulg",
    "DataFlash": "flight.bin",
    "DataFlash as text": "flight.log",
    "Telemetry log": "flight.tlog",
    "CSV": "flight.csv",
}
# What `simulate` makes for the other commands, and the option that sets its smaller size.
INPUTS = {
    "imu.csv": ("lawnmower --imu-rate 200", "--duration", 360),
    "imu": ("lawnmower --imu-rate 200", "--duration", 360),
    "fixes.csv": ("lawnmower --fixes-only --gnss-rate 5", "--duration", 2400),
    "turns.csv": ("mobility", "--duration", 12_000),
    "rc.csv": ("rc-circuit", "--samples", 12_000),
}
COMMANDS = (
    "inspect imu.csv",
    "inspect imu",
    "fuse imu -o out.csv",
    "learn imu -o out.json",
    "learn fixes.csv -o model.json",
    "track fixes.csv -o out.csv",
    "track fixes.csv --model model.json -o out.csv",
    "track fixes.csv --online -o out.csv",
    "evaluate fixes.csv --model model.json",
    "manoeuvres fixes.csv --model model.json -o out.csv",
    "export fixes.csv --model model.json -o out.geojson",
    "export imu -o out.tum",
    "export fixes.csv --model model.json -o out",
    "report fixes.csv -o out.html",
    "mobility fixes.csv",
    "mobility turns.csv",
    "mobility turns.csv --online",
    "learn rc.csv --states volts --inputs source -o rc.json",
    "track rc.csv --model rc.json -o out.csv",
)


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def cost_of(command, folder, rounds):
    """The least of several runs. A child's peak memory starts from ours, so we load nothing."""
    costs, words = [], command.split()
    for _ in range(rounds):
        if "-o" in words:
            remove(folder / words[words.index("-o") + 1])
        with TemporaryFile("w+") as said:
            child = subprocess.Popen(
                [sys.executable, "-m", "hybrid_estimation", *words],
                cwd=folder,
                env=ENVIRONMENT,
                stdout=said,
                stderr=said,
            )
            _, child.returncode, usage = os.wait4(child.pid, 0)
            if child.returncode:
                said.seek(0)
                sys.exit(f"`{command}` failed:\n{said.read()}")
        costs.append(Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e3))
    return min(costs)


def remove(path):
    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


def write_formats(folder):
    """One simulated survey in each format, by the tests' encoders."""
    sys.path.append(str(ROOT / "test"))
    import autopilot_logs
    from bridge_messages import published, write_bag
    from climbing_turn import turn_of

    from hybrid_estimation import simulate

    turn = turn_of(simulate("lawnmower", duration=1200, imu_rate=200))
    mcap, sqlite3, ros1, ulog, binary, text, tlog, csv = (folder / n for n in FORMATS.values())
    for path in (mcap, sqlite3, ros1):
        remove(path)
    write_bag(ros1, published("standard", turn, "ros1"), release="ros1")
    messages = published("standard", turn)
    write_bag(mcap, messages, "MCAP", "STORAGE")
    write_bag(sqlite3, messages, "SQLITE3")
    autopilot_logs.write_ulog(ulog, turn)
    autopilot_logs.write_dataflash(binary, turn)
    autopilot_logs.write_dataflash(text, turn, text=True)
    autopilot_logs.write_tlog(tlog, turn)
    autopilot_logs.write_card(csv, turn, held=True)


def row(*cells, within=True):
    """Print a row of a table, and return whether it keeps its limit."""
    print("| " + " | ".join(cells) + " |" + " missed" * (not within), flush=True)
    return within


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def start_up(folder, rounds):
    for making in ("simulate lawnmower -o short.csv", "learn short.csv -o short.json"):
        cost_of(making, folder, 1)
    header("Command", "s", "MB")
    for command in ("--help", "learn --help", "describe short.json"):
        seconds, megabytes = cost_of(command, folder, 3 * rounds)
        yield row(f"`{command}`", f"{seconds:.2f}", f"{megabytes:.0f}", within=seconds < START_UP)


def formats(folder, rounds):
    if not (folder / FORMATS["CSV"]).exists():  # the last to be written
        with ProcessPoolExecutor(1) as apart:
            apart.submit(write_formats, folder).result()
    header("20 minutes at 200 Hz", "`inspect` s", "`learn` s", "`learn` MB")
    for name, log in FORMATS.items():
        inspecting = cost_of(f"inspect {log}", folder, rounds + 1)
        seconds, megabytes = cost_of(f"learn {log} -o out.json", folder, rounds)
        cells = f"{inspecting.seconds:.2f}", f"{seconds:.2f}", f"{megabytes:.0f}"
        yield row(name, *cells, within=seconds < FILE_TO_MODEL)


def growth(folder, rounds):
    sizes = {factor: folder / f"times{factor}" for factor in (1, 10)}
    for place in sizes.values():
        place.mkdir(exist_ok=True)
    making = [
        [f"simulate {kind} {option} {size * factor} -o {name}" for factor in sizes]
        for name, (kind, option, size) in INPUTS.items()
    ]
    header("Command", "s", "MB", "Ten times the input, s", "MB", "Growth")
    for pair in [*making, *([command] * 2 for command in COMMANDS)]:
        small, large = map(cost_of, pair, sizes.values(), (rounds + 1, rounds))
        factor = large.seconds / small.seconds
        lean = large.megabytes < LEARNING_MEGABYTES or not pair[0].startswith("learn")
        cells = [text for s, mb in (small, large) for text in (f"{s:.2f}", f"{mb:.0f}")]
        yield row(f"`{pair[0]}`", *cells, f"{factor:.1f}", within=factor <= GROWTH and lean)


def main():
    parts = {part.__name__: part for part in (start_up, formats, growth)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--rounds", type=int, default=1, help="runs of each command")
    parser.add_argument("--folder", help="an existing one, to keep the inputs in")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - parts.keys():
        parser.error(f"there is no part {unknown.pop()}")
    with nullcontext(arguments.folder) if arguments.folder else TemporaryDirectory() as folder:
        chosen = (parts[name] for name in arguments.parts or parts)
        kept = [within for part in chosen for within in part(Path(folder), arguments.rounds)]
    sys.exit(not all(kept))


if __name__ == "__main__":
    main()
