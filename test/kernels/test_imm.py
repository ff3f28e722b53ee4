"""The aircraft filter and smoother against plain references."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import expm
from scipy.special import ndtr
from scipy.stats import multivariate_normal, multivariate_t

from hybrid_estimation import Track
from hybrid_estimation.automaton.aircraft import Automaton, Mode, Noise, Scale
from hybrid_estimation.automaton.guards import HazardGuard, LinearTerm
from hybrid_estimation.kernels.imm import DOUBT_FALLS, DOUBT_RISES
from hybrid_estimation.simulation.scenarios import lawnmower
from hybrid_estimation.tracking.filters import build_imm
from hybrid_estimation.tracking.fixes import FixRows
from hybrid_estimation.tracking.smoothing import smooth

SCALE = Scale(period=0.5, speed=20.0, half_turn=9.0)
QUARTER_TURN = np.array([[0.0, -1.0], [1.0, 0.0]])


def moved(mode, state, dt):
    """The state after dt, by a matrix exponential. The state is x, y, vx, vy, rate, wind."""
    system = np.zeros((7, 7))
    system[:2, 2:4] = np.eye(2)
    system[2:4, 2:4], system[2:4, 5:] = state[4] * QUARTER_TURN, -state[4] * QUARTER_TURN
    later = expm(system * dt) @ state
    later[4] = mode.turn_rate + (state[4] - mode.turn_rate) / (1 + mode.rate_settling * dt)
    return later


def predicted(automaton, mode, mean, cov, dt):
    steps = 1e-5 * np.eye(7)
    jacobian = (
        np.array([moved(mode, mean + h, dt) - moved(mode, mean - h, dt) for h in steps]).T / 2e-5
    )
    wander = np.diag([0, 0, 0, 0, mode.rate_wander**2 * dt / 2, 0, 0])
    later, cov = moved(mode, mean, dt), jacobian @ (cov + wander) @ jacobian.T + wander
    along = (mean + later)[2:4] / (np.linalg.norm((mean + later)[2:4]) + 1e-12)
    density = mode.cross_noise**2 * np.eye(2) + (
        mode.along_noise**2 - mode.cross_noise**2
    ) * np.outer(along, along)
    cov[:4, :4] += np.kron([[dt**3 / 3, dt**2 / 2], [dt**2 / 2, dt]], density)
    cov[5:, 5:] += automaton.wind**2 * dt / (100 * SCALE.half_turn) * np.eye(2)
    return later, cov


def entered(automaton, mode, mean, cov, dt):
    mean, cov = mean.copy(), cov.copy()
    kick, across = (
        (mode.turn_rate - mean[4]) * QUARTER_TURN @ (mean[2:4] - mean[5:]),
        QUARTER_TURN @ mean[2:4],
    )
    blur = np.outer(kick, kick) + (mode.rate_spread**2 + cov[4, 4]) * np.outer(across, across)
    cov[2:4, 2:4] += (automaton.switch_blur * dt) ** 2 / 12 * blur
    cov[4], cov[:, 4] = 0, 0
    mean[4], cov[4, 4] = mode.turn_rate, mode.rate_spread**2
    return mean, cov


def updated(noise, mode, mean, cov, fix):
    scatter = noise.position**2 * np.eye(2) + noise.timing**2 * np.outer(mean[2:4], mean[2:4])
    error, spread = fix - mean[:2], cov[:2, :2] + scatter
    likelihood = multivariate_t(shape=spread, df=noise.dof).pdf(error)
    distance = error @ np.linalg.solve(spread, error)
    spread = spread + max(0, (distance - 2) / (noise.dof + 2)) * scatter
    gain = cov[:, :2] @ np.linalg.inv(spread)
    mean, cov = mean + gain @ error, cov - gain @ spread @ gain.T
    if mode.side:
        likelihood *= ndtr(mode.side * mean[4] / np.sqrt(cov[4, 4] + 1e-300))
    return mean, cov, likelihood


def exits(automaton, source, mean, cov, doubt, dt):
    """For each next mode: its chance, and the doubt, mean and covariance given that it came."""
    mode, count = automaton.modes[source], len(automaton.modes)
    odds = np.array(automaton.switch_rates[source]) * dt
    odds[source] = 1
    plain = odds / odds.sum()
    if mode.guard is None:
        return [(plain[j], doubt, mean, cov) for j in range(count)]
    target = automaton.names.index(mode.guard.targets[0])
    slopes = np.append(np.ravel(mode.guard.terms[0].weights), [0, 0, 0])
    sharpness = (1 + np.pi * slopes @ cov @ slopes / 8) ** -0.5
    odds[target] = np.exp(
        sharpness * (mode.guard.bias[0] + slopes @ moved(mode, mean, dt / 2) + np.log(dt))
    )
    sharp = odds / odds.sum()
    rise, fall = np.array([DOUBT_RISES, DOUBT_FALLS]) * dt / SCALE.half_turn
    doubt += (rise * (1 - doubt) - fall * doubt) / (1 + rise + fall)
    guarded = (1 - mode.guard.floor) * sharp
    chances = doubt * plain + (1 - doubt) * (guarded + mode.guard.floor * plain)
    results, lean = [], cov @ slopes
    for j, chance in enumerate(chances):
        new_doubt = doubt * plain[j] / chance
        informs = j in (source, target)
        slope = (
            informs
            * (1 - doubt)
            * guarded[j]
            / chance
            * sharpness
            * ((j == target) - sharp[target])
        )
        curvature = informs * (1 - new_doubt) * sharpness**2 * sharp[target] * (1 - sharp[target])
        results.append(
            (chance, new_doubt, mean + slope * lean, cov - curvature * np.outer(lean, lean))
        )
    return results


def first_beliefs(automaton, fix):
    variances = (
        [automaton.noise.position**2] * 2
        + [(10 * SCALE.speed) ** 2] * 2
        + [0]
        + [automaton.wind**2] * 2
    )
    return [
        entered(automaton, mode, np.append(fix, np.zeros(5)), np.diag(variances), 0)
        for mode in automaton.modes
    ]


def plain_imm(automaton, t, fixes):
    count = len(automaton.modes)
    beliefs, weights, doubts = (
        first_beliefs(automaton, fixes[0]),
        np.full(count, 1 / count),
        np.zeros(count),
    )
    evidence = [0.0]
    for dt, fix in zip(np.diff(t), fixes[1:], strict=True):
        options = [exits(automaton, i, *beliefs[i], doubts[i], dt) for i in range(count)]
        flows = weights[:, None] * [[option[0] for option in row] for row in options]
        for j, mode in enumerate(automaton.modes):
            shares = flows[:, j] / flows[:, j].sum()
            parts = [
                row[j][2:] if i == j else entered(automaton, mode, *row[j][2:], dt)
                for i, row in enumerate(options)
            ]
            mean = shares @ [part[0] for part in parts]
            cov = sum(
                share * (c + np.outer(m - mean, m - mean))
                for share, (m, c) in zip(shares, parts, strict=True)
            )
            *beliefs[j], likelihood = updated(
                automaton.noise, mode, *predicted(automaton, mode, mean, cov, dt), fix
            )
            weights[j], doubts[j] = (
                flows[:, j].sum() * likelihood,
                shares @ [row[j][1] for row in options],
            )
        evidence.append(np.log(weights.sum()))
        weights /= weights.sum()
    return evidence


def automaton_for_test(wind=0.0, guarded=False):
    turn = {
        "rate_spread": 0.05,
        "rate_wander": 0.02,
        "rate_settling": 0.3,
        "along_noise": 0.4,
        "cross_noise": 0.2,
    }
    edge = HazardGuard(
        (-160.0,),
        (LinearTerm(("x", "y", "vx", "vy"), ((0.39,), (0.0,), (0.2,), (0.0,))),),
        ("left",),
        0.01,
    )
    modes = [
        Mode("straight", along_noise=0.1, cross_noise=0.3, guard=edge if guarded else None),
        Mode("left", 0.33, **turn),
        Mode("right", -0.3, **turn),
    ]
    rates = ((0, 0.03, 0.02), (0.1, 0, 0.01), (0.12, 0.005, 0))
    return Automaton(tuple(modes), rates, Noise(3.0, 0.05, 0.3, 0.1, 6.0), 0.8, wind)


@pytest.mark.parametrize("wind", [0.0, 2.0])
@pytest.mark.parametrize("guarded", [False, True])
def test_the_filter_matches_a_plain_one_on_irregular_fixes(wind, guarded):
    keep = np.flatnonzero(np.random.default_rng(1).uniform(size=75) < 0.7)
    t, fixes = 0.5 * keep, lawnmower(3).measurements[keep]
    fixes[20] += 25
    automaton = automaton_for_test(wind, guarded)
    ours = build_imm(automaton, SCALE).score(*FixRows.of(Track.from_arrays(t, fixes)))
    np.testing.assert_allclose(ours, plain_imm(automaton, t, fixes), atol=1e-5)


def exact_rates():
    modes = tuple(
        Mode(name, rate, along_noise=0.3, cross_noise=0.3)
        for name, rate in (("straight", 0), ("left", 0.33))
    )
    return Automaton(modes, ((0, 0.05), (0.1, 0)), Noise(1.0, 0.0, 0.3, 0.1, 1e6), switch_blur=0.0)


def given_path(automaton, path, fixes, dt):
    """The joint Gaussian of a linear model: the likelihood of the fixes, and the mean states."""
    n = len(path)
    first = first_beliefs(automaton, fixes[0])[0][1][:4, :4]
    reach, noise = (
        np.eye(4 * n),
        np.kron(np.eye(n), np.kron([[dt**3 / 3, dt**2 / 2], [dt**2 / 2, dt]], 0.09 * np.eye(2))),
    )
    noise[:4, :4] = first
    for k in range(1, n):
        mode = automaton.modes[path[k]]
        step = np.array(
            [moved(mode, np.r_[row, mode.turn_rate, 0, 0], dt)[:4] for row in np.eye(4)]
        ).T
        reach[4 * k : 4 * k + 4] += step @ reach[4 * k - 4 : 4 * k]
    cov, seen = reach @ noise @ reach.T, [4 * k + axis for k in range(1, n) for axis in (0, 1)]
    spread, errors = cov[np.ix_(seen, seen)] + np.eye(len(seen)), (fixes[1:] - fixes[0]).ravel()
    states = (cov[:, seen] @ np.linalg.solve(spread, errors)).reshape(n, 4) + np.r_[fixes[0], 0, 0]
    return multivariate_normal(cov=spread).pdf(errors), states


def test_the_smoother_agrees_with_enumerating_every_mode_path():
    automaton, dt, n = exact_rates(), 1.0, 8
    fixes = lawnmower(2, dt=dt, noise_std=1.0).measurements[16 : 16 + n]
    odds = np.array(automaton.switch_rates) * dt + np.eye(2)
    chances = odds / odds.sum(axis=1, keepdims=True)
    paths = np.array(list(itertools.product(range(2), repeat=n)))
    weights = np.array(
        [given_path(automaton, p, fixes, dt)[0] * chances[p[:-1], p[1:]].prod() / 2 for p in paths]
    )
    pairs = np.zeros((n, 2, 2))
    for k in range(1, n):
        np.add.at(pairs[k], (paths[:, k - 1], paths[:, k]), weights / weights.sum())
    slow = replace(SCALE, half_turn=20.0)  # keeps every age apart
    view = smooth(automaton, slow, FixRows.of(Track.from_arrays(np.arange(n) * dt, fixes)))
    assert len(set(view.path)) == 2
    assert view.log_likelihoods.sum() == pytest.approx(np.log(weights.sum()), abs=0.25)
    # Histories merge when a mode is left, which blurs the first steps, before there is a course.
    np.testing.assert_allclose(view.pairs[3:], pairs[3:], atol=0.05)
    np.testing.assert_array_equal(view.path, paths[weights.argmax()])
    np.testing.assert_allclose(
        view.states[:, :4], given_path(automaton, view.path, fixes, dt)[1], atol=1e-3
    )


def test_kernels_refuse_arrays_of_the_wrong_shape():
    imm = build_imm(exact_rates(), SCALE)
    with pytest.raises(ValueError, match="columns"):
        imm.score(np.array([np.nan, 1.0]), np.zeros((2, 3)))
    with pytest.raises(ValueError, match="first dt"):
        imm.score(np.ones(2), np.zeros((2, 13)))
