"""A model in words and physical units."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from hybrid_estimation.automaton.aircraft import FEATURE_UNITS, AircraftModel, Mode, Scale
from hybrid_estimation.automaton.conditions import Context, condition
from hybrid_estimation.automaton.dynamics_words import mode_lines, quantities_of
from hybrid_estimation.automaton.guards import Guard
from hybrid_estimation.automaton.linear import LinearModel
from hybrid_estimation.automaton.model_file import Model, load_model
from hybrid_estimation.automaton.quantities import Quantity, bearing, rounded
from hybrid_estimation.files import PathLike

_RARE_SHARE = 0.02  # of a mode's exits; rarer switches are left out
_MOST_LOGS = 5
_LABELS = {
    "dwell": "time in mode",
    "turned": "angle turned",
    "leg_left": "time left of the leg",
    "leg_course": "course off the way back",
}


@dataclass(frozen=True)
class Switch:
    """One edge of the automaton."""

    source: str
    target: str
    words: str
    guarded: bool


@dataclass(frozen=True)
class Outline:
    """What there is to say of a model, for the text and for the picture of its graph."""

    title: str
    modes: dict[str, list[str]]  # lines about each mode; the first is its summary
    switches: list[Switch]
    notes: list[str]


def describe(model: Model | PathLike) -> str:
    """The modes and guards of a model, or of a model file, as text."""
    found = outline(model)
    lines = [found.title, "", "Modes"]
    width = max(map(len, found.modes))
    for name, facts in found.modes.items():
        lines += [f"  {'' if k else name:<{width}}  {fact}" for k, fact in enumerate(facts)]
    edges = [f"{switch.source} -> {switch.target}" for switch in found.switches]
    if edges:
        width = max(map(len, edges))
        lines += ["", "Switches"]
        lines += [f"  {e:<{width}}  {s.words}" for e, s in zip(edges, found.switches, strict=True)]
    # Names from a file must not steer the terminal.
    return "\n".join(_printable(line) for line in [*lines, "", *found.notes]) + "\n"


def outline(model: Model | PathLike) -> Outline:
    """The parts of a description."""
    if not isinstance(model, Model):
        model = load_model(model)
    found = _aircraft(model) if isinstance(model, AircraftModel) else _linear(model)
    for name, share in _numbers(model.provenance.get("mode_shares")).items():
        if name in found.modes:
            found.modes[name][0] += f"; {share:.0%} of the time"
    return replace(found, notes=found.notes + _history(model.provenance))


def _linear(model: LinearModel) -> Outline:
    context, names = Context(quantities_of(model), model.period), model.mode_names
    switches = [
        switch
        for mode, chances in zip(model.modes, model.transitions, strict=True)
        for switch in _exits(
            mode.name,
            mode.guard,
            {name: chance / model.period for name, chance in zip(names, chances, strict=True)},
            context,
            model.provenance,
        )
    ]
    title = f"Switched linear model {model.model_id}, a step every {model.period:g} s"
    modes = {name: mode_lines(model, k) for k, name in enumerate(names)}
    return Outline(title, modes, switches, [])


def _aircraft(model: AircraftModel) -> Outline:
    automaton, scale = model.automaton or model.partner, model.scale
    noise = automaton.noise
    context = Context(_aircraft_quantities(scale), scale.period, scale.speed)
    switches = [
        switch
        for mode, rates in zip(automaton.modes, automaton.switch_rates, strict=True)
        for switch in _exits(
            mode.name,
            mode.guard,
            dict(zip(automaton.names, rates, strict=True)),
            context,
            model.provenance,
        )
    ]
    notes = [
        f"Scale: {rounded(scale.speed)} m/s, a half turn in {rounded(scale.half_turn)} s, "
        f"a fix every {rounded(scale.period)} s",
        f"Noise: {rounded(noise.position)} m in position, {rounded(noise.timing)} s in timing",
    ]
    if automaton.features & {"leg_left", "leg_course"}:
        notes.append("A leg is taken to be as long as the last, and the way back as its reverse")
    if model.origin and automaton.features & {"x", "y"}:
        place = f"{model.origin.latitude:.6f}, {model.origin.longitude:.6f}"
        notes.append(f"Frame: x is east and y is north of {place}")
    learned = "" if model.automaton else ", not learned: only the guard-less partner runs"
    modes = {mode.name: [_manoeuvre(mode, scale)] for mode in automaton.modes}
    return Outline(f"Aircraft model {model.model_id}{learned}", modes, switches, notes)


def _aircraft_quantities(scale: Scale) -> dict[str, Quantity]:
    spreads = {"m": scale.speed * scale.half_turn, "m/s": scale.speed, "s": scale.half_turn}
    quantities = {
        name: Quantity(_LABELS.get(name, name), unit, 0.0, spreads.get(unit, 1.0))
        for name, unit in FEATURE_UNITS.items()
    }
    return quantities | {"speed": Quantity("speed", "m/s", scale.speed, scale.speed / 5)}


def _manoeuvre(mode: Mode, scale: Scale) -> str:
    rate, facts = abs(mode.turn_rate), []
    if mode.side:
        side = "left" if mode.side > 0 else "right"
        facts += [f"{side} {rounded(math.degrees(rate))} °/s"]
        facts += [f"radius {rounded(scale.speed / rate)} m"]
    elif "turn" in mode.name:
        facts += [f"either way, about {rounded(math.degrees(mode.rate_spread))} °/s"]
    else:
        facts += ["holds its place" if "hover" in mode.name else "holds its course"]
    if any(mode.target):
        facts = [f"flies at {rounded(math.hypot(*mode.target))} m/s on {bearing(*mode.target)}"]
    elif mode.top_acceleration:
        facts = ["brakes to a stop"]
    elif mode.drag * scale.half_turn > 0.1:
        facts += [f"speed fades in {rounded(1 / mode.drag)} s"]
    if mode.top_acceleration:
        facts += [f"at up to {rounded(mode.top_acceleration)} m/s²"]
    return ", ".join(facts)


def _exits(
    own: str,
    guard: Guard | None,
    rates: dict[str, float],
    context: Context,
    provenance: Mapping[str, Any],
) -> list[Switch]:
    """The switches out of a mode, given their mean rates per second."""
    del rates[own]
    points = provenance.get("switch_points")
    switches = []
    for target, rate in rates.items():
        typical = _numbers(points.get(f"{own}>{target}") if isinstance(points, dict) else None)
        words = guard and condition(guard, own, target, replace(context, typical=typical))
        if rate > _RARE_SHARE * sum(rates.values()) or (words and (typical or not points)):
            chance = f"at random, once in {rounded(1 / max(rate, 1e-300))} s"
            switches.append(Switch(own, target, f"when {words}" if words else chance, bool(words)))
    return switches


def _history(provenance: Mapping[str, Any]) -> list[str]:
    notes = []
    facts = _numbers(provenance)
    if provenance.get("features"):
        gain = facts.get("held_out_gain")
        worth = "" if gain is None else f"; {gain:.2f} nats gained per held-out switch"
        notes.append(f"Guard features: {provenance['features']}{worth}")
    sources = [f"{facts['samples']:,.0f} samples"] if "samples" in facts else []
    logs = provenance.get("logs")
    if isinstance(logs, list | tuple) and logs:
        more = f" and {len(logs) - _MOST_LOGS} more" if len(logs) > _MOST_LOGS else ""
        sources.append(", ".join(map(str, logs[:_MOST_LOGS])) + more)
    if sources:
        notes.append(f"Learned from {' of '.join(sources)}")
    if "outcome" in provenance:
        kept = "; the best iterate was kept" * (provenance["outcome"] == "objective fell")
        notes.append(f"Outcome: {provenance['outcome']}{kept}")
    return notes


def _numbers(values: Any) -> dict[str, float]:
    """The numbers of one part of the provenance, which is free-form and so may hold anything."""
    items = values.items() if isinstance(values, Mapping) else ()
    return {k: float(v) for k, v in items if isinstance(v, int | float) and abs(v) < 1e15}


def _printable(line: str) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in line)
