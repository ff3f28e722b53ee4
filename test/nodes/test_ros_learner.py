"""Relearning, vetting and the store, through their services."""

import os
from dataclasses import replace

import numpy as np
import psutil
import pytest
from action_msgs.msg import GoalStatus
from nav_msgs.msg import Odometry
from rclpy.action import ActionClient
from std_srvs.srv import SetBool

from benchmarks.ros_rig import until
from hybrid_estimation.automaton.aircraft import default_model
from hybrid_estimation.automaton.model_file import load_model, save_model, to_json
from hybrid_estimation.logs.write_table import write_table
from hybrid_estimation.nodes.messages import course_state, model_message, window_message
from hybrid_estimation.nodes.qos import LATCHED, WINDOWS
from hybrid_estimation.pipeline.mobility import mobility
from hybrid_estimation_msgs import msg
from hybrid_estimation_msgs.action import Learn
from hybrid_estimation_msgs.srv import FitMobility, LoadModel, Relearn, Rollback, SaveModel

NODES = ("tracker", "windowing", "learner")
QUICK = {"modes": 3, "features": "linear"}


def in_use(rig):
    models = rig.listen("model_in_use", msg.Model, LATCHED)
    until(lambda: models)
    return lambda: models[-1].model_id


def fitters():
    return [child for child in psutil.Process().children() if child.status() != "zombie"]


def start_goal(rig, feedback, **fields):
    client = ActionClient(rig.node, Learn, "learn")
    until(client.server_is_ready)
    accepted = client.send_goal_async(Learn.Goal(**fields), lambda m: feedback.append(m.feedback))
    until(accepted.done)
    return accepted.result()


def outcome(goal):
    result = goal.get_result_async()
    until(result.done)
    return result.result().status, result.result().result


def test_a_relearn_swaps_without_a_jump_and_rolls_back(rig, survey):
    rig.graph(*NODES, **QUICK)
    model_id, states = in_use(rig), rig.listen("estimate", Odometry)
    assert "no flight" in rig.call("relearn", Relearn).message
    rig.fly(survey[:-20], *NODES)
    assert model_id() == "default"

    first = rig.ask("relearn", Relearn)
    (fitter,) = until(fitters)
    second = rig.call("relearn", Relearn)
    assert not first.done()
    assert not second.success and "already running" in second.message
    until(lambda: fitter.nice() > os.nice(0) or os.nice(0) == 19)
    until(first.done)
    assert first.result().success, first.result().message
    until(lambda: model_id() == first.result().model_id)

    rig.fly(survey[-20:], *NODES)
    until(lambda: len(states) == len(survey))
    before, after = (np.array(course_state(state)) for state in states[-21:-19])
    expected = before[:2] + before[2:] * np.diff(survey.t)[-20]
    assert np.hypot(*(after[:2] - expected)) < 5  # the fixes scatter by 3 m

    assert rig.call("rollback", Rollback).model_id == "default"
    until(lambda: model_id() == "default")
    assert not rig.call("rollback", Rollback).success


def test_a_worse_fit_leaves_the_active_model_alone(rig, survey, learned):
    save_model(learned, rig.folder / "good.json")
    rig.graph(*NODES, model=str(rig.folder / "good.json"), modes=3, guards=False)
    rig.fly(survey, *NODES)
    reply = rig.call("relearn", Relearn)
    assert not reply.success and "the active model stays" in reply.message
    assert reply.model_id == in_use(rig)() == learned.model_id


