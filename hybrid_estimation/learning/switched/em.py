"""The paper's EM: the modes are hidden, and the states are not."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from hybrid_estimation.automaton.guards import Guard, check_guard
from hybrid_estimation.em.loop import Fit, run_em
from hybrid_estimation.flight.arrays import Floats, Ints
from hybrid_estimation.kernels.forward_backward import Smoothing
from hybrid_estimation.learning.switched.evidence import GuardEvidence, GuardFitter
from hybrid_estimation.learning.switched.regression import Equations
from hybrid_estimation.learning.switched.steps import Steps

_PRIOR_SWITCHES = 0.02  # imagined between each pair of modes, so that no chance is zero
_PRIOR_STARTS = 0.5  # imagined in each mode
_FEWEST_ROWS = 4000  # that guards are fitted to, before a log is thinned
_ABSENT = 1e-3  # a mode this unlikely says nothing to its guard


@dataclass(frozen=True, eq=False)
class Iterate:
    """One set of parameters, and its E-step."""

    steps: Steps = field(repr=False)
    names: tuple[str, ...]
    equations: Equations
    transitions: Floats
    initial: Floats
    guards: tuple[Guard | None, ...]

    @cached_property
    def log_densities(self) -> Floats:
        """Of each step in each mode, with a floor, so that a glitch cannot bend a mode."""
        dynamics = self.steps.dynamics
        return dynamics.log_densities(self.equations, dynamics.glitch_density)

    @property
    def weights(self) -> Floats:
        """γ, less the steps that a mode takes for glitches."""
        return self.posterior.smoothed * (self.log_densities > self.steps.dynamics.glitch_density)

    @cached_property
    def posterior(self) -> Smoothing:
        """Equations (11) to (16)."""
        return self.smooth(self.log_densities)

    def smooth(self, log_densities: Floats) -> Smoothing:
        """The posterior that this iterate's switching gives to any evidence about the modes."""
        steps = self.steps
        return Smoothing(
            log_densities,
            self.initial,
            self.transitions,
            steps.starts,
            [guard.compiled(steps.names, self.names) if guard else None for guard in self.guards],
            steps.before[1:],
            steps.period,
        )

    @property
    def objective(self) -> float:
        """The log-likelihood, plus the log of the prior that keeps chances off zero."""
        prior = _PRIOR_SWITCHES * np.log(self.transitions).sum()
        return self.posterior.log_evidence + prior + _PRIOR_STARTS * np.log(self.initial).sum()

    @property
    def masses(self) -> Floats:
        """The expected number of steps in each mode."""
        return self.posterior.counts.sum(axis=0) + self.posterior.smoothed[self.steps.starts].sum(0)

    @cached_property
    def path(self) -> Ints:
        """The likeliest mode of each step."""
        return self.posterior.smoothed.argmax(axis=1)


def first_iterate(steps: Steps, names: Sequence[str], weights: Floats) -> Iterate:
    """Parameters from a guess, (steps, modes), at where the system was."""
    count = len(names)
    even = np.full(count, 1 / count)
    transitions = 0.8 * np.eye(count) + 0.2 * even
    equations = steps.dynamics.fit(weights)
    return Iterate(steps, tuple(names), equations, transitions, even, (None,) * count)


