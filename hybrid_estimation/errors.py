"""The errors that users see. Each message says what was found and what to change."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_PIP_NAMES = {"sklearn": "scikit-learn"}


class InputError(ValueError):
    """Something that the user supplied cannot be used. The command line exits 2."""


class LogError(InputError):
    """A log is unreadable, or lacks what the job needs."""


class ModelError(InputError):
    """A model is malformed, or does not suit the data."""


class SettingError(InputError):
    """A setting is unknown or out of range."""


class TooLittleDataError(InputError):
    """The data are valid, but too few to learn from."""


class InstallError(ImportError):
    """A library or a compiled kernel is not installed. The command line exits 2."""


@contextmanager
def advising_on_imports() -> Iterator[None]:
    """Say how to get what is missing: rosdep brings only some libraries, and a clone no kernels."""
    try:
        yield
    except ImportError as error:
        missing = error.name or ""
        if missing.startswith(f"{__package__}.kernels"):
            raise InstallError(
                f"the kernels in {Path(__file__).parent} are not built. If you installed this "
                "clone with pip, start Python in another folder; else run `pip install -e .` in it"
            ) from error
        if not isinstance(error, ModuleNotFoundError):
            raise
        library = missing.partition(".")[0]
        raise InstallError(
            f"this needs {library}: pip install {_PIP_NAMES.get(library, library)}"
        ) from error
