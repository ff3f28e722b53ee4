"""Keeping a recording's streams on one clock."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from hybrid_estimation.flight.arrays import NS_PER_S, Ints

_ANOTHER_CLOCK = 10 * NS_PER_S  # no sensor is this much later than another


class Clock:
    """The clock of the first stream. The times at which messages were recorded tie others to it."""

    def __init__(self, note: Callable[[str], None]) -> None:
        self._note = note
        self._received: Ints | None = None
        self._lead = np.zeros(1, dtype=np.int64)  # of the first stream's stamps over those times

    def stamps(self, name: str, stamps: Ints, received: Ints) -> Ints:
        """A stream's stamps: the same array, unless they are missing or come from another clock."""
        lead = np.zeros_like(received)
        if self._received is not None:
            lead = self._lead[
                np.searchsorted(self._received, received).clip(max=len(self._lead) - 1)
            ]
        shift = int(np.median(stamps - received - lead))
        if np.all(stamps == stamps[0]) and (len(stamps) > 1 or stamps[0] == 0):
            self._note(f"{name} has no stamps, so it was timed by when it was recorded")
            stamps = received + int(np.median(lead))
        elif abs(shift) > _ANOTHER_CLOCK and self._received is not None and _live(stamps, received):
            self._note(
                f"{name} is stamped by a clock that is {shift / NS_PER_S:+.0f} s away,"
                " so it was shifted to when it was recorded"
            )
            stamps = stamps - shift
        if self._received is None:
            self._received, self._lead = received, stamps - received
        return stamps


def _live(stamps: Ints, received: Ints) -> bool:
    """Whether messages were recorded as they were stamped: in converted logs they often are not."""
    spread, drift = (
        np.ptp(np.percentile(times, [25, 75])) for times in (stamps, stamps - received)
    )
    return bool(drift < 0.1 * spread)
