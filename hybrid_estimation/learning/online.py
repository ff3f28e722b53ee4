"""Learning during the flight, from the past alone and in constant memory.

Until there is enough flight to fix the modes and the noise, the offline learner runs each time the
flight has grown by half. Between and after those fits, each stretch of new flight gets one E-step,
its sums join the fading sums of the past, and the offline learner's M-step follows.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from hybrid_estimation.automaton.aircraft import FRAME_FEATURES, AircraftModel, Automaton
from hybrid_estimation.errors import TooLittleDataError
from hybrid_estimation.flight.arrays import NS_PER_S, Ints
from hybrid_estimation.flight.track import Track
from hybrid_estimation.learning.aircraft import SAMPLE_ROWS, learn_aircraft
from hybrid_estimation.learning.expectation import Expectation, counted_steps, expect, maximise
from hybrid_estimation.learning.flights import FEWEST_POINTS
from hybrid_estimation.learning.guard_choice import Choice, choose_guards
from hybrid_estimation.learning.provenance import findings
from hybrid_estimation.learning.statistics import ModeSums
from hybrid_estimation.settings.learning import LearningSettings
from hybrid_estimation.tracking.fixes import FixRows
from hybrid_estimation.tracking.smoothing import smooth

_RECENT_POINTS = 5 * SAMPLE_ROWS
_CONTEXT_ROWS = 1500  # let the filter settle, and see the last legs, before the new rows
_GROWTH = 1.5
_SETTLED_HALF_TURNS = 80  # of flight, after which the modes and the noise stay as they are
_UPDATE_HALF_TURNS = (3, 12)  # the longer the memory, the less one stretch can change
_MEMORY_SWITCHES = 200  # a mode forgets as it is left, so one that is not flown forgets nothing
_PRIOR_SWITCHES = 5  # what a given model's rates are worth
_SWITCHES_TO_REPLACE = 8  # before a given model's guard yields to a new one


class OnlineLearner:
    """Takes windows of track, and now and then gives a new model. A given model keeps its modes."""

    def __init__(
        self, model: AircraftModel | None = None, settings: LearningSettings | None = None
    ) -> None:
        self.model = model if model and model.automaton else None
        self._settings = settings or LearningSettings()
        self._given = self._settled = _has_turns(self.model)
        self._recent: Track | None = None
        self._last_segment: tuple[object, ...] = ()
        self._points = self._uncounted = 0
        self._next_fit = 1.5 * FEWEST_POINTS
        self._past: Expectation | None = None
        self._choices: list[Choice | None] = []
        self._switches_at_choice = self._switches = 0.0

    def add(self, window: Track) -> AircraftModel | None:
        """Take the next window; returns the new model if there is one."""
        window = window.placed()
        if not len(window):
            return None
        recent = self._remember(window)
        if not self._settled and self._points >= self._next_fit:
            return self._fit_afresh(recent)
        if self.model and self.model.automaton:
            return self._update(self.model, self.model.automaton, recent)
        return None

    def _remember(self, window: Track) -> Track:
        recent = self._recent
        if recent is None or (recent.origin is None) != (window.origin is None):
            recent, self._uncounted = window[:0], 0
        follows = (
            len(recent)
            and self._last_segment == (window.segment[0], window.origin)
            and window.stamps[0] > recent.stamps[-1]
        )
        first = recent.segment[-1] + (not follows) if len(recent) else 0
        self._last_segment = (window.segment[-1], window.origin)
        window = replace(
            window, segment=first + np.cumsum(np.append(0, np.diff(window.segment) != 0))
        )
        self._recent = Track.joined([recent, window])[-_RECENT_POINTS:]
        self._points += len(window)
        self._uncounted = min(self._uncounted + len(window), len(self._recent))
        return self._recent

    def _fit_afresh(self, recent: Track) -> AircraftModel | None:
        self._next_fit = min(self._points * _GROWTH, self._points + _RECENT_POINTS / 4)
        try:
            # Early fits are rough, so only a hover must be kept from pushing known turns out.
            keeps = _has_turns(self.model) and self._points > _RECENT_POINTS
            self.model = model = learn_aircraft(
                [recent], self._settings, self.model if keeps else None
            )
        except TooLittleDataError:
            return None
        assert model.automaton is not None
        stretches = [
            self._rows(model, part)[0] for part in recent.in_frame(model.origin).segments()
        ]
        self._past = expect(model.automaton, model.scale, stretches)[1]
        self._uncounted, self._choices, self._given = 0, [], False
        self._switches = float(self._past.sums.switches.sum())
        flown = self._past.sums.turning.sum() / model.scale.half_turn
        self._settled = _has_turns(model) and (flown > _SETTLED_HALF_TURNS or keeps)
        return model

    def _update(
        self, model: AircraftModel, automaton: Automaton, recent: Track
    ) -> AircraftModel | None:
        first_new = len(recent) - self._uncounted
        # Early E-steps used a poor model, so the memory starts short and lengthens.
        memory = min(max(self._switches, _PRIOR_SWITCHES) ** 0.7, _MEMORY_SWITCHES)
        half_turns = np.nansum(FixRows.of(recent[first_new:]).dt) / model.scale.half_turn
        due = half_turns >= np.clip(memory / 3, *_UPDATE_HALF_TURNS)
        if not due and self._uncounted < _RECENT_POINTS / 2:
            return None
        if (model.origin is None) != (recent.origin is None):
            automaton = automaton.without_guards(FRAME_FEATURES)
            model, self._past = replace(model, origin=recent.origin), None
        self._recent = recent.in_frame(model.origin)  # later windows then join it in that frame
        new = self._expect_new(model, automaton, self._recent, first_new)
        past = self._past or Expectation(
            _prior_sums(automaton, model), [steps[:0] for steps in new.examples]
        )
        kept = np.exp(-new.sums.switches.sum(axis=1) / memory)
        self._past = past = Expectation.total([past.faded(kept), new])
        self._switches += float(new.sums.switches.sum())
        next_choice = min(_GROWTH * self._switches_at_choice + 2, self._switches_at_choice + 50)
        if not self._choices or self._switches > next_choice:
            self._choices = choose_guards(automaton, past.examples, model.scale, self._settings)
            self._switches_at_choice = self._switches
        choices = [
            None
            if self._given and mode.guard and steps.switched.sum() < _SWITCHES_TO_REPLACE
            else choice
            for mode, steps, choice in zip(
                automaton.modes, past.examples, self._choices, strict=True
            )
        ]
        automaton = maximise(automaton, past, model.scale, choices)
        provenance = model.provenance | findings(automaton, past, choices) | {"outcome": "online"}
        self.model = replace(model, automaton=automaton, provenance=provenance)
        return self.model

    def _expect_new(
        self, model: AircraftModel, automaton: Automaton, recent: Track, first_new: int
    ) -> Expectation:
        """The E-step over the new points, except the very last, whose modes are still in doubt."""
        unsure = recent.stamps > recent.stamps[-1] - model.scale.half_turn * NS_PER_S
        self._uncounted = min(
            int(np.sum(unsure & (recent.segment == recent.segment[-1]))), self._uncounted // 2
        )
        counts = np.zeros(len(recent), dtype=bool)
        counts[first_new : len(recent) - self._uncounted] = True
        parts, block = [], self._past.next_block if self._past else 0
        for segment in np.unique(recent.segment[counts]):
            points = np.flatnonzero(recent.segment == segment)
            context = _CONTEXT_ROWS * _stride(model, recent[points])
            points = points[points >= first_new - context]
            stretch, measured = self._rows(model, recent[points])
            hindsight = smooth(_open_minded(automaton), model.scale, stretch)
            wanted = np.zeros(len(stretch.dt))
            wanted[measured] = counts[points][:: _stride(model, recent[points])]
            dt = wanted * counted_steps(automaton, model.scale, stretch, hindsight)
            parts.append(Expectation.of(hindsight, dt, model.scale).from_block(block))
        return Expectation.total(parts)

    @staticmethod
    def _rows(model: AircraftModel, stretch: Track) -> tuple[FixRows, Ints]:
        return FixRows.of(stretch[:: _stride(model, stretch)]).padded(model.scale.step)


def _stride(model: AircraftModel, stretch: Track) -> int:
    """Every how many points make the period that the model was learned at."""
    if len(stretch) < 2:
        return 1
    return max(1, round(model.scale.period * NS_PER_S / float(np.median(np.diff(stretch.stamps)))))


def _open_minded(automaton: Automaton) -> Automaton:
    """With room for a turn to be flown at another rate, or the E-step could never see one."""
    modes = tuple(
        replace(mode, rate_spread=max(mode.rate_spread, 0.1 * abs(mode.turn_rate)))
        for mode in automaton.modes
    )
    return replace(automaton, modes=modes)


def _has_turns(model: AircraftModel | None) -> bool:
    return bool(
        model
        and model.automaton
        and any(mode.side or mode.top_acceleration for mode in model.automaton.modes)
    )


def _prior_sums(automaton: Automaton, model: AircraftModel) -> ModeSums:
    """Sums that the automaton's own rates would be fitted from."""
    rates = np.array(automaton.switch_rates)
    seconds = _PRIOR_SWITCHES / np.maximum(rates.sum(axis=1), 0.01 / model.scale.half_turn)
    turn_rates = np.array([mode.turn_rate for mode in automaton.modes])
    return ModeSums(rates * seconds[:, None], seconds, turn_rates * seconds, seconds)
