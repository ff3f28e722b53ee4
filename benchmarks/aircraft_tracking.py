"""The tracker away from ideal conditions, against the yardstick, and its speed."""

import time
from dataclasses import replace

from benchmarks import aircraft_scoring as scoring  # isort: skip  (limits BLAS threads first)

import numpy as np

import hybrid_estimation as he
from benchmarks import yardstick
from hybrid_estimation.simulation.scenarios import Scenario, lawnmower, random_turns

TRAINING, TESTS = range(5), range(100, 130)
# The truth names a turn once half rolled in; the next fix at 5 Hz comes 0.1 s after, on average.
HALF_ROLLED_IN = 0.5 * np.log(2) + 0.1


def learned(scenarios, half_turn=scoring.HALF_TURN):
    model = he.learn([scoring.track_of(scenario) for scenario in scenarios])
    return model, scoring.fit_yardstick(scenarios, half_turn)


def compare(label, model, parameters, tests, horizon=10.0):
    tracked = scoring.run_model(model, tests, horizon)
    ours = scoring.our_errors(tests, tracked, horizon)
    ratio = ours.over(scoring.yardstick_errors(parameters, tests, horizon))
    nees, coverage = scoring.honesty(tests, tracked, horizon)
    print(f"{label:26}{ratio}  NEES {nees:.1f}  in 90% region {coverage:.0%}")
    return tracked, ratio


def off_the_pattern(model, parameters):
    compare("on the field", model, parameters, [lawnmower(k) for k in TESTS])
    for label, field in {
        "field 150 m on": {"origin": (150.0, 0.0)},
        "field 150 m back": {"origin": (-150.0, 80.0)},
        "field 3 km away": {"origin": (3000.0, -1000.0)},
        "field turned 40°": {"heading": 0.7},
        "field turned 90°": {"heading": np.pi / 2},
    }.items():
        tests = [lawnmower(k, **field) for k in TESTS]
        tracked, _ = compare(label, model, parameters, tests)
        first_turn_ends = [np.flatnonzero(np.diff(test.modes))[1] for test in tests]
        lowest = [
            each.estimates.trust[:end].min()
            for each, end in zip(tracked, first_turn_ends, strict=True)
        ]
        print(f"{'':26}trust by the end of the first turn: at most {max(lowest):.1g}")
    compare("random turns", model, parameters, [random_turns(k, dwell=(10, 90)) for k in TESTS])
    compare("random turns, fixed hold", model, parameters, [random_turns(k) for k in TESTS])


def other_rates(model, parameters):
    compare("half the rate", model, parameters, [lawnmower(k, dt=1.0) for k in TESTS])
    compare("five times the rate", model, parameters, [lawnmower(k, dt=0.1) for k in TESTS[:10]])


def dropouts(model, parameters):
    """15 s without fixes, from 3 s before a turn. Scored on the state just before they return."""
    ours, theirs = [], []
    for k in TESTS:
        flight = lawnmower(k)
        turn = np.flatnonzero(np.diff(flight.modes))[2 * (k % 4 + 1)]
        last, end = turn - 6, turn + 24
        t, xy = scoring.times(flight), flight.measurements
        tracker = he.Tracker(model)
        tracker.run(scoring.track_of(flight)[: last + 1], forecast_every=0)
        coasted = tracker.update(he.TrackPoint(round(t[end] * 1e9), (np.nan,) * 3))
        ours.append(coasted.position[:2] - flight.states[end, :2])
        ahead = yardstick.track(parameters, t[: last + 1], xy[: last + 1], 15.0)[1]
        theirs.append(ahead[-1] - flight.states[end, :2])
    print(f"{'15 s dropout':26}position {np.linalg.norm(ours) / np.linalg.norm(theirs):.2f}")


def online():
    ratios = []
    for k in TESTS[:5]:
        flight = [lawnmower(k, n_legs=16, heading=float(k))]
        half = scoring.times(flight[0])[-1] / 2
        ours = scoring.our_errors(flight, scoring.run_model(None, flight, online=True), start=half)
        ratios.append(
            ours.over(scoring.yardstick_errors(scoring.fit_yardstick(flight), flight, start=half))
        )
    print(
        f"{'online, second half':26}{scoring.Errors(*np.mean(ratios, axis=0))}"
        f"  worst {np.max(ratios, axis=0)[2]:.2f}"
    )


