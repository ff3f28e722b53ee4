"""The executables: starting, restarting and being stopped."""

import os
import signal
import time
from dataclasses import replace

import pytest

from benchmarks.ros_kills import kill_repeatedly
from benchmarks.ros_rig import command, gone, until
from hybrid_estimation.automaton.aircraft import default_model
from hybrid_estimation.automaton.model_file import save_model
from hybrid_estimation.nodes.graph import Graph
from hybrid_estimation.nodes.qos import LATCHED, WINDOWS
from hybrid_estimation.pipeline.store import ModelStore
from hybrid_estimation.simulation.flights import simulate
from hybrid_estimation_msgs import msg
from hybrid_estimation_msgs.srv import LoadModel, Relearn, Rollback


def stop(process):
    process.terminate()
    assert process.wait(30) == 0, process.output()


def test_nodes_start_in_any_order_and_survive_each_others_restarts(rig, learned):
    simulate("lawnmower", duration=3600.0, fixes_only=True).save(rig.folder / "long.csv")
    (rig.store / "saved").mkdir(parents=True)
    save_model(learned, rig.store / "saved" / "survey.json")
    words = {name: command(name) for name in ("learner", "tracker", "windowing")}
    words["fusion"] = command("fusion", from_player=True)
    rig.start(command("player", log="long.csv", rate=20))
    running = {name: rig.start(words[name]) for name in words}
    posteriors = rig.listen("mode_posterior", msg.ModePosterior)
    assert rig.call("load_model", LoadModel, name="survey.json").success

    def remembered():
        return int(rig.report("learner").facts["points remembered"])

    until(lambda: posteriors and posteriors[-1].model_id == learned.model_id)
    for name in ("fusion", "windowing", "tracker", "learner"):
        points = until(remembered)
        stop(running[name])
        running[name] = rig.start(words[name])
        rig.report(name)
        count = len(posteriors)
        until(lambda count=count: len(posteriors) > count + 5, f"estimates after {name} restarted")
        until(lambda points=points: remembered() > points, f"the flight after {name} restarted")
        assert posteriors[-1].model_id == learned.model_id
    assert rig.call("rollback", Rollback).model_id == "default"
    assert all(process.poll() is None for process in running.values())


def test_the_tracker_resumes_alone_and_a_new_ground_station_adopts_its_model(rig, learned):
    save_model(learned, rig.folder / "model.json")
    first = [
        rig.start(command("tracker")),
        rig.start(command("learner", store="laptop", model="model.json")),
    ]
    until((rig.store / "in_use.json").exists)
    for process in first:
        stop(process)
    rig.graph("tracker")
    rig.graph("learner", store=str(rig.folder / "another laptop"))
    models = rig.listen("model", msg.Model, LATCHED)
    assert until(lambda: models)[0].model_id == learned.model_id


def test_a_ground_station_with_an_older_history_does_not_displace_the_model(rig, learned):
    laptop = ModelStore(rig.folder / "laptop" / "history", limit=4)
    laptop.activate(old := replace(default_model(), forecast_spread=2.0))
    laptop.close()
    save_model(learned, rig.folder / "model.json")
    rig.graph("tracker", model=str(rig.folder / "model.json"))
    rig.graph("learner", store=str(rig.folder / "laptop"), follow_tracker=True)
    models = rig.listen("model", msg.Model, WINDOWS)
    assert until(lambda: models)[0].model_id == learned.model_id
    assert rig.call("rollback", Rollback).model_id == old.model_id
    rig.report("tracker", lambda status: status.facts["model_id"] == old.model_id)


def test_the_last_model_in_use_outlives_a_flight_without_the_learner(rig, learned):
    save_model(replace(default_model(), forecast_spread=2.0), rig.folder / "old.json")
    save_model(learned, rig.folder / "new.json")
    for nodes, name in ((["learner"], "old.json"), (["tracker"], "new.json")):
        with Graph(nodes, {"model": str(rig.folder / name)}):
            pass
    rig.graph("tracker", "learner")
    assert rig.report("learner").facts["model_id"] == learned.model_id
    assert rig.report("tracker").facts["model_id"] == learned.model_id


def test_the_named_model_is_taken_once_in_each_launch(rig, learned):
    (rig.store / "saved").mkdir(parents=True)
    save_model(learned, rig.store / "saved" / "learned.json")
    save_model(named := replace(default_model(), forecast_spread=2.0), rig.folder / "named.json")
    given = {"model": str(rig.folder / "named.json"), "launch_id": "first"}
    with Graph(["tracker", "learner"], given):
        rig.call("load_model", LoadModel, name="learned.json")
        rig.report("tracker", lambda status: status.facts["model_id"] == learned.model_id)
    for launch_id, expected in (("first", learned), ("second", named)):
        for node in ("tracker", "learner"):
            with Graph([node], given | {"launch_id": launch_id}):
                assert rig.report(node).facts["model_id"] == expected.model_id


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_in_mid_fit_leaves_no_orphan(rig, survey, number):
    os.environ.pop("OPENBLAS_NUM_THREADS")
    graph = rig.start(command("graph"))
    rig.fly(survey, "windowing", "learner")
    rig.ask("relearn", Relearn)
    (fitter,) = until(graph.children)
    until(lambda: fitter.environ().get("OPENBLAS_NUM_THREADS") == "1", "one BLAS thread")
    began = time.monotonic()
    if number == signal.SIGINT:
        os.killpg(graph.pid, number)  # as a terminal sends it
    else:
        graph.send_signal(number)
    status = graph.wait(30)
    if number != signal.SIGKILL:
        assert (status, gone(fitter)) == (0, True)
        assert time.monotonic() - began < 5
    until(lambda: gone(fitter))
    assert "Traceback" not in graph.output()
    assert [path.name for path in (rig.store / "history").iterdir()] == ["lock"]


def test_killing_the_learner_never_loses_the_model_or_stops_the_tracker(rig):
    counts = kill_repeatedly(rig, kills=5)
    assert counts["swaps"] > 0
    assert (counts["lost"], counts["damaged"], counts["estimates missed"]) == (0, 0, 0)


def test_a_second_learner_cannot_share_the_store(rig):
    rig.graph("learner")
    second = rig.start(command("learner"))
    assert second.wait() == 2 and "another node is using" in second.output()
