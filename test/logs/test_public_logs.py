"""Real logs, against the libraries' own decoding and against what is known of each flight."""

import numpy as np
import pytest
from pymavlink import mavutil
from pyulog import ULog
from rosbags.highlevel import AnyReader

from hybrid_estimation import inspect, read_log
from hybrid_estimation.errors import LogError
from hybrid_estimation.logs.write_table import write_table
from hybrid_estimation.settings.logs import LogSettings

FLIP = np.array([1, -1, -1])
# Rates in Hz of the IMU, GNSS, barometer and compass, and a word from each problem.
KNOWN = {
    "ulog/px4_quad_figure8.ulg": ((199, 5, 5, 2), []),
    "ulog/px4_bench_old_fields.ulg": ((248, 0, 0, 98), ["no position fix"]),
    "ulog/px4_vtol_ground.ulg": ((200, 5, 18, 49), []),
    "ulog/px4_sitl_late_fix.ulg": ((250, 19, 20, 15), []),
    "ardupilot/plane43_aerobatic_p23.bin": ((50, 5, 10, 10), []),
    "ardupilot/plane46_failed_launch.bin": ((298, 4.5, 10, 10), []),
    "ardupilot/copter33_log171.bin": ((50, 5, 10, 10), []),
    "ardupilot/plane_mission_loiter.tlog": ((1.9, 1.9, 1.9, 0), []),
    "ardupilot/copter_spline_loops.tlog": ((2.7, 2.7, 2.7, 2.7), ["backwards"]),
    "ardupilot/sitl_vtol_circles.tlog": ((4, 4, 4, 4), ["backwards"]),
    "bags/husky_gps_imu.bag": ((30, 2.5, 0, 0), ["along +y"]),
    "bags/ardrone_imu_mag_sqlite3": ((47, 0, 0, 47), ["no position fix"]),
    "bags/x8_mavros": ((50, 5, 10, 10), []),
    "imu/xio_fusion_sensor_data.csv": ((100, 0, 0, 20), ["no position fix"]),
    "tracks/adsb_circuits_munich.csv": ((0, 0.2, 0, 0), ["interpolated"]),
    "tracks/adsb_loiter_vasaloppet.csv": ((0, 0.1, 0, 0), ["interpolated"]),
    "tracks/adsb_racetrack_refuelling.csv": ((0, 1, 0, 0), ["position jumps", "altitude jumps"]),
    "tracks/adsb_route_belevingsvlucht.csv": ((0, 0.9, 0, 0), ["repeat", "position jumps"]),
    "tracks/adsb_survey_fontainebleau.csv": ((0, 0.08, 0, 0), []),
    "tracks/adsb_survey_liguria.csv": ((0, 0.1, 0, 0), ["interpolated"]),
    "tracks/adsb_survey_mecsek.csv": ((0, 0.1, 0, 0), ["interpolated"]),
    "tracks/quad_ovals.csv": ((0, 5, 0, 0), []),
    "tracks/soaring_napret.csv": ((0, 1, 0, 0), []),
}


@pytest.mark.parametrize("name", KNOWN)
def test_each_log_has_its_known_sensors_and_faults_and_no_others(name, data):
    found, (rates, faults) = inspect(data / name), KNOWN[name]
    timings = [found.sensors.get(sensor) for sensor in ("imu", "fixes", "baro", "mag")]
    assert [timing.rate if timing else 0 for timing in timings] == pytest.approx(rates, rel=0.12)
    assert len(found.problems) == len(faults), found.problems
    assert all(word in problem for word, problem in zip(faults, found.problems, strict=True))


@pytest.mark.parametrize("name", ["empty", "talker_mcap", "wbag_sqlite3"])
def test_a_bag_without_sensors_is_refused_with_its_topics(name, data):
    with pytest.raises(LogError, match=r"no usable positions or IMU data; the bag's topics are"):
        read_log(data / f"bags/rosbag2_{name}")


def test_adsb_heights_are_feet_and_its_bare_speeds_are_unused(data):
    for path in data.glob("tracks/adsb_*.csv"):
        log, table = read_log(path), np.genfromtxt(path, delimiter=",", names=True)
        placed = np.isfinite(table["latitude"])
        assert np.allclose(
            log.fixes.position[:, 2], table["altitude"][placed] * 0.3048, equal_nan=True
        )
        assert log.velocities is None


