"""Accuracy of the mobility estimators: ``python -m benchmarks.mobility [PART...] [--seeds N]``.

The paper's set-up throughout: its parameters, its five noise levels, its starting values, and the
noise known unless a column says otherwise. Errors are RMS over the seeds, relative to the truth.
"""

import argparse
import logging
import math
import time
from itertools import pairwise
from pathlib import Path

import numpy as np

from hybrid_estimation import InputError, mobility
from hybrid_estimation.mobility_models.catalogue import MODELS
from hybrid_estimation.mobility_models.sampling import draw_series
from hybrid_estimation.pipeline.fusing import read_track

TRUTH = {"mu": 1e-3, "sigma": 5e-4, "lambda": 5.0}
START = {"mu": 0.0, "sigma": 5e-3, "lambda": 20.0}
NOISES = (1e-4, 2e-4, 3e-4, 4e-4, 5e-4)
TABLE_1 = (
    (0.001009, 0.000493, 5.098846),
    (0.000987, 0.000505, 4.921386),
    (0.001015, 0.000511, 4.904359),
    (0.001008, 0.000484, 4.769724),
    (0.001014, 0.000499, 5.139847),
)
# Our copy of Table 2 has four values of mu for five rows, so mu is left out.
TABLE_2 = (
    (math.nan, 0.000525, 4.967397),
    (math.nan, 0.000514, 5.1990),
    (math.nan, 0.000519, 5.765693),
    (math.nan, 0.000524, 6.344167),
    (math.nan, 0.000534, 6.950382),
)
OTHERS = {
    "random-direction": {
        "east_pull": 0.5, "north_pull": -0.3, "speed": 20.0, "speed_spread": 0.2, "lambda": 10.0,
        "noise": 1.0,
    },
    "semi-random-circular": {
        "radius": 100.0, "radius_spread": 0.3, "speed": 20.0, "speed_spread": 0.15, "jitter": 0.05,
        "radius_noise": 3.0, "speed_noise": 0.5,
    },
}  # fmt: skip
DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
FLIGHTS = (
    "bags/x8_mavros",
    "ardupilot/plane43_aerobatic_p23.bin",
    "ardupilot/plane_mission_loiter.tlog",
    "tracks/quad_ovals.csv",
    "tracks/soaring_napret.csv",
    "tracks/adsb_survey_liguria.csv",
    "tracks/adsb_circuits_munich.csv",
    "tracks/adsb_racetrack_refuelling.csv",
)


def series(noise, samples, rng):
    values = TRUTH | {"noise": noise}
    return draw_series(MODELS["smooth-turn"], values, samples, 1.0, rng).observed[:, 0]


def errors(rows):
    """RMS relative error of rows of mu, sigma and lambda."""
    rms = np.sqrt(np.mean((np.array(rows, ndmin=2) / list(TRUTH.values()) - 1) ** 2, axis=0))
    return " / ".join("–" if math.isnan(x) else f"{100 * x:.2f}" for x in rms)


def scored(estimates):
    return errors([[estimate.values[name] for name in TRUTH] for estimate in estimates])


def coverage(estimates, truth):
    hits = [
        e.intervals[n][0] <= x <= e.intervals[n][1] for e in estimates for n, x in truth.items()
    ]
    return f"{np.mean(hits):.0%}"


def timed(*arguments, **options):
    before = time.process_time()
    estimate = mobility(*arguments, **options)
    return estimate, time.process_time() - before


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def offline(seeds):
    header("Level", "Table 1", "Ours", "Covered", "CPU s", "Noise learned", "Covered", "CPU s")
    for level, noise in enumerate(NOISES):
        known, learned = [], []
        for seed in range(seeds):
            rng = np.random.default_rng([1, level, seed])
            flights = [series(noise, n, rng) for n in rng.integers(1000, 2001, 100)]
            known.append(timed(flights, start=START, noise=noise))
            learned.append(timed(flights, start=START))
        cells = []
        for fits in (known, learned):
            estimates, seconds = zip(*fits, strict=True)
            cells += [scored(estimates), coverage(estimates, TRUTH), f"{np.median(seconds):.2f}"]
        row(level + 1, errors(TABLE_1[level]), *cells)


