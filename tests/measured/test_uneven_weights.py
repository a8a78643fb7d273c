import numpy as np
import pytest

import multimode as mm

FITS = [
    ("cp", {}),
    ("cp", {"nonnegative": True}),
    ("tucker", {}),
    ("tucker", {"modes": [0, 2]}),
    ("tt", {}),
]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("method", "options"), FITS)
def test_the_poles_are_fitted_under_latitude_weights(
    method, options, dtype, rng, planted, distance
):
    truth, _ = planted(rng, (12, 13, 10), 2, "positive")
    X = truth + 0.01 * truth.std() * rng.standard_normal(truth.shape)
    weights = np.cos(np.radians(np.linspace(-90, 90, 13, dtype=dtype)))[:, None]
    m = mm.decompose(X.astype(dtype), method, 2, weights=weights, **options)
    assert distance(m.to_dense(), truth, np.s_[:, [0, -1]]) < 0.05


def test_weights_negative_by_rounding_count_as_positive(backend, rng, planted, distance):
    X, _ = planted(rng, (6, 5, 4), 1)
    m = mm.cp(X, 1, weights=np.array([-4e-8, 1, 1, 1]), backend=backend)
    assert distance(m.to_dense(), X) < 1e-6
    with pytest.raises(ValueError, match="negative"):
        mm.cp(X, 1, weights=np.array([-1e-4, 1, 1, 1]), backend=backend)