def windy(seed):
    rng = np.random.default_rng(seed)
    wind = rng.uniform(0, 6) * np.exp(2j * np.pi * rng.uniform())
    return lawnmower(seed, wind=(wind.real, wind.imag))


def wind():
    """Five flights see few of the winds that there are, so this takes several training sets."""
    ratios = [
        compare(
            "wind of 0 to 6 m/s",
            *learned([windy(first + k) for k in TRAINING]),
            [windy(k) for k in TESTS],
        )[1]
        for first in range(0, 25, 5)
    ]
    print(f"{'mean':26}{scoring.Errors(*np.mean(ratios, axis=0))}")


def multirotor(seed):
    flight = he.simulate(
        "multirotor", seed=seed, fixes_only=True, geodetic=False, gnss_rate=5, gnss_noise=1
    )
    track = he.read_track(flight.log)
    truth = flight.truth_of(track)
    states = np.column_stack([truth.position[:, :2], truth.velocity[:, :2]])
    return Scenario(
        0.2, states, np.zeros(len(track), int), track.position[:, :2].copy(), states[:, :0]
    )


def attitude():
    """Seconds from the start of an unforeseeable roll until the turn is seen, and the forecast."""
    flights = [he.simulate("random-turns", seed=seed, duration=300) for seed in range(8)]
    fixes = [he.read_track(flight.log, source="fixes") for flight in flights]
    for label, tracks in {
        "fused with the IMU": [he.read_track(flight.log) for flight in flights],
        "fixes and their velocity": fixes,
        "fixes alone": [replace(track, velocity=track.velocity * np.nan) for track in fixes],
    }.items():
        model, delays, squares = he.learn(tracks[:3]), [], []
        for flight, track in zip(flights[3:], tracks[3:], strict=True):
            tracked, mode = he.track(track, model), flight.truth_at(track.stamps).mode
            said = tracked.estimates.by_kind().mode
            for k in np.flatnonzero((mode[1:] != "straight") & (mode[:-1] == "straight")) + 1:
                if k > 25 and np.all(mode[k - 10 : k] == "straight"):
                    seen = np.argmax(np.append(said[k - 2 : k + 25] == mode[k], True)) - 2
                    delays.append(0.2 * seen + HALF_ROLLED_IN)
            misses = tracked.forecasts.positions[:-50] - flight.truth_of(track).position[50:]
            squares.extend((misses[50:, :2] ** 2).sum(axis=1))
        delay, error = np.mean(delays), np.sqrt(np.mean(squares))
        print(f"{label:26}turn seen after {delay:.2f} s  forecast {error:.1f} m")


def speed(model):
    track = scoring.track_of(lawnmower(0, n_legs=100))
    points, tracker = list(track.points()), he.Tracker(model)

    def best(work, count):
        return 1e6 * min(_timed(work) for _ in range(3)) / count

    print(f"step in a batch {best(lambda: he.Tracker(model).run(track, 0), len(track)):.1f} µs")
    print(
        f"step from Python {best(lambda: [tracker.update(p) for p in points], len(track)):.1f} µs"
    )
    print(f"10 s forecast {best(lambda: [tracker.forecast() for _ in range(500)], 500):.0f} µs")


def _timed(work):
    start = time.process_time()
    work()
    return time.process_time() - start


if __name__ == "__main__":
    print("RMS error as a share of the yardstick's")
    survey = learned([lawnmower(k) for k in TRAINING])
    off_the_pattern(*survey)
    other_rates(*survey)
    dropouts(*survey)
    online()
    wind()
    rotor = learned([multirotor(k) for k in TRAINING], half_turn=8.0)
    compare("multirotor, 5 s", *rotor, [multirotor(k) for k in TESTS[:10]], horizon=5.0)
    attitude()
    speed(survey[0])
