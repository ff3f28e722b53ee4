import json
from pathlib import Path

import numpy as np
import pytest
from guarded_field import EDGE, fenced_model, fenced_track
from pyproj import Geod
from rosbags.highlevel import AnyReader
from rosbags.typesys import get_types_from_msg
from scipy.spatial.transform import Rotation

import hybrid_estimation as he
from hybrid_estimation.cli.main import main

POSTERIOR = "hybrid_estimation_msgs/msg/ModePosterior"


@pytest.fixture(scope="module")
def flight():
    return he.simulate("lawnmower", legs=2)


@pytest.mark.parametrize("longitude", [8.5, 179.999])
def test_geojson_puts_the_track_and_the_guard_on_the_earth(tmp_path, longitude):
    geometry = pytest.importorskip("shapely.geometry")
    origin, path = he.Origin(47.0, longitude), tmp_path / "f.geojson"
    he.export(fenced_track(origin), path, fenced_model(origin))
    features = json.loads(path.read_text())["features"]
    shapes = {"track": [], "guard": []}
    for feature in features:
        shapes[feature["properties"]["kind"]].append(geometry.shape(feature["geometry"]))
    assert [f["properties"]["mode"] for f in features[-3:]] == ["straight", "left", "straight"]
    assert shapes["track"][0].coords[0] == pytest.approx((longitude, 47.0))
    earth = Geod(ellps="WGS84")
    assert sum(map(earth.geometry_length, shapes["track"])) == pytest.approx(87.5 * 15, rel=0.01)
    region = shapes["guard"][0]
    assert region.is_valid and region.geoms[0].exterior.is_ccw
    assert earth.inv(longitude, 47, region.bounds[0], 47)[2] == pytest.approx(EDGE, abs=15)


def test_evo_reads_the_trajectory_and_finds_it_near_the_truth(flight, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))  # evo writes its settings when imported
    files = pytest.importorskip("evo.tools.file_interface")
    he.export(flight.log, path := tmp_path / "f.tum")
    read, truth = files.read_tum_trajectory_file(path), flight.truth
    assert read.check()[0] and read.timestamps == pytest.approx(truth.stamps / 1e9, abs=1e-6)
    errors = read.positions_xyz - truth.position
    assert np.std(errors, axis=0).max() < 2
    alignment = np.abs(np.sum(read.orientations_quat_wxyz * truth.attitude, axis=1))
    assert np.degrees(2 * np.arccos(np.median(alignment))) < 3


def test_without_an_imu_the_trajectory_points_along_the_course(tmp_path):
    he.export(fenced_track(), path := tmp_path / "f.tum")
    rows = np.loadtxt(path)
    noses = Rotation.from_quat(rows[[40, -1], 4:]).apply([1, 0, 0])
    assert noses == pytest.approx(np.array([[1, 0, 0], [-1, 0, 0]]), abs=0.05)


def test_the_bag_holds_what_track_gives_and_defines_its_messages(flight, tmp_path):
    he.export(flight.log, path := tmp_path / "bag", horizon=5)
    tracked, topics = he.track(flight.log, horizon=5).columns, {}
    with AnyReader([path]) as bag:
        for connection, _, raw in bag.messages():
            message = bag.deserialize(raw, connection.msgtype)
            topics.setdefault(connection.topic.rpartition("/")[2], []).append(message)
        source = (Path(__file__).parents[2] / f"{POSTERIOR}.msg").read_text()
        assert (
            bag.typestore.fielddefs[POSTERIOR] == get_types_from_msg(source, POSTERIOR)[POSTERIOR]
        )
    assert [m.mode for m in topics["mode_posterior"]] == list(tracked["mode"])
    assert [m.pose.pose.position.y for m in topics["estimate"]] == list(tracked["y"])
    assert [m.point.x for m in topics["forecast_end"]] == list(tracked["x_ahead"])
    assert [m.latitude for m in topics["estimate_fix"]] == list(tracked["latitude"])
    forward = [m.twist.twist.linear.x for m in topics["estimate"]]
    assert forward == pytest.approx(np.hypot(tracked["vx"], tracked["vy"]))
    assert len(topics["odometry"]) == len(flight.log.imu.stamps)


@pytest.mark.parametrize(
    ("name", "complaint"),
    [("f.geojson", "needs latitude"), ("f.kml", ".geojson or .tum"), ("bag", "times from 0")],
)
def test_what_a_format_cannot_hold_is_refused(tmp_path, capsys, name, complaint):
    log = tmp_path / "log.csv"
    log.write_text("t,x,y\n" + "".join(f"{k - 5},{20 * k},0\n" for k in range(15)))
    assert main(["export", str(log), "-o", str(tmp_path / name)]) == 2
    assert complaint in capsys.readouterr().err and list(tmp_path.iterdir()) == [log]
