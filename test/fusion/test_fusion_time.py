"""Causality, order of arrival, and clocks that misbehave."""

from dataclasses import replace

import numpy as np
import pytest
from fusion_cases import (
    GNSS,
    altered,
    assert_same_track,
    bare,
    end_to_end,
    flown,
    restamped,
    without,
)

from benchmarks.fusion_accuracy import between, real_flight
from hybrid_estimation import Fuser, fuse, read_track
from hybrid_estimation.flight.samples import LOG_FIELDS, rows_of
from hybrid_estimation.fusion.order import in_arrival_order

SECOND = 10**9


def live(batches):
    fuser = Fuser()
    return [point for batch in batches for point in fuser.add(batch)] + fuser.flush()


def messages(log, latency):
    """One sample at a time, each sensor arriving its own number of seconds late."""
    arrivals = [
        (stamp + latency.get(name, 0) * SECOND, rows_of(batch, slice(k, k + 1)))
        for name in LOG_FIELDS.values()
        if (batch := getattr(log, name))
        for k, stamp in enumerate(batch.stamps.tolist())
    ]
    return [message for _, message in sorted(arrivals, key=lambda arrival: arrival[0])]


def troubled():
    log = flown(geodetic=True, duration=60).log
    return without(without(without(log, ["imu"], 20, 21), ["imu"], 30, 34), GNSS, 40, 52)


@pytest.mark.parametrize("make", [lambda: flown(geodetic=True, duration=60).log, troubled])
def test_live_and_offline_agree_bit_for_bit(make):
    assert_same_track(live(in_arrival_order(make())), read_track(make()))


@pytest.mark.parametrize(
    "latency",
    [
        {},
        {"fixes": 0.2, "velocities": 0.15},
        {"fixes": 0.02, "velocities": 0.05, "baro": 0.1, "mag": 0.1},
        {"imu": 0.9},
    ],
)
def test_the_order_of_arrival_does_not_matter(latency):
    log = flown(geodetic=True, duration=30).log
    log = without(log, GNSS, 0, 1)
    assert_same_track(live(messages(log, latency)), read_track(log))


def test_the_state_is_the_row_that_fuse_writes():
    log = flown(duration=30).log
    fuser, fused = Fuser(), fuse(log)
    assert fuser.state is None
    for batch in in_arrival_order(log):
        fuser.add(batch)
    state = fuser.state
    assert state.stamp == fused.stamps[-1]
    assert np.array_equal(np.concatenate(state[1:4]), fused.rows[-1, :10])
    assert np.linalg.eigvalsh(state.covariance).min() > 0


def test_a_point_comes_with_its_fix_once_the_imu_is_there():
    fuser, log = Fuser(), flown(duration=10).log
    for message in messages(log, {"fixes": 0.03, "velocities": 0.02}):
        stamps = [point.stamp for point in fuser.add(message)]
        assert stamps == (message.stamps.tolist() if type(message) is type(log.fixes) else [])


def test_the_first_part_of_a_log_gives_the_same_points():
    log = troubled()
    whole = read_track(log)
    for end in [0.0, 0.3, 1.4, 20.5, 21.0, 31.2, 33.0, 34.0, 52.0, *np.linspace(2, 59, 25)]:
        assert_same_track(read_track(between(log, 0, end)), whole[whole.t <= end])


def test_a_real_log_is_causal_and_repeatable(data):
    log, reference = real_flight(data, "copter33_log171")
    whole = read_track(log)
    assert_same_track(live(in_arrival_order(log)), whole)
    for end in reference[::200, 0]:
        assert_same_track(read_track(between(log, 0, end)), whole[whole.t <= end])


def test_boot_and_epoch_stamps_give_one_result():
    log = flown().log
    dated = fuse(restamped(log, lambda stamps: stamps + 1_700_000_000 * SECOND))
    assert np.array_equal(dated.rows, fuse(log).rows)


def test_a_step_of_decades_starts_a_new_segment():
    log = restamped(flown().log, lambda s: s + (s > 60 * SECOND) * 1_700_000_000 * SECOND)
    fused = fuse(log)
    assert [len(part) for part in fused.track.segments()] == [301, 300]
    assert (len(fused), fused.resets) == (len(log.imu.stamps), 1)
    assert np.isfinite(fused.track.bank[320:]).all()


