"""A model whose one guard is a known line on the map, and a flight that obeys it."""

import math
from dataclasses import replace

import numpy as np

import hybrid_estimation as he
from hybrid_estimation.automaton.aircraft import Automaton, Mode, default_model

EDGE = 600.0  # m east, past which the aircraft turns left
_SPEED, _RATE = 15.0, math.pi / 8


def fenced_model(origin=None, edge=EDGE):
    plain = default_model()
    guard = he.HazardGuard((-edge,), (he.LinearTerm(("x",), ((1.0,),)),), ("left",))
    modes = (Mode("straight", guard=guard), Mode("left", turn_rate=_RATE))
    automaton = Automaton(modes, ((0.0, 0.02), (0.1, 0.0)), plain.partner.noise)
    return replace(plain, automaton=automaton, origin=origin)


def fenced_track(origin=None):
    """East for 40 s, a half turn to the left, and back."""
    t = np.arange(0.0, 88.0, 0.5)
    course = _RATE * np.clip(t - EDGE / _SPEED, 0, 8)
    steps = 0.5 * _SPEED * np.column_stack([np.cos(course), np.sin(course)])
    return he.Track.from_arrays(t, np.cumsum(steps, axis=0) - steps, origin=origin)
