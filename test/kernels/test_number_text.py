import numpy as np
import pytest

from hybrid_estimation.kernels.number_text import format_rows


def cells(values, fixed=0):
    return format_rows(np.array(values, float)[:, None].copy(), np.uint8([fixed])).splitlines()


def test_numbers_of_every_size_match_pythons_twelve_digits():
    rng = np.random.default_rng(0)
    values = np.append(
        rng.normal(size=20_000) * 10.0 ** rng.integers(-300, 300, 20_000), rng.normal(size=5000)
    )
    values = np.append(values, [5e-324, 1e308, 0.9999999999999, 9.9999999999999e-6, 999999999999.9])
    reference = [float(f"{value:.12g}") for value in values]
    read = np.array(cells(values), float)
    np.testing.assert_allclose(read, reference, rtol=1.1e-11)  # a tie may round the other way
    assert np.mean(read == reference) > 0.999


def test_plain_numbers_look_plain():
    values = [0, -0.0, 1, -2.5, 100, 0.001, 1e-9, 1e20, np.nan, -np.inf]
    assert cells(values) == ["0", "0", "1", "-2.5", "100", "0.001", "1e-9", "1e20", "", "-inf"]


def test_times_keep_their_digits():
    texts = ["1380000013.178", "0.000000001", "-12.5", "7", "20.05"]
    assert cells(list(map(float, texts)), fixed=1) == texts
    assert cells([9.9999999999], fixed=1) == ["10"]
    times = 1.7e9 + np.random.default_rng(0).uniform(0, 1e3, 1000)
    assert np.array_equal(np.array(cells(times, fixed=1), float), times)


def test_shapes_are_checked():
    with pytest.raises(ValueError, match="one entry for each"):
        format_rows(np.zeros((2, 3)), np.uint8([0]))
