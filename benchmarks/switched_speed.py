"""The IMM, forward-backward and EM of switched linear systems, raced against their peers.

Each race first checks that the answers agree. Name races on the command line to run only those.
"""

import sys
from functools import partial
from itertools import pairwise
from time import process_time

import numpy as np
from numpy.testing import assert_allclose

from benchmarks import peers

PEERS = ("dynamax==1.0.3", "jax==0.12.2", "kalbee==1.0.0", "nrl-tracker==2.11.1", "filterpy")
IMM_SIZES = ((3, 4), (5, 6))
EM_SAMPLES, EM_ITERATIONS = 100_000, 10


def system(modes, size, guarded=False):
    """Stable modes that turn and drift differently, each lasting about 50 steps."""
    from scipy.linalg import expm

    from hybrid_estimation import HazardGuard, LinearMode, LinearModel, LinearTerm

    rng, states = np.random.default_rng(0), tuple(f"x{k}" for k in range(size))
    names, parts = [f"m{k}" for k in range(modes)], []
    for name in names:
        spin, guard = rng.normal(0, 0.1, (size, size)), None
        if guarded:
            term = LinearTerm(states, tuple(map(tuple, rng.normal(0, 1.5, (size, modes - 1)))))
            guard = HazardGuard(
                (-5.0,) * (modes - 1), (term,), tuple(n for n in names if n != name)
            )
        parts.append(LinearMode(name, 0.98 * expm(spin - spin.T), 0.01 * np.eye(size), guard=guard))
    transitions = 0.97 * np.eye(modes) + 0.03 / modes
    even = np.full(modes, 1 / modes)
    return LinearModel(states, 1.0, parts, transitions, even, np.zeros(size), np.ones(size))


