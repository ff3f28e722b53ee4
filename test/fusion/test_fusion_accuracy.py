"""The estimate against the simulator's truth, optical truth and the autopilots' own."""

from dataclasses import replace

import numpy as np
import pytest
from fusion_cases import altered, at_rest, flown, misses, tilt_and_heading
from scipy.spatial.transform import Rotation

from benchmarks import fusion_accuracy as measure
from benchmarks.fusion_accuracy import rms, rotations
from hybrid_estimation import Fuser, fuse, read_track
from hybrid_estimation.flight import magnetism
from hybrid_estimation.flight.samples import rows_of
from hybrid_estimation.fusion import tuning
from hybrid_estimation.settings.fusion import FusionSettings

# Tilt and heading in degrees, and drift in metres.
LIMITS = {
    "plane43_aerobatic_p23": (1.0, 1.2, 2.5),
    "px4_quad_figure8": (1.2, 3.5, 6.0),
    "copter33_log171": (2.5, 3.5, 4.5),
    "x8_mavros": (5.0, 5.5, 4.0),
}


def test_real_flights(data):
    lost = 0
    for name, limits in LIMITS.items():
        log, reference = measure.real_flight(data, name)
        drift = np.median(measure.drifts(log, reference))
        assert np.all(np.array([*measure.agreement(log, reference), drift]) <= limits), name
        lost += np.sum(measure.start_errors(log, reference) > 15)
    assert lost <= 1


def test_inclination_by_hand_is_level_with_vqf(data):
    for package in ("h5py", "vqf"):
        pytest.importorskip(package)
    trials = sorted((data / "imu").glob("broad_*.hdf5"))
    ours, theirs = np.transpose([measure.broad_inclinations(path) for path in trials])
    assert np.all(ours <= theirs + 0.3)


@pytest.mark.parametrize("seed", range(3))
def test_a_long_turn_is_not_mistaken_for_gravity(seed):
    flight, turning = measure.long_turn(seed)
    fused = fuse(flight.log)
    assert np.degrees(np.median(fused.track.bank[fused.track.t > 22])) == pytest.approx(30, abs=1)
    assert tilt_and_heading(flight, fused)[0][turning].max() < 1


@pytest.mark.parametrize("kind", ["lawnmower", "random-turns", "multirotor"])
def test_variances_are_honest(kind):
    scores = []
    for seed in range(6):
        flight = flown(kind, seed=seed)
        track = read_track(flight.log)[15:]
        truth = flight.truth_of(track)
        errors = np.hstack([track.position - truth.position, track.velocity - truth.velocity])
        scores.append(errors**2 / np.hstack([track.position_variance, track.velocity_variance]))
    ratio = np.sqrt(np.mean(scores, axis=(0, 1)))
    assert np.all((ratio > 0.4) & (ratio < 1.3))


def test_turn_rate_is_that_of_the_ground_course():
    flight = flown(wind_east=8.0)
    track = read_track(flight.log)[25:]
    before, after = (flight.motion.velocity(track.t - lag)[:, :2] @ [1, 1j] for lag in (0.25, 0))
    assert rms(track.turn_rate - np.angle(after / before) / 0.25) < 0.01
    assert track.turn_rate.max() > 0.4  # into the wind; the heading turns at 0.33 rad/s


def test_turn_rate_is_unknown_in_a_hover():
    track = read_track(flown("multirotor").log)[25:]
    speed = np.hypot(*track.velocity[:, :2].T)
    assert np.any(speed < 0.5)
    assert np.isnan(track.turn_rate[speed < 1]).all()
    assert np.isfinite(track.turn_rate[speed > 2]).all()


@pytest.mark.parametrize("delay", [0.0, 0.1, 0.35])
def test_learns_the_delay(delay):
    assert fuse(flown(gnss_delay=delay).log).gnss_delay == pytest.approx(delay, abs=0.02)


def test_late_fixes_cost_under_a_tenth():
    def error(delay, **settings):
        flights = [flown(seed=seed, speed=15.0, gnss_delay=delay) for seed in range(6)]
        return rms(np.ravel([misses(f, read_track(f.log, **settings))[0] for f in flights]))

    assert error(0.2) < 1.1 * error(0.0, gnss_delay=0.0)


@pytest.mark.parametrize(
    "missing", [("mag",), ("baro",), ("velocities",), ("mag", "baro", "velocities")]
)
def test_needs_only_an_imu_and_fixes(missing):
    flight = flown()
    fused = fuse(replace(flight.log, **dict.fromkeys(missing)))
    tilt, heading = tilt_and_heading(flight, fused, since=40)
    assert rms(tilt) < 1
    assert rms(heading) < 3
    assert fused.resets == 0


@pytest.mark.parametrize("step", [5, 25])
def test_slow_fixes(step):
    flight = flown()
    log = replace(flight.log, fixes=rows_of(flight.log.fixes, slice(None, None, step)))
    fused = fuse(log)
    assert len(fused.track) == len(log.fixes.stamps)
    assert rms(tilt_and_heading(flight, fused, since=40)[0]) < 1
    assert rms(misses(flight, fused.track)[0]) < 2.5


