"""The launch files, under ROS's own command line."""

import importlib.util
import itertools
import re
import runpy
import shlex
import signal
from pathlib import Path

import pytest

from benchmarks.ros_rig import until
from benchmarks.ros_vehicles import ardupilot, fly, mavros, px4
from hybrid_estimation.simulation.flights import simulate
from hybrid_estimation_msgs import msg
from hybrid_estimation_msgs.srv import Relearn

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.skipif(
    not importlib.util.find_spec("launch_ros"), reason="launch_ros is not installed"
)


def launch(rig, name, **arguments):
    given = [f"{key}:={value}" for key, value in arguments.items()]
    return rig.start(["ros2", "launch", "hybrid_estimation", f"{name}.launch.py", *given])


def stop(process):
    family = process.children(recursive=True)
    process.send_signal(signal.SIGINT)
    assert process.wait(30) == 0
    assert not re.search("Traceback|has died|escalating", process.output()), process.output()
    assert not any(member.is_running() for member in family)


def commands(name, **given):
    """The command of each plain process that a launch file would start."""
    from launch.actions import ExecuteProcess
    from launch.utilities import perform_substitutions

    from launch import LaunchContext

    file = runpy.run_path(ROOT / "launch" / f"{name}.launch.py")
    declared = file["generate_launch_description"]().get_launch_arguments()
    context = LaunchContext()
    values = {a.name: perform_substitutions(context, a.default_value or []) for a in declared}
    return [
        [perform_substitutions(context, word) for word in action.cmd]
        for action in file["build"](values | given)
        if type(action) is ExecuteProcess
    ]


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
    stop(process)
    assert not rig.store.exists()


def test_replay_stops_with_the_reason_if_the_log_is_bad(rig):
    process = launch(rig, "replay", log="absent.ulg")
    process.wait(60)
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


def test_the_systemd_example_starts_and_stops_the_graph(rig):
    unit = (ROOT / "config" / "hybrid-estimation.service").read_text()
    assert "KillSignal=SIGINT" in unit
    process = rig.start(shlex.split(re.search("exec (ros2 launch .*)'", unit)[1]))
    rig.report("learner")
    stop(process)


def test_recording_takes_this_vehicles_sensors_and_outputs(rig):
    (words,) = commands("onboard", record="true", vehicle="uav1")
    option = dict(itertools.pairwise(words))
    assert words[:3] == ["ros2", "bag", "record"] and "sensor_msgs/msg/Imu" in words
    assert Path(option["--output"]).parent == rig.store.parent / "uav1.hybrid_estimation" / "logs"
    for topic in ("/uav1/hybrid_estimation/mode_posterior", "/diagnostics"):
        assert re.search(option["--regex"], topic)
        assert not re.search(option["--exclude-regex"], topic)
    assert re.search(option["--exclude-regex"], "/uav2/mavros/imu/data")


def test_a_recording_replays_through_rosbag(rig, hop, needs):
    needs("ros2bag")
    from hybrid_estimation.logs.reading import read_log

    process = launch(rig, "onboard", bridge="mavros", record="true")
    until(lambda: rig.node.count_subscribers("/hybrid_estimation/mode_posterior"))
    fly(rig, mavros(hop.log), subscribers=2)
    stop(process)
    (bag,) = (rig.store / "logs").iterdir()
    assert len(read_log(bag).fixes.stamps) > 0.9 * len(hop.log.fixes.stamps)
    posteriors = rig.listen("mode_posterior", msg.ModePosterior, matched=False)
    process = launch(rig, "replay", log=bag, player="rosbag", exit_at_end="true")
    assert process.wait(120) == 0
    assert len(posteriors) > 0.5 * len(hop.log.fixes.stamps)
