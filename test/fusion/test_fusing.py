"""The verbs, the command, and odometry as the source."""

from dataclasses import replace

import numpy as np
import pytest
from fusion_cases import assert_same_track, flown

from benchmarks.fusion_accuracy import rms
from hybrid_estimation import Fuser, InputError, fuse, read_track
from hybrid_estimation.cli.main import main
from hybrid_estimation.flight.samples import Odometry, SensorLog, rows_of
from hybrid_estimation.settings.fusion import FusionSettings


def with_odometry(flight):
    truth = flight.truth_at(flight.log.imu.stamps[::3])
    state = truth.position, truth.velocity, truth.attitude
    odometry = Odometry(truth.stamps, *state, (truth.t >= 80).astype(np.int64), flight.origin)
    return replace(flight.log, odometry=odometry)


def test_odometry_is_used_only_if_asked_for_or_alone():
    flight = flown(geodetic=True)
    log = with_odometry(flight)
    assert_same_track(read_track(log), read_track(flight.log))
    track = read_track(log, source="odometry")
    assert_same_track(read_track(SensorLog("alone", odometry=log.odometry)), track)
    assert track.origin == flight.origin
    assert np.array_equal(track.position, flight.truth_at(track.stamps).position)
    assert [len(part) for part in track.segments()] == [400, 201]


def test_odometry_gives_the_same_turn_rate_and_bank_as_fusion():
    log = with_odometry(flown())
    fused, given = read_track(log)[25:], read_track(log, source="odometry")[25:]
    assert rms(given.turn_rate - fused.turn_rate) < 0.015
    assert rms(given.bank - fused.bank) < 0.01


def test_live_odometry_agrees_with_the_log():
    log = with_odometry(flown())
    fuser = Fuser(FusionSettings(source="odometry"))
    batches = (rows_of(log.odometry, slice(k, k + 4)) for k in range(0, 4008, 4))
    points = [point for batch in batches for point in fuser.add(batch)]
    assert_same_track(points, read_track(log, source="odometry"))
    assert np.array_equal(fuser.state.attitude, log.odometry.attitude[-1])


def test_bare_fixes_on_request_keep_the_receivers_velocity():
    log = flown().log
    track = read_track(log, source="fixes")
    assert np.array_equal(track.position, log.fixes.position)
    assert np.array_equal(track.velocity, log.velocities.velocity)


def test_rows_before_the_first_fix_are_marked_as_unplaced():
    log = flown().log
    fixes = rows_of(replace(log.fixes, position=log.fixes.position + 7000), slice(25, None))
    fused = fuse(replace(log, fixes=fixes))
    assert np.all(fused.position[:490] == fused.track.position[0])
    assert fused.sigmas[:490, 0].min() > 1000 > 5 > fused.sigmas[510:, 0].max()


@pytest.mark.parametrize(
    ("verb", "change", "settings", "message"),
    [
        (fuse, lambda log: {"imu": None}, {}, "no IMU"),
        (fuse, lambda log: {"imu": rows_of(log.imu, slice(0, None, 30))}, {}, "too slow"),
        (fuse, lambda log: {}, {"gnss_dealy": 0.1}, "did you mean 'gnss_delay'"),
        (fuse, lambda log: {}, {"source": "fixes"}, "always uses the IMU"),
        (read_track, lambda log: {"fixes": None}, {}, "no valid position fix"),
        (read_track, lambda log: {}, {"source": "odometry"}, "no odometry"),
    ],
)
def test_refusals_name_the_cause(verb, change, settings, message):
    log = flown().log
    with pytest.raises(InputError, match=message):
        verb(replace(log, **change(log)), **settings)


@pytest.mark.parametrize("name", ["flight.csv", "bag"])
def test_simulate_then_fuse_on_the_command_line(tmp_path, name):
    log, output = str(tmp_path / name), tmp_path / "fused.csv"
    assert main(["simulate", "circuit", "--duration", "30", "-o", log]) == 0
    assert main(["fuse", log, "-o", str(output)]) == 0
    table = np.genfromtxt(output, delimiter=",", names=True)
    assert ",".join(table.dtype.names).startswith("t,x,y,z,vx,vy,vz,qw,qx,qy,qz,latitude,longitude")
    for column, values in fuse(flown(geodetic=True, duration=30).log).columns.items():
        assert table[column] == pytest.approx(values, abs=1e-3), column
