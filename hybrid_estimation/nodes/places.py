"""Where the nodes live by default, on the graph and on disk."""

import os
from pathlib import Path

NAMESPACE = "/hybrid_estimation"


def default_store(namespace: str) -> Path:
    """Under ROS_HOME, with a folder for each namespace so that vehicles never share models."""
    home = Path(os.environ.get("ROS_HOME") or "~/.ros").expanduser()
    return home / "hybrid_estimation" / (namespace.strip("/").replace("/", ".") or "root")
