"""Rates, gaps and faults of the clock."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hybrid_estimation.flight.arrays import NS_PER_S, Ints, to_seconds

_GAP_PERIODS, _SHORTEST_GAP = 5.0, 0.1  # a gap is longer than this many usual periods, and seconds
_LEAP = 86_400.0  # s: no sensor pauses for a day


@dataclass(frozen=True)
class Timing:
    """When one stream's samples came. Times are seconds on the log's clock."""

    samples: int
    start: float
    end: float
    rate: float  # Hz between the gaps; 0 if there is no telling
    gaps: int
    longest_gap: float
    backward_steps: tuple[float, ...]  # the time before each
    leaps: tuple[float, ...]
    repeats: int


def timing_of(stamps: Ints) -> Timing:
    """The timing of one or more stamps."""
    t = to_seconds(stamps)
    steps = np.diff((stamps - stamps[0]) / NS_PER_S)
    forward = steps[(steps > 0) & (steps < _LEAP)]
    usual = np.median(forward) if len(forward) else np.inf
    gap = forward > max(_GAP_PERIODS * usual, _SHORTEST_GAP)
    return Timing(
        len(t),
        float(t[0]),
        float(t[-1]),
        float(1 / forward[~gap].mean()) if len(forward) else 0.0,
        int(gap.sum()),
        float(forward[gap].max(initial=0)),
        tuple(t[:-1][steps < 0].tolist()),
        tuple(t[:-1][steps >= _LEAP].tolist()),
        int(np.sum(steps == 0)),
    )


def longest_run(stamps: Ints) -> Ints:
    """The longest stretch of rows in which the clock neither falls nor leaps, less repeats."""
    steps = np.diff(to_seconds(stamps))
    stretch = np.append(0, np.cumsum((steps < 0) | (steps >= _LEAP)))
    return np.flatnonzero((stretch == np.bincount(stretch).argmax()) & np.append(True, steps != 0))


def timing_problems(timings: dict[str, Timing]) -> list[str]:
    """Faults of the clock, each named once with the streams that have it."""
    problems = []
    for fault, words in (("backward_steps", "go backwards"), ("leaps", "leap by a day or more")):
        if found := {name: times for name, t in timings.items() if (times := getattr(t, fault))}:
            counts = ", ".join(f"{name}: {len(times)}" for name, times in found.items())
            first = next(iter(found.values()))[0]
            problems.append(f"stamps {words} ({counts}), first after t = {first:.3f} s")
    if repeated := [name for name, t in timings.items() if t.repeats > max(0.01 * t.samples, 2)]:
        counts = ", ".join(f"{name}: {timings[name].repeats}" for name in repeated)
        problems.append(f"stamps repeat ({counts}): the clock may be too coarse for the rate")
    steady = {name: t for name, t in timings.items() if not (t.backward_steps or t.leaps)}
    for name, other in list(steady.items())[1:]:
        first_name, first_timing = next(iter(steady.items()))
        if other.start > first_timing.end + 1 or other.end < first_timing.start - 1:
            problems.append(f"{name} and {first_name} share no time: their clocks differ")
    return problems
