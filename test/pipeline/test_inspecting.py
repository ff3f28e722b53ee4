"""Each fault, put into a sound flight, is named; the sound flight has none."""

import json
from dataclasses import replace

import numpy as np
import pytest
from autopilot_logs import write_ulog
from climbing_turn import G, climbing_turn

from hybrid_estimation import inspect, read_log
from hybrid_estimation.cli.main import main
from hybrid_estimation.flight.geodesy import Origin, turned
from hybrid_estimation.flight.samples import rows_of

# With the declination and dip of the World Magnetic Model there.
PLACES = {
    "Zurich": (Origin(47.4, 8.5, 500), 3.5, 63),
    "Christchurch": (Origin(-43.5, 172.6, 20), 24.5, -69),
    "Fiji, on the antimeridian": (Origin(-16.8, 179.9999, 50), 12.5, -36),
    "Cape Town": (Origin(-33.9, 18.4, 50), -26, -65),
}


def noisy(turn):
    rng = np.random.default_rng(0)
    sigmas = {"gyro": 0.005, "accel": 0.2, "velocity": 0.1, "field": 5e-7, "place": [5e-6, 5e-6, 1]}
    return replace(turn, **{n: rng.normal(getattr(turn, n), s) for n, s in sigmas.items()})


TURN = noisy(climbing_turn(seconds=60))


def problems(turn=TURN, **changes):
    return " | ".join(inspect(replace(turn, **changes).log()).problems)


@pytest.mark.parametrize("place", PLACES)
def test_a_compass_offset_is_told_from_declination_anywhere(place):
    turn = noisy(climbing_turn(60, 50, *PLACES[place]))
    assert problems(turn) == ""
    found = problems(turn, field=turned(turn.field, np.radians(25)))
    assert any(f"offset {degrees}° clockwise" in found for degrees in range(22, 29)), found


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"gyro": np.degrees(TURN.gyro)}, "its unit is deg/s"),
        ({"accel": TURN.accel / G}, "its unit is g,"),
        ({"accel": TURN.accel / G * 1000}, "its unit is mg,"),
        ({"accel": TURN.accel - TURN.attitude.inv().apply([0, 0, G])}, "gravity was removed"),
        (
            {"accel": TURN.accel * [1, -1, -1], "gyro": TURN.gyro * [1, -1, -1]},
            "forward-right-down",
        ),
        ({"accel": np.roll(TURN.accel, 1, 1), "gyro": np.roll(TURN.gyro, 1, 1)}, "along +x"),
        ({"gyro": TURN.gyro * [-1, 1, 1]}, "flipped: gyroscope x"),
        ({"gyro": TURN.gyro * [1, 1, -1]}, "flipped: gyroscope z"),
        ({"accel": TURN.accel * [1, 1, -1]}, "flipped: accelerometer z"),
        ({"field": TURN.field * [1, -1, -1]}, "flipped: compass y, compass z"),
        ({"velocity": TURN.velocity[:, [1, 0, 2]]}, "velocities disagree"),
        ({"stamps": np.roll(TURN.stamps, 1000)}, "stamps go backwards (IMU: 1, GNSS: 1"),
        ({"stamps": TURN.stamps + (TURN.stamps > 130e9) * 10**18}, "stamps leap"),
        ({"stamps": TURN.stamps // 10**8 * 10**8}, "stamps repeat"),
    ],
)
def test_each_fault_is_named(changes, words):
    assert words in problems(**changes)


def test_interpolated_positions_are_named():
    t = TURN.stamps / 1e9
    place = np.column_stack([np.interp(t, t[::50], column[::50]) for column in TURN.place.T])
    assert "interpolated" in problems(place=place.round(7))


def test_missing_sensors_are_named_with_what_they_cost():
    log = TURN.log()
    assert "no position fix" in inspect(replace(log, fixes=None, velocities=None)).problems[0]
    assert "heading is observable only" in inspect(replace(log, mag=None)).notes[0]
    slow = rows_of(log.imu, slice(None, None, 25))
    assert "too slow" in inspect(replace(log, imu=slow)).notes[0]
    late = replace(log.baro, stamps=log.baro.stamps + 10**12)
    assert "barometer and IMU share no time" in inspect(replace(log, baro=late)).problems[0]


def test_gaps_are_counted_and_do_not_lower_the_rate():
    log = TURN.log()
    timing = inspect(replace(log, imu=rows_of(log.imu, np.r_[:1000, 1099:3000]))).sensors["imu"]
    assert (timing.rate, timing.gaps, timing.longest_gap) == pytest.approx((50, 1, 2))


@pytest.mark.parametrize("name", ["ardupilot/plane43_aerobatic_p23.bin", "bags/x8_mavros"])
def test_faults_put_into_real_flights_are_named(name, data):
    log = read_log(data / name)
    flipped = replace(log, imu=replace(log.imu, gyro=log.imu.gyro * [1, -1, 1]))
    assert inspect(flipped).problems[0].endswith("flipped: gyroscope y")
    twisted = replace(log, mag=replace(log.mag, field=turned(log.mag.field, np.pi / 2)))
    assert "compass heading is offset" in inspect(twisted).problems[0]


@pytest.mark.parametrize(
    ("name", "axis"),
    [
        ("ardupilot/copter33_log171.bin", "x"),
        ("ulog/px4_quad_figure8.ulg", "y"),
        ("bags/x8_mavros", "x"),
    ],
)
def test_a_flipped_axis_that_feels_only_drag_is_named(name, axis, data):
    log = read_log(data / name)
    accel = log.imu.accel * [-1 if other == axis else 1 for other in "xyz"]
    found = inspect(replace(log, imu=replace(log.imu, accel=accel))).problems
    assert f"flipped: accelerometer {axis}" in " | ".join(found)
    assert "flipped" not in " | ".join(inspect(log).problems)


def test_the_command_prints_a_table_or_json_and_exits_2_on_bad_input(tmp_path, capsys):
    path = str(write_ulog(tmp_path / "turn.ulg", TURN))
    assert main(["inspect", path]) == 0
    text = capsys.readouterr().out
    assert text.splitlines()[3].split()[:4] == ["IMU", "3000", "50.0", "Hz"]
    assert "Nothing looks wrong." in text
    assert main(["inspect", path, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["sensors"]["fixes"]["rate"] == pytest.approx(5)
    assert main(["inspect", path, "--imu-instance", "3"]) == 2
    assert "imu_instance 3 is not in the log" in capsys.readouterr().err
