"""The graph on a companion computer."""

from hybrid_estimation.nodes import launching
from hybrid_estimation.settings.graph import GRAPH, LEARNERS

ARGUMENTS = (
    *("bridge", "source", "vehicle", "single_process", "learn", "params_file", "model", "store"),
    *("publish_tf", "record", "record_folder", "rviz"),
)


def build(given):
    names = [name for name in GRAPH if given["learn"] == "true" or name not in LEARNERS]
    return [
        *launching.nodes(names, given),
        *launching.recorder(given, on_board=True),
        *launching.rviz(given),
    ]


def generate_launch_description():
    return launching.described(build, ARGUMENTS)
