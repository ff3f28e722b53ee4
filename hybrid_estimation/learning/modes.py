"""The sets of modes that the learner tries, with their starting values and ties."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from hybrid_estimation.automaton.aircraft import Automaton, Mode, Scale
from hybrid_estimation.automaton.checks import MAX_MODES, as_matrix
from hybrid_estimation.learning.dashes import dash_knobs, dash_modes, with_dash_order
from hybrid_estimation.learning.partner import Survey, least_process_noise, weighted_quantile
from hybrid_estimation.learning.polish import Knob, field_knob, mode_knob

HOVER_SPEED = 0.15  # of cruise
_LEAST_HOVER_SHARE = 0.02
_SLOWEST_FLIGHT = 0.5  # m/s; below it, a hover's drift is all there is
_SLOWEST_TURN = 0.3  # of the usual rate
_WIDEST_ENTRY = 1.0  # of the usual rate
_ROLL_OUT = 12  # the least settling of a straight, per half turn
_GRADES = {1: ("",), 2: ("gentle_", "steep_"), 3: ("gentle_", "medium_", "steep_")}


def candidates(survey: Survey, count: int | None) -> list[Automaton]:
    """Automata worth fitting, simplest first, given the partner's view of the flights."""
    if survey.scale.speed < _SLOWEST_FLIGHT and count in (None, 1):
        return [automaton_of([_hover(survey.scale)], survey)]
    level = [_straight(survey)]
    if _hovers(survey) and count != 1:
        level.append(_hover(survey.scale))
    counts = [count - len(level)] if count else [0, 2, 4]
    options = [automaton_of([*level, *_turns(survey, turns)], survey) for turns in counts]
    dashes = dash_modes(survey) if count is None else []
    if dashes:
        options.append(with_dash_order(automaton_of(dashes, survey), survey.scale))
    return options


def extensions(start: Automaton, survey: Survey) -> list[Automaton]:
    """The modes of an earlier model, alone and with any that the new flights may call for."""
    modes = [replace(mode, guard=None) for mode in start.modes]
    if _hovers(survey) and not any("hover" in name for name in start.names):
        modes.append(_hover(survey.scale))
    flies = survey.scale.speed >= _SLOWEST_FLIGHT
    if flies and not any("straight" in name for name in start.names):
        modes.append(_straight(survey))
    known = [abs(mode.turn_rate) for mode in modes if mode.side]
    further = [] if known or any(mode.top_acceleration for mode in modes) else _turns(survey, 2)
    if len(known) == 2:
        four = _turns(survey, 4)
        further = max(
            four[:2], four[2:], key=lambda pair: abs(math.log(pair[0].turn_rate / known[0]))
        )
    grown = [*modes, *(mode for mode in further if mode.name not in start.names)]
    sets = [modes, grown] if len(modes) < len(grown) <= MAX_MODES else [modes[:MAX_MODES]]
    return [automaton_of(modes, survey) for modes in sets]


def automaton_of(modes: list[Mode], survey: Survey) -> Automaton:
    """The modes with even switching rates and the partner's noise."""
    rates = (1 - np.eye(len(modes))) * 0.5 / survey.scale.half_turn / len(modes)
    return Automaton(
        tuple(modes), as_matrix(rates), survey.partner.noise, survey.partner.switch_blur
    )


def mirrors(automaton: Automaton) -> list[int] | None:
    """Each mode's mirror image, or None if some mode has none."""
    names = automaton.names
    swaps = {1: ("left", "right"), -1: ("right", "left"), 0: ("", "")}
    images = [mode.name.replace(*swaps[mode.side]) for mode in automaton.modes]
    if set(images) != set(names) or any(mode.top_acceleration for mode in automaton.modes):
        return None
    return [names.index(image) for image in images]


def mode_groups(automaton: Automaton) -> list[list[int]]:
    """The modes, with mirror images together."""
    images = mirrors(automaton) or range(len(automaton.modes))
    return [sorted({index, image}) for index, image in enumerate(images) if index <= image]


