"""A linear mode's equations in words."""

from __future__ import annotations

import math

import numpy as np

from hybrid_estimation.automaton.linear import LinearModel
from hybrid_estimation.automaton.quantities import Quantity, rounded, weighted_sum
from hybrid_estimation.flight.arrays import Floats

_NEGLIGIBLE = 0.3  # of the noise: a term that moves its equation less is left out


def quantities_of(model: LinearModel) -> dict[str, Quantity]:
    """The states and the inputs. Their units are whatever the table's were."""
    usual = zip(model.features, model.centres, model.spreads, strict=True)
    return {name: Quantity(name, "", centre, spread) for name, centre, spread in usual}


def mode_lines(model: LinearModel, mode: int) -> list[str]:
    """How the mode behaves, then its equation for each state and each output."""
    A, B, offset, Q = (model.stacked(part)[mode] for part in ("A", "B", "offset", "Q"))
    lines = [_behaviour(model, A, B @ model.centres[len(A) :] + offset)]
    for k, name in enumerate(model.states):
        lines.append(f"next {name} = {_equation(model, A[k], B[k], offset[k], Q[k, k], name)}")
    C, D, bias, R = (model.stacked(part)[mode] for part in ("C", "D", "bias", "R"))
    for k, name in enumerate(model.outputs):
        lines.append(f"{name} = {_equation(model, C[k], D[k], bias[k], R[k, k], None)}")
    return lines


def _behaviour(model: LinearModel, A: Floats, push: Floats) -> str:
    """What the slowest eigenvalues do, under the usual inputs."""
    values = np.linalg.eigvals(A)
    radius = float(np.abs(values).max())
    lasting = values[np.abs(values) > 0.8 * radius]
    angle = float(np.abs(np.angle(lasting)).max(initial=0))
    facts = []
    if angle > max(0.01, 1 - radius):
        facts.append(f"oscillates with a period of {rounded(2 * math.pi / angle * model.period)} s")
    if abs(radius - 1) < 1e-4 or (len(A) > 1 and abs(radius - 1) < 5e-3):
        if len(A) == 1 and not facts:
            return f"{model.states[0]} changes by {rounded(push[0] / model.period)} per s"
        return ", ".join(facts) or "neither settles nor grows"
    time = rounded(model.period / abs(math.log(max(radius, 1e-9))))
    if radius > 1:
        return ", ".join([*facts, f"grows by e in {time} s"])
    rest = np.linalg.solve(np.eye(len(A)) - A, push)
    quantities = quantities_of(model)
    levels = [f"{n} {quantities[n].amount(v)}" for n, v in zip(model.states, rest, strict=True)]
    towards = f" towards {', '.join(levels)}" if len(A) <= 3 else ""
    return ", ".join([*facts, f"settles{towards} with a time constant of {time} s"])


def _equation(
    model: LinearModel,
    on_state: Floats,
    on_inputs: Floats,
    constant: float,
    variance: float,
    own: str | None,
) -> str:
    sigma, parts = math.sqrt(max(variance, 0)), []
    gains = [*on_state, *on_inputs]
    for gain, quantity in zip(gains, quantities_of(model).values(), strict=True):
        if abs(gain) * quantity.spread > _NEGLIGIBLE * sigma:
            parts.append((gain, quantity.label))
        else:
            constant += gain * quantity.centre
    parts.sort(key=lambda part: part[1] != own)
    if abs(constant) > _NEGLIGIBLE * sigma:
        parts.append((constant, ""))
    return weighted_sum(parts, digits=4) + (f" ± {rounded(sigma)}" if sigma else "")
