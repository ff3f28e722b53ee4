"""Logs through the whole graph."""

import os
import signal
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.ros_rig import executable, until
from hybrid_estimation.automaton.model_file import load_model, save_model
from hybrid_estimation.flight.samples import LOG_FIELDS, Odometry, SensorLog
from hybrid_estimation.logs.tables.columns import read_columns
from hybrid_estimation.nodes.graph import Graph
from hybrid_estimation.nodes.messages import read_window
from hybrid_estimation.nodes.qos import WINDOWS
from hybrid_estimation.nodes.transcripts import Transcript
from hybrid_estimation.pipeline.tracking import track
from hybrid_estimation.settings.graph import GRAPH
from hybrid_estimation.simulation.flights import simulate
from hybrid_estimation_msgs import msg

STATE = ("t", "x", "y", "vx", "vy")
YEARS = 50 * 365 * 86400 * 10**9


def play(rig, *logs, **settings):
    """The tracker's columns. The graph is left running."""
    graph = Graph((*GRAPH, "observer", "player"), {"from_player": True, "rate": 0, **settings})
    transcript = Transcript(graph)
    rig.enter_context(graph)
    for log in logs:
        graph.nodes["player"].play(log)
    return transcript.columns


def assert_same(live, offline):
    for name in STATE:
        np.testing.assert_allclose(live[name], offline[name], rtol=0, atol=1e-6, err_msg=name)


def restamped(log, change):
    batches = {name: getattr(log, name) for name in LOG_FIELDS.values() if getattr(log, name)}
    return replace(log, **{k: replace(b, stamps=change(b.stamps)) for k, b in batches.items()})


def as_odometry(flight):
    truth = flight.truth_at(flight.log.imu.stamps)
    resets = (truth.t > 20).astype(np.int64)
    columns = truth.stamps, truth.position, truth.velocity, truth.attitude, resets
    return SensorLog("odometry", odometry=Odometry(*columns, flight.origin))


@pytest.mark.parametrize("kind", ["sensors", "bare x and y", "odometry"])
def test_the_graph_agrees_with_the_offline_command(rig, hop, learned, kind):
    log = {
        "sensors": hop.log,
        "bare x and y": simulate("circuit", duration=200.0, fixes_only=True, geodetic=False).log,
        "odometry": as_odometry(hop),
    }[kind]
    save_model(learned, rig.folder / "model.json")
    live = play(rig, log, model=str(rig.folder / "model.json"))
    offline = track(log, learned).columns
    assert_same(live, offline)
    assert list(live["mode"]) == list(offline["mode"])
    assert set(live["model_id"]) == {learned.model_id}


def test_the_replay_command_agrees_with_track_on_a_real_flight(rig, data):
    bag = data / "bags" / "x8_mavros"
    words = [executable("hybrid-estimation"), "replay", bag, "--rate", "0", "-o", "live.csv"]
    process = rig.start(words)
    assert process.wait() == 0, process.output()
    live, offline = read_columns(rig.folder / "live.csv", STATE), track(bag).columns
    assert_same(live, offline)
    assert not rig.store.exists()


def test_ctrl_c_ends_a_replay_with_its_results_so_far(rig):
    simulate("circuit", fixes_only=True).save(rig.folder / "laps.csv")
    process = rig.start([executable("hybrid-estimation"), "replay", "laps.csv", "--loop"])
    until(lambda: " s  straight" in process.output())
    assert f"ROS_DOMAIN_ID={os.environ['ROS_DOMAIN_ID']} " in process.output()
    process.send_signal(signal.SIGINT)
    assert process.wait(30) == 0
    assert "estimates: " in process.output() and "Traceback" not in process.output()


def test_a_loop_repeats_its_estimates_and_is_not_learned_twice(rig, hop):
    graph = Graph((*GRAPH, "observer", "player"), {"from_player": True, "rate": 0, "loop": True})
    transcript = Transcript(graph)
    player, n = graph.nodes["player"], len(hop.log.fixes.stamps)

    def stop_after_two_passes(_):
        player.settings["loop"] = len(transcript.columns["t"]) <= n

    rig.enter_context(graph)
    player.play(hop.log, stop_after_two_passes)
    columns = transcript.columns
    assert len(columns["t"]) == 2 * n
    first, second = (
        {k: v[half] for k, v in columns.items()} for half in np.split(np.arange(2 * n), 2)
    )
    assert_same(second, first)
    facts = rig.report("learner").facts
    assert int(facts["points remembered"]) == int(facts["dropped: repeated point"]) == n
    windows = rig.listen("window", msg.TrajectoryWindow, WINDOWS)
    until(lambda: sum(len(window.stamps) for window in windows) == 2 * n)
    assert all(np.all(np.diff(read_window(window).stamps) > 0) for window in windows)


def test_a_jump_from_boot_time_to_utc_starts_a_segment(rig, hop):
    log = restamped(hop.log, lambda stamps: stamps + YEARS * (stamps > 20e9))
    live = play(rig, log)
    assert_same(live, track(log).columns)
    assert len(live["t"]) >= len(log.fixes.stamps) - 1
    windows = rig.listen("window", msg.TrajectoryWindow, WINDOWS)
    until(lambda: sum(len(window.stamps) for window in windows) == len(live["t"]))
    assert max(window.stamps[-1] - window.stamps[0] for window in windows) < 20e9
    assert len({window.segment for window in windows}) == 2


def test_one_wild_stamp_costs_one_sample(rig, hop):
    log = restamped(hop.log, lambda s: np.where(np.arange(len(s)) == len(s) // 2, s + YEARS, s))
    live, clean = play(rig, log), track(hop.log).columns
    assert len(live["t"]) == len(clean["t"]) - 1
    assert np.hypot(live["x"][-1] - clean["x"][-1], live["y"][-1] - clean["y"][-1]) < 0.5
    assert int(rig.report("fusion").facts["dropped: stray stamp"]) <= 5  # one for each sensor


def test_the_demo_swaps_in_a_better_model_and_draws_it(rig):
    simulate("lawnmower", legs=20, fixes_only=True, seed=5).save(rig.folder / "survey.csv")
    process = rig.start([executable("hybrid-estimation"), "demo", "survey.csv"])
    assert process.wait() == 0, process.output()
    rows = [line.split() for line in process.output().splitlines() if line.startswith("after,")]
    swapped, unswapped = (float(row[-2]) for row in rows)
    assert swapped < 0.8 * unswapped
    (model,) = (rig.folder / "demo").glob("*.json")
    assert load_model(model).automaton
    assert (rig.folder / "demo" / "demo.png").read_bytes().startswith(b"\x89PNG")
