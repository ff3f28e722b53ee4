"""The interface of a random mobility model: the jump Markov system of the paper's (2) to (8)."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hybrid_estimation.errors import ModelError, SettingError
from hybrid_estimation.flight.arrays import Bools, Floats, Ints
from hybrid_estimation.mobility_models.laws import Law, Normal
from hybrid_estimation.mobility_models.motion import Motion
from hybrid_estimation.mobility_models.parameters import Parameter, Values
from hybrid_estimation.mobility_models.switching import Switching

MOST_DIMENSIONS = 16


@dataclass(frozen=True)
class Channel:
    """One observed column. Channels that name the same noise parameter share it."""

    name: str
    unit: str = ""
    noise: str = "noise"


@dataclass(frozen=True)
class Coefficients:
    """``x = A x + F u + H`` and ``y = C x + D w + G u``.

    Each is one matrix, or one for each characteristic, stacked along a first axis; H is a vector.
    Left out, A, C and D are the identity, and the others zero. At a switch A is not read.
    """

    A: ArrayLike | None = None
    F: ArrayLike | None = None
    H: ArrayLike | None = None
    C: ArrayLike | None = None
    D: ArrayLike | None = None
    G: ArrayLike | None = None


class Path(NamedTuple):
    """Horizontal motion, a row a period."""

    position: Floats
    velocity: Floats
    sample: Ints  # of the characteristics that were flown; -1 between manoeuvres


class MobilityModel:
    """Subclass this. As it stands, each channel shows one component of the characteristic."""

    name: str
    laws: tuple[Law, ...]  # one for each component of the characteristic z
    switching: Switching
    channels: tuple[Channel, ...]
    inputs: tuple[str, ...] = ()
    has_transits = False  # whether there is time between manoeuvres, for the fit to skip

    def coefficients(self, z: Floats, switched: bool) -> Coefficients:
        """For each row of ``z``, at its first sample or at the later ones."""
        return Coefficients(H=z) if switched else Coefficients()

    def nominal_duration(self, z: Floats) -> Floats:
        """Seconds, for each row of ``z``, if the switching is not Markov."""
        return np.ones(len(z))

    def rough_characteristic(self, observed: Floats) -> Floats | None:
        """What single samples suggest, for starting values. None makes the user give them."""
        return observed if observed.shape[1] == len(self.laws) else None

    def observe(self, motion: Motion) -> Floats:
        """The channels of a flight, with NaN rows for transits."""
        names = ", ".join([*(channel.name for channel in self.channels), *self.inputs])
        raise ModelError(f"the {self.name} model reads a table with {names}, not a flight")

    def fly(self, z: Floats, switched: Bools, period: float, speed: float, heading: float) -> Path:
        """The path that a characteristic for each sample makes, about the origin."""
        raise ModelError(f"the {self.name} model has no `fly` method, so it has no positions")

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        """Theta 1, theta 2, then the noise levels."""
        noises = {c.noise: Parameter(c.noise, "measurement noise", c.unit) for c in self.channels}
        parts: list[Law | Switching] = [*self.laws, self.switching]
        found = (*(p for part in parts for p in part.parameters), *noises.values())
        if len({p.name for p in found}) < len(found):
            raise ModelError(f"the {self.name} model gives two parameters one name")
        return found

    @cached_property
    def conjugate(self) -> bool:
        """Whether a manoeuvre's likelihood has the closed form (87)."""
        return (
            [type(law) for law in self.laws] == [Normal]
            and len(self.channels) == 1
            and self.switching.markov
            and type(self).coefficients is MobilityModel.coefficients
        )

    def checked(self, values: Values, complete: bool = False) -> dict[str, float]:
        """The values, if each belongs to a parameter and lies in its domain."""
        known = {p.name: p for p in self.parameters}
        for name, value in values.items():
            if name not in known:
                raise SettingError(
                    f"the {self.name} model has no parameter {name!r}; it has {', '.join(known)}"
                )
            low, high = known[name].domain
            if isinstance(value, bool) or not isinstance(value, Real) or not low <= value <= high:
                raise SettingError(f"{name} must lie between {low:g} and {high:g}, not {value!r}")
        if complete and (missing := [name for name in known if name not in values]):
            raise SettingError(f"the {self.name} model needs a value for {', '.join(missing)}")
        return {name: float(value) for name, value in values.items()}

    def draw(self, values: Values, rng: np.random.Generator, count: int) -> Floats:
        """Characteristics, one a row."""
        return np.column_stack([law.draw(values, rng, count) for law in self.laws])

    def moments(self, z: Floats) -> Floats:
        """The sufficient statistics of every law, side by side."""
        parts = zip(self.laws, z.T, strict=True)
        return np.column_stack([moment for law, column in parts for moment in law.moments(column)])

    @cached_property
    def moment_slices(self) -> list[slice]:
        """Where each law's moments are."""
        ends = np.cumsum([0, *(len(law.moments(np.ones(1))) for law in self.laws)]).tolist()
        return [slice(*ends[i : i + 2]) for i in range(len(self.laws))]

    def noise(self, values: Values) -> list[float]:
        """Each channel's standard deviation."""
        return [values[channel.noise] for channel in self.channels]

    def matrices(self, z: Floats, switched: bool) -> dict[str, Floats]:
        """The coefficients filled in and checked, each with a first axis of 1 or ``len(z)``."""
        channels, inputs, states = len(self.channels), len(self.inputs), self._states
        shapes = {
            "A": (states, states),
            "F": (states, inputs),
            "H": (states,),
            "C": (channels, states),
            "D": (channels, channels),
            "G": (channels, inputs),
        }
        given, filled = self.coefficients(z, switched), {}
        for name, shape in shapes.items():
            value = getattr(given, name)
            if value is None or (name == "A" and switched):
                identity = name in "CD" or (name == "A" and not switched)
                filled[name] = (
                    np.eye(shape[0], shape[1])[None] if identity else np.zeros((1, *shape))
                )
                continue
            array = np.asarray(value, dtype=np.float64)
            if array.shape not in (shape, (len(z), *shape)):
                raise ModelError(
                    f"{name} of the {self.name} model must have shape {shape}, or "
                    f"{(len(z), *shape)} for {len(z)} characteristics, not {array.shape}"
                )
            if not math.isfinite(array.sum()):
                raise ModelError(f"{name} of the {self.name} model is not finite")
            filled[name] = array[None] if array.shape == shape else array
        return filled

    @cached_property
    def _states(self) -> int:
        start = self.coefficients(np.ones((1, len(self.laws))), True)
        if start.H is not None:
            states = np.atleast_1d(start.H).shape[-1]
        else:
            states = len(self.channels) if start.F is None else np.atleast_2d(start.F).shape[-2]
        if max(states, len(self.channels)) > MOST_DIMENSIONS:
            raise ModelError(f"a mobility model has at most {MOST_DIMENSIONS} states and channels")
        return int(states)
