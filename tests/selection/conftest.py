import matplotlib
import numpy as np
import pytest
import xarray as xr

import multimode as mm

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    from matplotlib import pyplot

    pyplot.close("all")


@pytest.fixture(scope="session")
def planted():
    """Makes a CP tensor with Gaussian factors, plus noise of a given relative size."""

    def make(rank, shape=(12, 11, 10), noise=0.1, seed=0):
        rng = np.random.default_rng(seed)
        clean = mm.CP(None, [rng.standard_normal((size, rank)) for size in shape]).to_dense()
        return clean + noise * clean.std() * rng.standard_normal(shape)

    return make


@pytest.fixture(scope="session")
def labelled(planted):
    """A DataArray with text, falling numbers and dates as its labels."""
    coords = {
        "site": ["a", "$b^$", "<script>", "d", "e"],
        "level": np.arange(1000, 0, -100),
        "time": np.arange("2020-01-01", "2020-01-13", dtype="datetime64[D]").astype("M8[ns]"),
    }
    return xr.DataArray(planted(2, (5, 10, 12)), coords)


class Separable(mm.Model):
    """A plugin's model, which the package knows only through its arrays."""

    parts: list

    @property
    def shape(self):
        return tuple(map(len, self.parts))

    @property
    def rank(self):
        return 1

    def decode(self, ranges):
        return mm.CP(None, [part.reshape(len(part), -1) for part in self.parts]).decode(ranges)


@pytest.fixture(scope="session")
def plugin_model():
    return Separable
