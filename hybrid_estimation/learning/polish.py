"""Direct ascent of the likelihood, for what EM has no closed form for or is slow on."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from hybrid_estimation.automaton.aircraft import Automaton, Noise
from hybrid_estimation.automaton.checks import as_matrix, as_row
from hybrid_estimation.automaton.guards import HazardGuard
from hybrid_estimation.errors import ModelError
from hybrid_estimation.flight.arrays import Floats

Subject = TypeVar("Subject")
Knob = Callable[[Subject, float], Subject]
"""Gives the subject changed by an amount; a change of 1 is about a factor of e."""

Mapper = Callable[..., Iterator[Any]]
"""``map``, or a thread pool's: the filters release the GIL."""

_PROBE = 1e-5
_STIFFNESS = 0.25  # holds still a knob that the data say nothing about
_LARGEST_MOVE = 1.5
_SUFFICIENT_GAIN = 1e-3  # nats per fix


def polish(
    subject: Subject,
    knobs: Sequence[Knob[Subject]],
    score: Callable[[Subject], Floats],
    rounds: int,
    mapper: Mapper = map,
) -> tuple[Subject, float]:
    """Raise the sum of ``score``, a log-likelihood per fix; returns the result and that sum.

    The outer products of the fixes' own gradients stand in for the Hessian (the BHHH method). It
    takes a few rounds where quasi-Newton methods, which see only the sum, take dozens.
    """

    def attempt(moves: Floats) -> tuple[Subject, Floats]:
        moved = subject
        try:
            for knob, move in zip(knobs, moves.tolist(), strict=True):
                moved = knob(moved, move) if move else moved
        except ModelError:  # out of the model's range
            return subject, scores
        return moved, score(moved)

    for _ in range(rounds):
        for knob in knobs:  # into its range, or a probe would measure that jump
            subject = knob(subject, 0.0)
        scores = score(subject)
        probes = mapper(attempt, _PROBE * np.eye(len(knobs)))
        slopes = np.array([probed - scores for _, probed in probes]) / _PROBE
        slopes[~(np.abs(slopes) < 1e3)] = 0  # a restart or reversal that moved by a fix
        moves = np.linalg.solve(
            slopes @ slopes.T + _STIFFNESS * np.eye(len(knobs)), slopes.sum(axis=1)
        )
        best, best_scores = subject, scores
        length, growing = 1.0, True
        for _ in range(6):
            trial, trial_scores = attempt(
                np.clip(length * moves, -_LARGEST_MOVE, _LARGEST_MOVE) * min(length, 1)
            )
            if trial_scores.sum() > best_scores.sum():
                best, best_scores = trial, trial_scores
                if not growing:
                    break
            elif best is not subject:
                break
            else:
                growing = False
            length *= 2 if growing else 0.5
        gain = best_scores.sum() - scores.sum()
        subject, scores = best, best_scores
        if gain < _SUFFICIENT_GAIN * len(scores):
            break
    return subject, float(scores.sum())


def field_knob(name: str, low: float, high: float) -> Knob[Subject]:
    """Scales how far a dataclass's field is above ``low``, up to ``high``."""

    def turn(subject: Subject, move: float) -> Subject:
        value = _scaled(getattr(subject, name), math.exp(move), low, high)
        return replace(subject, **{name: value})  # type: ignore[type-var]

    return turn


def noise_knob(name: str, low: float, high: float) -> Knob[Automaton]:
    """Scales one field of the measurement noise."""
    inner: Knob[Noise] = field_knob(name, low, high)
    return lambda automaton, move: replace(automaton, noise=inner(automaton.noise, move))


def mode_knob(
    indices: Sequence[int],
    *names: str,
    strength: float = 1.0,
    low: float = 0.0,
    high: float = math.inf,
) -> Knob[Automaton]:
    """Scales how far the size of some fields of some modes is above ``low``."""

    def turn(automaton: Automaton, move: float) -> Automaton:
        modes = list(automaton.modes)
        for index in indices:
            factor = math.exp(strength * move)
            changes: dict[str, Any] = {
                name: _scaled(getattr(modes[index], name), factor, low, high) for name in names
            }
            modes[index] = replace(modes[index], **changes)
        return replace(automaton, modes=tuple(modes))

    return turn


def rate_knob(source: int, target: int) -> Knob[Automaton]:
    """Scales one unguarded switching rate."""

    def turn(automaton: Automaton, move: float) -> Automaton:
        rates = np.array(automaton.switch_rates)
        rates[source, target] *= math.exp(move)
        return replace(automaton, switch_rates=as_matrix(rates))

    return turn


def guard_knob(
    indices: Sequence[int], period: float, sharpen: float, raise_by: float
) -> Knob[Automaton]:
    """Makes some modes' guards steeper about even odds, or their rates higher."""

    def turn(automaton: Automaton, move: float) -> Automaton:
        modes = list(automaton.modes)
        factor, even_odds = math.exp(sharpen * move), -math.log(period)
        for index in indices:
            guard = modes[index].guard
            if isinstance(guard, HazardGuard):
                bias = even_odds + factor * (np.array(guard.bias) - even_odds) + raise_by * move
                terms = tuple(
                    replace(term, weights=as_matrix(factor * np.array(term.weights)))
                    for term in guard.terms
                )
                modes[index] = replace(
                    modes[index], guard=replace(guard, bias=as_row(bias), terms=terms)
                )
        return replace(automaton, modes=tuple(modes))

    return turn


def _scaled(value: float, factor: float, low: float, high: float) -> float:
    """Moves the odds of where the size stands in its range, so that it nears a bound smoothly."""
    excess = min(max(abs(value) - low, 1e-3 * low), 0.999 * (high - low))
    grown = excess * factor / (1 + excess * (factor - 1) / (high - low))
    return math.copysign(low + grown, value)