def imm_problem(modes, size, samples):
    """A function that makes our tracker, the peers' matrices, and noisy halves of the states."""
    from hybrid_estimation import LinearTracker, simulate_switched

    outputs = [f"y{k}" for k in range(size // 2)]
    C, R = np.eye(len(outputs), size), 0.04 * np.eye(len(outputs))
    model = system(modes, size).with_outputs(outputs, C, R)
    run, tracker = simulate_switched(model, samples).columns, LinearTracker(model)
    start = tracker.save()._replace(started=True)  # the peers predict before the first update
    matrices = (*(model.stacked(part) for part in "AQCR"), np.array(model.transitions))
    return tracker, start, matrices, np.column_stack([run[name] for name in outputs])


def imm_call():
    import kalbee
    from filterpy import kalman
    from pytcl.dynamic_estimation.imm import imm_predict_update

    def ours(tracker, start, rows):
        tracker.restore(start)
        for row in rows:
            tracker.update(row)
            state = tracker.state
        return state

    def with_nrl(start, A, Q, C, R, T, rows):
        belief = start.means, start.covariances, start.probabilities
        for row in rows:
            found = imm_predict_update(*belief, T, row, A, Q, C, R)
            belief = found.mode_states, found.mode_covs, found.mode_probs
        return found.x

    def with_kalbee(start, A, Q, C, R, T, rows):
        parts = zip(start.means[:, :, None], start.covariances, A, Q, C, R, strict=True)
        filters = [kalbee.KalmanFilter(*part) for part in parts]
        imm = kalbee.InteractingMultipleModel(filters, T, start.probabilities)
        for row in rows:
            imm.predict()
            imm.update(row[:, None])
        return imm.state.ravel()

    def with_filterpy(start, A, Q, C, R, T, rows):
        filters = [kalman.KalmanFilter(A.shape[1], C.shape[1]) for _ in A]
        for own, *matrices in zip(filters, A, Q, C, R, strict=True):
            own.F, own.Q, own.H, own.R = matrices
        imm = kalman.IMMEstimator(filters, start.probabilities, T)
        for row in rows:
            imm.predict()
            imm.update(row)
        return imm.x.ravel()

    rivals = {"nrl-tracker": with_nrl, "kalbee": with_kalbee, "filterpy": with_filterpy}
    for modes, size in IMM_SIZES:
        tracker, start, matrices, rows = imm_problem(modes, size, 1000)
        entrants = {
            name: partial(run, start, *matrices, list(rows)) for name, run in rivals.items()
        }
        entrants["ours"] = partial(ours, tracker, start, list(rows))
        for entrant in entrants.values():
            assert_allclose(entrant(), entrants["ours"](), atol=1e-7)
        yield f"{modes} modes, {size} states", len(rows), peers.race(entrants, rounds=3)


def jax_imm(A, Q, C, R, T, start, rows):
    """Small products and the Cholesky factor are written out, so that XLA fuses them."""
    import jax
    import jax.numpy as jnp

    def times(a, b):
        return sum(a[..., :, k, None] * b[..., None, k, :] for k in range(a.shape[-1]))

    def moments(weights, means, covariances):
        mean = sum(weights[i][..., None] * means[i] for i in range(len(T)))
        gaps = [means[i] - mean for i in range(len(T))]
        return mean, sum(
            weights[i][..., None, None] * (covariances[i] + gap[..., :, None] * gap[..., None, :])
            for i, gap in enumerate(gaps)
        )

    def step(belief, row):
        chances, means, covariances = belief
        joint = chances[:, None] * T
        prior = joint.sum(axis=0)
        x, P = moments(joint / prior, means, covariances)
        x, P = times(A, x[..., None])[..., 0], times(times(A, P), A.swapaxes(1, 2)) + Q
        cross, error = times(C, P), row - times(C, x[..., None])[..., 0]
        S, root, white, gains = times(cross, C.swapaxes(1, 2)) + R, {}, [], []
        for i in range(len(row)):
            for j in range(i + 1):
                rest = S[:, i, j] - sum(root[i, k] * root[j, k] for k in range(j))
                root[i, j] = jnp.sqrt(rest) if i == j else rest / root[j, j]
            white.append((error[:, i] - sum(root[i, k] * white[k] for k in range(i))) / root[i, i])
            rest = cross[:, i] - sum(root[i, k][:, None] * gains[k] for k in range(i))
            gains.append(rest / root[i, i][:, None])
        x += sum(gain * part[:, None] for gain, part in zip(gains, white, strict=True))
        P -= sum(gain[:, :, None] * gain[:, None, :] for gain in gains)
        logs = -sum(0.5 * part**2 + jnp.log(root[i, i]) for i, part in enumerate(white))
        chances = prior * jnp.exp(logs - logs.max())
        chances /= chances.sum()
        return (chances, x, P), (*moments(chances, x, P), chances)

    return jax.lax.scan(step, start, rows)[1]


def imm_batch():
    import jax

    for modes, size in IMM_SIZES:
        tracker, start, matrices, rows = imm_problem(modes, size, 100_000)

        def ours(tracker=tracker, start=start, rows=rows):
            tracker.restore(start)
            return tracker.run(rows)

        theirs = _jitted(jax_imm, *jax.device_put((*matrices, tuple(start[:3]), rows)))
        found = ours()
        own = found.states, found.covariances, found.probabilities
        for mine, other in zip(own, theirs(), strict=True):
            assert_allclose(mine, other, atol=1e-9)
        times = peers.race({"JAX": theirs, "ours": ours}, rounds=7)
        yield f"{modes} modes, {size} states", len(rows), times


def forward_backward():
    import jax
    from dynamax.hidden_markov_model import hmm_smoother

    from hybrid_estimation import Smoothing

    rng = np.random.default_rng(0)
    for modes, samples in ((3, 10**5), (3, 10**6), (8, 10**5), (8, 10**6)):
        logs, initial = rng.normal(size=(samples, modes)), np.full(modes, 1 / modes)
        transitions = rng.random((samples - 1, modes, modes)) + modes * np.eye(modes)
        transitions /= transitions.sum(axis=2, keepdims=True)
        theirs = _jitted(hmm_smoother, *jax.device_put((initial, transitions, logs)))
        ours = partial(Smoothing, logs, initial, transitions, all_pairs=True)
        assert_allclose(ours().pairs[::97], np.asarray(theirs().trans_probs)[::97], atol=1e-9)
        # Not in turns: each would time the system taking back the other's half gigabyte.
        times = peers.race({"dynamax": theirs}) | peers.race({"ours": ours})
        yield f"{modes} modes, {samples:,} samples", samples, times


def em(guarded):
    """A whole fit from 40% wrong labels; its progress reports mark where each iteration begins.

    With guards, each iteration also refits three linear guards.
    """
    import jax
    from dynamax.hidden_markov_model import LinearAutoregressiveHMM

    import hybrid_estimation as he

    truth, rng = system(3, 4, guarded), np.random.default_rng(0)
    table = dict(he.simulate_switched(truth, EM_SAMPLES + 1).columns)
    x = np.column_stack([table[name] for name in truth.states])
    labels = np.unique(table["true_mode"], return_inverse=True)[1]
    table["guess"] = (labels + (rng.random(len(x)) < 0.4) * rng.integers(1, 3, len(x))) % 3
    learn = partial(he.learn, table, states=truth.states, labels="guess")

    def our_iteration():
        reports = []
        learn(guards=guarded, progress=lambda stage, _: reports.append((stage, process_time())))
        timed = "fitting guards" if guarded else "finding modes"
        return np.mean(
            [b - a for (stage, a), (later, b) in pairwise(reports) if stage == later == timed]
        )

    hmm = LinearAutoregressiveHMM(3, 4)
    guess = [np.array(truth.initial), np.array(truth.transitions)]
    guess += [truth.stacked(part) for part in ("A", "offset", "Q")]
    parameters, free = hmm.initialize(jax.random.key(0), "prior", *jax.device_put(guess))
    theirs = _jitted(
        lambda *data: hmm.fit_em(parameters, free, *data, EM_ITERATIONS, verbose=False)[0],
        *jax.device_put((x[1:], x[:-1])),
    )
    found = learn(guards=guarded)
    assert_allclose(found.stacked("A"), theirs().emissions.weights, atol=3e-3 if guarded else 1e-4)
    for own, true in zip(found.modes, truth.modes, strict=True) if guarded else ():
        assert_allclose(own.guard.terms[0].weights, true.guard.terms[0].weights, atol=0.5)
    rounds = [(peers.race({"": theirs}, 1)[""] / EM_ITERATIONS, our_iteration()) for _ in range(7)]
    times = dict(zip(("dynamax", "ours"), np.min(rounds, axis=0), strict=True))
    yield "3 modes, 4 states", EM_SAMPLES, times


def _jitted(function, *arguments):
    import jax

    compiled = jax.jit(function)
    return lambda: jax.block_until_ready(compiled(*arguments))


RACES = {
    "imm_call": imm_call,
    "imm_batch": imm_batch,
    "forward_backward": forward_backward,
    "em_unguarded": partial(em, guarded=False),
    "em_guarded": partial(em, guarded=True),
}


def main():
    peers.move_in(*PEERS)
    import jax

    jax.config.update("jax_enable_x64", True)
    print(f"{'race':18}{'size':30}{'ours, ns':>10}{'peer, ns':>10}  {'peer':13}ratio")
    for name in sys.argv[1:] or RACES:
        ratios = []
        for size, samples, times in RACES[name]():
            own = times.pop("ours")
            peer = min(times, key=times.get)
            ratios.append(times[peer] / own)
            figures = "".join(f"{1e9 * time / samples:10.0f}" for time in (own, times[peer]))
            print(f"{name:18}{size:30}{figures}  {peer:13}{ratios[-1]:.2f}", flush=True)
        peers.record({name: min(ratios)})


if __name__ == "__main__":
    main()
