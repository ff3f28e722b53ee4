"""What the package declares agrees with what it is. `scripts/check-install` installs it."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import hybrid_estimation as he

ROOT = Path(__file__).resolve().parents[1]
# What Cython adds to each module and class, and constructors that it hides in __cinit__.
UNSTUBBED = r"""
.*\.__(test|reduce_cython|setstate_cython)__
.*\.(RunLengths|Navigator)\.__init__
"""


def test_the_kernels_match_their_stubs(tmp_path):
    pytest.importorskip("mypy")
    kernels = ROOT / "hybrid_estimation" / "kernels"
    (allowed := tmp_path / "allowed.txt").write_text(UNSTUBBED)
    options = "--concise --ignore-disjoint-bases --ignore-unused-allowlist"
    options += " --mypy-config-file pyproject.toml"
    command = [sys.executable, "-m", "mypy.stubtest", "hybrid_estimation.kernels", *options.split()]
    result = subprocess.run(
        [*command, "--allowlist", allowed], cwd=ROOT, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert {path.stem for path in kernels.glob("*.pyx")} == {p.stem for p in kernels.glob("*.pyi")}


def test_every_public_name_loads():
    assert len(he.__all__) > 30
    assert [name for name in he.__all__ if getattr(he, name).__name__ != name] == []


def test_the_version_is_the_same_everywhere():
    for name in ("setup.py", "package.xml", "hybrid_estimation_msgs/package.xml", "CHANGELOG.md"):
        assert re.search(r"\d+\.\d+\.\d+", (ROOT / name).read_text())[0] == he.__version__, name
