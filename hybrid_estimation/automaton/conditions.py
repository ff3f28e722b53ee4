"""Where a guard fires, in words. The words summarise; the model file holds the exact scores."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from hybrid_estimation.automaton.guards import (
    BumpTerm,
    Guard,
    HazardGuard,
    LinearTerm,
    RadialTerm,
    Term,
    basis,
)
from hybrid_estimation.automaton.quantities import Quantity, bearing, weighted_sum
from hybrid_estimation.flight.arrays import Bools, Floats

_NOTICEABLE = math.log(2)  # a smaller swing of a log rate is not worth words
_NEGLIGIBLE_SHARE = 0.1  # of the strongest feature's effect
_SHARP_ODDS = 0.03  # a guard that typically fires at lower odds is a tendency, not a threshold
_MOST_REGIONS = _MOST_RANGES = 2
_GRID = 4001
_SIDES = {"last_side": "the last reversal was", "earlier_side": "the reversal before last was"}


@dataclass(frozen=True)
class Context:
    """What the words of one switch depend on besides its guard."""

    quantities: Mapping[str, Quantity]
    period: float  # s
    speed: float | None = None  # of an aircraft, whose x, y, vx and vy read as place and course
    typical: Mapping[str, float] = field(default_factory=dict)  # features at such a switch

    def value(self, name: str) -> float:
        """The best guess of a feature at the moment of the switch."""
        return self.typical.get(name, self.quantities[name].centre)


def condition(guard: Guard, own: str, target: str, context: Context) -> str | None:
    """When the guard of mode ``own`` leads to ``target``; None if it has no say in that."""
    if isinstance(guard, HazardGuard):
        if target not in guard.targets:
            return None
        score, sign, level = guard.targets.index(target), 1.0, -math.log(context.period)
    else:
        pairs = [set(contest) for contest in guard.contests]
        if {own, target} not in pairs:
            return None
        score, level = pairs.index({own, target}), 0.0
        sign = 1.0 if guard.contests[score][0] == target else -1.0
    margin = sign * guard.bias[score] - level  # above 0, the switch is likelier than staying
    terms = [(term, sign * np.array(term.weights)[:, score]) for term in guard.terms]
    slopes: dict[str, float] = {}
    for term, weights in terms:
        for name, weight in zip(term.features, weights, strict=False):
            if isinstance(term, LinearTerm):
                slopes[name] = slopes.get(name, 0.0) + weight
    curved = [(term, weights) for term, weights in terms if not isinstance(term, LinearTerm)]
    if curved and len(guard.features) == 1 and context.speed is None:
        return _ranges(terms, margin, context) or None
    # A side is no threshold to cross.
    sides = {name: slopes.pop(name) for name in _SIDES if context.speed and name in slopes}
    margin += sum(weight * context.value(name) for name, weight in sides.items())
    margin += sum(float(_values(term, context) @ weights) for term, weights in curved)
    if any(isinstance(term, RadialTerm) for term, _ in curved) and context.typical and slopes:
        # Beside bells, a slope is no boundary of its own.
        return f"near {_point({name: context.value(name) for name in slopes}, context)}, typically"
    margin += sum(weight * context.value(name) for name, weight in slopes.items())
    soft = isinstance(guard, HazardGuard)
    gradual = soft and bool(context.typical) and margin < math.log(_SHARP_ODDS)
    clauses = [
        # The boundary is where a switch is an even bet, or else where it typically happens.
        _half_space(slopes, 0 if gradual else margin, context, soft),
        *_peaks([(t, w) for t, w in curved if isinstance(t, BumpTerm)], context),
        *(_regions(t, w, context) for t, w in curved if isinstance(t, RadialTerm)),
        *[_side(name, w) for name, w in sides.items() if abs(w) > _NOTICEABLE][:1],
    ]
    words = " and ".join(clause for clause in clauses if clause)
    return f"{words} (gradually)" if words and gradual else words or None


def _values(term: Term, context: Context) -> Floats:
    row = [context.value(name) for name in term.features]
    return basis([term], term.features, np.array([row]))[0]


def _ranges(terms: Sequence[tuple[Term, Floats]], margin: float, context: Context) -> str:
    """The values at which a curved guard of one feature fires, or else comes nearest to it."""
    name = terms[0][0].features[0]
    quantity, typical = context.quantities[name], context.value(name)
    # Only as far as the data are known to reach: beyond them, bells fade and mean nothing.
    known = [c[0] for term, _ in terms if isinstance(term, RadialTerm) for c in term.centres]
    known = known or [quantity.centre - 2 * quantity.spread, quantity.centre + 2 * quantity.spread]
    grid = np.linspace(min(*known, typical), max(*known, typical), _GRID)
    values = basis([term for term, _ in terms], [name], grid[:, None])
    curve = margin + values @ np.concatenate([weights for _, weights in terms])
    fires = curve > (0 if np.max(curve) > 0 else np.max(curve) - _NOTICEABLE)
    firsts = np.flatnonzero(fires & ~np.append(False, fires[:-1]))
    words = " or ".join(quantity.within(*_run_about(grid, fires, int(k))) for k in firsts)
    return "" if fires.all() else words if np.max(curve) > 0 else f"{words} (gradually)"


def _half_space(slopes: dict[str, float], margin: float, context: Context, soft: bool) -> str:
    effects = {name: abs(w) * context.quantities[name].spread for name, w in slopes.items()}
    strongest = max(effects.values(), default=0.0)
    if strongest <= (_NOTICEABLE / 2 if soft else 0):
        return ""
    names = sorted(effects, key=effects.__getitem__, reverse=True)
    kept = {name: slopes[name] for name in names if effects[name] > _NEGLIGIBLE_SHARE * strongest}
    limit = sum(w * context.value(name) for name, w in kept.items()) - margin
    if context.speed is not None and kept.keys() <= {"x", "y", "vx", "vy"}:
        return _place_and_course(kept, limit, context, context.speed)
    return _inequality(kept, limit, context)


def _inequality(slopes: dict[str, float], limit: float, context: Context) -> str:
    first, lead = next(iter(slopes.items()))
    left = weighted_sum([(w / lead, context.quantities[name].label) for name, w in slopes.items()])
    return f"{left} {'>' if lead > 0 else '<'} {context.quantities[first].amount(limit / lead)}"


def _place_and_course(
    slopes: dict[str, float], limit: float, context: Context, speed: float
) -> str:
    place = {name: w for name, w in slopes.items() if name in ("x", "y")}
    east, north = slopes.get("vx", 0.0), slopes.get("vy", 0.0)
    pull = math.hypot(east, north) * speed
    if not place:
        width = math.degrees(math.acos(min(max(limit / pull, -1), 1)))
        nearness = f"within {width:.0f}° of" if width >= 1 else "near"
        return f"the course is {nearness} {bearing(east, north)}"
    flown = {name: context.typical[name] for name in ("vx", "vy") if name in context.typical}
    if len(flown) == 2:
        limit -= east * flown["vx"] + north * flown["vy"]
        east, north = (flown["vx"], flown["vy"]) if pull else (0.0, 0.0)
    else:
        limit -= pull
    if len(place) == 1:
        words = _inequality(place, limit, context)
    else:
        distance = context.quantities["x"].amount(limit / math.hypot(*place.values()))
        words = f"past the line at {distance} along bearing {bearing(place['x'], place['y'])}"
    return f"{words}, flying towards {bearing(east, north)}" if pull else words


def _peaks(terms: Sequence[tuple[BumpTerm, Floats]], context: Context) -> list[str]:
    """The ranges that most raise the rate, about where the switch typically comes.

    Features that move together share their effect, so a curve's peak may lie where no flight goes.
    """
    clauses, sides = [], {}
    for name in dict.fromkeys(term.features[0] for term, _ in terms):
        own = [(term, weights) for term, weights in terms if term.features[0] == name]
        knots = [knot for term, _ in own for knot in term.knots]
        grid = np.union1d(np.linspace(min(knots), max(knots), _GRID), knots)
        factors = sorted({factor for term, _ in own for factor in term.features[1:]} & set(_SIDES))
        options = [[context.typical[f]] if f in context.typical else [1, -1] for f in factors]
        settings = [dict(zip(factors, signs, strict=True)) for signs in itertools.product(*options)]
        given = max(settings, key=lambda given: _curve(own, grid, given, context).max())
        curve = _curve(own, grid, given, context)
        at = int(
            np.argmin(abs(grid - context.typical[name]) if name in context.typical else -curve)
        )
        for factor, sign in given.items():
            flipped = _curve(own, grid, given | {factor: -sign}, context)
            if curve[at] - flipped[at] > 2 * _NOTICEABLE:
                sides[factor] = sign
        if (rise := curve[at] - np.mean(np.interp(knots, grid, curve))) > _NOTICEABLE:
            low, high = _run_about(grid, curve > curve[at] - _NOTICEABLE, at)
            clauses.append((rise, context.quantities[name].within(low, high)))
    side = [_side(factor, sides[factor]) for factor in _SIDES if factor in sides]
    return [words for _, words in sorted(clauses, reverse=True)[:_MOST_RANGES]] + side[:1]


def _side(name: str, sign: float) -> str:
    return f"{_SIDES[name]} {'left' if sign > 0 else 'right'}"


def _curve(
    terms: Sequence[tuple[BumpTerm, Floats]],
    grid: Floats,
    given: Mapping[str, float],
    context: Context,
) -> Floats:
    curve = np.zeros(len(grid))
    for term, weights in terms:
        factor = math.prod(given.get(name, context.value(name)) for name in term.features[1:])
        curve += factor * np.interp(grid, term.knots, weights)
    return curve


def _run_about(grid: Floats, inside: Bools, index: int) -> tuple[float, float]:
    outside = np.flatnonzero(~inside)
    below, above = outside[outside < index], outside[outside > index]
    return (
        grid[below[-1] + 1] if len(below) else -math.inf,
        grid[above[0] - 1] if len(above) else math.inf,
    )


def _regions(term: RadialTerm, weights: Floats, context: Context) -> str:
    """The centres at which the term is highest, no two within each other's reach."""
    centres = np.array(term.centres)
    reach = centres / term.widths
    heights = np.array([np.exp(-0.5 * ((reach - at) ** 2).sum(axis=1)) @ weights for at in reach])
    floor = max(heights.max() - 3 * _NOTICEABLE, min(heights.min(), 0) + _NOTICEABLE)
    chosen: list[int] = []
    for k in np.argsort(-heights):
        if heights[k] > floor and all(math.dist(reach[k], reach[j]) > 2 for j in chosen):
            chosen.append(k)
    places = [
        _point(dict(zip(term.features, centres[k], strict=True)), context)
        for k in chosen[:_MOST_REGIONS]
    ]
    if len(chosen) > _MOST_REGIONS:
        places.append(f"{len(chosen) - _MOST_REGIONS} more")
    return "near " + " or ".join(places) if places else ""


def _point(values: dict[str, float], context: Context) -> str:
    course = []
    if context.speed is not None and {"vx", "vy"} <= values.keys():
        course = [f"course {bearing(values.pop('vx'), values.pop('vy'))}"]
    quantities = [(context.quantities[name], value) for name, value in values.items()]
    return "[" + ", ".join([*(f"{q.label} {q.amount(v)}" for q, v in quantities), *course]) + "]"