class Em:
    """EM over one set of steps. ``tick`` is called at each iteration, and may raise to cancel."""

    def __init__(
        self, steps: Steps, seed: int = 0, tick: Callable[[], None] = lambda: None
    ) -> None:
        self.steps, self.tick = steps, tick
        self.tolerance = 0.01 + 1e-6 * len(steps)
        self.most_rows = max(_FEWEST_ROWS, len(steps) // 16)
        self._lots = np.random.default_rng(seed).random(len(steps) - 1)

    def run(
        self, start: Iterate, max_iterations: int, fitters: Sequence[GuardFitter | None] = ()
    ) -> Fit[Iterate, None]:
        """Iterate until the objective settles. A mode with no fitter keeps the guard it has."""
        return run_em(
            start,
            lambda iterate: (iterate.objective, None),
            lambda iterate, _: self.improve(iterate, fitters),
            tolerance=self.tolerance,
            max_iterations=max_iterations,
        )

    def improve(self, iterate: Iterate, fitters: Sequence[GuardFitter | None] = ()) -> Iterate:
        """One iteration. New guards stay only if they help, so that the objective never falls."""
        self.tick()
        posterior, fitters = iterate.posterior, fitters or [None] * len(iterate.names)
        guarded = np.array([guard is not None for guard in iterate.guards])
        transitions = np.where(
            (iterate.masses < self.steps.dynamics.fewest_steps)[:, None],
            iterate.transitions,
            _normalised(posterior.counts + _PRIOR_SWITCHES),
        )
        exact = replace(
            iterate,
            equations=self.steps.dynamics.fit(
                posterior.smoothed, iterate.equations, iterate.log_densities
            ),
            transitions=np.where(guarded[:, None], iterate.transitions, transitions),
            initial=_normalised(posterior.smoothed[self.steps.starts].sum(axis=0) + _PRIOR_STARTS),
        )
        if not any(fitters):
            return exact
        guards = tuple(
            self._fitted(fitter, replace(seen, unguarded=transitions[seen.mode]))
            for fitter, seen in zip(fitters, self.evidence(iterate), strict=True)
        )
        refitted = replace(exact, transitions=transitions, guards=guards)
        return refitted if refitted.objective >= iterate.objective else exact

    def evidence(self, iterate: Iterate, visits: bool = False) -> list[GuardEvidence]:
        """What each mode's guard is fitted to. ``visits`` are numbered only if asked for."""
        chosen, weights = self._thinned(iterate.posterior.turnover)
        pairs, features = iterate.posterior.pairs_at(chosen), self.steps.before.take(chosen + 1, 0)
        found, count = [], len(iterate.names)
        presence = iterate.posterior.smoothed.take(chosen, 0)
        presence *= iterate.log_densities.take(chosen, 0) > self.steps.dynamics.glitch_density
        for mode, guard in enumerate(iterate.guards):
            rows = np.flatnonzero(presence[:, mode] > _ABSENT)
            stays = chosen[rows]
            if visits:
                present = iterate.path == mode
                stays = np.cumsum(present & (self.steps.starts | ~np.roll(present, 1)))[stays]
            found.append(
                GuardEvidence(
                    mode,
                    iterate.names,
                    self.steps.names,
                    self.steps.period,
                    iterate.transitions[mode],
                    guard,
                    features.take(rows, 0),
                    pairs.reshape(-1, count).take(rows * count + mode, 0),
                    weights[rows],
                    stays,
                )
            )
        return found

    def _thinned(self, turnover: Floats) -> tuple[Ints, Floats]:
        """A weighted sample of a long log's steps, densest where the mode changes or nearly does.

        The same lots are drawn at every iteration, so that the fit can settle.
        """
        if len(turnover) <= self.most_rows:
            return np.arange(len(turnover)), np.ones(len(turnover))
        interest = turnover + (0.25 * turnover.mean() + 1e-12)
        interest[:-1] += 0.25 * turnover[1:]  # the last step before a switch bounds a sharp guard
        rate = self.most_rows / interest.sum()
        for _ in range(2):  # what certain steps cannot use goes to the rest
            rate *= self.most_rows / np.minimum(rate * interest, 1).sum()
        chosen = np.flatnonzero(self._lots < rate * interest)
        return chosen, 1 / np.minimum(rate * interest[chosen], 1)

    @staticmethod
    def _fitted(fitter: GuardFitter | None, seen: GuardEvidence) -> Guard | None:
        if fitter is None or seen.counts.sum() < 1:
            return seen.previous
        guard = fitter(seen)
        check_guard(guard, seen.modes[seen.mode], seen.modes, seen.names)
        return guard


def _normalised(counts: Floats) -> Floats:
    return counts / counts.sum(axis=-1, keepdims=True)
