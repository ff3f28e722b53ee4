"""Frozen dataclasses to plain JSON values and back, checked against their annotations."""

from __future__ import annotations

import dataclasses
import hashlib
import json
import types
import typing
from typing import Any

from hybrid_estimation.errors import InputError, ModelError

_PLAIN_NAMES = {
    float: "a number",
    int: "a whole number",
    str: "text",
    bool: "true or false",
    dict: "an object",
}


def encode(value: Any) -> Any:
    """The value as dicts, lists, numbers and text. A class's ``kind`` tells union members apart."""
    if dataclasses.is_dataclass(value):
        tag = {"kind": value.kind} if hasattr(value, "kind") else {}
        return tag | {
            item.name: encode(getattr(value, item.name)) for item in dataclasses.fields(value)
        }
    if isinstance(value, tuple):
        return [encode(item) for item in value]
    return value


def fingerprint(value: Any) -> str:
    """A short hash of a value's content."""
    # Through text and back as floats, so that 1 and 1.0 hash alike.
    content = json.loads(json.dumps(encode(value)), parse_int=float)
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:12]


def decode(hint: Any, value: Any, where: str) -> Any:
    """The inverse of :func:`encode` for the type ``hint``. Errors name the place in the file."""
    form, members = typing.get_origin(hint) or hint, typing.get_args(hint)
    if form in (types.UnionType, typing.Union):
        return _decode_union(members, value, where)
    if form is tuple:
        return _decode_tuple(members, value, where)
    if isinstance(form, type) and dataclasses.is_dataclass(form):
        return _decode_dataclass(form, value, where)
    if form is float and type(value) is int and abs(value) < 2**63:
        return float(value)
    if type(value) is not form:
        raise ModelError(f"{where} must be {_PLAIN_NAMES[form]}")
    return value


def _decode_union(members: tuple[Any, ...], value: Any, where: str) -> Any:
    choices = [member for member in members if member is not type(None)]
    if value is None and len(choices) < len(members):
        return None
    if len(choices) > 1:
        kinds = [choice.kind for choice in choices]
        if not isinstance(value, dict) or value.get("kind") not in kinds:
            raise ModelError(f"{where} must have a kind, one of {', '.join(kinds)}")
        return decode(choices[kinds.index(value["kind"])], value, where)
    return decode(choices[0], value, where)


def _decode_tuple(members: tuple[Any, ...], value: Any, where: str) -> tuple[Any, ...]:
    if not isinstance(value, list):
        raise ModelError(f"{where} must be a list")
    if members[-1] is Ellipsis:
        members = members[:1] * len(value)
    if len(members) != len(value):
        raise ModelError(f"{where} must have {len(members)} items")
    return tuple(decode(member, value[k], f"{where}[{k}]") for k, member in enumerate(members))


def _decode_dataclass(form: type, value: Any, where: str) -> Any:
    if not isinstance(value, dict):
        raise ModelError(f"{where} must be an object")
    hints = typing.get_type_hints(form)
    fields = {item.name: item for item in dataclasses.fields(form)}
    for name in sorted(value.keys() - fields.keys() - {"kind"}):
        raise ModelError(f"{where} has an unknown field {name[:40]!r}")
    for name, item in fields.items():
        if name not in value and item.default is item.default_factory is dataclasses.MISSING:
            raise ModelError(f"{where} lacks {name!r}")
    given = {
        name: decode(hints[name], value[name], f"{where}.{name}")
        for name in fields
        if name in value
    }
    try:
        return form(**given)
    except InputError as error:
        raise ModelError(f"{where}: {error}") from None
