"""The graph fed from a log, on simulated time, on localhost and with an empty store."""

import os

from hybrid_estimation.nodes import launching
from hybrid_estimation.nodes.launch_arguments import described
from hybrid_estimation.settings.graph import GRAPH

ARGUMENTS = (
    *("log", "player", "rate", "loop", "exit_at_end", "bridge", "source", "vehicle"),
    *("single_process", "params_file", "model", "store", "publish_tf"),
    *("record", "log_folder", "rviz"),
)


def player(given):
    loop = given["loop"] == "true"
    if given["player"] == "own":
        settings = {"log": given["log"], "rate": float(given["rate"]), "loop": loop}
        settings["recorded"] = given["record"] == "true"
        return launching.node("player", given, settings)
    command = ["ros2", "bag", "play", os.path.expanduser(given["log"]), "--rate", given["rate"]]
    # The delay lets fusion find the topics.
    command += ["--clock", "--disable-keyboard-controls", "--delay", "5"]
    # A recording's own outputs would mix with the new ones. The pattern must match whole names.
    command += ["--exclude-regex", "^(.*/hybrid_estimation/.*|/diagnostics)$"]
    return launching.process("rosbag", command + ["--loop"] * loop)


def build(given):
    store = launching.temporary_store()
    playing = player(given)
    settings = {"store": store, "model_folder": ".", "log_folder": ".", "use_sim_time": True}
    return [
        *launching.isolated(),
        *launching.nodes(GRAPH, given, from_player=given["player"] == "own", **settings),
        *launching.recorder(given, **settings),
        *launching.rviz(given, use_sim_time=True),
        launching.ending_with(playing, always=given["exit_at_end"] == "true"),
        playing,
    ]


def generate_launch_description():
    return described(build, ARGUMENTS)
