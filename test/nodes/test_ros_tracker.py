"""The tracker node's outputs, and parameters."""

import math
import re
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml
from nav_msgs import msg as nav
from rcl_interfaces.srv import DescribeParameters, GetParameters, ListParameters
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from visualization_msgs.msg import MarkerArray

from benchmarks.ros_rig import command, until
from hybrid_estimation.automaton.aircraft import (
    AircraftModel,
    Automaton,
    Mode,
    Noise,
    Scale,
    partner_for,
)
from hybrid_estimation.automaton.guards import HazardGuard, LinearTerm
from hybrid_estimation.automaton.model_file import save_model
from hybrid_estimation.flight.track import Track
from hybrid_estimation.nodes.graph import Graph
from hybrid_estimation.nodes.messages import stamp_of, xyz
from hybrid_estimation.settings.declare import declared
from hybrid_estimation.settings.graph import ALL_GROUPS, GRAPH
from hybrid_estimation_msgs import msg

CONFIG = Path(__file__).parents[2] / "config"


def turning_left_at_400_m():
    past_the_end = HazardGuard((-200.0,), (LinearTerm(("x",), ((0.5,),)),), ("left",))
    modes = Mode("straight", guard=past_the_end), Mode("left", 1 / 3), Mode("right", -1 / 3)
    rates = ((0.0, 0.01, 0.01), (0.05, 0.0, 0.0), (0.05, 0.0, 0.0))
    noise, scale = Noise(3.0, 0.0, 1.0, 0.1, 30.0), Scale(0.5, 20.0, 9.4)
    return AircraftModel(Automaton(modes, rates, noise), partner_for(scale, noise), scale)


def test_forecast_and_markers_show_the_turn_ahead(rig):
    t = np.arange(0, 15.1, 0.5)
    leg = Track.from_arrays(t, np.column_stack([20 * t, 0 * t]))
    save_model(turning_left_at_400_m(), rig.folder / "model.json")
    rig.graph("tracker", model=str(rig.folder / "model.json"), horizon=10)
    paths, switches = (
        rig.listen("forecast", nav.Path),
        rig.listen("next_switch", msg.SwitchForecast),
    )
    markers = rig.listen("markers", MarkerArray)
    rig.fly(leg[:-1], "tracker")
    time.sleep(0.3)  # markers are redrawn by the wall clock
    rig.fly(leg[-1:], "tracker")
    stamp = leg.stamps[-1]
    until(lambda: all(m and stamp_of(m[-1]) == stamp for m in (paths, switches)))
    until(lambda: stamp_of(markers[-1].markers[-1]) == stamp)
    end = paths[-1].poses[-1]
    assert stamp_of(end) == stamp + 10 * 10**9
    assert (
        math.dist(
            xyz(end.pose.position)[:2], (400 + 60 * math.sin(5 / 3), 60 - 60 * math.cos(5 / 3))
        )
        < 30
    )
    assert switches[-1].probability > 0.8 and 4 < switches[-1].time < 6
    shown = {marker.ns: marker for marker in markers[-1].markers}
    assert shown["mode"].text.startswith("straight")
    assert len(shown["track"].points) == len(leg)
    assert min(point.x for point in shown["guards"].points) == pytest.approx(415, abs=20)


def test_rviz_would_hear_every_topic_in_its_config(rig, survey):
    config = yaml.safe_load((CONFIG / "hybrid_estimation.rviz").read_text())[
        "Visualization Manager"
    ]
    kinds = {"MarkerArray": MarkerArray, "Path": nav.Path, "Odometry": nav.Odometry}
    rig.graph("tracker")
    heard = {}
    for display in config["Displays"]:
        if topic := display.get("Topic"):
            reliability = ReliabilityPolicy[topic["Reliability Policy"].upper().replace(" ", "_")]
            durability = DurabilityPolicy[topic["Durability Policy"].upper().replace(" ", "_")]
            qos = QoSProfile(depth=topic["Depth"], reliability=reliability, durability=durability)
            kind = kinds[display["Class"].removeprefix("rviz_default_plugins/")]
            heard[kind] = rig.listen(topic["Value"], kind, qos)
    rig.fly(survey[:100], "tracker")
    until(lambda: all(heard.values()))
    shown = [heard[nav.Path][0], heard[nav.Odometry][0], *heard[MarkerArray][0].markers]
    assert {each.header.frame_id for each in shown} == {config["Global Options"]["Fixed Frame"]}


