"""Finding modes with no labels: add one at a time, from several guesses, while it pays."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from hybrid_estimation.automaton.checks import MAX_MODES
from hybrid_estimation.em.loop import Fit
from hybrid_estimation.errors import TooLittleDataError
from hybrid_estimation.flight.arrays import Bools, Floats, Ints
from hybrid_estimation.learning.switched.em import Em, Iterate, first_iterate

_ENTROPY_SHARE = 0.5
_TRIAL_ITERATIONS = 5
_FINALISTS = 2
_MODES_TO_SPLIT = 3
_RANDOM_GUESSES = 3
_WINDOW = 6  # steps that are split together, since modes tend to last
_MOST_WINDOWS = 2000  # that the direction of a split is found from


def grow(em: Em, count: int | None, max_iterations: int, seed: int) -> Fit[Iterate, None]:
    """An unguarded fit with ``count`` modes, or with as many as the data support."""
    rng = np.random.default_rng(seed)
    fits = [em.run(first_iterate(em.steps, _names(1), np.ones((len(em.steps), 1))), max_iterations)]
    merits = [_merit(fits[0].parameters)]
    while len(fits) < (count or min(MAX_MODES, int(np.argmax(merits)) + 3)):
        larger = _with_one_more(em, fits[-1].parameters, max_iterations, rng)
        if count is None and (
            larger is None or _bic(larger.parameters) <= _bic(fits[-1].parameters)
        ):
            break
        if larger is None:
            raise TooLittleDataError(
                f"these {len(em.steps)} steps support {len(fits)} modes, not {count}; "
                "give more data, or leave the number of modes unset"
            )
        fits.append(larger)
        merits.append(_merit(larger.parameters))
    return fits[-1 if count else int(np.argmax(merits))]


def _bic(iterate: Iterate) -> float:
    """The log-likelihood, less the price of the parameters."""
    count = len(iterate.names)
    parameters = count * (iterate.steps.dynamics.parameter_count + count - 1)
    return iterate.posterior.log_evidence - 0.5 * parameters * math.log(len(iterate.steps))


def _names(count: int) -> list[str]:
    return [f"mode_{k + 1}" for k in range(count)]


def _merit(iterate: Iterate) -> float:
    """BIC, less a share of the entropy of the path of modes.

    BIC alone accepts modes that only shape the noise, and to which no step clearly belongs. The
    whole entropy, as in the integrated completed likelihood, rejects true modes that overlap.
    """
    steps, posterior = iterate.steps, iterate.posterior
    complete = np.vdot(posterior.smoothed, iterate.log_densities)
    complete += posterior.smoothed[steps.starts].sum(axis=0) @ np.log(iterate.initial)
    complete += np.vdot(posterior.counts, np.log(iterate.transitions))
    entropy = posterior.log_evidence - float(complete)
    return _bic(iterate) - _ENTROPY_SHARE * entropy


def _with_one_more(
    em: Em, iterate: Iterate, max_iterations: int, rng: np.random.Generator
) -> Fit[Iterate, None] | None:
    def fed(fit: Fit[Iterate, None]) -> bool:
        return bool(fit.parameters.weights.sum(axis=0).min() >= em.steps.dynamics.fewest_steps)

    trials: list[Fit[Iterate, None]] = []
    for taken in _guesses(iterate, rng):
        weights = np.column_stack([iterate.weights * ~taken[:, None], taken])
        start = first_iterate(em.steps, _names(weights.shape[1]), weights)
        trials += filter(fed, [em.run(start, min(_TRIAL_ITERATIONS, max_iterations))])
        trials = sorted(trials, key=lambda fit: -fit.objective)[:_FINALISTS]
    finals = (em.run(trial.parameters, max_iterations) for trial in trials)
    return max(filter(fed, finals), key=lambda fit: fit.objective, default=None)


def _guesses(iterate: Iterate, rng: np.random.Generator) -> Iterator[Bools]:
    """Sets of steps that a new mode might take over."""
    regression = iterate.steps.dynamics
    index, few = np.arange(regression.steps), 2 * regression.fewest_steps
    residuals = np.empty((regression.size, regression.steps))
    for mode, whitener in enumerate(regression.whiteners(iterate.equations)):
        residuals[:, iterate.path == mode] = whitener @ regression.columns[:, iterate.path == mode]
    regressors = regression.columns[: -regression.size]
    misfit = (residuals**2).sum(axis=0) + 1e-9
    splits = []
    for mode in range(len(iterate.names)):
        own = np.flatnonzero(iterate.path == mode)
        if len(own) >= max(few, 2 * _WINDOW):
            splits.append((*_split(own, residuals[:, own], regressors[:, own]), own))
    for _, taken, own in sorted(splits, key=lambda split: -split[0])[:_MODES_TO_SPLIT]:
        yield _mask(index, taken)
        # Piecewise-affine systems and fast switching show in single steps, not in windows.
        direction = rng.normal(size=regression.size)
        yield _mask(index, own[direction @ residuals[:, own] > 0])
    yield _mask(index, np.argsort(-misfit)[: max(few // 2, np.sum(misfit > 6 * misfit.mean()))])
    for seed in rng.choice(index, _RANDOM_GUESSES, p=misfit / misfit.sum()):
        yield np.abs(index - seed) <= few // 2
        distance = ((regression.columns - regression.columns[:, [seed]]) ** 2).sum(axis=0)
        yield _mask(index, np.argsort(distance)[: max(few, len(index) // 20)])


def _split(own: Ints, residuals: Floats, regressors: Floats) -> tuple[float, Ints]:
    """Part a mode's windows along the line on which they pull its equations apart the most.

    Returns the promise of the split, and the steps on one side of it.
    """
    variances, axes = np.linalg.eigh(regressors @ regressors.T / len(own))
    varied = variances > 1e-8 * variances[-1]
    white = (axes[:, varied] / np.sqrt(variances[varied])).T @ regressors
    windows = len(own) // _WINDOW
    sampled = np.arange(windows * _WINDOW).reshape(windows, -1)[:: 1 + windows // _MOST_WINDOWS]
    pulls = np.einsum("iwk,jwk->wij", residuals[:, sampled], white[:, sampled])
    pulls = pulls.reshape(len(sampled), -1)
    strengths, lines = np.linalg.eigh(pulls.T @ pulls / sampled.size)
    if not len(strengths):
        return 0.0, own[: len(own) // 2]
    pull = (residuals * (lines[:, -1].reshape(len(residuals), -1) @ white)).sum(axis=0)
    side = np.convolve(pull, np.ones(_WINDOW - 1), "same") > 0
    return (strengths[-1] - 1) * math.sqrt(len(own)), own[side]


def _mask(index: Ints, chosen: Ints) -> Bools:
    mask = np.zeros(len(index), dtype=bool)
    mask[chosen] = True
    return mask
