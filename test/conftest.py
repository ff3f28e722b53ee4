import os
from pathlib import Path

import pytest

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def data():
    """The folder of public flight logs, which is not part of the repository."""
    if not DATA.is_dir():
        pytest.skip("the public flight logs are not in ../shared/data")
    return DATA
