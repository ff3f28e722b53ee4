import numpy as np
from aircraft_cases import survey_model
from matplotlib.image import imread

import hybrid_estimation as he
from hybrid_estimation.reporting.colours import MODE_COLOURS
from hybrid_estimation.reporting.relearning import Relearning
from hybrid_estimation.reporting.relearning_picture import draw_relearning


def test_the_demo_tabulates_and_draws_each_side_of_the_swap(tmp_path):
    t = np.arange(200.0)
    track, swapped = he.Track.from_arrays(t, np.column_stack([20 * t, 0 * t])), t >= 100
    published = {
        "x": 20 * t,
        "y": 0 * t,
        "vx": 20 + 0 * t,
        "vy": 0 * t,
        "mode": np.where(swapped, "left", "straight"),
        "model_id": np.where(swapped, "learned", "default"),
    }
    forecasts = {
        stamp: np.array([[20 * now, 0], [20 * (now + 10), miss]])
        for stamp, now, miss in zip(track.stamps.tolist(), t, np.where(swapped, 3, 40), strict=True)
    }
    result = Relearning(track, t >= 0, published, forecasts, 10.0, survey_model(), [])
    assert [row.split()[-2] for row in result.table().splitlines()[1:3]] == ["40.0", "3.0"]
    draw_relearning(result, tmp_path / "demo.png")
    maps = imread(tmp_path / "demo.png")[60:, :, :3]
    before, after = np.array_split(
        np.abs(maps - MODE_COLOURS["left"]).max(axis=2) < 0.01, 2, axis=1
    )
    assert after.any() and not before.any()
