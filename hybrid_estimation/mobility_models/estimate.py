"""A fitted mobility model: its numbers, its words and its file."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from hybrid_estimation.errors import ModelError
from hybrid_estimation.files import PathLike
from hybrid_estimation.mobility_models.catalogue import model_named
from hybrid_estimation.mobility_models.model import MobilityModel

FORMAT, VERSION = "hybrid_estimation/mobility", 1
_LARGEST_FILE = 1 << 20
_FORMS = {"offline": "offline", "exact": "online", "particles": "online with particles"}


@dataclass(frozen=True)
class MobilityEstimate:
    """A model's parameters by name. A standard error is NaN if unknown, and 0 if it was fixed."""

    model: MobilityModel
    values: Mapping[str, float]
    period: float = 1.0  # s
    errors: Mapping[str, float] = field(default_factory=dict)
    intervals: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # 95%
    samples: int = 0
    form: str = "offline"
    refits: Mapping[float, float] = field(default_factory=dict)  # lambda by period
    whiteness: float = math.nan  # p-value of the innovations
    doubts: tuple[str, ...] = ()  # why lambda is a range, if it is
    left_out: float = math.nan  # share of the flights' points that were too slow
    speed: float = math.nan  # m/s, the flights' mean
    log_likelihood: float = math.nan
    pruned: float = math.nan  # probability dropped, summed over the samples
    columns: Mapping[str, ArrayLike] = field(default_factory=dict, repr=False)  # offline only

    @property
    def mu(self) -> float:
        """Smooth-Turn's mean curvature in 1/m, left positive."""
        return self._value("mu")

    @property
    def sigma(self) -> float:
        """Smooth-Turn's standard deviation of curvature in 1/m."""
        return self._value("sigma")

    @property
    def mean_duration(self) -> float:
        """Lambda in seconds, at this period."""
        return self._value("lambda")

    @property
    def noise(self) -> float:
        """The standard deviation of the measurement."""
        return self._value("noise")

    @property
    def lambda_range(self) -> tuple[float, float]:
        """Lambda's 95% interval, widened to the refits if it is in doubt or unknown."""
        ends = [x for x in self.intervals.get("lambda", ()) if not math.isnan(x)]
        ends += [self.mean_duration, *(self.refits.values() if self.doubts or not ends else ())]
        return min(ends), max(ends)

    def describe(self) -> str:
        """The estimate in words. A mean duration that is in doubt leads, as a range."""
        lines = []
        if self.doubts:
            low, high = self.lambda_range
            fits = ", ".join(f"{_short(x)} s at {p:.3g} s" for p, x in self.refits.items())
            lines += [
                f"Manoeuvres last {_short(low)} to {_short(high)} s on average. "
                f"No one number holds: {' and '.join(self.doubts)}.",
                f"Mean duration by sample period: {fits}.",
                "",
            ]
        lines.append(
            f"{self.model.name} model, fitted {_FORMS[self.form]} "
            f"to {self.samples:,} samples {self.period:.3g} s apart"
        )
        cells = [f"{self._with_error(p.name)} {p.unit}" for p in self.model.parameters]
        names, numbers = max(map(len, self.values)), max(map(len, cells))
        for p, cell in zip(self.model.parameters, cells, strict=True):
            lines.append(f"  {p.name:<{names}}  {cell:<{numbers}}  {p.meaning}")
        if not math.isnan(self.left_out):
            lines.append(f"Left out as hovering or on the ground: {self.left_out:.0%} of the track")
        return "\n".join(lines)

    def to_json(self) -> str:
        """The parameters at the top level, then their errors and how they were found."""
        content: dict[str, Any] = {"format": FORMAT, "version": VERSION, "model": self.model.name}
        content |= self.values
        content |= {f"{name}_se": self.errors.get(name, math.nan) for name in self.values}
        if "lambda" in self.values:
            content["lambda_range"] = self.lambda_range
            content["lambda_doubts"] = self.doubts
            content["refits"] = [{"period": p, "lambda": x} for p, x in self.refits.items()]
        content["intervals"] = dict(self.intervals)
        facts = ("period", "samples", "form", "whiteness", "left_out", "log_likelihood", "pruned")
        content |= {name: getattr(self, name) for name in facts} | {"mean_speed": self.speed}
        plain = json.loads(json.dumps(content), parse_constant=lambda _: None)
        return json.dumps(plain, indent=2) + "\n"

    def _value(self, name: str) -> float:
        if name not in self.values:
            raise AttributeError(f"the {self.model.name} model has no {name}; see .values")
        return self.values[name]

    def _with_error(self, name: str) -> str:
        value, error = self.values[name], self.errors.get(name, math.nan)
        if name == "lambda" and self.doubts:
            return " to ".join(map(_short, self.lambda_range))
        if not error > 0:
            return f"{value:.4g}" + (" (fixed)" if error == 0 else " ± unknown")
        digits = max(1 - math.floor(math.log10(error)), 0)
        return f"{value:.{digits}f} ± {error:.{digits}f}"


def load_estimate(path: PathLike, model: MobilityModel | None = None) -> MobilityEstimate:
    """What a file needs to say to simulate or start from. A model of one's own must be given."""
    try:
        with Path(path).open("rb") as stream:
            content = json.loads(stream.read(_LARGEST_FILE))
        if not isinstance(content, dict) or content.get("format", FORMAT) != FORMAT:
            raise ValueError("it holds something else")
        if content.get("version", VERSION) != VERSION:
            raise ValueError(f"its version is {content['version']!r}, not {VERSION}")
        name = content.get("model", "smooth-turn")
        model = model if model is not None and model.name == name else model_named(name)
        values = {p.name: content[p.name] for p in model.parameters if p.name in content}
        facts = {name: content.get(name) for name in ("period", "mean_speed")}
        for name, value in facts.items():
            if value is not None and not (type(value) in (int, float) and 0 < value < 1e9):
                raise ValueError(f"{name} must be a positive number, not {value!r}")
        return MobilityEstimate(
            model,
            model.checked(values, complete=True),
            period=facts["period"] or 1.0,
            speed=facts["mean_speed"] or math.nan,
        )
    except (ValueError, RecursionError) as error:
        raise ModelError(
            f"{path} is not a mobility model as `mobility -o` writes it: {error}"
        ) from error


def _short(seconds: float) -> str:
    return f"{seconds:.2g}" if seconds < 10 else f"{seconds:.0f}"
