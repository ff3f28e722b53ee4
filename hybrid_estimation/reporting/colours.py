"""The colour of each kind of mode, the same in every picture and in RViz."""

from collections.abc import Sequence

from hybrid_estimation.automaton.aircraft import kind_of

# From the palette of Okabe and Ito, which colour-blind readers can tell apart.
MODE_COLOURS = {
    "straight": (0.45, 0.45, 0.45),
    "left": (0.0, 0.45, 0.70),
    "right": (0.84, 0.37, 0.0),
    "hover": (0.0, 0.62, 0.45),
}


def shade_of(name: str, names: Sequence[str]) -> bytes:
    """Red, green and blue. Of modes of one kind the earlier is paler, so a steep turn is dark."""
    alike = [other for other in names if kind_of(other) == kind_of(name)]
    depth = 1 - 0.8 * alike[::-1].index(name) / len(alike)
    return bytes(round(255 * (1 - depth * (1 - part))) for part in MODE_COLOURS[kind_of(name)])
