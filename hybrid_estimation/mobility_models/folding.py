"""A model as the kernels take it: coefficients folded into affine maps, and hazards in a table."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from hybrid_estimation.errors import ModelError
from hybrid_estimation.flight.arrays import Floats
from hybrid_estimation.mobility_models.model import MobilityModel
from hybrid_estimation.mobility_models.parameters import Values

_NOMINAL_STEP = 0.005  # characteristics whose nominal durations agree this closely share a row
_MOST_ROWS = 1024
_OLDEST = 8192  # samples; an older manoeuvre keeps the hazard of this age


class Folded(NamedTuple):
    """Maps from (old state, inputs, observation, 1) to (new state, noise)."""

    maps: Floats  # (phases, characteristics, rows, columns): at a switch, then later if it differs
    log_dets: Floats | None  # (phases, characteristics): of D, unless it is the identity


class HazardTable:
    """Rows for nominal durations and columns for ages. The last column holds for later ages."""

    def __init__(self, model: MobilityModel, z: Floats, period: float, oldest: float) -> None:
        self.switching, self.period = model.switching, period
        if model.switching.markov:
            self.row, self.nominal, oldest = np.zeros(len(z), dtype=np.int64), np.ones(1), 2
        else:
            logs = np.log(model.nominal_duration(z))
            step = max(_NOMINAL_STEP, float(np.ptp(logs)) / _MOST_ROWS)
            self.row = np.rint((logs - logs.min()) / step).astype(np.int64)
            self.nominal = np.exp(logs.min() + step * np.arange(self.row.max() + 1))
            oldest = max(min(oldest, 4 * self.nominal[-1] / period, _OLDEST), 2)
        self.ages = np.arange(1.0, oldest + 1)

    def at(self, values: Values) -> Floats:
        """The table for these parameters."""
        if self.switching.markov:
            return np.array([self.switching.markov_hazards(values, self.period)])
        return self.switching.hazards(values, self.period, self.ages, self.nominal[:, None])


def is_static(model: MobilityModel, z: Floats) -> bool:
    """Whether each sample of a manoeuvre looks like its first, so that no state need be kept."""
    start, later = model.matrices(z, True), model.matrices(z, False)
    return bool(
        np.all(later["A"] == np.eye(later["A"].shape[-1]))
        and not (start["F"].any() or later["F"].any() or later["H"].any())
        and all(np.all(start[name] == later[name]) for name in "CDG")
    )


def fold(model: MobilityModel, z: Floats, static: bool) -> Folded:
    """The maps of each row of ``z``."""
    phases = [model.matrices(z, switched) for switched in ([True] if static else [True, False])]
    channels, inputs = phases[0]["G"].shape[1:]
    kept = 0 if static else phases[0]["A"].shape[1]
    maps = np.zeros((len(phases), len(z), kept + channels, kept + inputs + channels + 1))
    log_dets, identity = None, np.eye(channels)
    for phase, m in enumerate(phases):
        state, noise = maps[phase, :, :kept], maps[phase, :, kept:]
        if static:
            noise[..., -1] = -np.einsum("...ij,...j->...i", m["C"], m["H"])
        else:
            state[..., :kept], state[..., kept : kept + inputs] = m["A"], m["F"]
            state[..., -1] = m["H"]
            noise -= m["C"] @ state
        noise[..., kept : kept + inputs] -= m["G"]
        noise[..., kept + inputs : -1] = identity
        if (m["D"] != identity).any():
            log_dets = np.zeros((len(phases), len(z))) if log_dets is None else log_dets
            log_dets[phase] = np.linalg.slogdet(m["D"])[1]
            if not np.isfinite(log_dets[phase]).all():
                raise ModelError(f"D of the {model.name} model must be invertible")
            noise[:] = np.linalg.inv(m["D"]) @ noise
    return Folded(maps, log_dets)
