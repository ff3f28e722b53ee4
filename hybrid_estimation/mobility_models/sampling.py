"""Drawing manoeuvres, states and observations from a model."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from hybrid_estimation.flight.arrays import Bools, Floats, Ints
from hybrid_estimation.mobility_models.folding import is_static
from hybrid_estimation.mobility_models.model import MobilityModel
from hybrid_estimation.mobility_models.parameters import Values


class Draw(NamedTuple):
    """One series, a row a sample."""

    characteristic: Floats
    switched: Bools
    clean: Floats  # the channels without noise
    observed: Floats


def draw_series(
    model: MobilityModel,
    values: Values,
    samples: int,
    period: float,
    rng: np.random.Generator,
    inputs: Floats | None = None,
) -> Draw:
    """A series that begins with a new manoeuvre. Inputs are zero unless given."""
    drawn, lengths, covered, batch = [], [], 0, 16
    while covered < samples:
        drawn.append(model.draw(values, rng, batch))
        lengths.append(_lengths(model, values, period, drawn[-1], samples - covered, rng))
        covered += int(lengths[-1].sum())
        batch = min(4 * batch, 4096)
    ends = np.cumsum(np.concatenate(lengths))
    owner = np.searchsorted(ends, np.arange(samples), side="right")
    z = np.concatenate(drawn)[owner]
    switched = np.diff(owner, prepend=-1) > 0
    u = np.zeros((samples, len(model.inputs))) if inputs is None else inputs
    start, later = model.matrices(z, True), model.matrices(z, False)

    def applied(name: str, vectors: Floats) -> Floats:
        products = (np.einsum("...ij,...j->...i", m[name], vectors) for m in (start, later))
        return np.where(switched[:, None], *products)

    if is_static(model, z):
        state = np.broadcast_to(start["H"], (samples, start["H"].shape[1]))
    else:
        state = applied("F", u) + np.where(switched[:, None], start["H"], later["H"])
        carry = np.broadcast_to(later["A"], (samples, *later["A"].shape[1:]))
        for row in np.flatnonzero(~switched):
            state[row] += carry[row] @ state[row - 1]
    clean = applied("C", state) + applied("G", u)
    noise = rng.normal(size=clean.shape) * model.noise(values)
    return Draw(z, switched, clean, clean + applied("D", noise))


def _lengths(
    model: MobilityModel,
    values: Values,
    period: float,
    z: Floats,
    longest: int,
    rng: np.random.Generator,
) -> Ints:
    """Samples in each manoeuvre, by trying its hazard at one age after another."""
    lengths, nominal = np.full(len(z), longest), model.nominal_duration(z)[:, None]
    alive, age, width = np.arange(len(z)), 1, 16
    while len(alive) and age < longest:
        ages = np.arange(age, age + width, dtype=np.float64)
        hazard = model.switching.hazards(values, period, ages, nominal[alive])
        fired = rng.random(hazard.shape) < hazard
        ended = fired.any(axis=1)
        lengths[alive[ended]] = age + fired[ended].argmax(axis=1)
        alive, age, width = alive[~ended], age + width, min(2 * width, 1024)
    return lengths
