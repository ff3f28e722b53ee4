import json
import os
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from aircraft_cases import survey_model, track_of
from guarded_field import EDGE, fenced_model, fenced_track

import hybrid_estimation as he
from hybrid_estimation.cli.main import main
from hybrid_estimation.logs.write_table import write_table
from hybrid_estimation.pipeline import judging
from hybrid_estimation.pipeline.marks import was_fitted_to
from hybrid_estimation.simulation.scenarios import lawnmower

SECTIONS = "verdict track automaton modes forecast manoeuvres mobility health"
MARKUP = "<img src=x onerror=document.title=1> {{7*7}} &amp;.csv"


def saved(track, path):
    write_table(path, {"t": track.t, "x": track.position[:, 0], "y": track.position[:, 1]})
    return path


def plots_in(page):
    found = re.findall(r'<script type="application/json">(.*?)</script>', page)
    return list(map(json.loads, found))


def section(page, name):
    return re.search(rf'<section id="{name}".*?</section>', page, re.DOTALL)[0]


@pytest.fixture
def fitted_to(monkeypatch):
    """The tracks that a report learns from. A ready model stands in for the slow fit."""
    tracks = []
    monkeypatch.setattr(judging, "learn", lambda given, **_: tracks.extend(given) or survey_model())
    return tracks


def test_the_verdict_is_what_evaluate_gives_on_a_new_flight():
    flight = track_of(lawnmower(11))
    result, expected = he.report(flight, model=survey_model()), he.evaluate(flight, survey_model())
    assert result.review.judgement.evaluation == expected
    assert f"is {1 - expected.against_partner.value:.0%} lower. The guards help" in result.verdict
    assert re.findall(r'<section id="(\w+)"', result.html) == SECTIONS.split()
    ours = plots_in(result.html)[-1]["data"][0]
    assert ours["y"][ours["x"].index(10)] == pytest.approx(expected.model.forecast_error, abs=0.01)


def test_a_model_is_not_judged_on_its_own_flight_under_another_name(fitted_to):
    flight = replace(track_of(lawnmower(0)), name="renamed")
    result = he.report([flight, flight], model=survey_model())
    judgement = result.review.judgement
    assert result.verdict.startswith("A stand-in") and "these very logs" in judgement.basis
    learned = np.concatenate([part.stamps for part in fitted_to])
    assert len(learned) == len(set(learned)) == pytest.approx(2 / 3 * len(flight), abs=1)
    unseen, steps = np.flatnonzero(~np.isin(flight.stamps, learned)), 10  # of 0.5 s
    ahead = he.track(flight, survey_model(), horizon=5).forecasts.positions[unseen[:-steps], :2]
    errors = np.hypot(*(ahead - flight.position[unseen[steps:], :2]).T)
    assert (judgement.evaluation.fixes, judgement.evaluation.horizon) == (len(unseen), 5)
    assert judgement.evaluation.model.forecast_error == pytest.approx(np.mean(errors**2) ** 0.5)


def test_a_namesake_from_another_day_judges_the_model_but_a_part_of_its_own_log_does_not(tmp_path):
    logs = [tmp_path / day / "flight.csv" for day in ("monday", "tuesday")]
    for seed, log in enumerate(logs):
        log.parent.mkdir()
        he.simulate("lawnmower", seed=seed, fixes_only=True).save(log)
    model, shares = he.learn(logs[0], modes=3), []
    result = he.report(tmp_path, model=model, progress=lambda _, share: shares.append(share))
    assert result.review.judgement.evaluation == he.evaluate(logs[1], model)
    assert "2. tuesday/flight.csv" in result.html
    assert np.diff(shares).min() > -1e-9
    assert was_fitted_to(model, [he.read_track(logs[0])[50:]])


def test_evaluate_says_when_the_model_has_seen_the_flight(caplog):
    he.evaluate(track_of(lawnmower(11)), survey_model())
    assert caplog.messages == []
    he.evaluate(track_of(lawnmower(0)), survey_model())
    assert "flatter" in caplog.text


def test_of_many_flights_whole_ones_are_held_out(fitted_to):
    flights = [replace(track_of(lawnmower(20 + k)), name=str(k)) for k in range(3)]
    judgement = he.report(flights).review.judgement
    assert [part.name for part in fitted_to] == ["0", "1"]
    assert judgement.evaluation == he.evaluate(flights[2], survey_model())


