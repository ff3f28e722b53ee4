"""One step of online learning, in a form that can run in another process."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from hybrid_estimation.automaton.aircraft import AircraftModel
from hybrid_estimation.em.loop import Progress
from hybrid_estimation.flight.track import Track
from hybrid_estimation.learning.online import OnlineLearner


class Advance(NamedTuple):
    """The learner afterwards, its newest model if any, and the last stamp that it has seen."""

    learner: OnlineLearner
    model: AircraftModel | None
    stamp: int


def advance(learner: OnlineLearner, windows: Sequence[Track], progress: Progress) -> Advance:
    """Give the learner one or more windows."""
    model = None
    for done, window in enumerate(windows):
        progress("learning online", done / len(windows))
        model = learner.add(window) or model
    return Advance(learner, model, int(windows[-1].stamps[-1]))