def test_the_action_learns_from_named_logs_with_progress_and_cancel(rig, survey):
    (rig.store / "logs").mkdir(parents=True)
    columns = {"t": survey.t, "x": survey.position[:, 0], "y": survey.position[:, 1]}
    write_table(rig.store / "logs" / "survey.csv", columns)
    rig.graph("learner", **QUICK)

    goal = start_goal(rig, [], logs=["survey.csv"])
    until(fitters)
    goal.cancel_goal_async()
    status, result = outcome(goal)
    assert (status, result.model_id, fitters()) == (GoalStatus.STATUS_CANCELED, "default", [])

    feedback = []
    status, result = outcome(start_goal(rig, feedback, logs=["survey.csv"]))
    assert status == GoalStatus.STATUS_SUCCEEDED, result.message
    shares = [report.progress for report in feedback]
    assert len(set(shares)) > 2 and shares == sorted(shares)
    provenance = load_model(rig.store / "history" / "00000001.json").provenance
    assert provenance["vetting"]["gain"] > 0

    status, result = outcome(start_goal(rig, [], logs=["absent.csv"]))
    assert status == GoalStatus.STATUS_ABORTED and "absent.csv" in result.message


def test_logs_are_read_with_the_settings_of_fusion(rig, hop):
    (rig.store / "logs").mkdir(parents=True)
    hop.save(rig.store / "logs" / "hop")
    rig.graph("learner", "online_learner", sensor_namespace="rover", fix_topic="fix")
    for service, kind in (("relearn", Relearn), ("fit_mobility", FitMobility)):
        assert "fix_topic /rover/fix has no" in rig.call(service, kind, logs=["hop"]).message


def test_a_fit_that_overruns_is_stopped(rig, survey):
    rig.graph("windowing", "learner", fit_timeout=0.1)
    rig.fly(survey, "windowing", "learner")
    assert "stopped after 0.1 s" in rig.call("relearn", Relearn).message


def test_services_keep_to_their_folders_and_overwrite_only_when_told(rig, learned):
    saved, outside = rig.store / "saved", rig.folder / "outside.json"
    saved.mkdir(parents=True)
    save_model(learned, outside)
    save_model(learned, saved / "survey.json")
    (saved / "link.json").symlink_to(outside)
    rig.graph("learner")
    for name in ("../../../outside.json", str(outside), "link.json", "."):
        for reply in (
            rig.call("load_model", LoadModel, name=name),
            rig.call("save_model", SaveModel, name=name, overwrite=True),
        ):
            assert not reply.success and "not inside" in reply.message
    assert "not inside" in rig.call("relearn", Relearn, logs=[str(outside)]).message
    assert not rig.call("save_model", SaveModel, name="survey.json").success
    assert load_model(saved / "survey.json") == load_model(outside) == learned
    assert rig.call("load_model", LoadModel, name="survey.json").model_id == learned.model_id
    assert rig.call("save_model", SaveModel).success
    assert load_model(saved / f"{learned.model_id}.json") == learned
    rig.call("rollback", Rollback)
    assert rig.call("save_model", SaveModel, name="survey.json", overwrite=True).success
    assert load_model(saved / "survey.json") == default_model()


def test_malformed_models_and_windows_are_refused(rig, survey, learned):
    (rig.store / "saved").mkdir(parents=True)
    save_model(learned, rig.folder / "good.json")
    rig.graph("tracker", "learner", model=str(rig.folder / "good.json"))
    text = to_json(learned)
    texts = [
        text[:-99],
        text.replace('"dof": ', '"dof": -'),
        text.replace('"provenance": {', '"provenance": {"big": 1e999,'),
    ]
    rival = rig.publisher("model", msg.Model, WINDOWS)
    for k, text in enumerate(texts, start=1):
        (rig.store / "saved" / "bad.json").write_text(text)
        reply = rig.call("load_model", LoadModel, name="bad.json")
        assert (reply.success, reply.model_id) == (False, learned.model_id)
        rival.publish(msg.Model(json=text))
        rig.report("tracker", lambda s, k=k: s.facts.get("dropped: malformed model") == str(k))
    ragged = window_message(survey[:10], "map")
    ragged.position.pop()
    windows = rig.publisher("window", msg.TrajectoryWindow, WINDOWS)
    windows.publish(ragged)
    windows.publish(msg.TrajectoryWindow())
    status = rig.report("learner", lambda s: "dropped: window without rising stamps" in s.facts)
    assert status.facts["points remembered"] == "0"
    status = rig.report("tracker")
    assert "refused" in status.message and status.facts["model_id"] == learned.model_id