def motion_knobs(automaton: Automaton, survey: Survey) -> list[Knob[Automaton]]:
    """What the likelihood decides of the modes. Mirror images move together.

    Left free, it turns a turn into a noisy straight that flickers on and off. So turns have a least
    rate, share the straight's noise across the track, and cannot shed their rate in an instant.
    Where the rate is measured that last limit goes, and settling stands for rolling in and out.
    """
    modes, scale, least = automaton.modes, survey.scale, least_process_noise(survey.scale)
    turns = [index for index, mode in enumerate(modes) if mode.side]
    straights = [index for index, mode in enumerate(modes) if not (mode.side or mode.drag)]
    if any(mode.top_acceleration for mode in modes):
        return dash_knobs(automaton, scale)
    # A measured rate corrects any guess at once, so the likelihood would let the guess grow wild.
    widest = _WIDEST_ENTRY * math.pi / scale.half_turn if survey.rate_measured else math.inf
    knobs: list[Knob[Automaton]] = []
    for group, name in (
        (straights + turns, "cross_noise"),
        (straights, "along_noise"),
        (turns, "along_noise"),
    ):
        knobs += [mode_knob(group, name, low=least)] if group else []
    for group in mode_groups(automaton):
        if modes[group[0]].side:
            knobs.append(mode_knob(group, "rate_spread", high=widest))
        elif modes[group[0]].top_speed:
            knobs.append(mode_knob(group, "along_noise", "cross_noise"))
            knobs.append(mode_knob(group, "drag", low=0.5 / scale.half_turn))
    if turns:
        knobs.append(mode_knob(turns, "rate_wander"))
    if survey.rate_measured:
        knobs.append(mode_knob(straights, "rate_spread", high=widest))
        knobs.append(mode_knob(straights, "rate_settling", low=_ROLL_OUT / scale.half_turn))
    if turns:
        quickest = 3 / scale.period if survey.rate_measured else 4 / scale.half_turn
        knobs.append(mode_knob(turns, "rate_settling", high=quickest))
    if automaton.wind:
        knobs.append(field_knob("wind", 0.01 * scale.speed, 0.5 * scale.speed))
    return knobs


def turn_rate_knobs(automaton: Automaton, scale: Scale) -> list[Knob[Automaton]]:
    """The rate of each mirror pair of turns."""
    pairs = [group for group in mode_groups(automaton) if automaton.modes[group[0]].side]
    return [mode_knob(pair, "turn_rate", strength=0.2, low=slowest_turn(scale)) for pair in pairs]


def slowest_turn(scale: Scale) -> float:
    """The rate in rad/s below which a turn is only a correction of course."""
    return _SLOWEST_TURN * math.pi / scale.half_turn


def _straight(survey: Survey) -> Mode:
    own, scale = survey.partner.modes[0], survey.scale
    along, cross = (
        max(noise, 2 * least_process_noise(scale)) for noise in (own.along_noise, own.cross_noise)
    )
    straight = replace(own, along_noise=along, cross_noise=cross)
    if survey.rate_measured:
        return replace(
            straight,
            rate_spread=0.3 * math.pi / scale.half_turn,
            rate_settling=1.5 * _ROLL_OUT / scale.half_turn,
        )
    return straight


def _hovers(survey: Survey) -> bool:
    slow = np.mean(survey.speeds < HOVER_SPEED * survey.scale.speed)
    return bool(survey.scale.speed < _SLOWEST_FLIGHT or slow > _LEAST_HOVER_SHARE)


def _hover(scale: Scale) -> Mode:
    drag = 3 / scale.half_turn
    noise = 0.05 * scale.speed * math.sqrt(2 * drag)
    return Mode(
        "hover",
        along_noise=noise,
        cross_noise=noise,
        drag=drag,
        top_speed=max(1.5 * HOVER_SPEED * scale.speed, _SLOWEST_FLIGHT),
    )


def _turns(survey: Survey, count: int) -> list[Mode]:
    """``count`` turns in mirror pairs; an odd one goes the way that the aircraft turns most."""
    grades, scale = (count + 1) // 2, survey.scale
    seen = survey.turn_rates[(survey.speeds > 0.4 * scale.speed) & (survey.turn_rates != 0)]
    seen = seen if len(seen) else np.array([math.pi / scale.half_turn])
    sizes = weighted_quantile(
        np.abs(seen), np.abs(seen), (np.arange(grades) + 0.5) / max(grades, 1)
    )
    if grades > 1:  # equal starts would never part
        sizes = np.minimum(sizes, sizes[-1] * 0.45 ** np.arange(grades)[::-1])
    sizes = np.maximum(sizes, 1.5 * slowest_turn(scale) * 1.3 ** np.arange(grades))
    prefixes = _GRADES.get(grades, tuple(f"grade{k + 1}_" for k in range(grades)))
    straight, modes = _straight(survey), []
    for prefix, size in zip(prefixes, sizes.tolist(), strict=True):
        modes += [
            replace(
                straight,
                name=prefix + word,
                turn_rate=side * size,
                rate_spread=0.15 * size,
                rate_wander=0.15 * math.pi / scale.half_turn**1.5,
                rate_settling=straight.rate_settling / 2 or 1 / scale.half_turn,
            )
            for word, side in (("left", 1), ("right", -1))
        ]
    if count % 2:
        del modes[1 if seen.sum() > 0 else 0]
    return modes
