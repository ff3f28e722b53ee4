import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from benchmarks.fusion_accuracy import rms, rotations
from hybrid_estimation import InputError, simulate
from hybrid_estimation.logs.reading import read_log
from hybrid_estimation.logs.tables.columns import read_columns
from hybrid_estimation.simulation.patterns import PATTERNS


@pytest.mark.parametrize("kind", PATTERNS)
def test_the_imu_measures_the_true_motion(kind):
    flight = simulate(kind, duration=60, wind_east=3.0, heading=30.0)
    imu, truth = flight.log.imu, flight.truth
    assert truth.t[-1] == 60
    assert np.abs(np.gradient(truth.position, 0.01, axis=0) - truth.velocity)[1:-1].max() < 0.01
    attitude = rotations(truth.attitude)
    seconds = np.arange(0, 6000, 100)
    turned, gained = attitude[seconds], 0
    for k in range(1, 101):  # a second of dead reckoning from each whole second
        half = Rotation.from_rotvec(imu.gyro[seconds + k] * 0.005)
        gained += ((turned * half).apply(imu.accel[seconds + k]) - [0, 0, 9.80665]) * 0.01
        turned = turned * half * half
    assert (turned * attitude[seconds + 100].inv()).magnitude().max() < 0.015
    assert np.abs(gained - np.diff(truth.velocity[::100], axis=0)).max() < 0.25


def test_a_wing_banks_as_a_coordinated_turn_demands():
    truth = simulate("loiter", gust=0.0, speed=25.0, turn_radius=100.0).truth
    roll = rotations(truth.attitude).as_euler("xyz")[:, 0]
    bank = np.arctan(25**2 / (100 * 9.80665))
    assert np.median(roll[truth.mode == "left"]) == pytest.approx(-bank, abs=0.01)
    assert np.median(roll[truth.mode == "right"]) == pytest.approx(bank, abs=0.01)


@pytest.mark.parametrize("kind", ["circuit", "loiter"])
def test_a_repeated_pattern_stays_in_place_in_wind(kind):
    truth = simulate(kind, duration=1500, wind_north=6.0, fixes_only=True).truth
    assert np.abs(truth.position).max() < 520


def test_a_multirotor_stops_and_steps_sideways():
    truth = simulate("multirotor", legs=3, gust=0.0).truth
    order = truth.mode[np.r_[True, truth.mode[1:] != truth.mode[:-1]]]
    assert " ".join(order).startswith("speed_up straight brake hover sidestep hover speed_up")
    assert truth.position[-1, :2] == pytest.approx([120, 40], abs=3)
    assert np.abs(truth.velocity[truth.mode == "hover", :2]).max() < 0.4


def test_bare_fixes_have_the_stated_white_noise():
    flight = simulate("random_turns", duration=1000, fixes_only=True, geodetic=False)
    assert flight.log.imu is flight.log.velocities is None
    error = (flight.log.fixes.position - flight.truth.position)[:, 0]
    assert (len(error), rms(error)) == (2001, pytest.approx(3, rel=0.05))
    assert abs(np.corrcoef(error[1:], error[:-1])[0, 1]) < 0.07


def test_the_seed_fixes_the_flight():
    first, again, other = (simulate("circuit", duration=5, seed=s).log.imu.gyro for s in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)


@pytest.mark.parametrize("name", ["flight.csv", "bag"])
def test_a_saved_flight_reads_back(tmp_path, name):
    flight = simulate("lawnmower", duration=5, gnss_rate=3.0)
    flight.save(tmp_path / name)
    read = read_log(tmp_path / name)
    for sensor, field in [
        *[("imu", "gyro"), ("imu", "accel"), ("fixes", "position"), ("velocities", "velocity")],
        *[("fixes", "position_variance"), ("baro", "pressure"), ("mag", "field")],
    ]:
        found, written = getattr(read, sensor), getattr(flight.log, sensor)
        assert np.array_equal(found.stamps, written.stamps)
        assert getattr(found, field) == pytest.approx(getattr(written, field), rel=1e-10)
    if name == "bag":
        true = flight.truth_at(read.odometry.stamps).velocity
        assert read.odometry.velocity == pytest.approx(true)
    else:
        found = read_columns(tmp_path / name, ["true_vx"])["true_vx"]
        assert found == pytest.approx(flight.truth.velocity[:, 0])


def test_a_bag_never_replaces_a_folder(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="exists already"):
        simulate("circuit", duration=1).save(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize(
    ("kind", "settings", "message"),
    [
        ("spiral", {}, "known: lawnmower"),
        ("circuit", {"wind_east": 15}, "half the speed"),
        ("loiter", {"speed": 100}, "at least 334 m"),
        ("lawnmower", {"legs": 1000, "leg_length": 1e5}, "fewer or shorter"),
        ("multirotor", {"duration": 6000, "imu_rate": 2000}, "IMU samples"),
    ],
)
def test_impossible_flights_are_refused(kind, settings, message):
    with pytest.raises(InputError, match=message):
        simulate(kind, **settings)