def test_periodic_relearning_is_vetted_and_memory_is_bounded(rig, survey):
    rig.graph(*NODES, relearn_period=300, flight_points=600, **QUICK)
    model_id = in_use(rig)
    rig.fly(survey, *NODES)
    until(lambda: model_id() != "default")
    facts = rig.report("learner", lambda status: "held-out" in status.facts["last outcome"]).facts
    assert facts["points remembered"] == "600"


@pytest.mark.parametrize("better", [True, False])
def test_a_candidate_is_judged_on_the_flight_after_it(rig, survey, learned, better):
    blurred = replace(default_model().partner.noise, position=30.0)
    poor = replace(learned, partner=replace(learned.partner, noise=blurred), automaton=None)
    active, candidate = (poor, learned) if better else (learned, poor)
    save_model(active, rig.folder / "active.json")
    graph = rig.graph(*NODES, accept_candidates=True, model=str(rig.folder / "active.json"))
    rig.fly(survey[:300], *NODES)
    rig.call("windowing/flush")
    offer = model_message(candidate, survey.stamps[299])
    rig.publisher("candidate", msg.Model, LATCHED).publish(offer)
    until(lambda: graph.nodes["learner"].trial)
    rig.fly(survey[300:500], *NODES)
    facts = rig.report("learner", lambda status: "held-out" in status.facts["last outcome"]).facts
    assert facts["model_id"] == learned.model_id
    assert 120 <= int(facts["last outcome"].split(" held-out")[0].split()[-1]) <= 200


def test_the_online_learner_estimates_freezes_resets_and_fits(rig, survey):
    nodes = ("windowing", "online_learner")
    rig.graph(*nodes)
    estimates = rig.listen("mobility", msg.MobilityEstimate, WINDOWS)
    rig.fly(survey, *nodes)
    rig.call("windowing/flush")
    fitted, offline = rig.call("fit_mobility", FitMobility), mobility([survey])
    assert fitted.success, fitted.message
    assert fitted.estimate.sigma == pytest.approx(offline.sigma)
    assert fitted.estimate.mean_duration == pytest.approx(offline.mean_duration)
    assert fitted.estimate.duration_high == pytest.approx(offline.lambda_range[1])
    assert estimates[-1].sigma == pytest.approx(offline.sigma, rel=0.3)

    rig.call("online_learner/freeze", SetBool, data=True)
    count, later = len(estimates), replace(survey, stamps=survey.stamps + 10**13)
    rig.fly(later[:200], *nodes)
    rig.call("windowing/flush")
    rig.call("online_learner/freeze", SetBool, data=False)
    assert len(estimates) == count
    assert rig.call("online_learner/reset").success
    rig.fly(later[200:500], *nodes)
    until(lambda: len(estimates) > count)
    assert estimates[-1].samples < estimates[count - 1].samples


def test_online_candidates_reach_the_tracker_once_vetted(rig, survey):
    nodes = (*NODES, "online_learner")
    graph = rig.graph(*nodes, accept_candidates=True, trial=30, **QUICK)
    learner, online = graph.nodes["learner"], graph.nodes["online_learner"]
    model_id = in_use(rig)
    until(lambda: rig.node.count_subscribers("/hybrid_estimation/candidate"))
    for start in range(0, len(survey), 150):
        if model_id() == "default":
            rig.fly(survey[start : start + 150], *nodes)
            until(lambda: not (online.update or learner.job))
    until(lambda: model_id() != "default")
    assert load_model(rig.store / "history" / "00000001.json").provenance["vetting"]["gain"] > 0
