"""The demo: replay a flight through the graph, and ask for a relearn in the middle of it."""

from __future__ import annotations

import logging
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from rclpy.task import Future

from hybrid_estimation.automaton.aircraft import AircraftModel, default_model
from hybrid_estimation.flight.samples import SensorLog
from hybrid_estimation.flight.track import Track
from hybrid_estimation.flight.windows import airborne_stretches
from hybrid_estimation.nodes.graph import Graph
from hybrid_estimation.nodes.messages import stamp_of, xyz
from hybrid_estimation.nodes.replay import replay_graph
from hybrid_estimation.nodes.transcripts import Transcript
from hybrid_estimation.pipeline.store import parse_aircraft
from hybrid_estimation.reporting.relearning import Relearning
from hybrid_estimation_msgs.srv import Relearn

_ASK_AT = (0.6, 0.8)  # shares of the flying time; the second only if the first model is refused
_WHILE_FITTING = 0.002  # share of the flying time that is played in a second during the fit
_FORECASTS = 1000  # over the flying time, at most

_notes = logging.getLogger(__name__)


@dataclass
class _Operator:
    """Calls ``relearn`` over ROS as the flight goes on, as a person at a ground station would."""

    graph: Graph
    moments: list[int]  # stamps
    slow_rate: float
    replies: list[Any] = field(default_factory=list)
    pending: Future | None = None

    def __post_init__(self) -> None:
        self._player = self.graph.nodes["player"]
        self._client = self._player.create_client(Relearn, "relearn")

    def __call__(self, stamp: int) -> None:
        if self.pending and self.pending.done():
            self.replies.append(self.pending.result())
            self.pending, self._player.rate = None, self._player.settings["rate"]
            if self.replies[-1].success:
                self.moments.clear()
        elif not self.pending and self.moments and stamp >= self.moments[0]:
            _notes.info("Calling %s, while the flight goes on", self._client.service_name)
            self.moments.pop(0)
            self.pending, self._player.rate = (
                self._client.call_async(Relearn.Request()),
                self.slow_rate,
            )

    def finish(self) -> None:
        """Wait for a reply that is still due. A short log may end before the first request."""
        if not (self.pending or self.replies):
            self(self.moments[0])
        self.moments.clear()
        while self.pending and not self._player.ending.wait(0.05):
            self(0)


def run_demo(log: SensorLog, track: Track, horizon: float, rate: float) -> Relearning:
    """What the graph published for the log, whose offline track is given."""
    stretches = airborne_stretches(track) or [track]
    flying = np.concatenate([stretch.stamps for stretch in stretches])
    duration = sum(float(stretch.t[-1] - stretch.t[0]) for stretch in stretches)
    forecasts: dict[int, Any] = {}
    models: list[AircraftModel] = [default_model()]
    settings = {"rate": rate, "horizon": horizon, "forecast_period": min(duration / _FORECASTS, 60)}

    def keep_forecast(path: Any) -> None:
        forecasts[stamp_of(path)] = np.array([xyz(pose.pose.position)[:2] for pose in path.poses])

    with replay_graph(settings) as graph:
        transcript, observer = Transcript(graph), graph.nodes["observer"]
        observer.watch("forecast", keep_forecast)
        observer.watch("model_in_use", lambda message: models.append(parse_aircraft(message.json)))
        moments = [int(flying[int(share * len(flying))]) for share in _ASK_AT]
        operator = _Operator(graph, moments, rate or max(1.0, _WHILE_FITTING * duration))
        _notes.info("Replaying %s through the ROS graph", log.name)
        with graph:
            graph.nodes["player"].play(log, operator)
            operator.finish()
            graph.nodes["player"].catch_up()
            interrupted = not graph.alive
    if interrupted:
        raise KeyboardInterrupt
    replies = [reply.message for reply in operator.replies]
    flew = np.isin(track.stamps, flying)
    return Relearning(track, flew, transcript.columns, forecasts, horizon, models[-1], replies)
