"""Where the nodes live, and where they may look: on the graph and on disk."""

import os
from pathlib import Path

from hybrid_estimation.errors import InputError

NAMESPACE = "/hybrid_estimation"


def default_store(namespace: str) -> Path:
    """Under ROS_HOME, with a folder for each namespace so that vehicles never share models."""
    home = Path(os.environ.get("ROS_HOME") or "~/.ros").expanduser()
    return home / "hybrid_estimation" / (namespace.strip("/").replace("/", ".") or "root")


def inside(folder: Path, name: str) -> Path:
    """The path that a request names, which must lie in the folder once links are followed."""
    try:
        path = (folder / name).resolve()
    except (ValueError, RuntimeError) as error:
        raise InputError(f"{name!r} is not a usable name: {error}") from None
    if folder.resolve() not in path.parents:
        raise InputError(f"{name!r} is not inside {folder}, the only folder open to this request")
    return path
