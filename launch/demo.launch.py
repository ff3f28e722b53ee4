"""The demo: a simulated survey, or a log, with a relearn in mid-flight."""

from launch_ros.substitutions import ExecutableInPackage

from hybrid_estimation.nodes import launching
from hybrid_estimation.nodes.launch_arguments import described

ARGUMENTS = ("log", "rate", "output", "rviz")


def build(given):
    command = [ExecutableInPackage("hybrid-estimation", launching.PACKAGE), "demo"]
    command += ["--rate", given["rate"], "--output", given["output"]]
    demo = launching.process("demo", command + ["--", given["log"]] * bool(given["log"]))
    return [
        *launching.isolated(),
        *launching.rviz(given, use_sim_time=True),
        launching.ending_with(demo, always=True),
        demo,
    ]


def generate_launch_description():
    return described(build, ARGUMENTS, log="", rate="0")
