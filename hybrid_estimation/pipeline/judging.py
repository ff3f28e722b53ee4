"""A model for some flights, and its scores on flight that it was not fitted to."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial

import numpy as np

from hybrid_estimation.automaton.aircraft import AircraftModel
from hybrid_estimation.em.loop import Progress, part_of
from hybrid_estimation.errors import InputError, LogError, TooLittleDataError
from hybrid_estimation.flight.track import Track
from hybrid_estimation.pipeline.learning import learn
from hybrid_estimation.pipeline.marks import flight_mark, has_marks, was_fitted_to
from hybrid_estimation.settings.learning import LearningSettings
from hybrid_estimation.settings.tracking import TrackingSettings
from hybrid_estimation.tracking.evaluation import Evaluation, evaluate_tracks

Flight = list[Track]  # the airborne stretches of one log
Scorer = Callable[[TrackingSettings], Evaluation]

_ONE_IN = 3  # logs, or parts of a log, is held out
_SHORTER = (1.0, 0.5, 0.2, 0.1)  # of the usual horizon, for a flight too short for it
_CURVE = (0.25, 0.5, 1.5, 2.0)  # of the verdict's horizon


@dataclass(frozen=True)
class Judgement:
    """``basis`` says what the scores rest on or, without scores, why there are none."""

    model: AircraftModel | None
    basis: str
    evaluation: Evaluation | None = None
    curve: tuple[Evaluation, ...] = ()  # by rising horizon
    of_stand_in: bool = False  # the scores are not those of ``model``


def judge(
    flights: Sequence[Flight],
    model: AircraftModel | None,
    learning: LearningSettings,
    tracking: TrackingSettings,
    fit_horizon: bool,
    progress: Progress,
) -> Judgement:
    """Score the model on the flights that are new to it. Else hold some out, and learn one.

    With ``fit_horizon``, the horizon grows for sparse fixes and shrinks for a short flight.
    """
    flights = list({tuple(map(flight_mark, f)): f for f in flights if f}.values())  # less copies
    if not flights:
        return Judgement(model, "No log has a track on which the aircraft leaves the ground.")
    new = [flight for flight in flights if model and not was_fitted_to(model, flight)]
    lead_ins: list[int] = []
    try:
        if model and new:
            judged, held_out = model, [stretch for flight in new for stretch in flight]
            basis = _basis_of_given(model, len(new), len(flights))
        else:
            fitted, held_out, lead_ins, how = _split(flights)
            basis = f"The model was {how}."
            if model:
                learning = _learned_with(model, learning)
                basis = (
                    "The model was learned from these very logs, so they cannot judge it. The "
                    f"scores are of a stand-in with its settings, {how}."
                )
            judged = _learned(fitted, learning, part_of(progress, 0.0, 0.8))
        progress("scoring", 0.8)
        score = partial(evaluate_tracks, judged, held_out, lead_ins=lead_ins)
        evaluation = _evaluation(score, judged.scale.period, tracking, fit_horizon)
    except (LogError, TooLittleDataError) as error:
        return _unscored(flights, model, learning, error, part_of(progress, 0.8, 1.0))
    curve = _curve(score, tracking, evaluation)
    return Judgement(model or judged, basis, evaluation, curve, of_stand_in=bool(model and not new))


def _unscored(
    flights: Sequence[Flight],
    model: AircraftModel | None,
    learning: LearningSettings,
    cause: InputError,
    progress: Progress,
) -> Judgement:
    everything = [stretch for flight in flights for stretch in flight]
    try:
        model = model or _learned(everything, learning, progress)
    except (LogError, TooLittleDataError) as error:
        return Judgement(None, f"Nothing could be learned: {error}.")
    return Judgement(model, f"Too little flight can be held out to judge the model: {cause}.")


def _learned(tracks: Flight, settings: LearningSettings, progress: Progress) -> AircraftModel:
    """The learner's own stages, such as "done", would mislead in the middle of a longer job."""
    return learn(tracks, progress=lambda _, share: progress("learning", share), **asdict(settings))


def _basis_of_given(model: AircraftModel, new: int, given: int) -> str:
    if not has_marks(model):
        return (
            "The model's file does not record what it was learned from. The scores hold only if "
            "it was not these logs."
        )
    if new == given:
        return "The model was learned from other flights than these."
    return f"Scored on {new} of the {given} flights. The model was learned from the rest."


def _learned_with(model: AircraftModel, otherwise: LearningSettings) -> LearningSettings:
    recorded = model.provenance.get("settings")
    return LearningSettings.pick(recorded) if isinstance(recorded, dict) else otherwise


def _split(flights: Sequence[Flight]) -> tuple[Flight, Flight, list[int], str]:
    """Whole flights are the better test, where there are enough of them.

    Else a held-out part follows an unscored lead-in: a tracker that starts in the middle of a
    turn or leg cannot know how much of it is left, which no tracker in the air would suffer.
    """
    fitted: Flight = []
    held_out: Flight = []
    lead_ins: list[int] = []
    if len(flights) >= _ONE_IN:
        for number, flight in enumerate(flights, start=1):
            (fitted if number % _ONE_IN else held_out).extend(flight)
        spared = len(flights) // _ONE_IN
        which = "the third" if spared == 1 else "every third"
        words = f"learned from {len(flights) - spared} of {len(flights)} flights"
        return fitted, held_out, lead_ins, f"{words} and scored on {which}"
    for flight in flights:
        # The middle, because the end is a landing, which is unlike anything before it.
        cuts = np.array([1, 2]) * sum(map(len, flight)) // _ONE_IN
        for stretch in flight:
            first, last = np.maximum(cuts, 0)
            fitted += filter(len, (stretch[:first], stretch[last:]))
            if len(stretch[first:last]):
                held_out.append(stretch[:last])
                lead_ins.append(int(first))
            cuts -= len(stretch)
    which = "the flight" if len(flights) == 1 else "each flight"
    words = f"learned from the first and last thirds of {which}"
    return fitted, held_out, lead_ins, f"{words} and scored on the middle one"


def _evaluation(
    score: Scorer, period: float, settings: TrackingSettings, fit_horizon: bool
) -> Evaluation:
    horizons = [settings.horizon]
    if fit_horizon:
        usual = min(max(settings.horizon, round(2 * period)), 1800)
        horizons = [usual * s for s in _SHORTER if s == 1 or usual * s >= period]
    for horizon in horizons[:-1]:
        with suppress(TooLittleDataError):
            return score(replace(settings, horizon=horizon))
    return score(replace(settings, horizon=horizons[-1]))


def _curve(score: Scorer, settings: TrackingSettings, known: Evaluation) -> tuple[Evaluation, ...]:
    curve = [known]
    for share in _CURVE:
        with suppress(InputError):  # the curve ends where the flight is too short
            curve.append(score(replace(settings, horizon=share * known.horizon)))
    return tuple(sorted(curve, key=lambda evaluation: evaluation.horizon))
