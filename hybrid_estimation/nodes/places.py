"""Where the nodes live, and where they may look: on the graph and on disk."""

import os
import posixpath
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hybrid_estimation.errors import InputError

NAMESPACE = "/hybrid_estimation"


@dataclass(frozen=True)
class Places:
    """A node's folders and sensor topics: those that its settings name, else its namespace's."""

    namespace: str
    settings: Mapping[str, Any]

    @property
    def store(self) -> Path:
        """By default there is one for each namespace, so that vehicles never share models."""
        home = Path(os.environ.get("ROS_HOME") or "~/.ros")
        name = self.namespace.strip("/").replace("/", ".") or "root"
        return self._folder("store", home / "hybrid_estimation" / name)

    @property
    def in_use(self) -> Path:
        """The tracker's copy of its model."""
        return self.store / "in_use.json"

    @property
    def models(self) -> Path:
        """Where requests save and load models."""
        return self._folder("model_folder", self.store / "saved")

    @property
    def logs(self) -> Path:
        """Where recordings go, and requests find logs."""
        return self._folder("log_folder", self.store / "logs")

    @property
    def sensor_prefix(self) -> str:
        """What the names of our vehicle's topics start with, between slashes."""
        under = self.settings["sensor_namespace"] or self.namespace.removesuffix(NAMESPACE)
        return "/" + "".join(f"{part}/" for part in under.split("/") if part)

    @property
    def named_topics(self) -> dict[str, str]:
        """The full name of each sensor topic that the user gave, by its setting."""
        return {
            setting: posixpath.join(self.sensor_prefix, name)
            for setting, name in self.settings.items()
            if setting.endswith("_topic") and name not in ("", "none")
        }

    def _folder(self, setting: str, default: Path) -> Path:
        return Path(self.settings[setting] or default).expanduser()


def inside(folder: Path, name: str) -> Path:
    """The path that a request names, which must lie in the folder once links are followed."""
    try:
        path = (folder / name).resolve()
    except (ValueError, RuntimeError) as error:
        raise InputError(f"{name!r} is not a usable name: {error}") from None
    if folder.resolve() not in path.parents:
        raise InputError(f"{name!r} is not inside {folder}, the only folder open to this request")
    return path
