"""From flights, tables and arrays to a mobility estimate, through the API and the command."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from mobility_cases import PAPER, SMOOTH_TURN, observations

import hybrid_estimation as he
from hybrid_estimation.cli.main import main
from hybrid_estimation.errors import InputError, TooLittleDataError
from hybrid_estimation.flight.windows import Windower
from hybrid_estimation.logs.tables.columns import read_columns
from hybrid_estimation.logs.write_table import write_table

TURNS = {"mu": 0.004, "sigma": 0.01, "lambda": 10.0, "noise": 1e-6}


def flight(rate=10, noise=0.0, duration=2400, seed=0, speed=20.0):
    """Bare fixes of a Smooth-Turn flight, and its true curvature."""
    traces = he.mobility_traces(
        he.MobilityEstimate(SMOOTH_TURN, TURNS),
        period=1 / rate,
        duration=duration,
        seed=seed,
        speed=speed,
    )
    c = traces.columns
    position = np.column_stack([c["x"], c["y"]])
    position += noise * np.random.default_rng(seed).normal(size=position.shape)
    return he.Track.from_arrays(c["t"], position), c["true_curvature"]


def with_velocity(track):
    return replace(track, velocity=np.gradient(track.position, track.t, axis=0))


def assert_turns(estimate):
    assert estimate.mu == pytest.approx(TURNS["mu"], abs=0.002)
    assert estimate.sigma == pytest.approx(TURNS["sigma"], rel=0.15)
    assert estimate.mean_duration == pytest.approx(TURNS["lambda"], rel=0.3)


def live(track, **settings):
    windower, online = Windower(), he.OnlineMobility(**settings)
    for window in [w for point in track.points() for w in windower.add(point)] + windower.flush():
        online.add(window)
    return online


@pytest.mark.parametrize(("rate", "noise"), [(10, 0.0), (10, 0.01), (10, 1.0), (2, 2.0)])
def test_bare_fixes_give_the_model_whatever_their_noise(rate, noise):
    assert_turns(he.mobility(flight(rate, noise)[0]))


def test_the_fused_turn_rate_is_preferred_and_left_is_positive():
    track, curvature = flight(noise=5.0, duration=300)
    fused = replace(track, velocity=with_velocity(flight(duration=300)[0]).velocity)
    columns = he.mobility(replace(fused, turn_rate=20 * curvature)).columns
    assert columns["curvature"] == pytest.approx(curvature[::10], rel=1e-3)
    from_velocity = he.mobility(fused).columns
    truth = curvature[np.rint(from_velocity["t"] * 10).astype(int)]
    assert np.median(np.abs(from_velocity["curvature"] - truth)) < 1e-5


def test_taxiing_is_left_out_and_its_share_reported():
    track, _ = flight(rate=5, speed=60.0)
    t = np.arange(3000) / 5
    course = 3 * np.sin(t / 5)
    path = np.cumsum(1.2 * np.column_stack([np.cos(course), np.sin(course)]), axis=0)  # 6 m/s
    taxi = he.Track.from_arrays(t - 600, path - path[-1] + track.position[0, :2])
    whole = with_velocity(he.Track.joined([taxi, track]))
    for estimate in (he.mobility(whole), live(whole).estimate()):
        assert_turns(estimate)
        assert estimate.left_out == pytest.approx(0.2, abs=0.02)
        assert estimate.speed == pytest.approx(60, rel=0.02)
    assert he.mobility(whole, min_speed=2).sigma > 2 * TURNS["sigma"]


def test_windows_give_what_the_whole_log_gives():
    track = with_velocity(flight(rate=5, noise=0.01)[0])
    whole, windowed = he.mobility(track, online=True), live(track).estimate()
    assert windowed.samples == whole.samples
    assert windowed.values == pytest.approx(whole.values, rel=1e-4)
    overlapping = he.OnlineMobility()
    assert overlapping.estimate() is None
    for row in range(0, len(track), 100):
        overlapping.add(track[row : row + 150])
    assert overlapping.estimate().values == pytest.approx(whole.values, rel=1e-4)


def test_the_estimate_carries_over_to_a_flight_whose_clock_starts_again():
    online = he.OnlineMobility()
    for seed in range(4):
        track = flight(duration=600, noise=0.005, seed=seed)[0]
        for row in range(0, len(track), 100):
            online.add(track[row : row + 100])
    assert online.estimate().samples == pytest.approx(2400, abs=8)
    assert_turns(online.estimate())


def test_a_straight_start_gives_no_estimate_and_does_no_harm():
    online, t = he.OnlineMobility(), np.arange(-10_100, 0) / 10
    online.add(
        he.Track.from_arrays(t, np.column_stack([20 * t, 0 * t]), np.tile([20, 0], (len(t), 1)))
    )
    assert online.estimate() is None
    online.add(replace(with_velocity(flight(noise=0.005)[0]), segment=np.ones(24_001, np.int64)))
    assert_turns(online.estimate())


@pytest.fixture(scope="module")
def curvature():
    return observations(SMOOTH_TURN, PAPER, [2000]).values[:, 0]


def test_arrays_tables_and_files_agree(curvature, tmp_path):
    expected, halves = he.mobility(curvature.reshape(2, -1)).values, np.repeat([0, 1], 1000)
    t = np.tile(np.arange(1000.0), 2)
    write_table(tmp_path / "restart.csv", {"Time (s)": t, "Curvature [1/m]": curvature})
    mixed = np.argsort(t, kind="stable")
    columns = {"trajectory": halves[mixed], "t": t[mixed], "curvature": curvature[mixed]}
    write_table(tmp_path / "interleaved.csv", columns)
    names = np.where(columns["trajectory"] == halves[0], "alpha", "bravo")
    staggered = columns | {"trajectory": names, "t": columns["t"] + 0.5 * (names == "bravo")}
    write_table(tmp_path / "named.csv", staggered)
    for source in (
        [curvature[:1000], curvature[1000:].tolist()],
        np.insert(curvature, 1000, np.nan),
        {"trajectory": halves, "curvature": curvature},
        tmp_path / "restart.csv",
        str(tmp_path / "interleaved.csv"),
        tmp_path / "named.csv",
        staggered,
    ):
        assert he.mobility(source).values == pytest.approx(expected, rel=1e-6)


def test_lambda_is_in_seconds(curvature):
    by_sample = he.mobility(curvature).mean_duration
    assert he.mobility(curvature, period=0.5).mean_duration == pytest.approx(by_sample / 2)
    table = {"t": 0.1 * np.arange(2000), "curvature": curvature}
    assert he.mobility(table).mean_duration == pytest.approx(by_sample / 10)
    assert he.mobility(table, period=0.2).samples == 1000


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ([], {}, "over 20 samples"),
        (np.arange(10.0), {}, "over 20 samples"),
        (np.ones(100), {}, "curvature never changes"),
        (np.ones(100), {"online": True}, "curvature never changes"),
        (np.full(100, np.inf), {}, "below 1e"),
        ({"bend": [1, 2]}, {}, "has the columns curvature"),
        (3, {}, "expected logs"),
        (None, {"start": {"tau": 1}}, "no parameter 'tau'"),
        (None, {"start": {"sigma": -1}}, "sigma must lie between"),
        (None, {"bounds": {"lambda": (9, 2)}}, "low then high"),
        (None, {"model": "levy"}, "unknown mobility model"),
        (None, {"partcles": 5}, "did you mean 'particles'"),
    ],
)
def test_bad_input_names_its_cause(curvature, source, options, message):
    with pytest.raises(InputError, match=message):
        he.mobility(curvature if source is None else source, **options)


def test_a_slow_vehicle_is_told_about_min_speed():
    track = flight(speed=1.0, duration=300)[0]
    with pytest.raises(TooLittleDataError, match="slower than min_speed, 2 m/s"):
        he.mobility(track)
    assert he.mobility(track, min_speed=0.2).samples > 290


def test_the_command_prints_saves_and_restarts(curvature, tmp_path, capsys):
    log, fit, switches = (str(tmp_path / name) for name in ("c.csv", "fit.json", "switches.csv"))
    write_table(log, {"curvature": curvature})
    assert (
        main(["mobility", log, "--json", "--noise", "3e-4", "-o", fit, "--switches", switches]) == 0
    )
    offline = json.loads(capsys.readouterr().out)
    for name in ("mu", "sigma", "lambda"):
        assert abs(offline[name] - PAPER[name]) < 4 * offline[f"{name}_se"]
    assert (offline["noise"], offline["noise_se"]) == (3e-4, 0)
    assert offline["lambda_range"][0] < offline["lambda"] < offline["lambda_range"][1]
    rate = read_columns(switches, ["p_switch"])["p_switch"].mean()
    assert rate == pytest.approx(1 - np.exp(-1 / offline["lambda"]), rel=0.01)
    options = ["--online", "--json", "--start-from", fit, "--bound", "lambda=:4"]
    assert main(["mobility", log, *options]) == 0
    online = json.loads(capsys.readouterr().out)
    assert online.keys() == offline.keys()
    assert 3.8 < online["lambda"] <= 4


def test_the_manuals_own_model_recovers_its_parameters():
    manual = (Path(__file__).parents[2] / "docs" / "mobility.md").read_text(encoding="utf-8")
    names = {}
    exec(manual.split("## Adding a model")[1].split("```python")[1].split("```")[0], names)
    for name, value in names["truth"].items():
        assert abs(names["fit"].values[name] - value) < 4 * names["fit"].errors[name]


def test_a_hand_flown_plane_gets_a_range(data):
    estimate = he.mobility(data / "bags" / "x8_mavros")
    low, high = estimate.lambda_range
    assert estimate.describe().startswith("Manoeuvres last")
    assert 1 < low < high / 2
    assert 0.02 < estimate.sigma < 0.08  # turns of 12 to 50 m
    assert estimate.left_out == pytest.approx(1 - 320 / 613, abs=0.03)  # airborne for 320 s


def test_an_airliners_taxiing_does_not_set_sigma(data):
    assert he.mobility(data / "tracks" / "adsb_circuits_munich.csv").sigma < 1 / 500
