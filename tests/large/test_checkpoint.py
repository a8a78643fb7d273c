import subprocess
import sys
import time

import numpy as np
import pytest
from planted import CountingStore, planted

import multimode as mm

X = planted((30, 28, 26), 6, noise=0.3)
CHUNK = (8, 28, 26)


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("cp", {"rank": 3, "solver": "als", "max_iter": 12, "tol": 0}),
        ("cp", {"rank": 3}),
        ("tucker", {"rank": 3, "tol": 1e-9}),
        ("hosvd", {"rank": 3}),
    ],
)
def test_an_interrupted_fit_resumes_to_the_same_result(tmp_path, method, options):
    def fit(store, **more):
        return mm.decompose(store, method, backend="dask", **options, **more)

    whole, path = fit(CountingStore(X, CHUNK)), tmp_path / "run.npz"
    passes = whole.report.passes
    with pytest.raises(KeyboardInterrupt):  # in the last pass, given one for the checksum
        fit(CountingStore(X, CHUNK, interrupt_after=passes), checkpoint=path)
    store = CountingStore(X, CHUNK)
    resumed = fit(store, checkpoint=path)
    np.testing.assert_allclose(resumed.to_dense(), whole.to_dense(), rtol=0, atol=1e-12)
    assert resumed.report.history == pytest.approx(whole.report.history, rel=1e-13)
    assert store.reads <= 3 < passes


def test_a_killed_process_resumes(tmp_path):
    data, path = tmp_path / "data.npy", tmp_path / "run.npz"
    np.save(data, X)
    options = {"rank": 4, "solver": "als", "max_iter": 1500, "tol": 0}
    code = f"import multimode as mm; mm.cp({str(data)!r}, **{options}, checkpoint={str(path)!r})"
    with subprocess.Popen([sys.executable, "-c", code]) as process:
        while process.poll() is None and not path.exists():
            time.sleep(0.001)
        process.kill()
    resumed, whole = mm.cp(data, **options, checkpoint=path), mm.cp(data, **options)
    np.testing.assert_equal(resumed.arrays(), whole.arrays())
    assert 1 < resumed.report.passes <= whole.report.passes


def test_other_data_or_settings_are_refused(tmp_path):
    path = tmp_path / "run.npz"
    first = mm.cp(X, 2, checkpoint=path)
    kept, nudged, flipped = path.read_bytes(), X.copy(), X.copy()
    nudged[17, 3, 5] = np.nextafter(X[17, 3, 5], 0)
    flipped[0, 0, :2] *= -1
    for other in (nudged, flipped, X[::-1], X[1:]):
        with pytest.raises(ValueError, match="other data"):
            mm.cp(other, 2, checkpoint=path)
    for option in ({"rank": 3}, {"random_state": 1}, {"init": first}, {"mask": X > -9}):
        with pytest.raises(ValueError, match=f"other {next(iter(option))}"):
            mm.cp(X, **{"rank": 2} | option, checkpoint=path)
    assert path.read_bytes() == kept
    elsewhere = mm.cp(np.asfortranarray(X), 2, checkpoint=path, backend="dask")
    np.testing.assert_allclose(elsewhere.to_dense(), first.to_dense(), atol=1e-9)


def test_a_checkpoint_replaces_no_other_file(tmp_path):
    mm.cp(X, 2).save(tmp_path / "model.npz")
    np.savez(tmp_path / "data.npz", X=X)
    for name in ("model.npz", "data.npz"):
        kept = (tmp_path / name).read_bytes()
        with pytest.raises(ValueError, match=name):
            mm.cp(X, 2, checkpoint=tmp_path / name)
        assert (tmp_path / name).read_bytes() == kept
