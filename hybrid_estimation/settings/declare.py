"""How a setting is declared. Command options, ROS parameters and their docs derive from it."""

from __future__ import annotations

import dataclasses
import difflib
import math
import numbers
import typing
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from hybrid_estimation.errors import SettingError

Value = TypeVar("Value")
Group = TypeVar("Group", bound="Settings")

_KIND_NAMES = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


@dataclass(frozen=True)
class Setting:
    """One declared setting. ``kind`` is bool, int, float or str."""

    name: str
    kind: type
    default: Any
    effect: str
    unit: str
    low: float
    high: float
    choices: tuple[str, ...]
    names_input: bool  # a file that is read, and so must not be written over

    @property
    def optional(self) -> bool:
        """Whether the value may be left unset, for the product to work out."""
        return self.default is None

    @property
    def description(self) -> str:
        """The effect, with the unit and the default."""
        default = "" if self.default in (None, "") else f"default {self.default}"
        details = ", ".join(part for part in (self.unit, default) if part)
        return f"{self.effect} ({details})" if details else self.effect

    def checked(self, value: Any) -> Any:
        """The value as this setting's kind, or a SettingError."""
        if value is None and self.optional:
            return None
        accepted = {int: numbers.Integral, float: numbers.Real}.get(self.kind, self.kind)
        if not isinstance(value, accepted) or isinstance(value, bool) != (self.kind is bool):
            raise SettingError(f"{self.name} must be {_KIND_NAMES[self.kind]}, not {value!r}")
        value = self.kind(value)
        if self.choices and value not in self.choices:
            raise SettingError(f"{self.name} must be one of {', '.join(self.choices)}: {value!r}")
        if self.kind in (int, float) and not self.low <= value <= self.high:
            limits = f"{self.low:g} and {self.high:g} {self.unit}".rstrip()
            raise SettingError(f"{self.name} must lie between {limits}, not {value:g}")
        return value


def setting(
    default: Value,
    effect: str,
    *,
    unit: str = "",
    low: float = -math.inf,
    high: float = math.inf,
    choices: tuple[str, ...] = (),
    names_input: bool = False,
) -> Value:
    """Declare a field of a :class:`Settings` dataclass."""
    details = {"effect": effect, "unit": unit, "low": low, "high": high, "choices": choices}
    return dataclasses.field(default=default, metadata=details | {"names_input": names_input})


@dataclass(frozen=True)
class Settings:
    """Base of each group of settings. Values are checked on construction."""

    def __post_init__(self) -> None:
        for item in declared(type(self)):
            object.__setattr__(self, item.name, item.checked(getattr(self, item.name)))

    @classmethod
    def pick(cls: type[Group], values: Mapping[str, Any]) -> Group:
        """This group's settings out of a mapping that may hold others too."""
        return cls(
            **{item.name: values[item.name] for item in declared(cls) if item.name in values}
        )


def declared(group: type[Settings]) -> tuple[Setting, ...]:
    """The settings of a group, in the order of their declaration."""
    return _declared(group)  # type: ignore[arg-type]


@cache
def _declared(group: type) -> tuple[Setting, ...]:
    hints = typing.get_type_hints(group)
    return tuple(
        Setting(field.name, _plain_kind(hints[field.name]), field.default, **field.metadata)
        for field in dataclasses.fields(group)
    )


def refuse_unknown(names: Iterable[str], *groups: type[Settings]) -> None:
    """Raise for the first name that none of the groups declares, offering the nearest."""
    known = [item.name for group in groups for item in declared(group)]
    for name in names:
        if name not in known:
            nearest = difflib.get_close_matches(name, known, n=1)
            hint = f"did you mean {nearest[0]!r}?" if nearest else f"known: {', '.join(known)}"
            raise SettingError(f"unknown setting {name!r}; {hint}")


def _plain_kind(hint: Any) -> Any:
    return next((kind for kind in typing.get_args(hint) if kind is not type(None)), hint)
