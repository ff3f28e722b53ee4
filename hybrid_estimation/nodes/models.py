"""How models reach a node: by its ``model`` parameter, or in a message."""

from __future__ import annotations

from pathlib import Path

from hybrid_estimation.automaton.aircraft import AircraftModel
from hybrid_estimation.errors import InputError
from hybrid_estimation.files import replacing
from hybrid_estimation.nodes.base import SuiteNode
from hybrid_estimation.pipeline.store import load_aircraft, parse_aircraft
from hybrid_estimation_msgs.msg import Model


def named_model(node: SuiteNode) -> AircraftModel | None:
    """The model that the parameter names, once in a launch: a crash must not undo a relearn."""
    return load_aircraft(Path(node.settings["model"]).expanduser()) if _untaken(node) else None


def mark_taken(node: SuiteNode) -> None:
    """Note that the store now holds the named model, or a later one."""
    if node.settings["launch_id"] and _untaken(node):
        with replacing(_mark(node)) as stream:
            stream.write(node.settings["launch_id"])


def received_model(node: SuiteNode, message: Model) -> AircraftModel | None:
    """The model in a message. A malformed one is counted, and reported until a sound one comes."""
    try:
        model = parse_aircraft(message.json)
    except InputError as error:
        node.dropped["malformed model"] += 1
        node.faults["model"] = f"a model was refused, and the active one stays: {error}"
        return None
    node.faults.pop("model", None)
    return model


def _untaken(node: SuiteNode) -> bool:
    mark = _mark(node)
    taken = mark.exists() and mark.read_bytes() == node.settings["launch_id"].encode()
    return bool(node.settings["model"]) and not taken


def _mark(node: SuiteNode) -> Path:
    return node.places.store / f"{node.NAME}.launch_id"