def online(seeds):
    forms = {
        "Default": {"online": True},
        "No warm-up": {"online": True, "warm_up": 0},
        "1,000 particles": {"online": True, "online_form": "particles", "particles": 1000},
        "Offline": {},
    }
    header("Level", "Table 2", *forms, "Default, noise learned", "Default covered")
    for level, noise in enumerate(NOISES):
        flights = [
            series(noise, 30_000, np.random.default_rng([2, level, s])) for s in range(seeds)
        ]
        fits = [
            [mobility(y, start=START, noise=noise, seed=s, **form) for s, y in enumerate(flights)]
            for form in forms.values()
        ]
        fits.append([mobility(y, start=START, online=True) for y in flights])
        row(level + 1, errors(TABLE_2[level]), *map(scored, fits), coverage(fits[0], TRUTH))


def segment_then_fit(y, noise, penalty):
    """Optimal partitioning by ruptures, then the statistics of the segments."""
    import ruptures

    ends = ruptures.KernelCPD("linear", min_size=1).fit_predict(y / noise, pen=penalty)
    levels = np.array([y[a:b].mean() for a, b in pairwise([0, *ends])])
    scatter = noise**2 * np.mean(1 / np.diff([0, *ends]))  # what the noise adds to the levels'
    sigma = math.sqrt(max(levels.var() - scatter, 0.0))
    return levels.mean(), sigma, -1 / math.log1p(-max(len(ends) - 1, 1) / (len(y) - 1))


def baseline(seeds):
    header("Level", "Ours", "ruptures, BIC", "ruptures, AIC", "ruptures, tuned on the truth")
    for level, noise in enumerate(NOISES):
        flights = [series(noise, 1500, np.random.default_rng([3, level, s])) for s in range(seeds)]
        penalties = [2 * math.log(1500), 4.0, *np.geomspace(1, 8, 22)]
        fits = np.array([[segment_then_fit(y, noise, p) for y in flights] for p in penalties])
        best = np.mean((fits / list(TRUTH.values()) - 1) ** 2, axis=(1, 2)).argmin()
        ours = scored([mobility(y, start=START, noise=noise) for y in flights])
        row(level + 1, ours, errors(fits[0]), errors(fits[1]), errors(fits[best]))


def models(seeds):
    header("Model", "Parameter", "Truth", "Offline, mean ± s.d.", "Covered", "Online, mean ± s.d.")
    for name, truth in OTHERS.items():
        draws = [
            draw_series(MODELS[name], truth, 3000, 1.0, np.random.default_rng([4, seed])).observed
            for seed in range(seeds)
        ]
        batch = [timed(y, model=name) for y in draws]
        recursive = [timed(y, model=name, online=True) for y in draws[: max(seeds // 4, 1)]]
        for parameter, value in truth.items():
            found = ([fit.values[parameter] for fit, _ in fits] for fits in (batch, recursive))
            first, second = (f"{np.mean(x):.3g} ± {np.std(x):.2g}" for x in found)
            covered = coverage([fit for fit, _ in batch], {parameter: value})
            row(name, parameter, f"{value:g}", first, covered, second)
        first, second = (f"{np.median([s for _, s in fits]):.1f}" for fits in (batch, recursive))
        row(name, "CPU s", "", first, "", second)


def flights(seeds):
    if not DATA.is_dir():
        print("the public flight logs are not in ../shared/data")
        return
    forms = {"Offline": {}, "Online": {"online": True}}
    forms["Online, no warm-up"] = {"online": True, "warm_up": 0}
    header("Flight", "Samples", "Period s", "Left out", *forms, "Offline λ range")
    for name in FLIGHTS:
        track, cells = read_track(DATA / name), []
        for form in forms.values():
            try:
                e = mobility(track, **form)
                cells.append(f"{1e3 * e.mu:.3g} / {1e3 * e.sigma:.3g} / {e.mean_duration:.3g}")
            except InputError:
                cells.append("too few samples")
        e = mobility(track)
        span = " to ".join(f"{x:.3g}" for x in e.lambda_range) + "*" * bool(e.doubts)
        row(Path(name).stem, e.samples, f"{e.period:.3g}", f"{e.left_out:.0%}", *cells, span)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (offline, online, baseline, models, flights)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--seeds", type=int, default=2, help="docs/mobility-benchmarks.md uses 20")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    for part in arguments.parts or parts:
        parts[part](arguments.seeds)
