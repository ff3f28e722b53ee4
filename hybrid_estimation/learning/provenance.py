"""What a model's file records of how it was learned."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from hybrid_estimation.automaton.aircraft import FEATURES, Automaton
from hybrid_estimation.learning.expectation import Expectation
from hybrid_estimation.learning.guard_choice import Choice
from hybrid_estimation.learning.partner import weighted_quantile


def findings(
    automaton: Automaton, expectation: Expectation, choices: Sequence[Choice | None]
) -> dict[str, Any]:
    """Each mode's share of the time, where its switches came, and what the guards gained."""
    sums, names = expectation.sums, automaton.names
    points = {}
    for source, target in np.argwhere(
        np.array([steps.switched.sum(axis=0) for steps in expectation.examples]) >= 1
    ):
        steps = expectation.examples[source]
        weights = steps.switched[:, target]
        medians = [float(weighted_quantile(column, weights, 0.5)) for column in steps.features.T]
        points[f"{names[source]}>{names[target]}"] = {
            name: round(median, 3) for name, median in zip(FEATURES, medians, strict=True)
        }
    chosen = [choice for choice in choices if choice]
    shares = sums.stayed / max(sums.stayed.sum(), 1e-9)
    return {
        "mode_shares": dict(zip(names, shares.round(4).tolist(), strict=True)),
        "features": ", ".join(sorted({choice.family for choice in chosen})) or "none",
        "held_out_gain": round(
            float(sum(choice.gains.sum() for choice in chosen) / max(sums.switches.sum(), 1)), 3
        ),
        "switch_points": points,
    }
