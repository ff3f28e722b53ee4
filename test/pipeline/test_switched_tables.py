import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from switched_systems import random_system, side_by_side

from hybrid_estimation import InputError, learn, load_model, simulate, simulate_switched, track
from hybrid_estimation.automaton.model_file import from_json, to_json
from hybrid_estimation.cli.main import main
from hybrid_estimation.errors import ModelError


@pytest.fixture(scope="module")
def table():
    return pd.DataFrame(simulate("rc-circuit").columns)


@pytest.fixture(scope="module")
def model(table):
    return learn(table, states="volts", inputs="source", outputs="meter", labels="true_mode")


def test_the_commands_go_from_a_table_to_guards_and_back(tmp_path, capsys):
    run, path, out, again = (str(tmp_path / name) for name in ("a.csv", "m.json", "o.csv", "b.csv"))
    assert main(["simulate", "rc-circuit", "-o", run]) == 0
    assert main(["learn", run, "-o", path, "--states", "volts", "--inputs", "source"]) == 0
    assert main(["describe", path]) == 0
    text = capsys.readouterr().out
    assert "when volts < 3.00" in text
    assert "when volts > 4.00" in text.replace("3.99", "4.00")
    assert main(["simulate", "model", "--model", path, "--input-table", run, "-o", again]) == 0
    assert main(["track", again, "--model", path, "-o", out]) == 0
    assert np.mean(pd.read_csv(out)["mode"] == pd.read_csv(again)["true_mode"]) > 0.995
    assert load_model(path).period == 0.01
    assert main(["evaluate", run, "--model", path]) == 2
    assert "needs an aircraft's model" in capsys.readouterr().err


def test_words_in_a_file_label_and_name_the_modes(table, model, tmp_path):
    labels = table["true_mode"].astype(object)
    labels[::7], labels[3::50] = "", "n/a"
    labels[1], labels[2] = labels[1].upper(), labels[2] + "."
    table.assign(true_mode=labels).to_csv(tmp_path / "a.csv", sep=";", decimal=",", index=False)
    found = learn(tmp_path / "a.csv", states="volts", inputs="source", labels="true_mode")
    assert found.mode_names == model.mode_names
    assert np.mean(track(table, found).columns["mode"] == table["true_mode"]) > 0.99


def test_guards_find_switches_sooner_in_noisy_outputs(model):
    other = simulate("rc-circuit", seed=1, samples=5000).columns
    other["meter"] += np.random.default_rng(0).normal(0, 0.1, 5000)
    noisy = model.with_outputs(["meter"], [[1]], [[0.01]])
    guarded, plain = (track(other, m).columns for m in (noisy, noisy.without_guards()))
    errors = [np.std(found["volts"] - other["volts"]) for found in (guarded, plain)]
    wrong = [np.mean(found["mode"] != other["true_mode"]) for found in (guarded, plain)]
    assert errors[0] < 0.6 * errors[1]
    assert wrong[0] < 0.3 * wrong[1]
    assert errors[0] == pytest.approx(np.sqrt(np.mean(guarded["volts_sigma"] ** 2)), rel=0.25)


def test_gaps_missing_cells_and_jitter_do_not_spoil_the_fit(table):
    rng = np.random.default_rng(0)
    rough = table.assign(t=1.7e9 + table.t + rng.uniform(-1e-3, 1e-3, 1000))[
        rng.random(1000) > 0.05
    ]
    rough.loc[rng.random(len(rough)) < 0.03, "volts"] = np.nan
    model = learn(rough, states=["volts"])
    assert model.period == pytest.approx(0.01, rel=0.005)
    assert_allclose(np.sqrt(model.stacked("Q")).ravel(), [0.002, 0.002], rtol=0.1)
    assert np.abs(track(rough, model).columns["volts"] - table.volts[rough.index]).max() < 0.11


def test_another_period_is_refused(table, model):
    with pytest.raises(ModelError, match=r"every 0\.01 s, but the table has one every 0\.02 s"):
        track(table[::2], model)
    with pytest.raises(ModelError, match=r"every 0\.01 s"):
        learn(table[::2], start=model)
    with pytest.raises(InputError, match="one period"):
        learn([table, table[::2]], states="volts")


@pytest.mark.parametrize(
    ("change", "settings", "complaint"),
    [
        ({}, {"states": "amps"}, "no column 'amps'"),
        ({}, {"states": ""}, "at least one column"),
        ({}, {"states": "volts", "inputs": "volts"}, "named twice"),
        ({}, {"states": "true_mode"}, "must hold numbers"),
        ({}, {"states": "volts", "features": "dwell"}, "for aircraft"),
        ({}, {"states": "volts", "labels": "meter"}, "different labels"),
        ({}, {"states": "volts", "labels": "true_mode", "modes": 3}, "has 2"),
        ({}, {"inputs": "source"}, "name its states too"),
        (
            {"t": np.random.default_rng(0).exponential(size=1000).cumsum()},
            {"states": "volts"},
            "unevenly",
        ),
        ({"t": np.arange(1000) // 10}, {"states": "volts"}, "times repeat"),
        ({"volts": 1e20}, {"states": "volts"}, "change the unit"),
    ],
)
def test_bad_input_is_named(table, change, settings, complaint):
    with pytest.raises(InputError, match=complaint):
        learn(table.assign(**change), **settings)


def test_the_file_gives_back_the_same_model(model):
    for original in (model, random_system(0, inputs=2, outputs=1, guarded=True)):
        assert from_json(to_json(original)) == original


@pytest.mark.parametrize(
    ("part", "value", "complaint"),
    [
        ("A", [[1, 2]], "shape"),
        ("A", [[1], [1, 2]], "rows of one length"),
        ("Q", [[-1]], "covariances"),
        ("C", [], "needs C"),
    ],
)
def test_a_malformed_file_is_refused(model, part, value, complaint):
    content = json.loads(to_json(model))
    content["modes"][0][part] = value
    with pytest.raises(ModelError, match=complaint):
        from_json(json.dumps(content))


def test_the_simulator_obeys_both_equations_and_the_table():
    system, count = random_system(0, modes=2, inputs=1, outputs=2), 40_000
    u = np.random.default_rng(1).normal(size=(count, 1))
    run = simulate_switched(system, count, inputs=u).columns
    x, y, second = (
        side_by_side(run, system.states),
        side_by_side(run, system.outputs),
        run["true_mode"] == "m1",
    )
    k, mode = np.flatnonzero(second[1:]) + 1, system.modes[1]
    process = x[k] - x[k - 1] @ np.transpose(mode.A) - u[k - 1] @ np.transpose(mode.B) - mode.offset
    sensor = y[k] - x[k] @ np.transpose(mode.C) - u[k] @ np.transpose(mode.D) - mode.bias
    assert_allclose(process.T @ process / len(k), mode.Q, atol=5e-4)
    assert_allclose(sensor.T @ sensor / len(k), mode.R, atol=5e-4)
    assert second[1:][second[:-1]].mean() == pytest.approx(system.transitions[1][1], abs=0.004)
    with pytest.raises(ModelError, match="unstable"):
        simulate_switched(
            replace(system, modes=[replace(m, A=2 * np.eye(2)) for m in system.modes])
        )
