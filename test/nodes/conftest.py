import importlib.util

import pytest

from hybrid_estimation.errors import InputError
from hybrid_estimation.nodes.executables import require_ros

try:
    require_ros()
except InputError:
    collect_ignore_glob = ["test_ros_*.py"]  # test_without_ros.py reports the skip


@pytest.fixture
def rig(tmp_path):
    from benchmarks.ros_rig import Rig

    with Rig(tmp_path) as running:
        yield running


@pytest.fixture
def needs():
    def need(*modules):
        for module in modules:
            if not importlib.util.find_spec(module):
                pytest.skip(f"{module} is not installed")

    return need


@pytest.fixture(scope="session")
def survey():
    """A long survey, as bare fixes."""
    from hybrid_estimation.pipeline.fusing import read_track
    from hybrid_estimation.simulation.flights import simulate

    return read_track(simulate("lawnmower", legs=12, fixes_only=True, seed=3).log)


@pytest.fixture(scope="session")
def learned(survey):
    from hybrid_estimation.pipeline.learning import learn

    return learn([survey], modes=3, features="linear")


@pytest.fixture(scope="session")
def hop():
    """Forty seconds of flight, with every sensor."""
    from hybrid_estimation.simulation.flights import simulate

    return simulate("lawnmower", duration=40.0, imu_rate=50.0, seed=1)
