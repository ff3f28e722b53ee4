"""Learn how an aircraft flies, then track and predict it.

Names load on first use, so that ``--help`` is quick and nodes can limit BLAS threads before numpy.
They are listed in ``__init__.pyi``, where type checkers and editors find them too.
"""

import ast
import importlib
from pathlib import Path
from typing import Any

from hybrid_estimation.errors import advising_on_imports

__version__ = "0.1.0"

_HOMES = {
    alias.name: line.module
    for line in ast.parse(Path(__file__).with_suffix(".pyi").read_bytes()).body
    if isinstance(line, ast.ImportFrom)
    for alias in line.names
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with advising_on_imports():
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
