"""Files that earlier releases saved open whole. Each format version has a folder, never rewritten.

``python tests/saved/test_saved.py`` writes the folder of a new version, with ``tests`` on the path.
"""

import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import xarray
from planted import CountingStore, planted

import multimode as mm
from multimode.models.archive import VERSION

HERE = Path(__file__).parent
FOLDERS = [HERE / f"v{version}" for version in range(1, VERSION + 1)]
DIMS, SITES = ("site", "time", "band"), list("abcdefgh")

MODELS = {
    "cp": ("cp", {"nonnegative": True, "scale": "band"}),
    "tucker": ("tucker", {"modes": [0, 2], "center": "time"}),
    "hosvd": ("hosvd", {}),
    "tt": ("tt", {}),
}

CHECKPOINTS = {
    "als": ("cp", {"solver": "als", "max_iter": 12, "tol": 0}),
    "gauss-newton": ("cp", {"init": "random"}),
    "nonnegative": ("cp", {"nonnegative": True, "init": "random"}),
    "hooi": ("tucker", {"tol": 1e-12}),
}

pytestmark = pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)


def fit(store, name, **more):
    method, options = CHECKPOINTS[name]
    return mm.decompose(store, method, 2, backend="dask", **options, **more)


def stored(X, **options):
    return CountingStore(X, (4, *X.shape[1:]), **options)


@pytest.mark.parametrize("name", MODELS)
def test_a_model_opens_whole(folder, name):
    model, expected = mm.load(folder / f"{name}.npz"), np.load(folder / "expected.npz")
    np.testing.assert_allclose(model.to_dense(), expected[name], atol=1e-12)
    np.testing.assert_allclose(model.sel(site="c"), expected[name][2], atol=1e-12)
    assert (model.dims, model.report.method) == (DIMS, MODELS[name][0])
    assert model.report.relative_error == expected[f"{name} error"]


def test_a_regression_opens_whole(folder):
    model, expected = mm.load(folder / "regression.npz"), np.load(folder / "expected.npz")
    inputs = expected["data"].reshape(-1, 6)[:, :3]
    np.testing.assert_allclose(model.predict(inputs), expected["predicted"], atol=1e-12)
    np.testing.assert_allclose(model.predict(inputs, rank=1), expected["at rank 1"], atol=1e-12)


@pytest.mark.parametrize("name", CHECKPOINTS)
def test_a_checkpoint_resumes(folder, name, tmp_path):
    X, path = np.load(folder / "expected.npz")["data"], tmp_path / "run.npz"
    shutil.copy(folder / f"checkpoint-{name}.npz", path)
    resumed, whole = fit(stored(X), name, checkpoint=path), fit(stored(X), name)
    assert resumed.report.relative_error == pytest.approx(whole.report.relative_error)
    assert resumed.report.passes < whole.report.passes


def write(folder):
    folder.mkdir()
    X = abs(planted((8, 7, 6), 4, noise=0.3))
    expected, labelled = {"data": X}, xarray.DataArray(X, {"site": SITES}, DIMS)
    for name, (method, options) in MODELS.items():
        model = mm.decompose(labelled, method, 2, **options)
        model.save(folder / f"{name}.npz")
        expected |= {name: model.to_dense(), f"{name} error": model.report.relative_error}
    inputs, outputs = np.hsplit(X.reshape(-1, 6), 2)
    regression = mm.ReducedRankRegression().fit(inputs, outputs)
    regression.save(folder / "regression.npz")
    expected["predicted"] = regression.predict(inputs)
    expected["at rank 1"] = regression.predict(inputs, rank=1)
    np.savez(folder / "expected.npz", **expected)
    for name in CHECKPOINTS:
        failing = stored(X, interrupt_after=fit(stored(X), name).report.passes - 1)
        with suppress(KeyboardInterrupt):
            fit(failing, name, checkpoint=folder / f"checkpoint-{name}.npz")


if __name__ == "__main__":
    write(FOLDERS[-1])
