"""The learner: owns the active model, and replaces it only with one that has been vetted."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from rclpy.action import ActionServer, CancelResponse

from hybrid_estimation.automaton.aircraft import AircraftModel
from hybrid_estimation.automaton.model_file import save_model
from hybrid_estimation.errors import InputError
from hybrid_estimation.flight.track import Track
from hybrid_estimation.nodes.base import Health, reply
from hybrid_estimation.nodes.fitting import FittingNode, Watcher
from hybrid_estimation.nodes.messages import model_message, stamp_of
from hybrid_estimation.nodes.models import mark_taken, named_model, received_model
from hybrid_estimation.nodes.places import inside
from hybrid_estimation.nodes.qos import LATCHED
from hybrid_estimation.pipeline.background import Job
from hybrid_estimation.pipeline.store import ModelStore, load_aircraft
from hybrid_estimation.pipeline.vetting import Verdict, relearn, try_candidate
from hybrid_estimation.settings.learning import LearningSettings
from hybrid_estimation.settings.nodes import VettingSettings
from hybrid_estimation_msgs.action import Learn
from hybrid_estimation_msgs.msg import Model
from hybrid_estimation_msgs.srv import LoadModel, Relearn, Rollback, SaveModel


@dataclass(frozen=True)
class _OnTrial:
    """A candidate, with the counts of points and seconds that had been flown when it came."""

    model: AircraftModel
    total: int
    flown: float


class LearnerNode(FittingNode):
    """``window`` and log files in, ``model`` out."""

    NAME = "learner"

    def start(self) -> None:
        super().start()
        self._learning = LearningSettings.pick(self.settings)
        self._vetting = VettingSettings.pick(self.settings)
        self._store = ModelStore(self.places.store / "history", self.settings["history"])
        self.trial: _OnTrial | None = None
        self._relearned = 0.0  # s of flight at the last periodic relearn
        self._last = "none"
        self._model = self.create_publisher(Model, "model", LATCHED)
        self._leading = False  # whether the tracker has been told which model to use
        self._resume()
        self.create_subscription(Model, "model_in_use", self._adopt, LATCHED)
        if self._vetting.accept_candidates:
            self.create_subscription(Model, "candidate", self._receive_candidate, LATCHED)
        self._serve(Relearn, "relearn", lambda request: self._relearn(request.logs))
        self._serve(Rollback, "rollback", self._roll_back)
        self._serve(SaveModel, "save_model", self._save)
        self._serve(LoadModel, "load_model", self._load)
        self._action = ActionServer(
            self,
            Learn,
            "learn",
            self._learn,
            callback_group=self.patient,
            cancel_callback=self._cancel,
        )

    def remembered(self, window: Track) -> None:
        self.executor.create_task(self._unasked)

    def check(self, health: Health) -> None:
        super().check(health)
        health.values |= {
            "model_id": self._store.active.model_id,
            "models to roll back": self._store.depth,
            "last outcome": self._last,
        }

    def stop(self) -> None:
        super().stop()
        self._action.destroy()
        self._store.close()

    def _resume(self) -> None:
        if named := named_model(self):
            self._activate(named)
            mark_taken(self)
        elif not self.settings["follow_tracker"]:
            self._store.catch_up(self.places.in_use)
            if self._store.used:
                self._announce()

    def _serve(self, kind: Any, name: str, act: Callable[[Any], Awaitable[str]]) -> None:
        async def respond(request: Any, response: Any) -> Any:
            return await self._answer(response, act(request))

        self.create_service(kind, name, respond, callback_group=self.patient)

    async def _answer(self, response: Any, action: Awaitable[str]) -> Any:
        try:
            reply(response, await action)
        except (InputError, OSError) as error:
            reply(response, error)
        response.model_id, self._last = self._store.active.model_id, response.message
        self.get_logger().info(response.message)
        return response

    async def _learn(self, goal: Any) -> Learn.Result:
        def watch(job: Job[Verdict]) -> None:
            if goal.is_cancel_requested:
                job.stop("it was cancelled")
            else:
                stage, share = job.progress
                goal.publish_feedback(Learn.Feedback(stage=stage, progress=float(share)))

        result = await self._answer(Learn.Result(), self._relearn(goal.request.logs, watch))
        if result.success:
            goal.succeed()
        elif goal.is_cancel_requested:
            goal.canceled()
        else:
            goal.abort()
        return result

    def _cancel(self, _: Any) -> CancelResponse:
        self.look_again()
        return CancelResponse.ACCEPT

    async def _relearn(self, logs: Sequence[str], watch: Watcher | None = None) -> str:
        active = self._store.active
        work = partial(
            relearn, self.flights(logs), self.reading, active, self._learning, self._vetting
        )
        return self._follow(await self.fit(work, watch), active)

    async def _try(self, trial: _OnTrial) -> str:
        active, unseen = self._store.active, self.memory.total - trial.total
        work = partial(try_candidate, trial.model, active, self.flight(), unseen, self._vetting)
        return self._follow(await self.fit(work), active)

    async def _unasked(self) -> None:
        """Start whichever job the user has turned on, if it is due."""
        trial, flown = self.trial, self.memory.flown
        if self.job:
            return
        if 0 < self._vetting.relearn_period <= flown - self._relearned:
            self._relearned = flown
            await self._answer(Relearn.Response(), self._relearn([]))
        elif trial and flown - trial.flown >= self._vetting.trial:
            self.trial = None
            await self._answer(Relearn.Response(), self._try(trial))

    def _follow(self, verdict: Verdict, judged_against: AircraftModel) -> str:
        if not verdict.accepted:
            raise InputError(f"{verdict}; the active model stays")
        if self._store.active != judged_against:
            raise InputError("the active model was changed during the fit, and stays; ask again")
        self._activate(verdict.candidate)
        return f"{verdict}, and is now active"

    async def _roll_back(self, _: Rollback.Request) -> str:
        self._store.roll_back()
        self._announce()
        return f"went back to model {self._store.active.model_id}"

    async def _save(self, request: SaveModel.Request) -> str:
        folder, model = self.places.models, self._store.active
        path = inside(folder, request.name or f"{model.model_id}.json")
        if path.exists() and not (request.overwrite and path.is_file()):
            raise InputError(f"{path} exists; choose another name, or set overwrite")
        path.parent.mkdir(parents=True, exist_ok=True)
        save_model(model, path)
        return f"saved as {path}"

    async def _load(self, request: LoadModel.Request) -> str:
        path = inside(self.places.models, request.name)
        if not path.is_file():
            raise InputError(f"there is no file {path}")
        self._activate(load_aircraft(path))
        return f"loaded {path}"

    def _adopt(self, message: Model) -> None:
        """Start from the tracker's model, unless we lead: joining must not displace it."""
        if not self._leading and (model := received_model(self, message)):
            try:
                self._activate(model)
            except OSError as error:
                self.get_logger().error(f"the tracker's model could not be stored: {error}")

    def _receive_candidate(self, message: Model) -> None:
        """Put a candidate on trial once we hold its data, so that only later points judge it."""
        self.inbox.drain()
        flight = None if self.trial else self.memory.flight()
        held = flight and stamp_of(message) in flight.stamps
        if held and (model := received_model(self, message)):
            self.trial = _OnTrial(model, self.memory.total, self.memory.flown)

    def _activate(self, model: AircraftModel) -> None:
        self._store.activate(model)  # on disk first: a crash then loses nothing that was flown with
        self._announce()

    def _announce(self) -> None:
        self._leading = self._store.used
        self._model.publish(model_message(self._store.active, self.get_clock().now().nanoseconds))
