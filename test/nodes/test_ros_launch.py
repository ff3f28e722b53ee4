"""The launch files, under ROS's own command line."""

import configparser
import importlib.util
import re
import shlex
import shutil
import signal
from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from ament_index_python.packages import get_packages_with_prefixes

from benchmarks.ros_rig import gone, until
from benchmarks.ros_vehicles import FIX, ardupilot, ardupilot_estimates, fly, mavros, px4
from hybrid_estimation.automaton.aircraft import default_model
from hybrid_estimation.automaton.model_file import load_model, save_model
from hybrid_estimation.logs.write_table import write_table
from hybrid_estimation.nodes.messages import stamp_of, xyz
from hybrid_estimation.nodes.qos import LATCHED
from hybrid_estimation.simulation.flights import simulate
from hybrid_estimation_msgs import msg
from hybrid_estimation_msgs.srv import LoadModel, Relearn

ROOT = Path(__file__).parents[2]
MANUAL = [
    shlex.split(line, comments=True)
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    for line in re.findall("^ros2 .*(?:hybrid_estimation|/diagnostics).*", page.read_text(), re.M)
]
pytestmark = pytest.mark.skipif(
    not importlib.util.find_spec("launch_ros"), reason="launch_ros is not installed"
)


def launch(rig, name, **arguments):
    given = [f"{key}:={value}" for key, value in arguments.items()]
    return rig.start(["ros2", "launch", "hybrid_estimation", f"{name}.launch.py", *given])


def stop(process, number=signal.SIGINT):
    family = process.children(recursive=True)
    process.send_signal(number)
    assert process.wait(30) == 0
    assert not re.search("Traceback|has died|escalating", process.output()), process.output()
    assert not any(member.is_running() for member in family)


def message_counts(bag):
    summary = yaml.safe_load((bag / "metadata.yaml").read_text())["rosbag2_bagfile_information"]
    topics = summary["topics_with_message_count"]
    return {topic["topic_metadata"]["name"]: topic["message_count"] for topic in topics}


@pytest.mark.parametrize("name", ["onboard", "replay", "ground_station", "demo"])
def test_every_argument_is_described(rig, name):
    process = rig.start(["ros2", "launch", "-s", "hybrid_estimation", f"{name}.launch.py"])
    assert process.wait() == 0
    assert "'rviz':" in process.output() and "no description" not in process.output()


@pytest.mark.parametrize(
    ("bridge", "single"), [(mavros, "true"), (ardupilot, "false"), (px4, "true")]
)
def test_on_board_presets(rig, hop, needs, bridge, single):
    if bridge is px4:
        needs("px4_msgs")
    process = launch(rig, "onboard", bridge=bridge.__name__, single_process=single)
    posteriors = rig.listen("mode_posterior", msg.ModePosterior)
    until(lambda: rig.call("tracker/sync").success)
    rig.report("online_learner")
    assert len(process.children()) == (1 if single == "true" else 5)
    fly(rig, bridge(hop.log))
    until(lambda: len(posteriors) == len(hop.log.fixes.stamps))
    assert {"straight", "left"} <= {posterior.mode for posterior in posteriors}
    stop(process)


def test_two_vehicles_side_by_side(rig, hop):
    heard = {}
    for vehicle in ("/uav1", "/uav2"):
        launch(rig, "onboard", bridge="mavros", vehicle=vehicle)
        topic = f"{vehicle}/hybrid_estimation/mode_posterior"
        heard[vehicle] = rig.listen(topic, msg.ModePosterior)
    fly(rig, mavros(hop.log), vehicle="/uav2")
    until(lambda: len(heard["/uav2"]) == len(hop.log.fixes.stamps))
    assert heard["/uav1"] == []


def test_replay_on_sim_time_and_a_relearn_from_the_command_line(rig):
    simulate("lawnmower", legs=12, fixes_only=True).save(rig.folder / "a: survey.csv")
    posteriors = rig.listen("mode_posterior", msg.ModePosterior, matched=False)
    process = launch(rig, "replay", log="a: survey.csv", rate=100, loop="true")
    rig.report("learner", lambda status: "dropped: repeated point" in status.facts)
    service = ["/hybrid_estimation/relearn", "hybrid_estimation_msgs/srv/Relearn"]
    call = rig.start(["ros2", "service", "call", *service])
    assert call.wait(120) == 0 and "success=True" in call.output(), call.output()
    until(lambda: f"model_id='{posteriors[-1].model_id}'" in call.output())
    assert rig.node.count_subscribers("/clock") >= 5
    (store,) = rig.folder.glob("hybrid_estimation.*")
    stop(process)
    assert not store.exists() and not rig.store.exists()


