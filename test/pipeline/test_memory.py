from dataclasses import replace

import numpy as np

from hybrid_estimation.flight.geodesy import Origin
from hybrid_estimation.flight.track import Track
from hybrid_estimation.pipeline.memory import FlightMemory

T = np.arange(300) / 5
FLIGHT = Track.from_arrays(T, np.column_stack([20 * T, 0 * T, 0 * T]), origin=Origin(47, 8))


def add(memory, track, size=50):
    for start in range(0, len(track), size):
        memory.add(track[start : start + size])


def test_windows_join_into_one_stretch_of_the_latest_points():
    memory = FlightMemory(limit=120)
    add(memory, FLIGHT)
    (stretch,) = memory.flight().segments()
    np.testing.assert_array_equal(stretch.position, FLIGHT.position[-120:])
    assert (memory.total, round(memory.flown, 6)) == (300, T[-1])


def test_a_repeat_is_known_in_other_windows_and_another_frame_even_once_forgotten():
    memory = FlightMemory(limit=100)
    add(memory, FLIGHT[:200])
    add(memory, FLIGHT.in_frame(Origin(47.01, 8.01)), size=37)
    assert (memory.total, memory.repeats.count) == (300, 200)


def test_a_new_flight_on_a_restarted_clock_is_no_repeat():
    memory = FlightMemory(limit=1000)
    add(memory, FLIGHT)
    add(memory, replace(FLIGHT, position=FLIGHT.position + np.array([0, 50, 0])))
    assert [len(stretch) for stretch in memory.flight().segments()] == [300, 300]


def test_a_missed_window_breaks_the_stretch():
    memory = FlightMemory(limit=1000)
    add(memory, FLIGHT[:100])
    add(memory, FLIGHT[150:])
    assert [len(stretch) for stretch in memory.flight().segments()] == [100, 150]