def test_broad_reads_back_from_csv(data, tmp_path):
    h5py = pytest.importorskip("h5py")
    for path in data.glob("imu/broad_*.hdf5"):
        with pytest.raises(LogError, match="not a bag"):
            read_log(path)
        with h5py.File(path) as file:
            values = np.hstack([file[f"imu_{name}"][:] for name in ("gyr", "acc", "mag")])
        columns = dict(zip((s + axis for s in "gam" for axis in "xyz"), values.T, strict=True))
        write_table(tmp_path / "broad.csv", {"t": np.arange(len(values)) * 0.0035, **columns})
        imu = read_log(tmp_path / "broad.csv").imu
        assert np.allclose(np.hstack([imu.gyro, imu.accel]), values[:, :6], rtol=1e-10, atol=0)


@pytest.mark.parametrize("name", ["x8_mavros", "husky_gps_imu.bag", "ardrone_imu_mag_sqlite3"])
def test_bags_decode_as_rosbags_decodes_them(name, data):
    log = read_log(data / "bags" / name)
    with AnyReader([data / "bags" / name]) as reader:
        wanted = [c for c in reader.connections if c.topic == log.sources["imu"]]
        messages = [reader.deserialize(raw, c.msgtype) for c, _, raw in reader.messages(wanted)]
    stamps = [m.header.stamp.sec * 10**9 + m.header.stamp.nanosec for m in messages]
    assert log.imu.stamps.tolist() == stamps
    for ours, field in ((log.imu.gyro, "angular_velocity"), (log.imu.accel, "linear_acceleration")):
        assert ours.tolist() == [[v.x, v.y, v.z] for v in (getattr(m, field) for m in messages)]


def decoded(path, *kinds):
    connection = mavutil.mavlink_connection(str(path))
    messages = {kind: [] for kind in kinds}
    while message := connection.recv_match(type=list(kinds)):
        messages[message.get_type()].append(message.to_dict())
    connection.close()
    return messages.values()


def columns(messages, names):
    return np.array([[message[name] for name in names.split()] for message in messages])


@pytest.mark.parametrize("name", ["copter33_log171.bin", "plane46_failed_launch.bin"])
def test_dataflash_decodes_as_pymavlink_decodes_it(name, data):
    log = read_log(data / "ardupilot" / name)
    imu, gps = decoded(data / "ardupilot" / name, "IMU", "GPS")
    imu, gps = [m for m in imu if m.get("I", 0) == 0], [m for m in gps if m["Status"] >= 3]
    assert np.array_equal(log.imu.gyro, columns(imu, "GyrX GyrY GyrZ") * FLIP)
    assert np.array_equal(log.imu.accel, columns(imu, "AccX AccY AccZ") * FLIP)
    assert np.allclose(log.fixes.position, columns(gps, "Lat Lng Alt"), rtol=1e-14, atol=0)
    assert log.fixes.stamps.tolist() == [(m.get("TimeUS") or m["T"] * 1000) * 1000 for m in gps]


@pytest.mark.parametrize("name", ["plane_mission_loiter.tlog", "sitl_vtol_circles.tlog"])
def test_tlogs_decode_as_pymavlink_decodes_them(name, data):
    log = read_log(data / "ardupilot" / name)
    imu, gps = decoded(data / "ardupilot" / name, "RAW_IMU", "GPS_RAW_INT")
    gps = [m for m in gps if m["fix_type"] >= 3]
    assert np.allclose(log.imu.gyro, columns(imu, "xgyro ygyro zgyro") * FLIP / 1e3, rtol=1e-14)
    assert np.array_equal(log.fixes.position, columns(gps, "lat lon alt") / [1e7, 1e7, 1e3])
    assert log.fixes.stamps.tolist() == [m["time_usec"] * 1000 for m in gps]


def test_a_second_px4_imu_agrees_with_the_first(data):
    path = data / "ulog/px4_vtol_ground.ulg"
    first, second = read_log(path).imu, read_log(path, LogSettings(imu_instance=1)).imu
    assert len(second.stamps) == len(
        ULog(str(path)).get_dataset("vehicle_imu", 1).data["timestamp"]
    )
    assert np.abs(np.median(first.accel, axis=0) - np.median(second.accel, axis=0)).max() < 0.5
