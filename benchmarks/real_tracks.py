"""Real flights: learn on the first 60% of the time, and forecast the rest."""

import sys
from pathlib import Path

from benchmarks import aircraft_scoring  # noqa: F401  # isort: skip  (limits BLAS threads first)

import numpy as np

import hybrid_estimation as he
from benchmarks import yardstick
from hybrid_estimation.flight.windows import airborne_stretches
from hybrid_estimation.tracking.estimates import REGION_90
from hybrid_estimation.tracking.scoring import outcomes

TRACKS = Path(__file__).resolve().parents[2] / "shared" / "data" / "tracks"
HORIZONS = {  # s; the first five fly a pattern
    "adsb_survey_fontainebleau": 90,
    "adsb_survey_liguria": 50,
    "adsb_survey_mecsek": 60,
    "adsb_racetrack_refuelling": 180,
    "adsb_loiter_vasaloppet": 70,
    "adsb_circuits_munich": 50,
    "soaring_napret": 10,
    "quad_ovals": 5,
}


def score(track, horizon):
    """Our RMS forecast error, the yardstick's, and the share of outcomes in our 90% region."""
    t, xy = track.t - track.t[0], np.ascontiguousarray(track.position[:, :2])
    early = t <= 0.6 * t[-1]
    forecasts = he.track(
        track, he.learn(airborne_stretches(track[early])), horizon=horizon
    ).forecasts
    theirs = yardstick.track(yardstick.fit(t[early], xy[early], horizon), t, xy, horizon)[1]
    truth = outcomes(he.Track.from_arrays(t, xy), horizon)
    scored = ~early & np.isfinite(truth[:, 0])
    misses = [
        np.sqrt(np.mean(np.sum((ahead[:, :2] - truth)[scored] ** 2, 1)))
        for ahead in (forecasts.positions, theirs)
    ]
    return *misses, np.mean(forecasts.distances(truth)[scored] < REGION_90)


if __name__ == "__main__":
    if not TRACKS.is_dir():
        print("Skipped: the public tracks are not in ../shared/data")
        sys.exit()
    print(
        f"{'':28}{'horizon s':>10}{'ours m':>9}{'yardstick m':>13}{'ratio':>7}{'in 90% region':>15}"
    )
    ratios = []
    for name, horizon in HORIZONS.items():
        ours, theirs, coverage = score(he.read_track(TRACKS / f"{name}.csv"), horizon)
        ratios.append(ours / theirs)
        print(f"{name:28}{horizon:10}{ours:9.1f}{theirs:13.1f}{ratios[-1]:7.2f}{coverage:15.0%}")
    print(f"Mean ratio over the five patterned tracks: {np.mean(ratios[:5]):.3f}")