@pytest.mark.parametrize(
    ("table", "part", "reason"),
    [
        ("t,x,y\n" + "".join(f"{k},{20 * k},0\n" for k in range(15)), "automaton", "too little"),
        ("t,x,y\n" + "".join(f"{k},5,5\n" for k in range(99)), "manoeuvres", "never leaves"),
        ("t,x,y\n0,1,2\n", "mobility", "samples"),
        (
            "t,gx,gy,gz,ax,ay,az\n" + "".join(f"{k / 50},0,0,0,0,0,9.8\n" for k in range(99)),
            "track",
            "no valid position fix",
        ),
    ],
    ids=["short", "parked", "one fix", "no fixes"],
)
def test_a_part_that_cannot_be_had_says_why(tmp_path, table, part, reason):
    (log := tmp_path / "log.csv").write_text(table)
    result = he.report(log)
    assert "no verdict" in result.verdict and reason in section(result.html, part)


def test_a_log_is_never_overwritten(tmp_path):
    log = saved(track_of(lawnmower(0)), tmp_path / "log.csv")
    with pytest.raises(he.InputError, match="is an input"):
        he.report(log, log)
    assert log.read_text().startswith("t,x,y")


def test_the_guard_region_is_at_the_x_that_the_guard_names_wherever_the_log_began():
    field = he.Origin(47.0, 8.5)
    flight = fenced_track(field).in_frame(he.Origin(47.001, 8.503))
    ground = plots_in(he.report(flight, model=fenced_model(field)).html)[0]
    regions = [trace for trace in ground["data"] if "fill" in trace]
    assert regions and all(region["name"].startswith("straight → left") for region in regions)
    assert min(x for x in regions[0]["x"] if x is not None) == pytest.approx(EDGE, abs=15)


def test_a_guard_that_holds_on_most_of_the_flight_shades_nothing():
    ground = plots_in(he.report(fenced_track(), model=fenced_model(edge=100.0)).html)[0]
    assert [trace["name"] for trace in ground["data"] if "fill" in trace] == []


def test_a_flight_far_from_the_models_field_keeps_its_own_map():
    page = he.report(fenced_track(he.Origin(10, 20)), model=fenced_model(he.Origin(47, 8))).html
    assert "The origin is at 10.000000, 20.000000" in page


def test_in_a_browser_plots_zoom_names_stay_text_and_nothing_is_fetched(tmp_path, browser):
    from selenium.webdriver import ActionChains
    from selenium.webdriver.support.ui import Select, WebDriverWait

    (folder := tmp_path / "flights").mkdir()
    saved(track_of(lawnmower(11)), folder / MARKUP)
    saved(track_of(lawnmower(12)), folder / os.fsdecode(b"caf\xe9.csv"))
    (folder / "<b>broken.ulg").write_bytes(b"")
    he.save_model(survey_model(), model := tmp_path / "m.json")
    page = tmp_path / "r.html"
    assert main(["report", str(folder), "--model", str(model), "-o", str(page)]) == 1

    browser.get(page.as_uri())
    run, until = browser.execute_script, WebDriverWait(browser, 60).until
    until(lambda _: len(browser.find_elements("css selector", ".plot .cartesianlayer")) == 3)
    text = browser.find_element("tag name", "body").text
    assert MARKUP in text and "<b>broken.ulg: the file is empty" in text
    assert run("return [...document.images].map(image => image.naturalWidth > 0)") == [True]

    span = "const [a, b] = document.querySelector('#track .plot').layout.xaxis.range; return b - a"
    before, area = run(span), browser.find_element("css selector", "#track .nsewdrag")
    run("arguments[0].scrollIntoView({block: 'center'})", area)
    ActionChains(browser).drag_and_drop_by_offset(area, 90, 90).perform()
    until(lambda _: run(span) < before / 2)

    Select(browser.find_element("id", "log")).select_by_index(1)
    assert "caf?.csv" in browser.find_element("id", "track").text
    assert browser.find_elements("css selector", "#track [data-log='1'] .scatterlayer .trace")
    assert run("return performance.getEntriesByType('resource').length") == 0
    assert browser.get_log("browser") == []


@pytest.fixture
def browser(tmp_path):
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (program and driver):
        pytest.skip("needs chromium and chromedriver (Debian: chromium, chromium-driver)")
    webdriver = pytest.importorskip("selenium.webdriver")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync window-size=1200,900"
    for flag in (*flags.split(), *["no-sandbox"] * (os.geteuid() == 0)):
        options.add_argument(f"--{flag}")
    options.add_argument(f"--user-data-dir={tmp_path / 'profile'}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


def test_a_real_quadcopter_gets_a_verdict_from_one_short_flight(data, tmp_path):
    log, page, model = data / "ulog" / "px4_quad_figure8.ulg", tmp_path / "r.html", tmp_path / "m"
    assert main(["report", str(log), "-o", str(page), "--save-model", str(model)]) == 0
    text = page.read_text()
    assert "plain IMM on held-out flight" in text and he.load_model(model).model_id in text
    assert 'class="why"' not in text and "sensor_combined" in section(text, "health")
    assert "The first fix is at 46.9 s" in text