def test_replay_stops_with_the_reason_if_the_log_is_bad(rig):
    process = launch(rig, "replay", log="absent.ulg")
    assert process.wait(60) == 1
    assert "absent.ulg" in process.output() and "Traceback" not in process.output()


def test_a_ground_station_learns_for_the_aircraft(rig, survey):
    aircraft = launch(rig, "onboard", learn="false")
    rig.fly(survey, "tracker", "windowing")
    ground = launch(rig, "ground_station", store=rig.folder / "laptop")
    rig.report("learner", lambda status: int(status.facts["points remembered"]) > 600)
    reply = rig.call("relearn", Relearn)
    assert reply.success, reply.message
    rig.report("tracker", lambda status: status.facts["model_id"] == reply.model_id)
    stop(ground)
    stop(aircraft)


def test_the_demo_ends_by_itself(rig):
    process = launch(rig, "demo")
    assert process.wait(240) == 0
    assert "is now active" in process.output()
    assert (rig.folder / "demo" / "demo.png").exists()


def test_a_setting_that_no_restart_would_mend_ends_the_launch(rig):
    process = launch(rig, "onboard", model="absent.json")
    assert process.wait(60) == 1
    assert "absent.json" in process.output() and "Traceback" not in process.output()


def test_sigterm_to_the_launch_leaves_no_orphan(rig, hop):
    hop.save(rig.folder / "hop")
    process = launch(rig, "replay", log="hop", loop="true")
    rig.report("learner")
    family = process.children(recursive=True)
    rig.callback(lambda: [member.kill() for member in family if not gone(member)])
    assert len(family) == 2
    process.terminate()
    until(lambda: all(map(gone, family)), "the nodes to end", patience=30)


def test_an_argument_that_launch_would_ignore_is_reported(rig):
    process = launch(rig, "onboard", brige="px4", horizon=5, params_file="absent.yaml")
    assert process.wait(60) == 1
    assert "brige:= is ignored; did you mean bridge:=?" in process.output()
    assert "horizon:= is ignored; it is a parameter" in process.output()
    assert "absent.yaml does not exist" in process.output()


def test_a_crash_in_flight_does_not_bring_back_the_named_model(rig, learned):
    (rig.store / "saved").mkdir(parents=True)
    save_model(learned, rig.store / "saved" / "learned.json")
    save_model(first := replace(default_model(), forecast_spread=2.0), rig.folder / "first.json")
    process = launch(rig, "onboard", model="first.json")
    assert rig.call("load_model", LoadModel, name="learned.json").success
    until(lambda: load_model(rig.store / "in_use.json") == learned)
    models = rig.listen("model_in_use", msg.Model, LATCHED)
    until(lambda: models)
    process.children()[0].kill()
    until(lambda: len(models) > 1)
    assert rig.report("learner").facts["model_id"] == models[1].model_id == learned.model_id
    process.send_signal(signal.SIGINT)
    process.wait(30)
    launch(rig, "onboard", model="first.json")
    until(lambda: models[-1].model_id == first.model_id)


def test_arguments_beat_the_params_file(rig, hop, needs):
    needs("geographic_msgs", "tf2_msgs")
    from tf2_msgs.msg import TFMessage

    (rig.folder / "own.yaml").write_text("/**: {ros__parameters: {source: fixes, body_frame: uav}}")
    given = {"source": "odometry", "publish_tf": "true", "params_file": "own.yaml"}
    launch(rig, "onboard", bridge="ardupilot", **given)
    points, links = rig.listen("track_point", msg.TrackPoint), rig.listen("/tf", TFMessage)
    fly(rig, ardupilot_estimates(hop))
    last = hop.truth_at(hop.log.fixes.stamps[-1:])
    until(lambda: links and points and stamp_of(points[-1]) == last.stamps[0])
    assert links[-1].transforms[0].child_frame_id == "uav"
    assert xyz(points[-1].velocity) == pytest.approx(last.velocity[0])
    assert points[-1].origin.latitude == pytest.approx(hop.origin.latitude, abs=1e-5)


