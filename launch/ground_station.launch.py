"""The learners of an aircraft whose own graph was started with learn:=false."""

from hybrid_estimation.nodes import launching
from hybrid_estimation.settings.graph import LEARNERS

ARGUMENTS = ("vehicle", "params_file", "model", "store", "rviz")


def build(given):
    return [*launching.nodes(LEARNERS, given), *launching.rviz(given)]


def generate_launch_description():
    return launching.described(build, ARGUMENTS)