@pytest.mark.parametrize("sensor", ["imu", "fixes", "velocities", "baro", "mag"])
@pytest.mark.parametrize("wrong", [0, 10**18, -(2**63), 2**63 - 1, 59 * SECOND])
def test_one_bad_stamp_costs_one_sample(sensor, wrong):
    log = flown().log
    batch = getattr(log, sensor)
    row = len(batch.stamps) // 2
    stamps = batch.stamps.copy()
    stamps[row] = wrong
    shorter = replace(log, **{sensor: rows_of(batch, np.arange(len(stamps)) != row)})
    assert_same_track(read_track(altered(log, sensor, stamps=stamps)), read_track(shorter))


def test_a_small_step_back_keeps_stamps_rising():
    log = restamped(flown().log, lambda s: s - (s > 60 * SECOND) * 45_000_000)
    fused = fuse(log)
    assert np.diff(fused.stamps).min() > 0
    assert (fused.resets, fused.track.segment.max(), len(fused.track)) == (0, 0, 601)


def test_the_second_pass_of_a_loop_matches_the_first():
    log = flown(geodetic=True, duration=40).log
    first, second = read_track(end_to_end(log, log)).segments()
    assert_same_track(replace(second, segment=first.segment), first)


def test_a_straggler_from_the_old_pass_blocks_nothing():
    log = flown(duration=20).log
    once = messages(log, {})
    points = live(once[:-5] + once[:60] + once[-5:] + once[60:])
    again = [point for point in points if point.segment == points[-1].segment]
    assert len(again) >= 98
    assert again[-1].position == pytest.approx(read_track(log).position[-1], abs=0.5)


def test_bare_fixes_pass_through_unchanged():
    rng = np.random.default_rng(0)
    t = np.cumsum(rng.uniform(0.1, 3, 500))
    log = bare(t, np.cumsum(rng.normal(0, 20, (500, 3)), axis=0) + 5e6)
    track = read_track(log)
    assert np.array_equal(track.stamps, log.fixes.stamps)
    assert np.array_equal(track.position, log.fixes.position)
    assert (track.origin, track.segment.max()) == (None, 0)
    fuser = Fuser()
    assert all(len(fuser.add(message)) == 1 for message in messages(log, {}))


@pytest.mark.parametrize(
    ("period", "gap", "segments"),
    [(0.2, 25, 1), (0.2, 35, 2), (10, 150, 1), (10, 250, 2), (33, 400, 1), (33, 1000, 2)],
)
def test_only_long_gaps_split_a_track(period, gap, segments):
    t = np.arange(100) * period + (np.arange(100) >= 50) * gap
    track = read_track(bare(t, np.outer(t, [60, 0, 0])))
    assert (len(track), len(track.segments())) == (100, segments)


def test_a_jump_of_position_splits_a_track():
    t = np.arange(100.0)
    track = read_track(bare(t, np.outer(t, [20, 0, 0]) + np.outer(t >= 40, [0, 5000, 0])))
    assert [len(part) for part in track.segments()] == [40, 60]


@pytest.mark.parametrize("seed", range(20))
def test_stamps_rise_within_segments_whatever_the_clocks_do(seed):
    rng, log = np.random.default_rng(seed), flown(duration=30).log
    for name in LOG_FIELDS.values():
        if batch := getattr(log, name):
            n = len(batch.stamps)
            steps = rng.choice([-1, 1], (2, n)) * 10 ** rng.uniform(6, 12, (2, n))
            stray, lasting = (steps * (rng.random((2, n)) < 3 / n)).astype(np.int64)
            log = altered(log, name, stamps=batch.stamps + stray + np.cumsum(lasting))
    fused = Fuser().add_log(log)
    assert all(np.all(np.diff(part.stamps) > 0) for part in fused.track.segments())
    assert np.isfinite(fused.rows).all()
    assert len(fused.track) > 120
    assert_same_track(live(in_arrival_order(log)), fused.track)
