"""What a model's scores on held-out flight mean, in plain words."""

from __future__ import annotations

from typing import NamedTuple

from hybrid_estimation.pipeline.judging import Judgement

_IF_NOT = "Give more flights of one pattern, or track without a model."


class Verdict(NamedTuple):
    """The finding, and what to do about it."""

    finding: str
    advice: str
    worth_flying: bool = False


def verdict_on(judgement: Judgement) -> Verdict:
    """A model wins or loses only if the whole interval of its error's ratio says so."""
    if (evaluation := judgement.evaluation) is None:
        return Verdict("There is no verdict on a model.", "Give a longer flight, or more of them.")
    scored = "A stand-in for the model" if judgement.of_stand_in else "The model"
    guards = evaluation.verdict if evaluation.has_guards else "It has no guards that apply there."
    ratio, rival = evaluation.against_partner, "a plain IMM on held-out flight"
    error = f"its {evaluation.horizon:g} s forecast error is {abs(ratio.value - 1):.0%}"
    if ratio.high < 1:
        advice = "It is worth flying with, on flights like these."
        return Verdict(f"{scored} beats {rival}: {error} lower. {guards}", advice, True)
    if ratio.low > 1:
        return Verdict(f"{scored} loses to {rival}: {error} higher. {guards}", _IF_NOT)
    return Verdict(f"{scored} does not measurably beat {rival}. {guards}", _IF_NOT)
