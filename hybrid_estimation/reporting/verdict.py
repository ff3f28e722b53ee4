"""What a model's scores on held-out flight mean, in plain words."""

from __future__ import annotations

from typing import NamedTuple

from hybrid_estimation.tracking.evaluation import Evaluation

_IF_NOT = "Give more flights of one pattern, or track without a model."


class Verdict(NamedTuple):
    """The finding, and what to do about it."""

    finding: str
    advice: str
    worth_flying: bool = False


def verdict_on(evaluation: Evaluation | None) -> Verdict:
    """A model wins or loses only if the whole interval of its error's ratio says so."""
    if evaluation is None:
        return Verdict("There is no verdict on a model.", "Give a longer flight, or more of them.")
    ratio, guards = evaluation.against_partner, evaluation.verdict
    rival = "a plain IMM on held-out flight"
    error = f"its {evaluation.horizon:g} s forecast error is {abs(ratio.value - 1):.0%}"
    if ratio.high < 1:
        advice = "It is worth flying with, on flights like these."
        return Verdict(f"The model beats {rival}: {error} lower. {guards}", advice, True)
    if ratio.low > 1:
        return Verdict(f"The model loses to {rival}: {error} higher. {guards}", _IF_NOT)
    return Verdict(f"The model does not measurably beat {rival}. {guards}", _IF_NOT)
