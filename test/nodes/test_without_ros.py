import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest

from hybrid_estimation.errors import InputError
from hybrid_estimation.nodes.executables import require_ros
from hybrid_estimation.settings.declare import declared
from hybrid_estimation.settings.graph import ALL_GROUPS

ROOT = Path(__file__).parents[2]


def start_tracker(without):
    code = (
        f"import sys; sys.modules[{without!r}] = None; "
        "from hybrid_estimation.nodes.executables import tracker; sys.exit(tracker())"
    )
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=ROOT)


def test_a_node_without_ros_names_the_fix():
    result = start_tracker(without="rclpy")
    assert result.returncode == 2
    assert "scripts/with-ros" in result.stderr
    assert "Traceback" not in result.stderr


def test_a_node_without_the_messages_names_the_fix():
    try:
        require_ros()
    except InputError:
        pytest.skip("ROS is not sourced, so no node test runs; use `make test`")
    result = start_tracker(without="hybrid_estimation_msgs")
    assert result.returncode == 2
    assert "ln -s hybrid_estimation/hybrid_estimation_msgs src/" in result.stderr
    assert "Traceback" not in result.stderr


def test_a_parameter_name_means_the_same_to_every_node():
    meanings = defaultdict(set)
    for group in ALL_GROUPS:
        for item in declared(group):
            meanings[item.name].add(item)
    assert [name for name, items in meanings.items() if len(items) > 1] == []


def test_every_field_of_the_interfaces_is_commented():
    files = list(ROOT.glob("hybrid_estimation_msgs/*/*.*"))
    lines = [line for path in files for line in path.read_text().splitlines()]
    assert files
    assert [line for line in lines if line not in ("", "---") and "#" not in line] == []
