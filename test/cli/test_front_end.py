"""What every command shares: guarding files, notes, progress and missing libraries."""

import os
import pty
import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

import hybrid_estimation as he
from hybrid_estimation.cli import progress
from hybrid_estimation.cli.main import main

TABLE = "t,x,y\n" + "".join(f"{k},{20 * k},0\n" for k in range(15))


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / "log.csv").write_text(TABLE)
    return path


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("track log.csv -o log.csv", "is an input"),
        ("track other.csv --model log.csv -o ./log.csv", "is an input"),
        ("fuse log.csv -o link.csv", "is an input"),
        ("learn other.csv log.csv -o log.csv", "is an input"),
        ("manoeuvres log.csv --model m.json --smoothed log.csv", "is an input"),
        ("mobility log.csv --switches log.csv", "is an input"),
        ("simulate model --model log.csv -o log.csv", "is an input"),
        ("simulate model --model m.json --input-table log.csv -o log.csv", "is an input"),
        ("simulate mobility --fit log.csv -o log.csv", "is an input"),
        ("report log.csv -o log.csv", "is an input"),
        ("report log.csv -o r.html --save-model log.csv", "is an input"),
        ("report log.csv -o r.html --save-model r.html", "two outputs"),
        ("learn log.csv -o absent/m.json", "absent: no such folder"),
    ],
)
def test_a_wrong_output_is_refused_before_any_work(log, capsys, words, complaint):
    Path("link.csv").symlink_to(log)
    assert main(words.split()) == 2
    assert complaint in capsys.readouterr().err and log.read_text() == TABLE


def test_a_name_cannot_steer_the_terminal(log, capsys):
    assert main(["track", "\x1b[2Jgone.csv"]) == 2
    assert capsys.readouterr().err == "hybrid-estimation: ?[2Jgone.csv: no such file or folder\n"


def test_a_page_is_not_poured_into_a_terminal(log, monkeypatch, capsys):
    screen, terminal = pty.openpty()
    with open(screen), open(terminal, "w") as stream, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", stream)
        assert main(["report", "log.csv"]) == 2
    assert "-o report.html" in capsys.readouterr().err


def test_progress_outside_a_terminal_is_a_few_plain_lines(monkeypatch, capsys):
    monkeypatch.setattr(progress.time, "monotonic", count(step=4).__next__)
    with progress.progress_bar() as show:
        for step in range(1, 8):
            show("logs", step / 10)
    assert capsys.readouterr().err == "logs: 30%\nlogs: 60%\n"


def test_a_slip_shows_the_usage_without_every_setting(capsys):
    with pytest.raises(SystemExit):
        main(["learn"])
    said = capsys.readouterr().err
    assert "LOG [LOG ...]" in said and len(said.splitlines()) <= 4


def test_a_missing_library_is_named(log, monkeypatch, capsys):
    for name in [name for name in sys.modules if name.startswith("hybrid_estimation.logs.ulog")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "pyulog", None)
    assert main(["inspect", str(log.rename("log.ulg"))]) == 2
    assert "pip install pyulog" in capsys.readouterr().err


def test_python_started_in_an_unbuilt_clone_says_what_to_do(tmp_path):
    built = shutil.ignore_patterns("*.so", "*.c", "__pycache__")
    shutil.copytree(os.path.dirname(he.__file__), tmp_path / "hybrid_estimation", ignore=built)
    command = [sys.executable, "-c", "import hybrid_estimation as he; he.learn"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "start Python in another folder" in result.stderr.splitlines()[-1]
