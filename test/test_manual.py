"""The manual's links lead somewhere, and its self-contained examples run."""

import re
import shlex
from pathlib import Path

import pytest

import hybrid_estimation as he
from hybrid_estimation.cli.main import main

ROOT = Path(__file__).resolve().parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_readme_commands_learn_what_it_shows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = "".join(blocks("README.md", "sh")).splitlines()
    commands = [shlex.split(line)[1:] for line in lines if line.startswith("hybrid-estimation ")]
    assert [main(command) for command in commands] == [0, 0, 0, 0]
    assert "left 19 °/s" in he.describe(he.load_model("field.json"))


@pytest.mark.parametrize("page", ["docs/learning.md", "docs/tracking.md"])
def test_python_examples_run(page, capsys):
    for block in blocks(page, "python"):
        exec(block, {})
    assert "straight" in capsys.readouterr().out


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
