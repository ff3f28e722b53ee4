from dataclasses import replace

import pytest

from hybrid_estimation.automaton.aircraft import default_model
from hybrid_estimation.automaton.model_file import save_model
from hybrid_estimation.errors import InputError
from hybrid_estimation.nodes.places import inside
from hybrid_estimation.pipeline.store import ModelStore

MODELS = [replace(default_model(), forecast_spread=2.0 + k) for k in range(6)]


def reopened(store):
    store.close()
    return ModelStore(store.folder, limit=4)


def test_history_survives_a_restart_and_rolls_back_in_order(tmp_path):
    store = ModelStore(tmp_path, limit=4)
    assert (store.used, store.active) == (False, default_model())
    for model in (*MODELS[:3], MODELS[2]):
        store.activate(model)
    store.roll_back()
    store = reopened(store)
    assert store.active == MODELS[1]
    store.activate(MODELS[3])
    for expected in (MODELS[1], MODELS[0], default_model()):
        store.roll_back()
        assert store.active == expected
    with pytest.raises(InputError, match="no earlier model"):
        store.roll_back()
    assert reopened(store).used


def test_only_a_copy_that_is_new_to_the_history_is_caught_up_with(tmp_path):
    store, copy = ModelStore(tmp_path / "history", limit=4), tmp_path / "copy.json"
    for model in MODELS[:3]:
        store.activate(model)
    store.roll_back()
    store.catch_up(copy)
    for behind in (default_model(), MODELS[0], MODELS[2]):
        save_model(behind, copy)
        store.catch_up(copy)
        assert store.active == MODELS[1]
    save_model(MODELS[3], copy)
    store.catch_up(copy)
    assert reopened(store).active == MODELS[3]


def test_history_is_bounded(tmp_path):
    store = ModelStore(tmp_path, limit=4)
    for model in MODELS:
        store.activate(model)
    assert (store.depth, store.active) == (4, MODELS[-1])


def test_a_damaged_file_or_a_half_written_one_costs_only_itself(tmp_path, caplog):
    store = ModelStore(tmp_path, limit=4)
    store.activate(MODELS[0])
    store.activate(MODELS[1])
    (tmp_path / "00000002.json").write_bytes(b"\0" * 99)
    (tmp_path / ".00000003.json.1234.part").write_text("{")
    assert reopened(store).active == MODELS[0]
    assert "00000002.json" in caplog.text
    assert {path.name for path in tmp_path.iterdir()} == {
        "00000001.json",
        "00000002.damaged",
        "lock",
    }


@pytest.mark.parametrize("name", ["", "..", "a/../../b", "/b", "a\0b"])
def test_names_that_leave_the_folder_are_refused(tmp_path, name):
    assert inside(tmp_path, "a/b.json") == tmp_path.resolve() / "a" / "b.json"
    with pytest.raises(InputError):
        inside(tmp_path, name)
