"""The models that ship."""

from __future__ import annotations

import math
from itertools import pairwise

import numpy as np

from hybrid_estimation.errors import SettingError
from hybrid_estimation.flight.arrays import Bools, Floats
from hybrid_estimation.mobility_models.laws import LogNormal, Normal, VonMises
from hybrid_estimation.mobility_models.model import Channel, Coefficients, MobilityModel, Path
from hybrid_estimation.mobility_models.motion import Motion
from hybrid_estimation.mobility_models.switching import AboutNominal, Exponential, TwoRates


class SmoothTurn(MobilityModel):
    """Arcs at constant speed, each with a normally drawn curvature. Left is positive."""

    name = "smooth-turn"
    laws = (Normal("mu", "sigma", "curvature", "1/m"),)
    switching = Exponential()
    channels = (Channel("curvature", "1/m"),)

    def observe(self, motion: Motion) -> Floats:
        return motion.curvature[:, None]

    def fly(self, z: Floats, switched: Bools, period: float, speed: float, heading: float) -> Path:
        turns = z[:, 0] * speed * period
        courses = heading + np.cumsum(turns) - turns
        chords = speed * period * np.sinc(turns / (2 * np.pi))
        steps = chords[:, None] * _direction(courses + turns / 2)
        return Path(np.cumsum(steps, 0) - steps, speed * _direction(courses), np.arange(len(z)))


class SmoothTurnTwoRates(SmoothTurn):
    """Smooth-Turn in which g1 differs from g0."""

    name = "smooth-turn-two-rates"
    switching = TwoRates()


class RandomDirection(MobilityModel):
    """Straight legs, each with a drawn heading and speed, seen through the velocity."""

    name = "random-direction"
    laws = (
        VonMises("east_pull", "north_pull", "heading"),
        LogNormal("speed", "speed_spread", "speed", "m/s"),
    )
    switching = Exponential()
    channels = (Channel("vx", "m/s"), Channel("vy", "m/s"))

    def coefficients(self, z: Floats, switched: bool) -> Coefficients:
        return Coefficients(H=z[:, 1:] * _direction(z[:, 0])) if switched else Coefficients()

    def rough_characteristic(self, observed: Floats) -> Floats:
        vx, vy = observed.T
        return _with_positive_column(np.column_stack([np.arctan2(vy, vx), np.hypot(vx, vy)]), 1)

    def observe(self, motion: Motion) -> Floats:
        return motion.velocity

    def fly(self, z: Floats, switched: Bools, period: float, speed: float, heading: float) -> Path:
        velocity = z[:, 1:] * _direction(z[:, 0])
        return Path(period * (np.cumsum(velocity, 0) - velocity), velocity, np.arange(len(z)))


class SemiRandomCircular(MobilityModel):
    """Circles about one centre. After each, a radial transit leads to a new radius and speed."""

    name = "semi-random-circular"
    laws = (
        LogNormal("radius", "radius_spread", "radius", "m"),
        LogNormal("speed", "speed_spread", "speed", "m/s"),
    )
    switching = AboutNominal()
    channels = (Channel("radius", "m", "radius_noise"), Channel("speed", "m/s", "speed_noise"))
    has_transits = True

    def nominal_duration(self, z: Floats) -> Floats:
        return 2 * np.pi * z[:, 0] / z[:, 1]

    def rough_characteristic(self, observed: Floats) -> Floats:
        return _with_positive_column(_with_positive_column(observed, 0), 1)

    def observe(self, motion: Motion) -> Floats:
        speed = np.hypot(*motion.velocity.T)
        course = motion.velocity / speed[:, None]
        circling = np.ones(len(speed), dtype=bool)
        for _ in range(3):  # on a circle the course is square to the line from the centre
            along = np.sum(course * motion.position, axis=1)
            centre = np.linalg.lstsq(course[circling], along[circling], rcond=None)[0]
            radius = np.hypot(*(motion.position - centre).T)
            circling = np.abs(along - course @ centre) < 0.5 * radius
        return np.where(circling[:, None], np.column_stack([radius, speed]), np.nan)

    def fly(self, z: Floats, switched: Bools, period: float, speed: float, heading: float) -> Path:
        turns = z[:, 1] * period / z[:, 0]
        angles = heading + np.cumsum(turns) - turns
        outward, along = _direction(angles), _direction(angles + np.pi / 2)
        parts, rows = [], 0
        for start, end in pairwise([*np.flatnonzero(switched).tolist(), len(z)]):
            if start:
                before, (after, pace) = z[start - 1, 0], z[start]
                steps = math.ceil(abs(after - before) / (pace * period))
                stride = (after - before) / max(steps, 1)
                radii = before + stride * np.arange(min(steps, len(z)))
                velocity = np.tile(outward[start] * stride / period, (len(radii), 1))
                parts.append((radii[:, None] * outward[start], velocity, np.full(len(radii), -1)))
                rows += len(radii)
            lap = np.arange(start, end)
            parts.append((z[lap, :1] * outward[lap], z[lap, 1:] * along[lap], lap))
            if rows + end >= len(z):
                break
        return Path(*(np.concatenate(column)[: len(z)] for column in zip(*parts, strict=True)))


MODELS: dict[str, MobilityModel] = {
    model.name: model
    for model in (SmoothTurn(), SmoothTurnTwoRates(), RandomDirection(), SemiRandomCircular())
}


def model_named(model: str | MobilityModel) -> MobilityModel:
    """The shipped model of this name. A model is returned as it is."""
    if isinstance(model, MobilityModel):
        return model
    if not isinstance(model, str) or model not in MODELS:
        raise SettingError(f"unknown mobility model {model!r}; known: {', '.join(MODELS)}")
    return MODELS[model]


def _direction(angles: Floats) -> Floats:
    return np.column_stack([np.cos(angles), np.sin(angles)])


def _with_positive_column(rows: Floats, column: int) -> Floats:
    return rows[rows[:, column] > 0]
