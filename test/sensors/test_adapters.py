"""The adapters, fed one message at a time as the live node feeds them."""

import copy
from dataclasses import replace

import numpy as np
import pytest
from bridge_messages import published, store, write_bag
from climbing_turn import assert_estimate_recovered, assert_recovered, climbing_turn

from hybrid_estimation.errors import LogError, SettingError
from hybrid_estimation.flight.geodesy import Origin
from hybrid_estimation.flight.samples import LOG_FIELDS, SensorLog
from hybrid_estimation.logs.reading import read_log
from hybrid_estimation.pipeline.fusing import read_track
from hybrid_estimation.sensors.adapter import Adapter
from hybrid_estimation.sensors.discovery import default_sources, find_sources, versioned_topic
from hybrid_estimation.settings.logs import SourceSettings

TURN = climbing_turn(seconds=4)
BRIDGES = [("standard", "1.15"), ("mavros", "1.15"), ("ardupilot", "1.15")]
BRIDGES += [("px4", "1.14"), ("px4", "1.15"), ("px4-gnss", "1.15")]
IMU, FIX = "sensor_msgs/msg/Imu", "sensor_msgs/msg/NavSatFix"


def listened(rows, **settings):
    """What a node gathers from the messages, and its adapter."""
    topics = {topic: message.__msgtype__ for topic, _, message in rows}
    sources = {s.topic: s for s in find_sources(topics, SourceSettings(**settings))}
    adapter, batches = Adapter(), {}
    for topic, _, message in rows:
        for samples in adapter.convert(sources[topic], message) if topic in sources else ():
            batches.setdefault(LOG_FIELDS[type(samples)], []).append(samples)
    parts = {
        part: replace(
            got[-1], **{n: np.concatenate([arrays(s)[n] for s in got]) for n in arrays(got[0])}
        )
        for part, got in batches.items()
    }
    return SensorLog("live", **parts), adapter


def arrays(samples):
    return {name: v for name, v in vars(samples).items() if isinstance(v, np.ndarray)}


@pytest.mark.parametrize(("bridge", "release"), BRIDGES)
def test_every_bridge_gives_the_same_turn_live_and_from_a_bag(bridge, release, tmp_path):
    rows = published(bridge, TURN, release)
    live, adapter = listened(rows)
    bag = read_log(write_bag(tmp_path / "bag", rows, release=release))
    parts = "imu fixes" if bridge == "ardupilot" else "imu fixes velocities baro mag"
    for log in (live, bag):
        assert_recovered(log, TURN, parts)
        assert_estimate_recovered(log.odometry, TURN)
        assert np.allclose(log.fixes.position_variance, [4, 4, 9])
    # PX4's fields are 32-bit in the bag, but not in these message objects.
    for part in [*parts.split(), "odometry"]:
        for name, values in arrays(getattr(live, part)).items():
            np.testing.assert_allclose(
                values, arrays(getattr(bag, part))[name], rtol=1e-7, atol=1e-5
            )
    assert not adapter.dropped
    assert not bag.notes


@pytest.mark.parametrize("source", ["auto", "odometry"])
def test_every_bridge_gives_one_track_whatever_its_height_datum(source):
    turn = climbing_turn(seconds=20)
    for number, (bridge, release) in enumerate(BRIDGES):
        raised = replace(turn, place=turn.place + np.array([0, 0, 25 * number]))
        log, _ = listened(published(bridge, raised, release))
        track = read_track(log, source=source, gnss_delay=0)
        assert np.array_equal(track.stamps, turn.stamps[turn.slow])
        flown, true = track.position - track.position[0], turn.local[turn.slow] - turn.local[0]
        assert np.abs(flown - true)[-25:].max() < 0.5, bridge
        assert np.abs(track.velocity - turn.velocity[turn.slow])[-25:].max() < 0.3, bridge


@pytest.mark.parametrize("origin", [Origin(-35.4, 179.9999, 20), Origin(61, -150, 0)])
def test_the_origin_is_found_in_either_hemisphere_and_across_the_antimeridian(origin):
    turn = climbing_turn(seconds=2, origin=origin)
    for bridge in ("mavros", "ardupilot", "px4"):
        assert_estimate_recovered(listened(published(bridge, turn))[0].odometry, turn)


def test_only_a_measured_vertical_speed_is_passed_on():
    assert np.isnan(listened(published("mavros", TURN))[0].velocities.velocity[:, 2]).all()
    px4 = listened(published("px4", TURN))[0].velocities
    assert (px4.velocity[:, 2] > 1).all()
    assert np.allclose(px4.variance, 0.2**2)


@pytest.mark.parametrize("scale", [0.01, 100])
def test_pressure_of_the_wrong_scale_is_corrected_with_one_message(scale):
    log, adapter = listened(published("mavros", replace(TURN, pressure=TURN.pressure * scale)))
    assert_recovered(log, TURN, "baro")
    (note,) = adapter.notes
    assert note.endswith(f"multiplied by {1 / scale:g}")


