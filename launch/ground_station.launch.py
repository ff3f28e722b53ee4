"""The learners of an aircraft whose own graph was started with learn:=false."""

from hybrid_estimation.nodes import launching
from hybrid_estimation.nodes.launch_arguments import described
from hybrid_estimation.settings.graph import LEARNERS

ARGUMENTS = ("vehicle", "params_file", "model", "store", "log_folder", "rviz")


def build(given):
    return [*launching.nodes(LEARNERS, given, follow_tracker=True), *launching.rviz(given)]


def generate_launch_description():
    return described(build, ARGUMENTS)
