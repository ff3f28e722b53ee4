import math
from dataclasses import replace

import pytest
from switched_systems import random_system

from hybrid_estimation.automaton.aircraft import Automaton, Mode, Scale, default_model
from hybrid_estimation.automaton.description import describe, outline
from hybrid_estimation.automaton.guards import BumpTerm, HazardGuard, LinearTerm, RadialTerm
from hybrid_estimation.automaton.model_file import save_model
from hybrid_estimation.cli.main import main

PLANE = ("x", "y", "vx", "vy")


def survey(bias=0.0, *terms, **provenance):
    """A model whose period is 1 s, so that a score of 0 is an even bet."""
    guard = HazardGuard((bias,), terms, ("left",)) if terms else None
    modes = (Mode("straight", guard=guard), Mode("left", turn_rate=1 / 3))
    plain = default_model()
    automaton = Automaton(modes, ((0.0, 0.05), (0.1, 0.0)), plain.partner.noise)
    return replace(plain, automaton=automaton, scale=Scale(1.0, 20.0, 9.4), provenance=provenance)


def column(*weights):
    return tuple((float(weight),) for weight in weights)


def words(model):
    return outline(model).switches[0].words


def test_turns_are_given_in_degrees_and_metres():
    text = describe(survey(mode_shares={"left": 0.25}))
    assert "left 19 °/s, radius 60 m; 25% of the time" in text
    assert "straight -> left  at random, once in 20 s" in text


@pytest.mark.parametrize(
    ("bias", "weights", "expected"),
    [
        (-200, (0.5, 0.001, 0.01, 0), "when x > 400 m"),
        (50, (0, -0.5, 0, 0), "when y < 100 m"),
        (-100, (0.3, 0.4, 0, 0), "when past the line at 200 m along bearing 037° (north-east)"),
        (-60, (0.1, 0, 1, 0), "when x > 400 m, flying towards 090° (east)"),
        (-20 * math.cos(0.2), (0, 0, -1, 0), "when the course is within 11° of 270° (west)"),
    ],
)
def test_a_linear_guard_reads_as_a_place_or_a_course(bias, weights, expected):
    assert words(survey(bias, LinearTerm(PLANE, column(*weights)))) == expected


def test_a_weak_slope_is_not_passed_off_as_a_threshold():
    points = {"straight>left": {"x": 300.0}}
    model = survey(-8, LinearTerm(("x",), column(0.01)), switch_points=points)
    assert words(model) == "when x > 300 m (gradually)"


def test_bumps_read_as_the_range_of_the_highest_rate():
    curve = BumpTerm(("dwell",), (0.0, 18.0, 20.0, 22.0, 40.0), column(0, 0, 3, 0, 0))
    side = BumpTerm(("dwell", "last_side"), (0.0, 40.0), column(-2, -2))
    assert words(survey(-5, curve, side)) == (
        "when time in mode is 19.5 s to 20.5 s and the last reversal was right"
    )


def test_a_peak_that_no_flight_reaches_is_not_reported():
    curve = BumpTerm(("turned",), (0.0, 2.8, 3.0, 3.2, 5.0, 6.0), column(0, 0, 5, 0, 0, 9))
    model = survey(-5, curve, switch_points={"straight>left": {"turned": 3.0}})
    assert words(model) == "when angle turned is 170° to 173°"


@pytest.mark.parametrize(("ending", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml")])
def test_the_graph_is_drawn_and_names_stay_text(ending, start, tmp_path):
    system = replace(random_system(0, size=1), states=[r"$\frac$ <b>"])
    save_model(system, tmp_path / "m.json")
    picture = tmp_path / f"graph.{ending}"
    assert main(["describe", str(tmp_path / "m.json"), "--graph", str(picture)]) == 0
    assert picture.read_bytes().startswith(start)
    assert ending == "png" or "&lt;b&gt;" in picture.read_text()
    assert main(["describe", str(tmp_path / "m.json"), "--graph", str(tmp_path / "a.doc")]) == 2


def test_a_radial_guard_reads_as_its_strongest_places():
    centres = ((400.0, 0.0, 20.0, 0.0), (0.0, 120.0, -20.0, 0.0), (410.0, 0.0, 20.0, 0.0))
    term = RadialTerm(PLANE, centres, (30.0, 30.0, 10.0, 10.0), column(4, -1, 1))
    assert words(survey(-5, term)) == "when near [x 400 m, y 0 m, course 090° (east)]"


def test_free_form_provenance_cannot_break_the_text_or_steer_a_terminal():
    odd = survey(logs=["a\x1b[2Jb"], samples="many", switch_points=3, mode_shares=[1])
    assert "Learned from a?[2Jb" in describe(odd)


def test_the_command_describes_a_file_and_refuses_anything_else(tmp_path, capsys):
    save_model(default_model(), tmp_path / "model.json")
    assert main(["describe", str(tmp_path / "model.json")]) == 0
    assert "not learned" in capsys.readouterr().out
    assert main(["describe", __file__]) == 2
    assert "not JSON" in capsys.readouterr().err
