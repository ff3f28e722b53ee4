"""The active model and its history on disk."""

from __future__ import annotations

import fcntl
import logging
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from hybrid_estimation.automaton.aircraft import AircraftModel, default_model
from hybrid_estimation.automaton.model_file import from_json, load_model, save_model, to_json
from hybrid_estimation.errors import InputError, ModelError
from hybrid_estimation.files import PathLike, sync_folder

_notes = logging.getLogger(__name__)


class ModelStore:
    """A folder of numbered model files, of which the highest is active.

    Each change is one atomic rename, so a crash leaves the state before it or the state after it.
    """

    def __init__(self, folder: Path, limit: int) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self._limit = folder, limit
        self._lock = (folder / "lock").open("w")
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._lock.close()
            raise InputError(
                f"another node is using {folder}; give this one its own namespace or store"
            ) from None
        for draft in folder.glob(".*.part"):
            draft.unlink()
        self.active = self._newest()

    @property
    def used(self) -> bool:
        """Whether a model has ever been made active here."""
        return bool(self._files())

    @property
    def depth(self) -> int:
        """How many times a rollback can succeed."""
        return len(self._files("json"))

    def activate(self, model: AircraftModel) -> None:
        """Make the model active, keeping the one before it for a rollback."""
        if model == self.active and (self.used or model == default_model()):
            return
        files = self._files()
        number = int(files[-1].stem) + 1 if files else 1
        save_model(model, self.folder / f"{number:08d}.json")
        self.active = model
        for old in self._files("json")[: -self._limit] + self._files("undone")[: -self._limit]:
            old.unlink()

    def catch_up(self, copy: Path) -> None:
        """Activate the model in this file if it is new here, as when another learner made it."""
        with suppress(ModelError):
            model = load_aircraft(copy)
            if model not in (self.active, default_model()) and model not in self._models():
                self.activate(model)

    def roll_back(self) -> None:
        """Return to the model before the active one. The undone file stays, under a new ending."""
        files = self._files("json")
        if not files:
            raise InputError("there is no earlier model to go back to")
        files[-1].rename(files[-1].with_suffix(".undone"))
        sync_folder(self.folder)
        self.active = self._newest()

    def close(self) -> None:
        """Let another node use the folder."""
        self._lock.close()

    def _files(self, ending: str = "*") -> list[Path]:
        return sorted(self.folder.glob(f"{'[0-9]' * 8}.{ending}"))

    def _models(self) -> Iterator[AircraftModel]:
        for path in reversed(self._files()):
            with suppress(ModelError):
                yield load_aircraft(path)

    def _newest(self) -> AircraftModel:
        for path in reversed(self._files("json")):
            try:
                return load_aircraft(path)
            except ModelError as error:
                _notes.warning("%s; it is set aside, and the model before it is used", error)
                path.rename(path.with_suffix(".damaged"))
        return default_model()


def load_aircraft(path: PathLike) -> AircraftModel:
    """The aircraft model in a file."""
    return _aircraft(load_model(path))


def parse_aircraft(text: str) -> AircraftModel:
    """The aircraft model in a message."""
    return _aircraft(from_json(text))


def _aircraft(model: object) -> AircraftModel:
    if not isinstance(model, AircraftModel):
        raise ModelError("the nodes need an aircraft model, not one learned with --states")
    try:
        to_json(model)  # it is going to be stored and published, free-form provenance included
    except (ValueError, RecursionError) as error:
        raise ModelError(f"the model cannot be written again: {error}") from None
    return model
