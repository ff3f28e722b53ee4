"""Between an iterate, in standard units, and a model, in the user's."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hybrid_estimation.automaton.linear import PARTS, LinearMode, LinearModel
from hybrid_estimation.errors import TooLittleDataError
from hybrid_estimation.flight.arrays import Floats
from hybrid_estimation.learning.switched.em import Iterate
from hybrid_estimation.learning.switched.evidence import GuardEvidence
from hybrid_estimation.learning.switched.regression import Regression
from hybrid_estimation.learning.switched.steps import Steps

_MOST_GLITCHES = 0.01  # share of steps
_SENSOR_ITERATIONS = 8
_LEAST_CHANCE = 1e-9  # EM could never raise a chance of zero


def from_model(steps: Steps, model: LinearModel) -> Iterate:
    """A model as the start of EM."""
    slopes = np.concatenate([model.stacked("A") - np.eye(steps.size), model.stacked("B")], axis=2)
    equations = steps.dynamics.in_standard_units(
        slopes, model.stacked("offset"), model.stacked("Q")
    )
    chances = np.maximum([*model.transitions, model.initial], _LEAST_CHANCE)
    chances /= chances.sum(axis=1, keepdims=True)
    guards = tuple(mode.guard for mode in model.modes)
    iterate = Iterate(steps, model.mode_names, equations, chances[:-1], chances[-1], guards)
    if iterate.weights.sum() > (1 - _MOST_GLITCHES) * len(steps):
        return iterate
    # The system has changed. Until the modes have moved towards it, no step counts as a glitch.
    weights = iterate.smooth(steps.dynamics.log_densities(equations)).smoothed
    return replace(iterate, equations=steps.dynamics.fit(weights, equations))


def to_model(iterate: Iterate, outputs: Sequence[str], start: LinearModel | None) -> LinearModel:
    """The iterate's model. Its sensor is fitted to the outputs, else that of ``start``."""
    steps, n = iterate.steps, iterate.steps.size
    slopes, offsets, noises = steps.dynamics.in_own_units(iterate.equations)
    parts: dict[str, Any] = {"A": slopes[:, :, :n] + np.eye(n), "B": slopes[:, :, n:], "Q": noises}
    parts["offset"] = offsets
    if outputs:
        parts |= _sensor(iterate)
    elif start is not None:
        parts |= {part: [getattr(mode, part) for mode in start.modes] for part in PARTS[4:]}
    modes = tuple(
        LinearMode(name, guard=iterate.guards[k], **{part: parts[part][k] for part in parts})
        for k, name in enumerate(iterate.names)
    )
    centres, spreads = steps.before.mean(axis=0), steps.before.std(axis=0)
    constant = spreads <= 1e-13 * np.abs(centres) + 1e-15
    arrays: dict[str, Any] = {"transitions": iterate.transitions, "initial": iterate.initial}
    arrays |= {"centres": centres, "spreads": np.where(constant, 1.0, spreads)}
    return LinearModel(
        states=steps.names[:n],
        period=steps.period,
        modes=modes,
        inputs=steps.names[n:],
        outputs=tuple(outputs or (start.outputs if start else ())),
        **arrays,
    )


def switch_points(evidence: Sequence[GuardEvidence]) -> dict[str, dict[str, float]]:
    """The median of each feature at each switch that was seen."""
    return {
        f"{seen.modes[seen.mode]}>{target}": {
            name: _median(values, counts)
            for name, values in zip(seen.names, seen.features.T, strict=True)
        }
        for seen in evidence
        for target, counts in zip(seen.modes, seen.counts.T, strict=True)
        if target != seen.modes[seen.mode] and counts.sum() > 0.5
    }


def _median(values: Floats, weights: Floats) -> float:
    order = np.argsort(values)
    return float(values[order[np.searchsorted(np.cumsum(weights[order]), weights.sum() / 2)]])


def _sensor(iterate: Iterate) -> dict[str, Floats]:
    """C, D, bias and R: one set for all modes, unless BIC favours a set for each."""
    steps, count = iterate.steps, len(iterate.names)
    known = np.isfinite(steps.outputs).all(axis=1) & np.isfinite(steps.after).all(axis=1)
    if known.sum() < len(steps.names) + steps.outputs.shape[1] + 3:
        raise TooLittleDataError(f"only {known.sum()} rows have all their outputs")
    regression = Regression(steps.after[known], steps.outputs[known], steps.affine)
    weights = iterate.posterior.smoothed[known]
    shared = regression.fit(np.ones_like(weights))
    separate = regression.fit(weights, shared)
    gain = np.vdot(weights, regression.log_densities(separate) - regression.log_densities(shared))
    price = 0.5 * (count - 1) * regression.parameter_count * math.log(known.sum())
    for _ in range(_SENSOR_ITERATIONS if gain > price else 0):  # the outputs tell modes apart too
        densities = iterate.log_densities.copy()
        densities[known] += regression.log_densities(separate)
        separate = regression.fit(iterate.smooth(densities).smoothed[known], shared)
    slopes, bias, noises = regression.in_own_units(separate if gain > price else shared)
    return {
        "C": slopes[:, :, : steps.size],
        "D": slopes[:, :, steps.size :],
        "bias": bias,
        "R": noises,
    }
