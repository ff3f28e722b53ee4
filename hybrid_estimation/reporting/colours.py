"""The colour of each kind of mode, the same in every picture and in RViz."""

# From the palette of Okabe and Ito, which colour-blind readers can tell apart.
MODE_COLOURS = {
    "straight": (0.45, 0.45, 0.45),
    "left": (0.0, 0.45, 0.70),
    "right": (0.84, 0.37, 0.0),
    "hover": (0.0, 0.62, 0.45),
}
