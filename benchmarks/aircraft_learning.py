"""Learning from noisy, unlabelled surveys: accuracy on other flights, and CPU time."""

import time

from benchmarks import aircraft_scoring as scoring  # isort: skip  (limits BLAS threads first)

import numpy as np

import hybrid_estimation as he
from hybrid_estimation.simulation.scenarios import lawnmower, random_turns

TRAINING_SETS, FLIGHTS, TESTS = 5, 5, 30
TRUE_RATE = 20 / 60


def flights(make, index, count, **options):
    return [make(1000 * index + k, **options) for k in range(count)]


def surveys(dt, noise_std):
    """Each training set has a field of its own, with its own place and direction."""
    rows = []
    for index in range(TRAINING_SETS):
        rng = np.random.default_rng(index)
        field = {"heading": rng.uniform(-np.pi, np.pi), "origin": rng.uniform(-5e3, 5e3, 2)}
        every = flights(lawnmower, index, FLIGHTS + TESTS, dt=dt, noise_std=noise_std, **field)
        training, tests = every[:FLIGHTS], every[FLIGHTS:]
        tracks = [scoring.track_of(scenario) for scenario in training]
        model = he.learn(tracks)
        tracked = scoring.run_model(model, tests)
        ours = scoring.our_errors(tests, tracked)
        theirs = scoring.yardstick_errors(scoring.fit_yardstick(training), tests)
        plain = scoring.our_errors(tests, scoring.run_model(he.learn(tracks, guards=False), tests))
        rates = sorted(abs(mode.turn_rate) for mode in model.automaton.modes)[-2:]
        rate_error = np.abs(np.divide(rates, TRUE_RATE) - 1).max()
        rows.append([
            *ours, *ours.over(theirs), ours.velocity / plain.velocity,
            *scoring.mode_scores(tests, tracked), rate_error, *scoring.honesty(tests, tracked),
            len(model.automaton.modes),
        ])  # fmt: skip
    names = (
        "position m", "velocity m/s", "10 s forecast m", "position / yardstick",
        "velocity / yardstick", "forecast / yardstick", "velocity / no guards", "wrong mode",
        "switch delay s", "turn rate error", "NEES", "in 90% region", "modes",
    )  # fmt: skip
    print(f"\nLawnmower, {1 / dt:g} Hz, {noise_std:g} m{'mean':>12}{'least':>8}{'most':>8}")
    for name, column in zip(names, np.transpose(rows), strict=True):
        print(f"  {name:24}{column.mean():8.3f}{column.min():8.3f}{column.max():8.3f}")


def cost_of_guards(dwell):
    ratios = []
    for index in range(TRAINING_SETS):
        every = flights(random_turns, index, FLIGHTS + TESTS, dwell=dwell)
        tracks, tests = [scoring.track_of(s) for s in every[:FLIGHTS]], every[FLIGHTS:]
        guarded, plain = (
            scoring.our_errors(tests, scoring.run_model(he.learn(tracks, guards=guards), tests))
            for guards in (True, False)
        )
        ratios.append(guarded.over(plain))
    print(
        f"Random turns held {dwell} samples, guards / none: worst",
        scoring.Errors(*np.max(ratios, 0)),
    )


def learning_time(minutes):
    track = scoring.track_of(lawnmower(0, dt=0.2, noise_std=1.5, n_legs=round(minutes * 60 / 29)))
    start = time.process_time()
    he.learn(track)
    print(f"Learning from {len(track)} fixes at 5 Hz: {time.process_time() - start:.1f} s of CPU")


if __name__ == "__main__":
    surveys(0.5, 3.0)
    surveys(1.0, 5.0)
    surveys(0.2, 1.5)
    print()
    cost_of_guards((10, 90))
    cost_of_guards(50)
    learning_time(20)
    learning_time(200)
