"""The colour of each kind of mode, the same in every picture and in RViz."""

# From the palette of Okabe and Ito, which colour-blind readers can tell apart.
MODE_COLOURS = {
    "straight": (0.45, 0.45, 0.45),
    "left": (0.0, 0.45, 0.70),
    "right": (0.84, 0.37, 0.0),
    "hover": (0.0, 0.62, 0.45),
}


def mode_kind(name: str) -> str:
    """Which key of ``MODE_COLOURS`` an aircraft mode's name contains."""
    return next(kind for kind in MODE_COLOURS if kind in name)
