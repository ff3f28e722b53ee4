import json

import numpy as np
import pandas as pd
import pytest

import hybrid_estimation as he
from hybrid_estimation.cli.main import main


def run(*words):
    assert main([str(word) for word in words]) == 0


def test_from_a_simulated_log_to_a_verdict(tmp_path, capsys):
    first, second, model, table = (
        tmp_path / name for name in ("a.csv", "b.csv", "m.json", "t.csv")
    )
    run("simulate", "lawnmower", "--fixes-only", "--legs", 12, "-o", first)
    run("simulate", "lawnmower", "--fixes-only", "--seed", 1, "-o", second)
    run("learn", first, "-o", model)
    run("track", second, "--model", model, "--horizon", 5, "-o", table)
    rows = pd.read_csv(table)
    assert " ".join(rows.columns[:15]) == (
        "t x y vx vy mode p_straight p_left p_right x_ahead y_ahead "
        "latitude longitude latitude_ahead longitude_ahead"
    )
    assert len(rows) == len(pd.read_csv(second)) and np.isfinite(rows.drop(columns="mode")).all(
        axis=None
    )
    assert np.median(np.abs(rows.longitude_ahead[:-10].to_numpy() - rows.longitude[10:])) < 5e-5
    capsys.readouterr()
    run("evaluate", second, "--model", model, "--json")
    assert json.loads(capsys.readouterr().out)["against_partner"]["high"] < 0.5
    run("manoeuvres", second, "--model", model)
    assert capsys.readouterr().out.count("left") == 3


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("learn {log}", "too little flight"),
        ("learn {log} --modes 40", "between 1 and 12"),
        ("track {log} --model {log}", "not a model"),
        ("track {log} --horizon -1", "horizon"),
        ("track {log} -o {log}/t.csv", "no such folder"),
    ],
)
def test_bad_input_exits_2_with_one_message(tmp_path, capsys, words, complaint):
    log = tmp_path / "short.csv"
    log.write_text("t,x,y\n" + "".join(f"{k},{20 * k},0\n" for k in range(15)))
    assert main(words.format(log=log).split()) == 2
    assert complaint in capsys.readouterr().err


def test_turns_on_a_real_fixed_wing_flight_agree_with_the_receiver(data):
    log = he.read_log(data / "bags" / "x8_mavros")
    tracked = he.track(log, he.learn(log))
    t, (east, north, _) = log.velocities.stamps / 1e9, log.velocities.velocity.T
    course, at = np.unwrap(np.arctan2(north, east)), tracked.track.t
    rate = np.interp(at + 0.5, t, course) - np.interp(at - 0.5, t, course)
    turning = (np.abs(rate) > 0.3) & (np.interp(at, t, np.hypot(east, north)) > 5)
    said = tracked.estimates.by_kind().mode
    assert turning.sum() > 500
    assert np.mean((said == np.where(rate > 0, "left", "right"))[turning]) > 0.85
    hindsight = he.smooth(log, tracked.model)
    assert np.mean(hindsight.path == hindsight.probabilities.argmax(axis=1)) > 0.9
