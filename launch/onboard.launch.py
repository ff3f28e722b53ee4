"""The graph on a companion computer."""

from hybrid_estimation.nodes import launching
from hybrid_estimation.nodes.launch_arguments import described
from hybrid_estimation.settings.graph import GRAPH, LEARNERS

ARGUMENTS = (
    *("bridge", "source", "vehicle", "single_process", "learn", "params_file", "model", "store"),
    *("publish_tf", "record", "log_folder", "rviz"),
)


def build(given):
    names = [name for name in GRAPH if given["learn"] == "true" or name not in LEARNERS]
    return [
        *launching.nodes(names, given),
        *launching.recorder(given),
        *launching.rviz(given),
    ]


def generate_launch_description():
    return described(build, ARGUMENTS)
