"""What the tracker published during a replay, as columns or as running commentary."""

from __future__ import annotations

from collections import Counter
from typing import Any, TextIO

import numpy as np

from hybrid_estimation.flight.arrays import NS_PER_S, to_seconds
from hybrid_estimation.nodes.graph import Graph
from hybrid_estimation.nodes.messages import course_state, stamp_of

_SURE = 0.8  # a mode is announced once it is this probable


class Transcript:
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
