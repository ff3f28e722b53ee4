"""Models, series and brute-force answers that the mobility tests share."""

import itertools

import numpy as np
from scipy.special import logsumexp

from hybrid_estimation.mobility_models.catalogue import MODELS
from hybrid_estimation.mobility_models.laws import Normal
from hybrid_estimation.mobility_models.model import Channel, Coefficients, MobilityModel
from hybrid_estimation.mobility_models.observations import Observations
from hybrid_estimation.mobility_models.sampling import draw_series
from hybrid_estimation.mobility_models.switching import AboutNominal

SMOOTH_TURN = MODELS["smooth-turn"]
PAPER = {"mu": 1e-3, "sigma": 5e-4, "lambda": 5.0, "noise": 3e-4}
PAPERS_START = {"mu": 0.0, "sigma": 5e-3, "lambda": 20.0}


class EveryCoefficient(MobilityModel):
    """Each matrix of (2) is in use, and the hazard depends on age and characteristic."""

    name = "every-coefficient"
    laws = (Normal("level", "spread", "level"),)
    switching = AboutNominal()
    channels = (Channel("p", noise="p_noise"), Channel("q", noise="q_noise"))
    inputs = ("u",)

    def coefficients(self, z, switched):
        z = z[:, 0]
        one = np.ones_like(z)

        def stack(rows):
            return np.moveaxis(np.array(rows), -1, 0)

        return Coefficients(
            A=stack([[0.9 * one, 0.1 * np.tanh(z)], [0.2 * one, 0.5 * one]]),
            F=[[0.3], [0.0]] if switched else stack([[0.1 * z], [one]]),
            H=stack([z, z * z / 4]) if switched else stack([0.1 * z, 0.2 * one]),
            C=[[1.0, 0.0], [0.5, 1.0]] if switched else [[1.0, 0.1], [0.0, 1.0]],
            D=stack([[1 + 0.1 * z * z, 0.3 * one], [0 * one, one * (2 if switched else 1)]]),
            G=[[0.0], [-0.4]],
        )

    def nominal_duration(self, z):
        return np.where(z[:, 0] > 1, 6.0, 3.0)

    def rough_characteristic(self, observed):
        return observed[:, :1]


EVERY = {"level": 1.0, "spread": 0.8, "jitter": 0.5, "p_noise": 0.4, "q_noise": 0.6}


def observations(model, values, lengths, seed=0, period=1.0):
    rng = np.random.default_rng(seed)
    inputs = [rng.normal(size=(n, len(model.inputs))) for n in lengths]
    draws = [draw_series(model, values, len(u), period, rng, u) for u in inputs]
    first = np.concatenate([np.arange(n) == 0 for n in lengths])
    return Observations(
        np.concatenate([draw.observed for draw in draws]),
        np.concatenate(inputs),
        first,
        period * np.arange(len(first)),
        period,
    )


def enumerate_patterns(first, manoeuvre):
    """Log-likelihood, switch probabilities and expected statistics over every switch pattern.

    ``manoeuvre(start, end, ended)`` gives a segment's log weight and its expected statistics.
    """
    n = len(first)
    table = {
        (start, end): manoeuvre(start, end, end < n and not first[end])
        for start, end in itertools.combinations(range(n + 1), 2)
    }
    patterns = list(itertools.product(*([True] if f else [False, True] for f in first)))
    logs, statistics = [], []
    for pattern in patterns:
        parts = [table[pair] for pair in itertools.pairwise([*np.flatnonzero(pattern), n])]
        logs.append(sum(weight for weight, _ in parts))
        statistics.append(sum(np.asarray(sums) for _, sums in parts))
    total = logsumexp(logs)
    weights = np.exp(np.array(logs) - total)
    return total, weights @ np.array(patterns), weights @ np.array(statistics)


def packed(statistics):
    """Manoeuvres, fresh, at_once, moments and squares, in the order of the brute-force answers."""
    durations = statistics.durations
    return [
        statistics.manoeuvres,
        durations.fresh,
        durations.at_once,
        *itertools.chain(*statistics.moments),
        *(total for total, _ in statistics.squares.values()),
    ]
