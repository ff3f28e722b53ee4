"""Learning an aircraft's model from unlabelled tracks.

The partner is fitted first, and its smoothed track suggests sets of modes. Each set is fitted by
EM, and the best by AIC goes on to get guards. Noise has no closed-form M-step, so it is fitted by
direct ascent of the likelihood between rounds of EM.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np

from hybrid_estimation.automaton.aircraft import FRAME_FEATURES, AircraftModel, Automaton, Height
from hybrid_estimation.em.loop import Fit, Progress, no_progress, run_em
from hybrid_estimation.errors import SettingError
from hybrid_estimation.flight.arrays import Floats
from hybrid_estimation.flight.track import Track
from hybrid_estimation.learning.calibration import calibrated
from hybrid_estimation.learning.expectation import Expectation, expect, maximise
from hybrid_estimation.learning.flights import in_one_frame, sample_of, thinning
from hybrid_estimation.learning.guard_choice import Choice, choose_guards, fit_guards
from hybrid_estimation.learning.modes import (
    candidates,
    extensions,
    mode_groups,
    motion_knobs,
    turn_rate_knobs,
)
from hybrid_estimation.learning.partner import (
    first_guess,
    fit_height,
    measurement_knobs,
    survey_flights,
)
from hybrid_estimation.learning.polish import Knob, Mapper, guard_knob, polish
from hybrid_estimation.learning.provenance import findings
from hybrid_estimation.learning.statistics import has_passing_turns
from hybrid_estimation.settings.learning import LearningSettings
from hybrid_estimation.tracking.filters import build_imm
from hybrid_estimation.tracking.fixes import FixRows
from hybrid_estimation.tracking.smoothing import FEW_AGES, MOST_AGES

SAMPLE_ROWS = 2400  # decide the noise and the number of modes; all rows decide rates and guards
_SCALE_ROWS = 60_000
_TOLERANCE = 5e-3  # nats per fix: about what the E-step's approximations are worth


def learn_aircraft(
    tracks: Sequence[Track],
    settings: LearningSettings,
    start: AircraftModel | None = None,
    progress: Progress = no_progress,
    mapper: Mapper = map,
) -> AircraftModel:
    """The model of these flights. With a start, its modes keep their names and order."""
    earlier = start.automaton if start else None
    if earlier and settings.modes not in (None, len(earlier.modes)):
        raise SettingError(
            f"modes is {settings.modes}, but the model to start from has {len(earlier.modes)}"
        )
    progress("noise", 0.0)
    flights = in_one_frame(tracks, start.origin if start else None)
    training = _Training(flights, settings, progress, mapper)
    if earlier:
        options = extensions(earlier, training.survey)[: 1 if settings.modes else None]
    else:
        options = candidates(training.survey, settings.modes)
    # The tracker's mixing blurs a switch by itself. The smoother's does not.
    fit = training.em(replace(training.best_of(options), switch_blur=1.0), "modes", 0.5)
    choices = choose_guards(fit.parameters, fit.statistics.examples, training.scale, settings)
    if any(choices):
        fit = training.em(
            fit_guards(fit.parameters, fit.statistics.examples, choices), "guards", 0.7, choices
        )
    progress("polish", 0.85)
    automaton = training.polished(fit.parameters)
    if start and earlier and settings.guards:
        same_frame = start.origin == flights[0].origin
        automaton = training.with_useful_guards(
            automaton, earlier if same_frame else earlier.without_guards(FRAME_FEATURES)
        )
    provenance = {
        "logs": sorted({track.name for track in tracks if track.name}),
        "settings": asdict(settings),
        "samples": sum(map(len, flights)),
        "outcome": fit.outcome.value,
        **findings(automaton, fit.statistics, choices),
    }
    height = fit_height(Height(), training.scale, training.fixes)
    model = AircraftModel(
        automaton,
        training.survey.partner,
        training.scale,
        height,
        flights[0].origin,
        provenance=provenance,
    )
    model = calibrated(model, training.flights)
    progress("done", 1.0)
    return model


class _Training:
    """The flights in the forms that the stages of a fit need."""

    def __init__(
        self, flights: list[Track], settings: LearningSettings, progress: Progress, mapper: Mapper
    ) -> None:
        self._settings, self._progress, self._mapper = settings, progress, mapper
        partner, scale = first_guess(
            FixRows.joined(sample_of([FixRows.of(flight) for flight in flights], _SCALE_ROWS))
        )
        every = thinning(scale, sum(map(len, flights)))
        scale = replace(scale, period=scale.period * every)
        self.flights = [flight[::every] for flight in flights]
        self._stretches = [FixRows.of(flight).padded(scale.step)[0] for flight in self.flights]
        self._sample = sample_of(self._stretches, SAMPLE_ROWS)
        self.fixes = FixRows.joined(self._sample)
        self.survey = survey_flights(partner, scale, self._sample)
        self.scale = self.survey.scale

    def best_of(self, options: Sequence[Automaton]) -> Automaton:
        """Fit each set of modes to the sample, and keep the best by AIC, with wind if that pays."""
        shares = np.linspace(0.1, 0.4, len(options))
        fits = [
            self._fitted(option, shares[k], may_refuse=k > 0) for k, option in enumerate(options)
        ]
        winner = max(range(len(fits)), key=lambda k: fits[k][0])
        best, wind = fits[winner][1], 0.1 * self.scale.speed
        if not any(mode.side for mode in best.modes):
            return best
        # Both are fitted again, or the wind would get the credit for a longer fit.
        fits = [self._fitted(best, 0.42), self._fitted(replace(best, wind=wind), 0.44)]
        if fits[1][0] > fits[0][0]:  # with the wind known, gentler turns may stand out
            richer = [replace(option, wind=wind) for option in options[winner + 1 : winner + 2]]
            fits += [self._fitted(option, 0.46, may_refuse=True) for option in richer]
        return max(fits, key=lambda pair: pair[0])[1]

    def em(
        self,
        start: Automaton,
        stage: str,
        share: float,
        choices: Sequence[Choice | None] = (),
        quick: bool = False,
    ) -> Fit[Automaton, Expectation]:
        """EM over all the flights or, if quick, over the sample."""
        stretches, ages = (self._sample, FEW_AGES) if quick else (self._stretches, MOST_AGES)

        def e_step(automaton: Automaton) -> tuple[float, Expectation]:
            self._progress(stage, share)
            return expect(automaton, self.scale, stretches, ages, self._mapper)

        return run_em(
            start,
            e_step,
            lambda automaton, expectation: maximise(automaton, expectation, self.scale, choices),
            tolerance=_TOLERANCE * sum(len(stretch.dt) for stretch in stretches),
            max_iterations=self._settings.max_iterations,
        )

    def polished(self, automaton: Automaton) -> Automaton:
        """With the noise, turn rates and guard sharpness that the tracker itself does best with."""
        knobs = self._noise_knobs(automaton) + turn_rate_knobs(automaton, self.scale)
        for group in mode_groups(automaton):
            if any(automaton.modes[index].guard for index in group):
                knobs.append(guard_knob(group, self.scale.period, sharpen=0.3, raise_by=0))
                knobs.append(guard_knob(group, self.scale.period, sharpen=0, raise_by=1))
        return polish(automaton, knobs, self._score, rounds=5, mapper=self._mapper)[0]

    def with_useful_guards(self, automaton: Automaton, earlier: Automaton) -> Automaton:
        """An earlier guard stays where these flights gave no new one and are likelier with it."""
        for index, old in enumerate(earlier.modes):
            if old.guard and old.guard.kind == "hazards" and not automaton.modes[index].guard:
                modes = list(automaton.modes)
                modes[index] = replace(modes[index], guard=old.guard)
                options = (automaton, replace(automaton, modes=tuple(modes)))
                automaton = max(options, key=lambda option: float(self._score(option).sum()))
        return automaton

    def _score(self, automaton: Automaton) -> Floats:
        return build_imm(automaton, self.scale).score(*self.fixes)

    def _fitted(
        self, start: Automaton, share: float, may_refuse: bool = False
    ) -> tuple[float, Automaton]:
        fit = self.em(start, "modes", share, quick=True)
        sums, knobs = fit.statistics.sums, self._noise_knobs(fit.parameters)
        if may_refuse and has_passing_turns(fit.parameters, sums, self.scale):
            return -math.inf, fit.parameters
        automaton, log_likelihood = polish(
            fit.parameters, knobs, self._score, rounds=4, mapper=self._mapper
        )
        size = len(knobs) + len(automaton.modes) + np.sum(sums.switches > 1)
        return log_likelihood - size, automaton

    def _noise_knobs(self, automaton: Automaton) -> list[Knob[Automaton]]:
        return measurement_knobs(automaton.noise, self.scale, self.fixes) + motion_knobs(
            automaton, self.survey
        )
