"""The online learner: the mobility model as the flight goes, and candidate automata."""

from __future__ import annotations

from collections import deque
from dataclasses import asdict
from functools import partial
from typing import Any

from std_srvs.srv import SetBool, Trigger

from hybrid_estimation.automaton.aircraft import AircraftModel
from hybrid_estimation.errors import InputError
from hybrid_estimation.flight.track import Track
from hybrid_estimation.learning.online import OnlineLearner
from hybrid_estimation.nodes.base import Health, reply
from hybrid_estimation.nodes.fitting import FittingNode
from hybrid_estimation.nodes.messages import model_message, set_stamp
from hybrid_estimation.nodes.models import received_model
from hybrid_estimation.nodes.qos import KEPT_WINDOWS, LATCHED
from hybrid_estimation.pipeline.background import Job
from hybrid_estimation.pipeline.candidates import Advance, advance
from hybrid_estimation.pipeline.memory import FlightMemory
from hybrid_estimation.pipeline.mobility import OnlineMobility, mobility
from hybrid_estimation.settings.learning import LearningSettings
from hybrid_estimation.settings.mobility import MobilitySettings
from hybrid_estimation_msgs.msg import MobilityEstimate, Model
from hybrid_estimation_msgs.srv import FitMobility


class OnlineLearnerNode(FittingNode):
    """``window`` in, ``mobility`` and ``candidate`` out."""

    NAME = "online_learner"

    def start(self) -> None:
        super().start()
        self._frozen = False
        self._stamp = 0
        self._active: AircraftModel | None = None
        self._offered: deque[str] = deque(maxlen=1000)
        self._waiting: deque[Track] = deque(maxlen=KEPT_WINDOWS)
        self.update: Job[Advance] | None = None
        self._updated = self.create_guard_condition(self._advance)
        self._forget()
        self._estimates = self.create_publisher(MobilityEstimate, "mobility", LATCHED)
        self._candidates = self.create_publisher(Model, "candidate", LATCHED)
        self.create_subscription(Model, "model", self._follow, LATCHED)
        self.create_service(Trigger, "~/reset", self._reset)
        self.create_service(SetBool, "~/freeze", self._freeze)
        self.create_service(FitMobility, "fit_mobility", self._fit, callback_group=self.patient)

    def remembered(self, window: Track) -> None:
        self._stamp = int(window.stamps[-1])
        if self._frozen:
            return
        try:
            self._mobility.add(window)
            if estimate := self._mobility.estimate():
                self._estimates.publish(_message(estimate, self._stamp))
        except InputError as error:
            self.dropped["window that could not be learned from"] += 1
            self.get_logger().warning(str(error), throttle_duration_sec=60.0)
        # Learning automata is the costly part, so it waits until someone wants them.
        if self._candidates.get_subscription_count():
            self._waiting.append(window)
            self._advance()

    def check(self, health: Health) -> None:
        super().check(health)
        health.values["frozen"] = self._frozen

    def stop(self) -> None:
        super().stop()
        if self.update:
            self.update.abandon()

    def _advance(self) -> None:
        """Collect the last update of the automaton and start the next, in another process."""
        if self.update and self.update.done:
            update, self.update = self.update, None
            if update.failure or not update.result:
                self.get_logger().info(f"an online update was given up: {update.failure}")
            else:
                self._automata, model, stamp = update.result
                if model and not self._frozen:
                    self._offered.append(model.model_id)
                    self._candidates.publish(model_message(model, stamp))
        seconds = sum(window.t[-1] - window.t[0] for window in self._waiting)
        if not self.update and seconds >= self.settings["candidate_period"]:
            work = partial(advance, self._automata, list(self._waiting))
            self._waiting.clear()
            self.update = Job(work, self._updated.trigger, self.settings["fit_timeout"])

    def _forget(self) -> None:
        self._waiting.clear()
        self._mobility = OnlineMobility(MobilitySettings.pick(self.settings))
        self._restart_automata()

    def _restart_automata(self) -> None:
        if self.update:
            self.update.stop("the learner starts afresh")
        self._automata = OnlineLearner(self._active, LearningSettings.pick(self.settings))

    def _follow(self, message: Model) -> None:
        """Build on the active model, unless it is one of our own candidates."""
        if not (model := received_model(self, message)):
            return
        known, self._active = self._active, model if model.automaton else None
        if self._active != known and model.model_id not in self._offered:
            self._restart_automata()

    def _reset(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self.inbox.drain()
        self.memory = FlightMemory(self.settings["flight_points"])
        self._forget()
        return reply(response, "the flight so far is forgotten")

    def _freeze(self, request: SetBool.Request, response: SetBool.Response) -> SetBool.Response:
        self.inbox.drain()
        self._frozen = request.data
        return reply(response, "frozen" if self._frozen else "learning")

    async def _fit(self, request: FitMobility.Request, response: Any) -> FitMobility.Response:
        settings = asdict(MobilitySettings.pick(self.settings)) | self.reading
        try:
            estimate = await self.fit(partial(mobility, self.flights(request.logs), **settings))
        except (InputError, OSError) as error:
            return reply(response, error)
        response.estimate = _message(estimate, 0 if request.logs else self._stamp)
        return reply(response, estimate.describe())


def _message(estimate: Any, stamp: int) -> MobilityEstimate:
    numbers = ("mu", "sigma", "mean_duration", "noise")
    message = MobilityEstimate(
        samples=int(estimate.samples), **{name: float(getattr(estimate, name)) for name in numbers}
    )
    message.duration_low, message.duration_high = map(float, estimate.lambda_range)
    set_stamp(message.header.stamp, stamp)
    return message
