"""What goes wrong with sensors in the field, and what the filter makes of it."""

from dataclasses import replace

import numpy as np
import pytest
from fusion_cases import (
    GNSS,
    altered,
    at_rest,
    flown,
    misses,
    moved_fixes,
    tilt_and_heading,
    without,
)
from scipy.spatial.transform import Rotation

from benchmarks.fusion_accuracy import attitude_errors, rms
from hybrid_estimation import Fuser, fuse
from hybrid_estimation.flight.samples import LOG_FIELDS, rows_of


def run(log):
    fuser = Fuser()
    return fuser, fuser.add_log(log)


@pytest.mark.parametrize("sensor", ["mag", "baro"])
def test_a_pause_of_compass_or_barometer_changes_little(sensor):
    log = flown().log
    whole, paused = fuse(log), fuse(without(log, [sensor], 40, 70))
    assert np.array_equal(paused.stamps, whole.stamps)
    assert attitude_errors(paused.attitude, whole.attitude)[0].max() < 0.2


@pytest.mark.parametrize("scale", [1e6, 1e10])
def test_the_scale_of_the_compass_does_not_matter(scale):
    log = flown().log
    scaled = fuse(altered(log, "mag", field=log.mag.field * scale))
    assert scaled.attitude == pytest.approx(fuse(log).attitude, abs=1e-9)


def test_the_datum_of_height_does_not_matter():
    log = flown(geodetic=True).log
    raised = fuse(moved_fixes(log, 0, np.inf, [0, 0, 50]))
    assert raised.track.position == pytest.approx(fuse(log).track.position, abs=1e-6)


@pytest.mark.parametrize("degrees", [40, 100, 180])
def test_a_turned_compass_is_overruled_and_reported(degrees, caplog):
    flight = flown()
    field = Rotation.from_euler("z", degrees, degrees=True).apply(flight.log.mag.field)
    fused = fuse(altered(flight.log, "mag", field=field))
    assert rms(tilt_and_heading(flight, fused, since=40)[1]) < 2
    assert "the compass is" in caplog.text


def test_one_spike_is_rejected():
    log = flown().log
    fuser, spiked = run(moved_fixes(log, 60, 60.1, [30, 40, 0]))
    assert np.abs(spiked.track.position - fuse(log).track.position).max() < 0.1
    assert (fuser.dropped["outlier"], fuser.resets, spiked.track.segment.max()) == (1, 0, 0)


@pytest.mark.parametrize("missing", [{}, {"velocities": None}])
def test_a_lasting_offset_is_accepted_as_a_reset(missing):
    flight = flown()
    fused = fuse(replace(moved_fixes(flight.log, 60, np.inf, [50, 0, 0]), **missing))
    track = fused.track
    late = track[track.t > 70]
    assert np.abs(late.position - flight.truth_of(late).position - [50, 0, 0])[:, :2].max() < 4
    assert fused.resets >= 1
    for part in track.segments():  # the jump falls between segments
        assert np.hypot(*np.diff(part.position[:, :2], axis=0).T).max() < 20


def test_a_wild_first_fix_is_left_behind():
    flight = flown()
    track = fuse(moved_fixes(flight.log, 0, 1.5, [3000, 0, 900])).track
    late = track[track.t > 10]
    assert np.abs(late.position - flight.truth_of(late).position).max() < 6


@pytest.mark.parametrize(("outage", "missing"), [(30, {}), (30, {"velocities": None}), (200, {})])
def test_recovers_from_an_outage(outage, missing):
    flight = flown(duration=300)
    fused = fuse(replace(without(flight.log, GNSS, 50, 50 + outage), **missing))
    assert fused.resets == 1
    assert len(fused) == len(flight.log.imu.stamps)
    assert misses(flight, fused.track[fused.track.t > 60 + outage])[0].max() < 4
    assert tilt_and_heading(flight, fused, since=60 + outage)[0].max() < 3
    blind = (fused.t > 50) & (fused.t < 50 + outage)
    error = np.hypot(*(fused.position - flight.truth_at(fused.stamps).position)[blind, :2].T)
    assert np.all(error < 4 * fused.sigmas[blind, 0])


