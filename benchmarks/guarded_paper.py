"""The experiments of "Learning Hybrid Models with Guarded Transitions", run again.

Five training sets, each tested on the same 30 other flights. Name parts (circuit, tables) on the
command line to run only those.
"""

import sys

import numpy as np
from scipy.optimize import linear_sum_assignment, minimize

import hybrid_estimation as he
from hybrid_estimation.simulation import scenarios

TRAINING_SETS, FLIGHTS_PER_SET, TEST_FLIGHTS = 5, 5, 30
STATES = ("x", "y", "vx", "vy")
DT, NOISE, TURN_RATE = 0.5, 3.0, 20 / 60  # the scenarios' defaults
SETTLING = 5  # samples left out of every score, while velocity is unknown
KINDS = ("straight", "left", "right")


def with_wrong_labels(modes, count, rng):
    """The paper's start: 40% of the labels name some other mode."""
    wrong = rng.random(len(modes)) < 0.4
    return (modes + wrong * rng.integers(1, count, len(modes))) % count


def threshold(model, mode):
    """The voltage at which leaving the mode becomes likelier than staying."""
    volts = np.arange(2, 5, 1e-4)
    rows = np.column_stack([volts, np.full(len(volts), 10.0)])
    guard = model.compiled_guards()[mode]
    stays = guard.chances(mode, rows, model.period, model.transitions[mode])[:, mode] > 0.5
    return volts[np.flatnonzero(np.diff(stays))[0]]


def circuit():
    print("RC circuit, 30 runs of 1000 samples: worst error of a threshold, V")
    for method in ("svm", "soft"):
        for labels in ("guess", ""):
            errors = []
            for seed in range(30):
                table = he.simulate("rc-circuit", seed=seed).columns
                modes = table["true_mode"] == "discharging"
                table["guess"] = with_wrong_labels(modes, 2, np.random.default_rng([seed, 1]))
                model = he.learn(
                    table, states="volts", inputs="source", labels=labels, guard_method=method
                )
                found = sorted(threshold(model, mode) for mode in range(len(model.modes)))
                errors.append(np.abs(np.subtract(found, [3, 4])))
            start, (low, high) = "40% wrong labels" if labels else "no labels", np.max(errors, 0)
            print(f"  {method:5} from {start:17} at 3 V: {low:.4f}   at 4 V: {high:.4f}")


def times(flight):
    return DT * np.arange(len(flight.states))


def learned_from_states(flights, seed, **settings):
    """The paper's setting: learn from exact states and wrong labels; track noisy positions."""
    rng = np.random.default_rng(seed)
    tables = [
        dict(zip(STATES, flight.states.T, strict=True))
        | {"t": times(flight), "guess": with_wrong_labels(flight.modes, 3, rng)}
        for flight in flights
    ]
    model = he.learn(tables, states=STATES, labels="guess", **settings)
    found = np.concatenate([he.track(table, model).columns["mode"] for table in tables])
    truth = np.concatenate([flight.modes for flight in flights])
    overlap = [
        [np.sum((found == name) & (truth == k)) for name in model.mode_names] for k in range(3)
    ]
    kinds = np.argsort(linear_sum_assignment(overlap, maximize=True)[1])
    return linear_tracker(seen_by_position(model), kinds)


def seen_by_position(model):
    return model.with_outputs(("east", "north"), np.eye(2, 4), NOISE**2 * np.eye(2))


def linear_tracker(model, kinds=(0, 1, 2)):
    tracker = he.LinearTracker(model, np.zeros(4), np.diag([1e6, 1e6, 400, 400]))

    def run(flight):
        tracker.reset()
        found = tracker.run(flight.measurements)
        return found.states, np.take(kinds, found.probabilities.argmax(axis=1))

    return run


