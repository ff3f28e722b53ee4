"""Numbers as an engineer writes them: in their unit, and with the digits that matter."""

from __future__ import annotations

import math
from dataclasses import dataclass

_COMPASS = (
    "north",
    "north-east",
    "east",
    "south-east",
    "south",
    "south-west",
    "west",
    "north-west",
)


@dataclass(frozen=True)
class Quantity:
    """A feature that guards read. ``spread`` is how far it usually lies from ``centre``."""

    label: str
    unit: str = ""
    centre: float = 0.0
    spread: float = 1.0

    def amount(self, value: float) -> str:
        """The value to about a hundredth of the spread, with its unit. Angles are in degrees."""
        if self.unit == "rad":
            return f"{round(math.degrees(value))}°"
        decimals = min(max(math.ceil(math.log10(20 / self.spread)), 0), 15)
        return f"{round(value, decimals) + 0.0:.{decimals}f} {self.unit}".rstrip()

    def within(self, low: float, high: float) -> str:
        """A range, either end of which may be infinite."""
        if low == -math.inf:
            return f"{self.label} < {self.amount(high)}"
        if high == math.inf:
            return f"{self.label} > {self.amount(low)}"
        ends = dict.fromkeys([self.amount(low), self.amount(high)])
        return f"{self.label} is {' to '.join(ends)}"


def rounded(value: float, digits: int = 2) -> str:
    """At least this many significant digits, with no exponent for an everyday size."""
    if not 1e-4 <= abs(value) < 1e9:
        return f"{value + 0.0:.{digits}g}"
    return f"{value:.{max(digits - 1 - math.floor(math.log10(abs(value))), 0)}f}"


def bearing(east: float, north: float) -> str:
    """A direction clockwise from north (the y axis), with the nearest compass point."""
    degrees = round(math.degrees(math.atan2(east, north))) % 360
    return f"{degrees:03d}° ({_COMPASS[round(degrees / 45) % 8]})"


def weighted_sum(parts: list[tuple[float, str]], digits: int = 3) -> str:
    """``a - 0.50 b + 2`` from weights and names; the constant's name is empty."""
    text = ""
    for weight, name in parts:
        size = f"{abs(weight):.{digits}g}"
        term = name if size == "1" and name else f"{size} {name}".rstrip()
        text += f" {'-' if weight < 0 else '+'} {term}"
    return text[3:] if text.startswith(" +") else "-" + text[3:] if text else "0"