@pytest.mark.parametrize("scale", [1e6, 1e10])
def test_a_compass_of_any_scale_is_accepted(scale):
    log, _ = listened(published("mavros", replace(TURN, field=TURN.field * scale)))
    assert np.allclose(log.mag.field / scale, TURN.field[TURN.slow], atol=1e-12)


def float_fields(message):
    for name, value in vars(message).items():
        if hasattr(value, "__msgtype__"):
            yield from ((name, *rest) for rest in float_fields(value))
        elif np.asarray(value).dtype.kind == "f":
            yield (name,)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(("bridge", "release"), BRIDGES)
def test_no_wild_value_in_any_field_gets_through(bridge, release):
    rows = [row for row in published(bridge, TURN, release) if row[1] == TURN.stamps[0]]
    wild_rows = list(rows)
    for topic, stamp, message in rows:
        for *parents, leaf in float_fields(message):
            for wild in (np.nan, np.inf, -np.inf, 0.0, -1.0, 1e308):
                inner = spoiled = copy.deepcopy(message)
                for parent in parents:
                    inner = getattr(inner, parent)
                setattr(inner, leaf, np.full(np.shape(getattr(inner, leaf)), wild)[()])
                wild_rows.append((topic, stamp, spoiled))
    log, adapter = listened(wild_rows)
    for part in filter(None, (getattr(log, name) for name in LOG_FIELDS.values())):
        for name, values in arrays(part).items():
            assert name == "stamps" or not np.any(np.abs(values) > 1e8), name
            assert "variance" not in name or not np.any(values <= 0)
    assert np.isfinite(np.hstack([log.imu.gyro, log.imu.accel])).all()
    assert np.isfinite(log.fixes.position[:, :2]).all()
    assert adapter.dropped["IMU value missing or out of range"] >= 8
    assert adapter.dropped["odometry without a position"] >= 4


@pytest.mark.parametrize(("fix_type", "kept"), [(0, False), (2, False), (6, True), (8, False)])
def test_px4_fixes_count_only_if_measured_in_three_dimensions(fix_type, kept):
    rows = [row for row in published("px4", TURN) if "gps" in row[0]]
    log, adapter = listened([(t, s, replace(m, fix_type=fix_type)) for t, s, m in rows])
    assert (log.fixes is not None) == (log.velocities is not None) == kept
    assert adapter.dropped["no position fix"] == (0 if kept else len(rows))


@pytest.mark.parametrize(("status", "kept"), [(-2, True), (-1, False), (2, True)])
def test_a_fix_counts_unless_its_status_denies_it(status, kept):
    rows = [row for row in published("standard", TURN) if row[0] == "/gps/fix"]
    for _, _, message in rows:
        message.status.status = status
    assert (listened(rows)[0].fixes is not None) == kept


def test_an_unknown_px4_layout_is_named():
    source = find_sources({"/fmu/out/sensor_gps": "px4_msgs/msg/SensorGps"}, SourceSettings())[0]
    with pytest.raises(LogError, match="SensorGps that is not supported"):
        Adapter().convert(source, object())


def test_px4_topics_take_their_suffix_from_the_installed_type():
    sources = {source.role: source for source in default_sources(SourceSettings(bridge="px4"))}
    named = {r: versioned_topic(s, store().types[s.type]) for r, s in sources.items()}
    assert named["origin"] == "/fmu/out/vehicle_local_position_v1"
    assert named["imu"] == "/fmu/out/sensor_combined"


def chosen(topics, **settings):
    return {s.role: (s.topic, s.bridge) for s in find_sources(topics, SourceSettings(**settings))}


def test_the_sensors_of_two_vehicles_are_not_mixed():
    topics = {"/b/mavros/imu/data_raw": IMU, "/a/mavros/global_position/raw/fix": FIX}
    topics |= {"/a/mavros/imu/data_raw": IMU, "/b/mavros/global_position/raw/fix": FIX}
    assert {topic[:2] for topic, _ in chosen(topics).values()} == {"/b"}
    assert chosen(topics, imu_topic="a/mavros/imu/data_raw")["fix"][0].startswith("/a/")


def test_topics_can_be_named_remapped_or_left_out():
    topics = {"/camera/imu": IMU, "/imu/raw": IMU, "/fix": FIX}
    assert chosen(topics)["imu"] == ("/imu/raw", "standard")
    assert chosen({"/camera/imu_raw": IMU, "/imu": IMU})["imu"][0] == "/imu"
    assert chosen(topics, imu_topic="/camera/imu", fix_topic="none") == {
        "imu": ("/camera/imu", "standard")
    }
    assert chosen(topics, bridge="ardupilot")["fix"] == ("/fix", "ardupilot")
    with pytest.raises(SettingError, match="must carry"):
        chosen(topics, imu_topic="/fix")


def test_our_own_output_is_never_taken_for_the_autopilots():
    assert not chosen({"/hybrid_estimation/odometry": "nav_msgs/msg/Odometry"})