def test_the_manual_lists_the_topics_and_services_that_there_are(rig):
    graph = rig.graph(*GRAPH)
    page = (CONFIG.parent / "docs" / "ros.md").read_text()

    def listed(section):
        table = page.partition(f"## {section}")[2].partition("\n#")[0]
        return {
            n for cell in re.findall(r"^\| (`.*?) \|", table, re.M) for n in cell.split("`")[1::2]
        }

    def short(name):
        return name.removeprefix("/hybrid_estimation/")

    nodes = graph.nodes.values()
    topics = {short(each.topic_name) for node in nodes for each in node.publishers}
    services = {short(each.service_name) for node in nodes for each in node.services}
    ours = {re.sub(".*/sync", "<node>/sync", s) for s in services if not re.search("param|get_", s)}
    assert topics - {"/parameter_events"} == listed("Topics") - {"/tf"}
    assert ours == listed("Services") - {"learn"}


def test_unsound_points_are_counted_and_do_no_harm(rig, survey):
    rig.graph("tracker", "windowing")
    posteriors = rig.listen("mode_posterior", msg.ModePosterior)
    track = survey[np.array([0, 1, 2, 2, *range(3, 60)])]
    track = replace(track, **{k: getattr(track, k).copy() for k in ("position", "velocity")})
    track.position[10, 0], track.position[11, 1] = np.nan, 1e308
    track.position[12, 2], track.velocity[13], track.velocity[14] = np.inf, np.inf, 1e308
    track.position_variance[15], track.position_variance[16] = -1, np.inf
    track.turn_rate[17] = 1e308
    rig.fly(track, "tracker", "windowing")
    facts = rig.report("tracker").facts
    assert facts["dropped: position missing or out of range"] == "2"
    assert facts["dropped: stamp out of order"] == "1"
    assert len(posteriors) == 58
    assert all(sum(posterior.probabilities) == pytest.approx(1) for posterior in posteriors)


def test_parameters_are_described_and_a_misspelt_one_is_reported(rig):
    rig.graph(*GRAPH, horizn=3.0, forecast_period=2)
    for node in GRAPH:
        names = rig.call(f"{node}/list_parameters", ListParameters).result.names
        ours = sorted(set(names) - {"use_sim_time", "start_type_description_service"})
        described = rig.call(f"{node}/describe_parameters", DescribeParameters, names=ours)
        assert ours and all(descriptor.description for descriptor in described.descriptors)
    (horizon,) = rig.call(
        "tracker/describe_parameters", DescribeParameters, names=["horizon"]
    ).descriptors
    assert horizon.floating_point_range[0].to_value == 3600
    (period,) = rig.call("tracker/get_parameters", GetParameters, names=["forecast_period"]).values
    assert period.double_value == 2.0
    assert "'horizn'; did you mean 'horizon'?" in rig.report("tracker").message


def test_a_value_out_of_range_stops_the_node_with_its_name(rig):
    process = rig.start(command("tracker", horizon=-1))
    assert process.wait() == 2
    assert "horizon must lie between" in process.output() and "Traceback" not in process.output()


@pytest.mark.parametrize("name", ["parameters", "mavros", "px4", "ardupilot"])
def test_shipped_files_reach_the_nodes_under_a_namespace(rig, name):
    path = CONFIG / f"{name}.yaml"
    given = yaml.safe_load(path.read_text())["/**"]["ros__parameters"]
    defaults = {item.name: item.default for group in ALL_GROUPS for item in declared(group)}
    arguments = ["--ros-args", "--params-file", str(path), "-r", "__ns:=/uav3/hybrid_estimation"]
    with Graph(GRAPH, arguments=arguments) as graph:
        settings = {k: v for node in graph.nodes.values() for k, v in node.settings.items()}
        assert graph.nodes["fusion"].get_namespace() == "/uav3/hybrid_estimation"
    assert set(given) <= set(defaults)
    assert settings == {k: defaults[k] for k in settings} | ({} if name == "parameters" else given)
