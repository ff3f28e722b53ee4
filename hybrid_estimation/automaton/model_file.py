"""The model file: versioned JSON that a person can read, and nothing executable."""

from __future__ import annotations

import json
import math
import re
from pathlib import Path

from hybrid_estimation.automaton.aircraft import AircraftModel
from hybrid_estimation.automaton.encoding import decode, encode
from hybrid_estimation.automaton.linear import LinearModel
from hybrid_estimation.errors import ModelError
from hybrid_estimation.files import PathLike, replacing

Model = AircraftModel | LinearModel

FORMAT = "hybrid_estimation model"
VERSION = 1
MAX_BYTES = 32 * 2**20
# Only a list's own layout has a raw line break after "[": JSON escapes those in text.
_LIST_OF_NUMBERS = re.compile(r"\[\n[-+.,\de\s]*\]")


def to_json(model: Model) -> str:
    """The text of the model's file."""
    content = {"format": FORMAT, "version": VERSION, "model_id": model.model_id} | encode(model)
    text = json.dumps(content, indent=2, allow_nan=False)
    return _LIST_OF_NUMBERS.sub(lambda rows: json.dumps(json.loads(rows.group())), text) + "\n"


def from_json(text: str | bytes) -> Model:
    """The model that the text holds, or a ModelError that names the fault."""
    if len(text) > MAX_BYTES:
        raise ModelError(f"not a model: it is over {MAX_BYTES // 2**20} MiB")
    try:
        content = json.loads(text, parse_float=_finite, parse_constant=_finite)
    except (ValueError, RecursionError) as error:
        raise ModelError(f"not a model: it is not JSON ({error})") from None
    if not isinstance(content, dict) or content.pop("format", None) != FORMAT:
        raise ModelError(f'not a model: it lacks "format": "{FORMAT}"; make one with `learn`')
    version = content.pop("version", None)
    if version != VERSION:
        raise ModelError(
            f"the model has format version {version}, and this release reads {VERSION}"
        )
    content.pop("model_id", None)  # derived, so that an edited model gets a new one
    return decode(Model, content, "model")


def save_model(model: Model, path: PathLike) -> None:
    """Write the model's file atomically."""
    text = to_json(model)
    with replacing(path) as stream:
        stream.write(text)


def load_model(path: PathLike) -> Model:
    """Read and validate a model's file."""
    try:
        with Path(path).open("rb") as stream:
            return from_json(stream.read(MAX_BYTES + 1))
    except OSError as error:
        raise ModelError(f"{path}: {error.strerror}") from None
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from None


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text[:20]} is not a finite number")
    return number
