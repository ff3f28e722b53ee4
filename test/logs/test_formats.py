"""Every format, whole and damaged."""

import os
import tracemalloc
from contextlib import suppress

import numpy as np
import pytest
from autopilot_logs import write_dataflash, write_tlog, write_ulog
from climbing_turn import assert_estimate_recovered, assert_recovered

import hybrid_estimation.logs.tables.reader  # noqa: F401 (loaded before memory is measured)
from hybrid_estimation import inspect, read_log
from hybrid_estimation.errors import InputError, LogError, SettingError
from hybrid_estimation.pipeline.fusing import read_track
from hybrid_estimation.settings.logs import LogSettings

DAMAGE_TRIALS = int(os.environ.get("DAMAGE_TRIALS", "15"))


def test_every_format_gives_the_same_turn(recording, turn):
    log = read_log(recording)
    if recording.name.startswith("tlog"):  # its compass rides with the IMU
        assert_recovered(log, turn, "imu fixes velocities baro")
        assert np.abs(log.mag.field - turn.field).max() < 1e-7
    else:
        assert_recovered(log, turn)
    if not recording.name.startswith("card"):
        assert_estimate_recovered(log.odometry, turn)
    assert not [note for note in log.notes if "cut" in note or "damaged" in note]


def test_a_log_cut_short_gives_its_start_and_says_where_it_ends(recording, turn, tmp_path):
    whole = recording.read_bytes()
    (tmp_path / "cut").write_bytes(whole[: len(whole) * 9 // 10 + 1])
    log = read_log(tmp_path / "cut")
    count = len(log.imu.stamps)
    assert len(turn.stamps) / 2 < count
    assert np.array_equal(log.imu.stamps, turn.stamps[:count])
    assert np.abs(log.imu.accel - turn.accel[:count]).max() < 0.01
    (note,) = (note for note in log.notes if "cut short" in note)
    assert f"t = {turn.stamps[count - 1] / 1e9:.3f} s" in note or f"line {count + 2}" in note


def damaged(whole, rng):
    data = np.frombuffer(whole, np.uint8).copy()
    # Half of the damage falls on the start, where the definitions are.
    reach = len(data) if rng.random() < 0.5 else min(len(data), 2000)
    start, size = rng.integers(reach), rng.integers(1, 2000)
    match rng.integers(5):
        case 0:
            data = data[:start]
        case 1:
            spots = rng.integers(reach, size=rng.choice([1, 5, 100]))
            data[spots] = rng.integers(256, size=len(spots))
        case 2:
            data[start : start + size] = rng.choice([0, 255])
        case 3:
            data = np.delete(data, slice(start, start + size))
        case 4:
            data = np.insert(data, start, rng.integers(256, size=size))
    return data.tobytes()


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_damage_gives_data_or_a_clear_error(recording, tmp_path, capsys):
    whole, path, rng = recording.read_bytes(), tmp_path / "damaged", np.random.default_rng(6)
    read = 0
    for _ in range(DAMAGE_TRIALS):
        path.write_bytes(damaged(whole, rng))
        try:
            log = read_log(path)
        except LogError as error:
            assert str(error).startswith(f"{path}: ")
            continue
        read += 1
        assert log.imu is None or np.isfinite(np.hstack([log.imu.gyro, log.imu.accel])).all()
        assert log.fixes is None or np.all(np.abs(log.fixes.position[:, 0]) <= 90)
        assert str(inspect(log)).startswith("damaged")
        with suppress(InputError):
            assert np.isfinite(read_track(log).position[:, :2]).all()
    assert read
    assert not capsys.readouterr().out  # results go there


def test_a_length_gone_wild_does_not_decide_the_memory_used(recording, tmp_path):
    read_log(recording)  # so that imports are not counted
    data = np.frombuffer(recording.read_bytes(), np.uint8).copy()
    for start in (8, 20, 50, 100, len(data) // 2):
        spoiled = data.copy()
        spoiled[start : start + 40] = 0x7F
        (tmp_path / "wild").write_bytes(spoiled.tobytes())
        tracemalloc.start()
        with suppress(LogError):
            read_log(tmp_path / "wild")
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 20e6


@pytest.mark.parametrize("write", [write_dataflash, write_tlog])
def test_a_hole_in_a_stream_of_records_costs_only_the_records_in_it(write, turn, tmp_path):
    data = write(tmp_path / "log", turn).read_bytes()
    (tmp_path / "log").write_bytes(data[: len(data) // 2] + data[len(data) // 2 + 101 :])
    imu = read_log(tmp_path / "log").imu
    assert len(turn.stamps) - 4 <= len(imu.stamps) < len(turn.stamps)
    assert np.abs(imu.accel - turn.accel[np.searchsorted(turn.stamps, imu.stamps)]).max() < 0.01


@pytest.mark.parametrize("write", [write_ulog, write_dataflash, write_tlog])
def test_an_instance_that_is_not_there_is_refused(write, turn, tmp_path):
    with pytest.raises(SettingError, match=r"gnss_instance 1 is not in the log, which has \[0\]"):
        read_log(write(tmp_path / "log", turn), LogSettings(gnss_instance=1))


def test_the_chosen_instance_can_be_overridden(turn, tmp_path):
    path = write_dataflash(tmp_path / "log", turn)
    assert read_log(path).sources["imu"] == "IMU 1 of [0, 1]"
    assert not read_log(path, LogSettings(imu_instance=0)).imu.accel.any()


def test_what_is_no_log_is_refused_with_the_reason(tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "noise").write_bytes(np.random.default_rng(0).bytes(5000))
    reasons = {"absent": "no such file", "empty": "is empty", "noise": "not a bag", "": "no .mcap"}
    for name, reason in reasons.items():
        with pytest.raises(LogError, match=reason):
            read_log(tmp_path / name)
