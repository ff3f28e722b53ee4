"""Trajectories from mobility models: their geometry, their files, and the way back to the model."""

import re

import numpy as np
import pytest

import hybrid_estimation as he
from hybrid_estimation.cli.main import main
from hybrid_estimation.mobility_models.catalogue import MODELS

VALUES = {
    "smooth-turn": {"mu": 0.002, "sigma": 0.01, "lambda": 8.0, "noise": 0.002},
    "random-direction": {
        "east_pull": 0.0, "north_pull": 0.0, "speed": 15.0, "speed_spread": 0.2, "lambda": 8.0,
        "noise": 3.0,
    },
    "semi-random-circular": {
        "radius": 80.0, "radius_spread": 0.3, "speed": 20.0, "speed_spread": 0.1, "jitter": 0.05,
        "radius_noise": 6.0, "speed_noise": 1.0,
    },
}  # fmt: skip


def estimate(name):
    return he.MobilityEstimate(MODELS[name], VALUES[name])


def test_smooth_turn_flies_arcs_of_the_drawn_curvature_at_constant_speed():
    c = he.mobility_traces(estimate("smooth-turn"), period=0.01, duration=100, speed=30).columns
    steps = np.diff(c["x"] + 1j * c["y"])
    assert np.abs(steps) == pytest.approx(0.3, rel=1e-4)
    held = ~c["true_switch"][1:-1]
    turned = np.angle(steps[1:] / steps[:-1])[held] / 0.3
    assert turned == pytest.approx(c["true_curvature"][1:-1][held], abs=1e-8)


def test_circles_share_a_centre_and_nothing_jumps():
    c = he.mobility_traces(estimate("semi-random-circular"), area=0, period=0.2).columns
    circling = np.isfinite(c["true_radius"])
    assert 0.9 < circling.mean() < 1
    assert np.hypot(c["x"], c["y"])[circling] == pytest.approx(c["true_radius"][circling])
    assert (
        np.hypot(np.diff(c["x"]), np.diff(c["y"])).max() <= 0.2 * np.nanmax(c["true_speed"]) + 1e-9
    )


@pytest.mark.parametrize("name", VALUES)
def test_a_saved_trace_gives_its_model_back(name, tmp_path):
    fit, trace = tmp_path / "fit.json", tmp_path / "trace.csv"
    fit.write_text(estimate(name).to_json())
    assert main(["simulate", "mobility", f"--fit={fit}", "--trajectories=2", f"-o{trace}"]) == 0
    found = he.mobility(trace, model=name, starts=1)
    for parameter, value in VALUES[name].items():
        assert abs(found.values[parameter] - value) < 4 * found.errors[parameter], parameter


@pytest.mark.parametrize("name", ["random-direction", "semi-random-circular"])
def test_the_flown_path_gives_the_model_back(name):
    c = he.mobility_traces(estimate(name), period=0.2, duration=1200).columns
    position = np.column_stack([c["x"], c["y"]])
    velocity = np.diff(position, axis=0) / 0.2
    rng = np.random.default_rng(0)
    track = he.Track.from_arrays(
        c["t"][1:], rng.normal(position[1:], 4.0), rng.normal(velocity, 1.5)
    )
    found = he.mobility(track, model=name, starts=1)
    for parameter, value in VALUES[name].items():
        if "noise" not in parameter:
            assert abs(found.values[parameter] - value) < 4 * found.errors[parameter], parameter


def test_ns2_moves_arrive_at_the_tables_rows_on_time(tmp_path):
    traces = he.mobility_traces(estimate("random-direction"), trajectories=3, duration=50)
    traces.save(tmp_path / "trace.tcl")
    text = (tmp_path / "trace.tcl").read_text()
    for node, c in enumerate(traces):
        start = re.findall(rf"^\$node_\({node}\) set [XYZ]_ (\S+)$", text, re.M)
        moves = re.findall(
            rf'^\$ns_ at (\S+) "\$node_\({node}\) setdest (\S+) (\S+) (\S+)"$', text, re.M
        )
        t, x, y, speed = np.array(moves, float).T
        path = np.array([complex(float(start[0]), float(start[1])), *(x + 1j * y)])
        assert path == pytest.approx(c["x"] + 1j * c["y"], abs=1e-3)
        assert t + np.abs(np.diff(path)) / speed == pytest.approx(c["t"][1:], abs=1e-5)
        assert float(start[2]) == 100


def test_more_trajectories_leave_the_first_ones_as_they_were():
    few, many = (list(he.mobility_traces(trajectories=n, duration=20, seed=3)) for n in (2, 5))
    assert few[1]["x"].tolist() == many[1]["x"].tolist() != many[2]["x"].tolist()


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ('{"mu": 0, "sigma": 1}', [], "needs a value for lambda, noise"),
        ('{"mu": 0, "sigma": "1", "lambda": 1, "noise": 1}', [], "sigma must lie"),
        ('{"format": "other"}', [], "holds something else"),
        ("t,x,y", [], "is not a mobility model"),
        (estimate("smooth-turn").to_json(), ["--trajectories=1000000"], "the limit is"),
        (estimate("smooth-turn").to_json(), ["-o", "trace.xlsx"], "names no trace format"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_bad_requests_name_their_cause(content, options, message, tmp_path, capsys):
    (tmp_path / "fit.json").write_text(content)
    assert main(["simulate", "mobility", "--fit", str(tmp_path / "fit.json"), *options]) == 2
    assert message in capsys.readouterr().err
