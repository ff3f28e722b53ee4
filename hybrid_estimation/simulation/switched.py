"""Runs of switched systems, as tables that ``learn --states`` and ``track`` read."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hybrid_estimation.automaton.checks import LARGEST_NUMBER, require
from hybrid_estimation.automaton.linear import LinearModel
from hybrid_estimation.errors import InputError, SettingError
from hybrid_estimation.files import PathLike
from hybrid_estimation.flight.arrays import Floats
from hybrid_estimation.kernels.linear_sampling import run_system
from hybrid_estimation.logs.write_table import write_table
from hybrid_estimation.pipeline.inputs import linear_model
from hybrid_estimation.pipeline.series import open_table
from hybrid_estimation.settings.logs import LogSettings
from hybrid_estimation.settings.switched import CircuitSettings, RunSettings
from hybrid_estimation.simulation import scenarios


@dataclass(frozen=True)
class Run:
    """``t``, the exact states, the inputs, the noisy outputs and ``true_mode``."""

    columns: dict[str, NDArray[Any]]

    def save(self, path: PathLike | None) -> None:
        """Write CSV to a file, or to standard output if ``path`` is None."""
        write_table(path, self.columns)


def simulate_switched(
    model: LinearModel | PathLike,
    samples: int = 1000,
    *,
    inputs: ArrayLike | None = None,
    state: ArrayLike | None = None,
    seed: int = 0,
) -> Run:
    """Draw a run of the model from ``state``, under ``inputs``: one row, or one for each sample.

    Both default to the model's centres.
    """
    model, chosen = linear_model(model), RunSettings(samples=samples, seed=seed)
    rng, n = np.random.default_rng(chosen.seed), len(model.states)
    rows = np.tile([*model.centres, 1.0], (samples, 1))
    try:
        if state is not None:
            rows[0, :n] = state
        if inputs is not None:
            one_column = len(model.inputs) == 1
            rows[:, n:-1] = np.reshape(inputs, (-1, 1)) if one_column else inputs
    except ValueError:
        raise InputError(
            f"give a state of {n} numbers, and 1 or {samples} rows of {len(model.inputs)} inputs"
        ) from None
    if not np.isfinite(rows).all():
        raise InputError("the state and the inputs must be finite, with none missing")
    initial = np.divide(model.initial, sum(model.initial))
    modes = run_system(
        _gains(model, "A", "B", "offset"),
        _roots(model.stacked("Q")),
        np.array(model.transitions),
        model.compiled_guards(),
        model.period,
        int(rng.choice(len(initial), p=initial)),
        rows,
        rng.normal(size=(samples, n)),
        rng.random(samples),
    )
    sound = (np.abs(rows) < LARGEST_NUMBER).all(axis=1)
    require(sound.all(), f"the model is unstable: its state runs away by sample {sound.argmin()}")
    outputs = rng.normal(size=(samples, len(model.measured)))
    sensors = zip(_gains(model, "C", "D", "bias"), _roots(model.stacked("R")), strict=True)
    for mode, (gain, root) in enumerate(sensors):
        outputs[modes == mode] = rows[modes == mode] @ gain.T + outputs[modes == mode] @ root.T
    columns = {"t": np.round(model.period * np.arange(samples), 12)}
    for name, values in zip(model.features, rows.T, strict=False):
        noisy = name in model.outputs or (not model.outputs and model.stacked("R").any())
        columns[f"true_{name}" if noisy and name in model.states else name] = values
    for name, values in zip(model.measured, outputs.T, strict=True):
        columns.setdefault(name, values)
    return Run(columns | {"true_mode": np.array(model.mode_names)[modes]})


def from_file(kind: str, settings: RunSettings) -> Run:
    """The maker behind ``simulate model``."""
    if not settings.model:
        raise SettingError("set model to the file that `learn --states` wrote")
    model = linear_model(settings.model)
    if not settings.input_table:
        return simulate_switched(model, settings.samples, seed=settings.seed)
    require(model.inputs, "the model has no inputs to read from a table")
    table = open_table(settings.input_table, model.inputs, LogSettings())
    model.check_period(table.period() or model.period)
    inputs = table.numbers(model.inputs)
    return simulate_switched(model, len(inputs), inputs=inputs, seed=settings.seed)


def circuit(kind: str, settings: CircuitSettings) -> Run:
    """The maker behind ``simulate rc-circuit``."""
    run = scenarios.rc_circuit(settings.seed, n_samples=settings.samples)
    return Run(
        {
            "t": np.round(run.dt * np.arange(settings.samples), 12),
            "volts": run.states[:, 0],
            "source": run.inputs[:, 0],
            "meter": run.measurements[:, 0],
            "true_mode": np.array(["charging", "discharging"])[run.modes],
        }
    )


def _gains(model: LinearModel, on_state: str, on_inputs: str, constant: str) -> Floats:
    parts = [model.stacked(on_state), model.stacked(on_inputs), model.stacked(constant)[..., None]]
    return np.ascontiguousarray(np.concatenate(parts, axis=2))


def _roots(covariances: Floats) -> Floats:
    """Square roots that exist for singular covariances too."""
    variances, axes = np.linalg.eigh(covariances)
    return np.ascontiguousarray(axes * np.sqrt(np.maximum(variances, 0))[:, None, :])
