"""Switched systems whose truth is known, for tests."""

import numpy as np

from hybrid_estimation.automaton.checks import as_matrix, as_row
from hybrid_estimation.automaton.guards import HazardGuard, LinearTerm
from hybrid_estimation.automaton.linear import LinearMode, LinearModel


def random_system(seed, modes=3, size=2, inputs=0, outputs=0, guarded=False, stay=0.95):
    """Stable modes that differ in everything. With outputs, each has a sensor of its own."""
    rng = np.random.default_rng(seed)
    states, driven = [f"x{k}" for k in range(size)], [f"u{k}" for k in range(inputs)]
    names, parts = [f"m{k}" for k in range(modes)], []

    def covariance(n):
        root = np.eye(n) + 0.3 * rng.normal(size=(n, n))
        return 0.01 * (root @ root.T + 0.1 * np.eye(n))

    for name in names:
        A = np.eye(size) + 0.3 * rng.normal(size=(size, size))
        A *= rng.uniform(0.7, 0.95) / np.linalg.norm(A, 2)
        mode = {"B": 0.3 * rng.normal(size=(size, inputs)), "offset": 0.2 * rng.normal(size=size)}
        if outputs:
            mode |= {"C": rng.normal(size=(outputs, size)), "D": rng.normal(size=(outputs, inputs))}
            mode |= {"bias": rng.normal(size=outputs), "R": covariance(outputs)}
        if guarded:
            term = LinearTerm(
                (*states, *driven), as_matrix(rng.normal(size=(size + inputs, modes - 1)))
            )
            bias = as_row(np.full(modes - 1, np.log((1 - stay) / modes)))
            mode["guard"] = HazardGuard(bias, (term,), tuple(n for n in names if n != name))
        parts.append(LinearMode(name, A, covariance(size), **mode))
    return LinearModel(
        states=states,
        period=1.0,
        modes=parts,
        transitions=stay * np.eye(modes) + (1 - stay) * rng.dirichlet(np.full(modes, 5), modes),
        initial=np.full(modes, 1 / modes),
        centres=np.zeros(size + inputs),
        spreads=np.ones(size + inputs),
        inputs=driven,
        outputs=[f"y{k}" for k in range(outputs)],
    )


def side_by_side(columns, names):
    return np.reshape([columns[name] for name in names], (len(names), len(columns["t"]))).T


def threshold(guard):
    """Where a linear guard of one feature changes its mind."""
    level = -np.log(0.01) if isinstance(guard, HazardGuard) else 0.0  # the circuit's period
    return (level - guard.bias[0]) / guard.terms[0].weights[0][0]