@pytest.mark.parametrize("axis", range(3))
def test_recovers_from_divergence(axis):
    flight = flown()
    gyro = flight.log.imu.gyro.copy()
    gyro[4500:4520, axis] += 12  # a false turn of 137°
    fused = fuse(altered(flight.log, "imu", gyro=gyro))
    assert fused.resets >= 1
    assert tilt_and_heading(flight, fused, since=75).max() < 5
    assert misses(flight, fused.track)[0].max() < 15


def test_an_imu_gap_widens_the_variance_and_breaks_nothing():
    flight = flown("loiter")
    whole, gappy = fuse(flight.log).track, fuse(without(flight.log, ["imu"], 60, 61))
    track = gappy.track
    assert (gappy.resets, track.segment.max(), len(track)) == (0, 0, len(whole))
    assert track.velocity_variance[304, 0] > 10 * whole.velocity_variance[304, 0]
    assert track.turn_rate[295:320].min() > 0.2  # still the same turn


def test_fixes_carry_the_track_while_the_imu_is_dead():
    flight = flown()
    fused = fuse(without(flight.log, ["imu"], 40, 70))
    track = fused.track
    assert np.array_equal(track.stamps, flight.log.fixes.stamps)
    assert np.array_equal(track.position[215:345], flight.log.fixes.position[215:345])
    assert (fused.resets, track.segment.max()) == (1, 0)
    assert tilt_and_heading(flight, fused, since=90)[0].max() < 1.5


@pytest.mark.parametrize(
    "fault",
    [
        lambda imu: {"gyro": np.degrees(imu.gyro)},
        lambda imu: {"accel": imu.accel / 9.81},
        lambda imu: {"accel": imu.accel - [0, 0, 9.81]},
        lambda imu: {"accel": imu.accel * 0},
    ],
    ids=["degrees", "g", "no gravity", "zeros"],
)
def test_a_useless_imu_does_not_spoil_the_track(fault):
    flight = flown()
    fuser, fused = run(altered(flight.log, "imu", **fault(flight.log.imu)))
    assert np.isfinite(fused.rows).all()
    assert rms(misses(flight, fused.track)[0]) < 5
    assert rms(misses(flight, fused.track[150:])[1]) < 1
    assert any("contradicting" in note for note in fuser.unobservable)


def test_a_slow_imu_is_left_out():
    log = flown().log
    fuser, fused = run(replace(log, imu=rows_of(log.imu, slice(None, None, 25))))
    assert np.array_equal(fused.track.position, log.fixes.position)
    assert fuser.dropped["slow_imu"] > 470
    assert fuser.state is None


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 0.0, -1.0, 1e308, 1e7])
def test_no_value_in_any_field_gives_a_non_finite_result(value):
    rng, flight = np.random.default_rng(0), flown(duration=30, geodetic=True)
    for name in LOG_FIELDS.values():
        batch = getattr(flight.log, name)
        for field, column in vars(batch).items() if batch else ():
            if not isinstance(column, np.ndarray) or field == "stamps":
                continue
            for share in (0.05, 1.0):
                spoiled = np.where(rng.random(column.shape) < share, value, column)
                _, fused = run(altered(flight.log, name, **{field: spoiled}))
                assert np.isfinite(fused.rows).all(), (name, field, share)
                assert np.isfinite(fused.track.position[:, :2]).all(), (name, field, share)


def test_rejections_are_counted_by_reason():
    log = flown().log
    gyro, stamps = log.imu.gyro.copy(), log.imu.stamps.copy()
    gyro[[100, 200, 300], 1], stamps[400], stamps[500] = np.nan, stamps[399], 10**18
    fuser, fused = run(altered(log, "imu", gyro=gyro, stamps=stamps))
    counted = {reason: count for reason, count in fuser.dropped.items() if count}
    assert counted == {"unusable": 3, "out_of_order": 1, "stray_stamp": 1}
    assert len(fused) == len(stamps) - 5


def test_an_hour_without_compass_or_fixes_stays_level():
    fused = fuse(at_rest(Rotation.identity(), 3600, gyro_bias=(0.03, -0.03, 0.03)))
    level = np.tile([1.0, 0, 0, 0], (len(fused), 1))
    assert attitude_errors(fused.attitude, level)[0][6000:].max() < 0.5
    assert np.isfinite(fused.rows).all()
