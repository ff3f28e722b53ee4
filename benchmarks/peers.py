"""What every race against a peer shares: the peers' environment, the clock and the record."""

import json
import math
import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv-peers"
RECORD = ROOT / "build" / "bench.json"
_OURS = ("setuptools", "Cython", "numpy", "scipy", "scikit-learn", "pandas", "pyproj")


def move_in(*requirements: str) -> None:
    """Restart this benchmark on one core, in a Python 3.12 environment that holds the peers.

    JAX is much slower on older Pythons. ``PEER_PYTHON`` names the interpreter to make it from.
    """
    if Path(sys.prefix).resolve() == VENV.resolve():
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
        return
    python = str(VENV / "bin" / "python")
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment |= {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    environment["PYENV_VERSION"] = "3.12"  # or pyenv's python3.12 refuses to run

    def run(*command: str) -> None:
        subprocess.run(command, cwd=ROOT, env=environment, check=True)

    if not VENV.exists():
        try:
            run(os.environ.get("PEER_PYTHON", "python3.12"), "-m", "venv", str(VENV))
        except (OSError, subprocess.CalledProcessError):
            sys.exit("the peers need Python 3.12: name one with PEER_PYTHON=...")
    run(python, "-m", "pip", "install", "-qq", *_OURS, *requirements)
    run(python, "setup.py", "--quiet", "build_ext", "--inplace")
    os.execve(python, [python, *sys.orig_argv[1:]], environment)


def race(entrants: Mapping[str, Callable[[], object]], rounds: int = 5) -> dict[str, float]:
    """Each entrant's least CPU seconds. They take turns, so that a busy spell hits all alike."""
    best = dict.fromkeys(entrants, math.inf)
    for _ in range(rounds):
        for name, work in entrants.items():
            start = time.process_time()
            work()
            best[name] = min(best[name], time.process_time() - start)
    return best


def record(ratios: Mapping[str, float]) -> None:
    """Add ratios, the peer's time over ours, to build/bench.json."""
    known = json.loads(RECORD.read_text()) if RECORD.exists() else {}
    RECORD.parent.mkdir(exist_ok=True)
    rounded = {name: round(ratio, 2) for name, ratio in ratios.items()}
    RECORD.write_text(json.dumps(known | rounded, indent=2) + "\n")
