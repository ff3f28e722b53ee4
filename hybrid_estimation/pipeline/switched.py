"""Learning and tracking any switched system whose states are columns of a table."""

from __future__ import annotations

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hybrid_estimation.automaton.checks import MAX_MODES, require
from hybrid_estimation.automaton.linear import LinearModel, check_names
from hybrid_estimation.automaton.model_file import Model
from hybrid_estimation.em.loop import Progress, no_progress, part_of
from hybrid_estimation.errors import InputError, LogError, SettingError
from hybrid_estimation.files import PathLike
from hybrid_estimation.flight.arrays import Ints
from hybrid_estimation.learning.switched.evidence import GuardFitter
from hybrid_estimation.learning.switched.steps import Series, Steps
from hybrid_estimation.pipeline.fleet import over_logs
from hybrid_estimation.pipeline.inputs import linear_model
from hybrid_estimation.pipeline.series import (
    IN_MEMORY,
    Table,
    TableLike,
    column_list,
    open_table,
)
from hybrid_estimation.settings.declare import refuse_unknown
from hybrid_estimation.settings.fleet import FleetSettings
from hybrid_estimation.settings.learning import LearningSettings
from hybrid_estimation.settings.logs import LogSettings
from hybrid_estimation.settings.switched import SwitchedSettings
from hybrid_estimation.settings.tracking import TrackingSettings
from hybrid_estimation.tracking.linear import LinearTracker

_LONGEST_COAST = 1000  # periods; after a longer gap the tracker begins afresh
_notes = logging.getLogger(__name__)


@dataclass(frozen=True)
class SwitchedTrack:
    """One row for each row of the table, and the log-likelihood of them all."""

    columns: dict[str, NDArray[Any]]
    log_likelihood: float


def learn_switched(
    tables: TableLike | Sequence[TableLike],
    states: str | Sequence[str] = (),
    inputs: str | Sequence[str] = (),
    start: Model | PathLike | None = None,
    progress: Progress | None = None,
    *,
    outputs: str | Sequence[str] = (),
    fitter: GuardFitter | None = None,
    **settings: Any,
) -> LinearModel:
    """Learn modes and guards from CSV files, or from mappings of names to columns.

    ``start`` is a model to go on from, which also names the columns. ``fitter`` replaces the
    built-in guard fitters. The keywords are those of LearningSettings and SwitchedSettings.
    """
    from hybrid_estimation.learning.switched.learner import fit_model  # scipy is slow to import

    refuse_unknown(settings, LearningSettings, SwitchedSettings, LogSettings, FleetSettings)
    learning, switched = LearningSettings.pick(settings), SwitchedSettings.pick(settings)
    states, inputs, outputs = column_list(states), column_list(inputs), column_list(outputs)
    start = None if start is None else linear_model(start)
    if start is not None:
        states, inputs = states or start.states, inputs or start.inputs
        require(
            (states, inputs) == (start.states, start.inputs),
            f"the model to start from has the states {start.states} and the inputs {start.inputs}",
        )
    check_names(states, inputs, outputs)
    sources: list[Any] = list(tables) if isinstance(tables, list | tuple) else [tables]
    if not sources:
        raise InputError("give at least one table to learn from")
    wanted = [*states, *inputs, *outputs, *([switched.labels] if switched.labels else [])]
    read = partial(
        open_table, names=wanted, settings=LogSettings.pick(settings), labels=switched.labels
    )
    progress = progress or no_progress
    opened = over_logs(read, sources, FleetSettings.pick(settings), part_of(progress, 0.0, 0.1))
    period = _common_period(opened, switched.period, start)
    label_names, labels = _labels(opened, switched.labels)
    _check_start(start, label_names, learning.modes)
    series = [
        Series(
            table.numbers(states + inputs), table.numbers(outputs), table.periods(period) == 1, own
        )
        for table, own in zip(opened, labels, strict=True)
    ]
    steps = Steps(series, states + inputs, len(states), period, switched.affine)
    if lost := sum(len(table) - 1 for table in opened) - len(steps):
        _notes.info("steps left out, at gaps or for missing or wild values: %d", lost)
    model = fit_model(
        steps,
        learning,
        switched,
        start=start,
        label_names=label_names,
        outputs=outputs,
        fitter=fitter,
        progress=part_of(progress, 0.1, 1.0),
    )
    logs = [Path(table.name).name for table in opened if table.name != IN_MEMORY]
    used = vars(learning) | {name: getattr(switched, name) for name in ("affine", "guard_method")}
    return replace(model, provenance={"logs": sorted(logs), "settings": used} | model.provenance)