def tuned_jmls(flights):
    """The true turn rates, with noises and switching chances tuned on the true states."""

    def tracker(logs):
        straight, turning, enter, leave, cross = np.exp(logs)
        shape = np.kron([[DT**3 / 3, DT**2 / 2], [DT**2 / 2, DT]], np.eye(2))
        odds = np.array([[1, enter, enter], [leave, 1, cross], [leave, cross, 1]])
        modes = [
            he.LinearMode(kind, turn(side * TURN_RATE), (turning if side else straight) * shape)
            for kind, side in zip(KINDS, (0, 1, -1), strict=True)
        ]
        chances = odds / odds.sum(axis=1, keepdims=True)
        model = he.LinearModel(
            STATES, DT, modes, chances, np.full(3, 1 / 3), np.zeros(4), np.ones(4)
        )
        return linear_tracker(seen_by_position(model))

    def cost(logs):
        return np.log(scores(tracker(logs), flights)[:2]).sum()

    guess = np.log([0.1, 0.5, 0.02, 0.05, 0.005])
    return tracker(minimize(cost, guess, method="L-BFGS-B", bounds=[(-12, 5)] * 5, tol=1e-6).x)


def turn(rate):
    angle = rate * DT
    along, across = DT * np.sinc(angle / np.pi), DT * np.sin(angle / 2) * np.sinc(angle / 2 / np.pi)
    cos, sin = np.cos(angle), np.sin(angle)
    return [[1, 0, along, -across], [0, 1, across, along], [0, 0, cos, -sin], [0, 0, sin, cos]]


def learned_from_fixes(flights):
    """The aircraft learner, which sees only the noisy positions, and no labels."""

    def as_track(flight):
        return he.Track.from_arrays(times(flight), flight.measurements)

    model = he.learn([as_track(flight) for flight in flights])

    def run(flight):
        columns = he.track(as_track(flight), model, horizon=0.0).columns
        modes = [1 if "left" in name else 2 if "right" in name else 0 for name in columns["mode"]]
        return np.column_stack([columns[name] for name in STATES]), np.array(modes)

    return run


def scores(tracker, flights):
    """RMS errors of position and velocity, and the share of wrong modes."""
    errors, wrong = [], []
    for flight in flights:
        states, modes = tracker(flight)
        errors.append((states - flight.states)[SETTLING:])
        wrong.append((modes != flight.modes)[SETTLING:])
    squares = np.mean(np.concatenate(errors) ** 2, axis=0)
    return np.array([*np.sqrt(squares.reshape(2, 2).sum(axis=1)), np.concatenate(wrong).mean()])


def tables():
    for title, fly in (
        ("lawnmower", scenarios.lawnmower),
        ("random turns", scenarios.random_turns),
    ):
        tests, results = [fly(1000 + k) for k in range(TEST_FLIGHTS)], {}
        for seed in range(TRAINING_SETS):
            flights = [fly(FLIGHTS_PER_SET * seed + k) for k in range(FLIGHTS_PER_SET)]
            trackers = {
                "JMLS, true rates, tuned": tuned_jmls(flights),
                "JMLS, learned from states": learned_from_states(flights, seed, guards=False),
                "SVM guards, from states": learned_from_states(flights, seed, guard_method="svm"),
                "soft guards, from states": learned_from_states(flights, seed),
                "aircraft model, from fixes": learned_from_fixes(flights),
            }
            for name, tracker in trackers.items():
                results.setdefault(name, []).append(scores(tracker, tests))
        print(f"{title:28}position m  velocity m/s  wrong modes   tuned JMLS over this")
        tuned = np.mean(results["JMLS, true rates, tuned"], axis=0)
        for name, rows in results.items():
            position, velocity, wrong = np.mean(rows, axis=0)
            ratios = f"{tuned[0] / position:.2f}, {tuned[1] / velocity:.2f}"
            print(
                f"  {name:26}{position:10.2f}{velocity:14.2f}{wrong:13.1%}   {ratios}", flush=True
            )


if __name__ == "__main__":
    for part in sys.argv[1:] or ("circuit", "tables"):
        {"circuit": circuit, "tables": tables}[part]()