def test_the_systemd_example_starts_and_stops_the_graph(rig):
    unit = configparser.ConfigParser()
    unit.read(ROOT / "config" / "hybrid-estimation.service")
    (rig.folder / "ros2_ws" / "install").mkdir(parents=True)
    (rig.folder / "ros2_ws" / "install" / "setup.bash").touch()  # ours is sourced already
    process = rig.start(["env", f"HOME={rig.folder}", *shlex.split(unit["Service"]["ExecStart"])])
    rig.report("learner")
    assert unit["Service"]["KillMode"] == "mixed"  # the signal goes to this process alone
    stop(process, signal.Signals[unit["Service"]["KillSignal"]])


def test_a_recording_is_relearned_from_while_open_and_replays_through_rosbag(rig, needs):
    needs("ros2bag")
    log = simulate("lawnmower", legs=8, imu_rate=20.0, gnss_rate=2.0, seed=2).log
    process = launch(rig, "onboard", bridge="mavros", record="true")
    until(lambda: rig.node.count_subscribers("/hybrid_estimation/mode_posterior"))
    fly(rig, mavros(log), subscribers=2)
    (bag,) = (rig.store / "logs").iterdir()
    reply = rig.call("relearn", Relearn, logs=[bag.name])
    assert reply.success, reply.message
    stop(process)
    counts = message_counts(bag)
    assert counts[FIX] == counts["/hybrid_estimation/mode_posterior"] == len(log.fixes.stamps)
    assert counts["/hybrid_estimation/model_in_use"] == 2

    posteriors = rig.listen("mode_posterior", msg.ModePosterior, matched=False)
    process = launch(rig, "replay", log=bag, player="rosbag", rate=0.25, exit_at_end="true")
    assert process.wait(240) == 0
    stamps = [stamp_of(posterior) for posterior in posteriors]
    assert stamps == sorted(set(stamps)), "the recorded outputs were played too"
    assert len(stamps) > 0.9 * len(log.fixes.stamps)


def test_a_bag_that_rosbag_loops_is_not_learned_twice(rig, hop, needs):
    needs("ros2bag")
    hop.save(rig.folder / "hop")
    n = len(hop.log.fixes.stamps)
    posteriors = rig.listen("mode_posterior", msg.ModePosterior, matched=False)
    process = launch(rig, "replay", log="hop", player="rosbag", rate=10, loop="true")
    until(lambda: len(posteriors) > 2 * n)
    facts = rig.report("learner", lambda status: "dropped: repeated point" in status.facts).facts
    assert 0.9 * n < int(facts["points remembered"]) <= n
    stop(process)


def test_a_recorded_replay_misses_nothing(rig, hop, needs):
    needs("ros2bag")
    hop.save(rig.folder / "hop")
    process = launch(rig, "replay", log="hop", rate=10, record="true", exit_at_end="true")
    assert process.wait(120) == 0
    (bag,) = rig.folder.glob("flight_*")
    counts = message_counts(bag)
    for topic in ("played/fix", "mode_posterior"):
        assert counts[f"/hybrid_estimation/{topic}"] == len(hop.log.fixes.stamps)


@pytest.mark.parametrize("words", [w for w in MANUAL if w[1] == "launch"], ids=" ".join)
def test_the_manuals_launch_lines_start_a_graph(rig, hop, needs, words):
    if {"player:=rosbag", "record:=true"} & set(words):
        needs("ros2bag")
    if "rviz2" not in get_packages_with_prefixes():
        words = [word for word in words if word != "rviz:=true"]
    save_model(default_model(), rig.folder / "field.json")
    hop.save(rig.folder / "my_bag")
    shutil.copy(next(rig.folder.glob("my_bag/*.mcap")), rig.folder / "flight.ulg")
    process = rig.start(words)
    nodes = {"fusion", "learner"}
    until(lambda: nodes & {name.rpartition("/")[2] for name in rig.reports}, process.output())
    assert process.poll() is None and "ERROR" not in process.output(), process.output()


def test_the_manuals_calls_are_answered(rig, hop, survey):
    (rig.store / "logs").mkdir(parents=True)
    columns = {"t": survey.t, "x": survey.position[:, 0], "y": survey.position[:, 1]}
    write_table(rig.store / "logs" / "monday.csv", columns)
    launch(rig, "onboard", bridge="mavros")
    fly(rig, mavros(hop.log))
    calls = [words for words in MANUAL if words[1] != "launch"]
    assert {words[1] for words in calls} == {"action", "param", "service", "topic"}
    for words in calls:
        alone = ["--no-daemon", "--spin-time", "3"]  # a daemon would outlive the test
        process = rig.start([*words, *alone * (words[1] in ("param", "topic"))])
        assert process.wait(120) == 0, process.output()
        assert re.search("response:|SUCCEEDED|Description:|hardware_id:", process.output()), words
