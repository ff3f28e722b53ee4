"""Changepoints and particles beside their peers: ``python -m benchmarks.mobility_peers``."""

import math
import subprocess
import sys

from benchmarks.peers import move_in, race, record

VALUES = {"mu": 0.0, "sigma": 1.0, "noise": 0.6}  # the paper's middle noise level
BLOCK = 64  # samples between the M-steps of online EM


def drawn(mean_run, samples):
    import numpy as np

    from hybrid_estimation import Observations
    from hybrid_estimation.mobility_models.catalogue import MODELS
    from hybrid_estimation.mobility_models.sampling import draw_series

    model, values = "smooth-turn", VALUES | {"lambda": mean_run}
    series = draw_series(MODELS[model], values, samples, 1.0, np.random.default_rng(0))
    return model, values, Observations.from_array(series.observed)


def changepoint(mean_run):
    """We smooth and gather EM statistics; the peer only filters, with runs capped at 4 means."""
    import fast_bocpd
    import numpy as np

    from hybrid_estimation import ConjugateSmoother

    model, values, data = drawn(mean_run, 30_000)
    y, variance = data.values[:, 0], values["noise"] ** 2

    def ours(part=data):
        return ConjugateSmoother(model, part).expect(values, switches=True)

    def peer():
        known_noise = fast_bocpd.GaussianNIG(0.0, variance, 1e6, 1e6 * variance)
        hazard = fast_bocpd.ConstantHazard(-1 / math.expm1(-1 / mean_run))
        return fast_bocpd.BOCPD(known_noise, hazard, max_run_length=4 * mean_run).batch_update(y)

    # At the end of a series, smoothing is filtering.
    filtered = [ours(data[:end]).switch_probability[-1] for end in range(2, 300)]
    agreement = np.corrcoef(filtered, peer()[1:299])[0, 1]
    assert agreement > 0.99, f"the switch probabilities correlate only {agreement:.3f}"
    seconds = race({"ours": ours, "peer": peer})
    return {name: 1e9 * value / len(y) for name, value in seconds.items()}, agreement


def particles(count):
    """Both propagate, weigh and resample at every step; we carry EM statistics too."""
    import numpy as np
    from particles import resampling

    from hybrid_estimation import ParticleFilter

    model, values, data = drawn(5, 320 if count > 10_000 else 2560)
    noise, hazard = values["noise"], -math.expm1(-1 / values["lambda"])

    def ours():
        cloud, totals = ParticleFilter(model, values, count, seed=1, resample_below=1.0), [0.0]
        for row in range(0, len(data), BLOCK):
            cloud.advance(values, data[row : row + BLOCK])
            totals.append(cloud.log_likelihood)
        return np.diff(totals) / BLOCK

    def peer():
        rng, terms = np.random.default_rng(2), []
        x = rng.normal(size=count)
        for y in data.values[:, 0]:
            switched = np.flatnonzero(rng.random(count) < hazard)
            x[switched] = rng.normal(size=len(switched))
            weights = resampling.Weights(lw=-0.5 / noise**2 * (y - x) ** 2)
            terms.append(weights.log_mean)
            x = x[resampling.systematic(weights.W)]
        return np.reshape(terms, (-1, BLOCK)).mean(1) - math.log(noise * math.sqrt(2 * math.pi))

    gap = np.median(np.abs(ours() - peer()))  # a rare level far out makes either filter noisy
    assert gap < 0.02, f"the log-likelihoods differ by {gap:.3f} a sample"
    seconds = race({"ours": ours, "peer": peer})
    return {name: 1e9 * value / len(data) / count for name, value in seconds.items()}, gap


def main():
    print("| Work | Size | Ours ns | Peer ns | Ratio | Check |\n|---|---|---|---|---|---|")
    for work, sizes in ((changepoint, (5, 50)), (particles, (1000, 100_000))):
        ratios = []
        for size in sizes:
            times, check = work(size)
            ratios.append(times["peer"] / times["ours"])
            print(
                f"| {work.__name__} | {size} | {times['ours']:.3g} | {times['peer']:.4g} "
                f"| {ratios[-1]:.1f} | {check:.2g} |"
            )
        record({work.__name__: min(ratios)})


if __name__ == "__main__":
    move_in("fast-bocpd==1.0.0", "numba", "joblib")
    # particles pins numpy below 2, yet runs on it.
    install = [sys.executable, "-m", "pip", "install", "-qq", "--no-deps", "particles==0.4"]
    subprocess.run(install, check=True)
    main()
