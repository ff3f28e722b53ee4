import numpy as np
import pytest

from hybrid_estimation import Origin, Track, read_track
from hybrid_estimation.flight.windows import Windower, airborne_stretches
from hybrid_estimation.settings.windows import WindowSettings


def sortie(*phases, period=0.2, noise=0.0):
    """A track of phases, each (seconds, speed east, climb rate)."""
    rates = np.vstack([np.tile([v, 0, up], (round(s / period), 1)) for s, v, up in phases])
    position = np.cumsum(rates, axis=0, dtype=float) * period
    position += np.random.default_rng(0).normal(0, noise, position.shape)
    return Track.from_arrays(np.arange(len(rates)) * period, position)


def windows_of(points, **settings):
    windower = Windower(WindowSettings(**settings))
    return [window for point in points for window in windower.add(point)] + windower.flush()


def spans(tracks):
    return np.array([track.t[[0, -1]] for track in tracks])


TWO_FLIGHTS = [(60, 0, 0), (20, 8, 2), (60, 0, 0), (20, 8, -2), (90, 0, 0), (40, 8, 1)]


@pytest.mark.parametrize("noise", [0.0, 0.3, 1.0])
def test_ground_time_goes_and_hover_stays(noise):
    (first, landed), (second, end) = spans(airborne_stretches(sortie(*TWO_FLIGHTS, noise=noise)))
    assert [first, second, end] == pytest.approx([60, 250, 290], abs=1.5)
    assert 160 <= landed <= 180


def test_windows_tile_the_airborne_stretches():
    track = sortie(*TWO_FLIGHTS, noise=0.3)
    windows = windows_of(track.points())
    joined = Track.joined(windows).segments()
    for whole, stretch in zip(joined, airborne_stretches(track), strict=True):
        assert np.array_equal(whole.stamps, stretch.stamps)
        assert np.array_equal(whole.position, stretch.position)
    assert np.median(np.diff(spans(windows))) == pytest.approx(10)
    assert sum(map(len, windows_of(track.points(), keep_ground=True))) == len(track)


@pytest.mark.parametrize(("period", "speed"), [(0.1, 0.6), (0.5, 20), (33, 80)])
def test_a_flight_at_any_scale_is_kept_whole(period, speed):
    track = sortie((300 * period, speed, 0), period=period)
    assert [len(stretch) for stretch in airborne_stretches(track)] == [300]
    windows = windows_of(track.points())
    assert sum(map(len, windows)) == 300
    assert min(map(len, windows[:-1])) >= 10


def test_a_hover_of_unknown_height_is_flight():
    track = sortie((20, 8, 0), (120, 0, 0), (20, 8, 0))
    flat = Track.from_arrays(track.t, track.position[:, :2])
    assert [len(stretch) for stretch in airborne_stretches(flat)] == [len(track)]


@pytest.mark.parametrize("noise", [0.0, 0.3, 1.0])
@pytest.mark.parametrize("rocking", [np.nan, 0.01])
def test_a_vertical_take_off_into_a_hover_is_flight(noise, rocking):
    track = sortie((40, 0, 0), (15, 0, 1.5), (90, 0, 0), (15, 0, -1.5), (60, 0, 0), noise=noise)
    track.bank[:] = rocking * np.random.default_rng(1).normal(size=len(track))
    [(start, end)] = spans(airborne_stretches(track))
    assert 40 < start < 52
    assert 150 < end < 165


@pytest.mark.parametrize(
    "phases",
    [[(30, 0, 1)], [(60, 0, 0), (0.2, 0, 150)], [(60, 0, 0), (200, 0, 0.15)]],
    ids=["settling", "jumping", "wandering"],
)
def test_a_receivers_own_height_is_no_take_off(phases):
    assert airborne_stretches(sortie(*phases, (100, 0, 0), noise=0.3)) == []


def test_a_frozen_bank_gives_away_a_landing_on_a_hill():
    track = sortie((20, 8, 2), (80, 0, 0), (20, 8, 0))
    track.bank[:] = np.random.default_rng(0).normal(0, 0.01, len(track))
    assert len(airborne_stretches(track)) == 1
    track.bank[100:500] = 0.1
    assert len(airborne_stretches(track)) == 2


def test_being_carried_is_not_flight():
    track = sortie((20, 1.3, 0), (40, 0, 0), (60, 20, 1))
    assert spans(airborne_stretches(track)) == pytest.approx(np.array([[60, 120]]), abs=1)


def test_standing_still_gives_nothing():
    track = sortie((300, 0, 0), noise=0.3)
    assert airborne_stretches(track) == windows_of(track.points()) == []


@pytest.mark.parametrize(
    "change",
    [
        lambda point: point._replace(segment=-(2**62)),
        lambda point: point._replace(origin=Origin(1, 2)),
        lambda point: point._replace(stamp=point.stamp - 10**11),
    ],
)
def test_no_window_spans_a_break(change):
    points = list(sortie((30, 20, 0)).points())
    windows = windows_of(points[:70] + [change(point) for point in points[70:]])
    found = [(len(window), window.segment[0]) for window in windows]
    assert found == [(51, 0), (19, 0), (51, 1), (29, 1)]


def test_a_real_flight_is_found_between_minutes_on_the_ground(data):
    [(start, end)] = spans(airborne_stretches(read_track(data / "bags" / "x8_mavros"))) - 138e7
    assert 235 < start <= 262
    assert 582 <= end < 605
