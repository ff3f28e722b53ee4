"""The manual agrees with the product: examples run, links lead somewhere, lists are whole."""

import argparse
import re
import shlex
import shutil
from pathlib import Path

import pytest

import hybrid_estimation as he
from hybrid_estimation.cli.main import build_parser, main
from hybrid_estimation.settings.declare import Settings, declared

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
NEED_ROS = ("demo", "replay")
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def text_of(name):
    return (ROOT / "docs" / name).read_text()


def examples(page):
    """Each Python block, and the words of each of our commands, in the page's order."""
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.S | re.M):
        if language == "python":
            yield block
        elif language in ("sh", "console"):
            start = r"^(?:\$ )?(?:scripts/with-ros )?hybrid-estimation (.*)"
            for line in re.findall(start, block.replace("\\\n", ""), re.M):
                yield shlex.split(line, comments=True)


@pytest.fixture(scope="module")
def readers_files(tmp_path_factory):
    """What the examples take the reader to have. Content decides a log's format, not its name."""
    folder = tmp_path_factory.mktemp("reader")
    (folder / "flights").mkdir()
    names = (
        ["flight.ulg", "flight.tlog", "monday.ulg", "flights/monday.ulg"],
        ["other.ulg", "tuesday.ulg", "tuesday.bin"],
    )
    for seed, bag in enumerate([folder / "x8_mavros", folder / "my_bag"]):
        he.simulate("lawnmower", seed=seed, imu_rate=20, gnss_rate=2).save(bag)
        for name in names[seed]:
            shutil.copy(next(bag.glob("*.mcap")), folder / name)
    he.save_model(he.learn(folder / "flight.ulg", modes=3), folder / "field.json")
    return folder


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(examples(page))], ids=lambda page: page.name
)
def test_examples_run(page, readers_files, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(readers_files, tmp_path / "reader"))
    names = {"samples": he.read_log("flight.ulg").fixes}
    for example in examples(page):
        if isinstance(example, str):
            exec(example, names)
        elif example[0] in NEED_ROS:
            build_parser().parse_args(example)
        else:
            assert main(example) == 0, example
    if page.name == "README.md":
        assert_shown(
            re.findall(r"^  \w.*", page.read_text().split("\n## ")[1], re.M),
            capsys.readouterr().err,
        )


def assert_shown(lines, said):
    """Each line was said, with its numbers within a tenth."""
    assert lines
    for line in lines:
        found = re.search(re.sub(r"\d+", r"(\\d+)", re.escape(line)), said)
        assert found, line
        shown = [float(number) for number in re.findall(r"\d+", line)]
        assert list(map(float, found.groups())) == pytest.approx(shown, rel=0.1), line


@each_page
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles], name


@each_page
@pytest.mark.skipif(not (ROOT / "hybrid_estimation").exists(), reason="the sources are not here")
def test_source_files_that_a_page_names_exist(page):
    names = re.findall(r"`(\w+/[\w/]+\.(?:pyx?|pxd|pxi))`", page.read_text())
    homes = ROOT, ROOT / "hybrid_estimation"
    assert [name for name in names if not any((home / name).exists() for home in homes)] == []


def test_the_readme_lists_every_page():
    listed = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in listed] == []


def test_every_command_is_listed_with_its_own_options():
    (commands,) = (a for a in build_parser()._actions if isinstance(a, argparse._SubParsersAction))
    table = text_of("commands.md").partition("## Python")[0]
    listed = dict(re.findall(r"^\| `(\w+)(.*?)` \|", table, re.M))
    assert listed.keys() == commands.choices.keys()
    flags = re.compile(r"(?<![\w-])--?[a-z][\w-]*")
    for name, parser in commands.choices.items():
        assert {"-h", *flags.findall(listed[name])} == set(flags.findall(parser.format_usage()))


def test_every_public_name_is_listed_and_no_other():
    commands, _, python = text_of("commands.md").partition("## Python")
    cells = re.findall(r"^\| `.*\|(.*)\|$", commands, re.M) + re.findall(r"^\|.*", python, re.M)
    assert {"InputError", *re.findall(r"`(\w+)`", " ".join(cells))} == set(he.__all__)


def test_the_ranges_of_settings_are_those_declared():
    build_parser()  # which imports every group
    ranges = {
        (item.name.replace("_", "-"), f"{item.low:,.0f} to {item.high:,.0f}")
        for group in Settings.__subclasses__()
        for item in declared(group)
    }
    listed = re.findall(r"^\| `--([\w-]+)` \| ([\d,]+ to [\d,]+)", text_of("limits.md"), re.M)
    assert listed and set(listed) <= ranges
