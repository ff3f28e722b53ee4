"""The whole graph in this process, fed from a log, on localhost and with a store of its own."""

from __future__ import annotations

import os
import signal
import sys
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from hybrid_estimation.errors import InputError
from hybrid_estimation.files import PathLike
from hybrid_estimation.flight.arrays import NS_PER_S, to_seconds
from hybrid_estimation.flight.samples import SensorLog
from hybrid_estimation.logs.write_table import write_table
from hybrid_estimation.nodes.domains import isolation
from hybrid_estimation.nodes.graph import Graph
from hybrid_estimation.nodes.messages import course_state, stamp_of
from hybrid_estimation.settings.graph import GRAPH

_SURE = 0.8  # a mode is announced once it is this probable


@contextmanager
def replay_graph(settings: Mapping[str, Any]) -> Iterator[Graph]:
    """The nodes, a player and an observer, made but not yet spinning."""
    os.environ.update(isolation())
    with tempfile.TemporaryDirectory(prefix="hybrid_estimation.") as store:
        own = {"store": store, "model_folder": ".", "log_folder": ".", "from_player": True}
        graph = Graph((*GRAPH, "observer", "player"), {**own, **settings})

        def end(*_: object) -> None:
            threading.Thread(target=graph.end).start()  # the interrupted thread may hold its locks

        # Ctrl-C and SIGTERM end the replay as the end of the log would, with its results so far.
        signals = (signal.SIGINT, signal.SIGTERM)
        before = [signal.signal(number, end) for number in signals]
        try:
            yield graph
        finally:
            for number, handler in zip(signals, before, strict=True):
                signal.signal(number, handler)


class Recording:
    """What the tracker published, as columns."""

    def __init__(self, graph: Graph) -> None:
        self._posteriors: list[tuple[int, str, float, str]] = []
        self._states: list[tuple[float, float, float, float]] = []
        graph.nodes["observer"].watch("mode_posterior", self._posterior)
        graph.nodes["observer"].watch(
            "estimate", lambda state: self._states.append(course_state(state))
        )

    @property
    def columns(self) -> dict[str, Any]:
        """``t,x,y,vx,vy,mode,probability,model_id``."""
        n = min(len(self._states), len(self._posteriors))
        stamps, *rest = ([row[k] for row in self._posteriors[:n]] for k in range(4))
        states = np.reshape(self._states[:n], (n, 4)).T
        names = ("x", "y", "vx", "vy", "mode", "probability", "model_id")
        values = map(np.asarray, (*states, *rest))
        return {"t": to_seconds(stamps), **dict(zip(names, values, strict=True))}

    def _posterior(self, message: Any) -> None:
        row = stamp_of(message), message.mode, max(message.probabilities), message.model_id
        self._posteriors.append(row)


class Commentary:
    """Prints each change of mode or model as it happens."""

    def __init__(self, stream: TextIO) -> None:
        self.counts: Counter[str] = Counter()
        self._stream = stream
        self._said = ("", "")

    def __call__(self, message: Any) -> None:
        self.counts[message.mode] += 1
        now = message.mode, message.model_id
        if now != self._said and max(message.probabilities) > _SURE:
            self._said = now
            line = (
                f"{stamp_of(message) / NS_PER_S:.2f} s  {message.mode:<12} model {message.model_id}"
            )
            print(line, file=self._stream, flush=True)


def replay(log: SensorLog, output: PathLike | None, settings: Mapping[str, Any]) -> None:
    """Play a log through the graph. Print its changes of mode, or write every estimate."""
    if output and (Path(output).is_dir() or not Path(output).parent.is_dir()):
        raise InputError(f"{output} must name a file in a folder that exists")
    with replay_graph(settings) as graph:
        commentary = Commentary(sys.stdout)
        recording = Recording(graph) if output else None
        if not recording:
            graph.nodes["observer"].watch("mode_posterior", commentary)
        domain = os.environ["ROS_DOMAIN_ID"]
        print(
            f"Playing {log.name}. To join in from another terminal:\n"
            f"  export ROS_DOMAIN_ID={domain} ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST",
            file=sys.stderr,
        )
        with graph:
            graph.nodes["player"].play(log)
    if recording:
        write_table(output, recording.columns)
    else:
        total = commentary.counts.total()
        shares = [f"{mode} {n / total:.0%}" for mode, n in commentary.counts.most_common()]
        print(f"{total} estimates: {', '.join(shares)}")