def track_switched(
    table: TableLike, model: LinearModel | PathLike, **settings: Any
) -> SwitchedTrack:
    """Filter a table causally: ``t``, each state, ``mode``, ``p_<mode>`` and ``<state>_sigma``.

    With a ``horizon``, ``<state>_ahead`` is the forecast, with the inputs held.
    """
    refuse_unknown(settings, TrackingSettings, LogSettings)
    horizon = TrackingSettings.pick(settings).horizon if "horizon" in settings else 0.0
    model = linear_model(model)
    opened = open_table(table, model.measured + model.inputs, LogSettings.pick(settings))
    model.check_period(opened.period() or model.period)
    periods = opened.periods(model.period)
    periods[periods > _LONGEST_COAST] = 0
    measurements = opened.numbers(model.measured)
    if np.isnan(measurements).all():
        raise LogError(f"{opened.name}: there are no numbers under {', '.join(model.measured)}")
    found = LinearTracker(model).run(
        measurements, opened.numbers(model.inputs), periods=periods, horizon=horizon
    )
    sigmas = np.sqrt(np.maximum(found.covariances.diagonal(0, 1, 2), 0))
    named = [
        ("t", opened.columns.get("t", model.period * np.arange(len(opened)))),
        *zip(model.states, found.states.T, strict=True),
        ("mode", np.array(model.mode_names)[found.probabilities.argmax(axis=1)]),
        *zip([f"p_{name}" for name in model.mode_names], found.probabilities.T, strict=True),
        *zip([f"{name}_sigma" for name in model.states], sigmas.T, strict=True),
        *zip([f"{name}_ahead" for name in model.states if horizon], found.ahead.T, strict=False),
    ]
    require(len(dict(named)) == len(named), "a state is named like a column of the result")
    return SwitchedTrack(dict(named), float(found.log_likelihoods.sum()))


def _common_period(tables: list[Table], given: float | None, start: LinearModel | None) -> float:
    periods = [(table.name, period) for table in tables if (period := table.period())]
    known = sorted([period for _, period in periods] + ([given] if given else []))
    if known and known[-1] > 1.02 * known[0]:
        found = [f"{period:g} s in {name}" for name, period in periods]
        raise LogError(
            f"one model has one period, but these run from {known[0]:g} to {known[-1]:g} s"
            f" ({', '.join(found[:5])}); resample the tables"
        )
    if start is not None:
        start.check_period(known[0] if known else start.period)
        return start.period
    if not known:
        _notes.info(
            "there is no time column, so the period is taken as 1 s; set `period` to change it"
        )
    return given or (known[len(known) // 2] if known else 1.0)


def _labels(tables: list[Table], column: str) -> tuple[list[str], list[Ints]]:
    """The names of the modes that a column guesses, and each row's index among them, or -1."""
    if not column:
        return [], [np.full(len(table), -1) for table in tables]
    values = np.concatenate([table.columns[column] for table in tables])
    numeric = values.dtype.kind in "iufb"
    kinds, index = np.unique(values if numeric else values.astype(str), return_inverse=True)
    kinds = np.char.mod("%g", kinds) if numeric else kinds
    given = ~np.isin(kinds, ("", "nan", "None", "<NA>"))
    if not 0 < given.sum() <= MAX_MODES:
        raise LogError(f"{column!r} must hold 1 to {MAX_MODES} different labels, not {given.sum()}")
    words = [re.sub(r"[^A-Za-z0-9]", "_", kind) for kind in kinds[given]]
    names = [word if word[0].isalpha() else f"mode_{word}" for word in words]
    if len(set(names)) < len(names):  # words in another script
        names = [f"mode_{number}" for number in range(len(names))]
    index = np.where(given, np.cumsum(given) - 1, -1)[index]
    return names, np.split(index, np.cumsum([len(table) for table in tables])[:-1])


def _check_start(start: LinearModel | None, label_names: list[str], modes: int | None) -> None:
    if start is not None and label_names:
        raise SettingError("start from a model or from labels, not from both")
    count = len(start.modes) if start else len(label_names)
    if count and modes not in (None, count):
        raise SettingError(f"modes is {modes}, but what the fit starts from has {count}")
