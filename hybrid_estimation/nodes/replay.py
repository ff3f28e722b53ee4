"""The whole graph in this process, fed from a log, on localhost and with a store of its own."""

from __future__ import annotations

import os
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hybrid_estimation.errors import InputError
from hybrid_estimation.files import PathLike
from hybrid_estimation.flight.samples import SensorLog
from hybrid_estimation.logs.write_table import write_table
from hybrid_estimation.nodes.domains import isolation
from hybrid_estimation.nodes.graph import Graph
from hybrid_estimation.nodes.transcripts import Commentary, Transcript
from hybrid_estimation.settings.graph import GRAPH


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


def replay(log: SensorLog, output: PathLike | None, settings: Mapping[str, Any]) -> None:
    """Play a log through the graph. Print its changes of mode, or write every estimate."""
    if output and (Path(output).is_dir() or not Path(output).parent.is_dir()):
        raise InputError(f"{output} must name a file in a folder that exists")
    with replay_graph(settings) as graph:
        commentary = Commentary(sys.stdout)
        transcript = Transcript(graph) if output else None
        if not transcript:
            graph.nodes["observer"].watch("mode_posterior", commentary)
        domain = os.environ["ROS_DOMAIN_ID"]
        print(
            f"Playing {log.name}. To join in from another terminal:\n"
            f"  export ROS_DOMAIN_ID={domain} ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST",
            file=sys.stderr,
        )
        with graph:
            graph.nodes["player"].play(log)
    if transcript:
        write_table(output, transcript.columns)
    else:
        total = commentary.counts.total()
        shares = [f"{mode} {n / total:.0%}" for mode, n in commentary.counts.most_common()]
        print(f"{total} estimates: {', '.join(shares)}")
