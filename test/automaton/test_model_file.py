import json

import numpy as np
import pytest
from aircraft_cases import survey_model

import hybrid_estimation as he
from hybrid_estimation.automaton.model_file import from_json, to_json
from hybrid_estimation.errors import ModelError


def test_a_model_survives_its_file(tmp_path):
    he.save_model(survey_model(), tmp_path / "m.json")
    loaded = he.load_model(tmp_path / "m.json")
    assert (loaded, loaded.model_id) == (survey_model(), survey_model().model_id)
    assert loaded.provenance == survey_model().provenance
    assert [path.name for path in tmp_path.iterdir()] == ["m.json"]


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda m: m.update(version=99), "version 99"),
        (lambda m: m.pop("partner"), "lacks 'partner'"),
        (lambda m: m["scale"].update(speed="fast"), "scale.speed must be a number"),
        (lambda m: m["scale"].update(speed=float("nan")), "NaN"),
        (lambda m: m["automaton"]["noise"].update(position=-1), "noise must lie"),
        (lambda m: m["automaton"]["switch_rates"].pop(), "3 rows"),
        (lambda m: m["automaton"]["modes"][1].update(name="=cmd()"), "letters"),
        (lambda m: m["automaton"]["modes"][1].update(turn_rate=-0.3), "named with right"),
        (lambda m: m["automaton"]["modes"][1].update(rate=1), "unknown field 'rate'"),
        (lambda m: m["automaton"]["modes"][0]["guard"]["terms"][0]["weights"].pop(), "weights"),
    ],
)
def test_a_malformed_model_is_refused_with_the_cause(damage, complaint):
    content = json.loads(to_json(survey_model()))
    damage(content)
    with pytest.raises(ModelError, match=complaint):
        from_json(json.dumps(content))


def test_any_edit_gives_a_refusal_or_a_model_that_tracks():
    rng = np.random.default_rng(0)
    flight = he.Track.from_arrays(np.arange(12.0), np.arange(24.0).reshape(12, 2))
    oddities = [None, "x", [], {}, 0, -1, 1e-300, 1e14, 1e308, True, [[1]]]
    for _ in range(200):
        content = json.loads(to_json(survey_model()))
        content.pop("provenance")
        parent, key = None, None
        node = content
        while isinstance(node, dict | list) and node and (parent is None or rng.uniform() < 0.9):
            keys = list(node) if isinstance(node, dict) else range(len(node))
            parent, key = node, keys[rng.integers(len(keys))]
            node = parent[key]
        parent[key] = oddities[rng.integers(len(oddities))]
        try:
            model = from_json(json.dumps(content))
        except ModelError:
            continue
        tracked = he.track(flight, model)
        assert np.isfinite(tracked.estimates.values).all()
        assert np.isfinite(tracked.forecasts.values).all()


@pytest.mark.parametrize(
    "text", [b"", b"\xff\xfe\x00", b"[" * 100_000, b"t,x,y\n1,2,3", b"[1e999]"]
)
def test_other_files_are_not_models(text):
    with pytest.raises(ModelError, match="not a model"):
        from_json(text)