def test_noisy_fixes_of_unstated_accuracy():
    flight = flown()
    noisy = flight.log.fixes.position + np.random.default_rng(0).normal(0, 6, (601, 3))
    log = altered(flight.log, "fixes", position=noisy, position_variance=noisy * np.nan)
    fused = fuse(replace(log, velocities=None))
    assert fused.resets == 0
    assert rms(misses(flight, fused.track[150:])[0]) < 4.5


def test_fixes_without_height():
    flight = flown()
    log = altered(flight.log, "fixes", position=flight.log.fixes.position * [1, 1, np.nan])
    log = altered(log, "velocities", velocity=log.velocities.velocity * [1, 1, np.nan])
    by_baro = read_track(log)[25:]
    assert np.std(by_baro.position[:, 2] - flight.truth_of(by_baro).position[:, 2]) < 1.2
    fuser = Fuser()
    flat = fuser.add_log(replace(log, baro=None)).track
    assert np.isnan(flat.position[:, 2]).all()
    assert rms(misses(flight, flat)[0]) < 2
    assert [note.split()[0] for note in fuser.unobservable] == ["height"]


def test_says_when_heading_is_unobservable():
    straight = replace(flown(gust=0.0, leg_length=1000.0).log, mag=None)
    for end, expected in ((40, ["heading"]), (80, [])):
        fuser = Fuser()
        fuser.add_log(measure.between(straight, 0, end))
        assert [note.split()[0] for note in fuser.unobservable] == expected


@pytest.mark.parametrize("seed", range(4))
def test_attitude_and_gyro_bias_at_rest_in_any_pose(seed):
    pose, bias = Rotation.random(random_state=seed), (0.01, -0.02, 0.005)
    field = Rotation.from_euler("z", -20, degrees=True).apply([0, 20, -40])
    fuser = Fuser(FusionSettings(declination=20))
    fused = fuser.add_log(at_rest(pose, 30, field, bias))
    errors = np.degrees((rotations(fused.attitude) * pose.inv()).magnitude())
    assert errors[-1] < 0.5
    assert errors.max() < 6
    assert fuser.state.gyro_bias == pytest.approx(bias, abs=5e-4)
    assert fuser.unobservable[0].startswith("position and velocity")


@pytest.mark.parametrize(
    ("latitude", "longitude"), [(61.0, -150.0), (-43.5, 172.6), (-16.8, 179.999), (69.0, 20.0)]
)
def test_anywhere_on_earth(latitude, longitude):
    flight = flown(geodetic=True, latitude=latitude, longitude=longitude, duration=60)
    fused = fuse(flight.log)
    assert rms(tilt_and_heading(flight, fused, since=3)[1]) < 5  # declinations reach 24°
    assert rms(misses(flight, fused.track)[0]) < 2
    assert fused.track.segment.max() == 0


def test_declination_matches_the_published_test_value():
    pytest.importorskip("pygeomag")
    new_year_2020 = 1_577_840_000 * 10**9
    found = np.degrees(magnetism.field_direction(-80, 240, new_year_2020))
    assert found == pytest.approx([69.36, -72.20], abs=0.05)


def test_declination_is_learned_without_the_model(monkeypatch):
    pytest.importorskip("pygeomag")
    flight = flown(geodetic=True, latitude=-43.5, longitude=172.6)  # 24° east
    for module in (magnetism, tuning):
        monkeypatch.setattr(module, "has_magnetic_model", lambda: False)
    fuser = Fuser()
    assert rms(tilt_and_heading(flight, fuser.add_log(flight.log), since=40)[1]) < 1.5
    assert np.degrees(fuser.compass_offset) == pytest.approx(24, abs=3)


def test_mounting_gives_the_airframes_attitude_and_bank():
    log = flown().log
    to_imu = Rotation.from_euler("xyz", [90, 20, -135], degrees=True).inv()
    turned = altered(log, "imu", gyro=to_imu.apply(log.imu.gyro), accel=to_imu.apply(log.imu.accel))
    turned = altered(turned, "mag", field=to_imu.apply(log.mag.field))
    plain, mounted = fuse(log), fuse(turned, mount_roll=90, mount_pitch=20, mount_yaw=-135)
    assert np.abs(measure.attitude_errors(mounted.attitude, plain.attitude))[:, 500:].max() < 0.3
    assert mounted.track.bank[25:] == pytest.approx(plain.track.bank[25:], abs=0.005)


def test_lever_arm():
    flight = flown(gnss_noise=0.1)
    log, t = flight.log, flight.log.fixes.stamps / 1e9 - 0.15
    arm, later = (flight.motion.attitude(t + dt).apply([-2, 3, 1]) for dt in (0, 1e-3))
    log = altered(log, "fixes", position=log.fixes.position + arm)
    log = altered(log, "velocities", velocity=log.velocities.velocity + (later - arm) / 1e-3)
    track = read_track(log, antenna_forward=-2, antenna_left=3, antenna_up=1)[150:]
    position, velocity = map(rms, misses(flight, track))
    assert position < 0.4
    assert velocity < 0.12
