import json

import numpy as np
import pytest
import tensorly
from hypothesis import given
from hypothesis.extra.numpy import basic_indices
from planted import normal, planted

import multimode as mm

SHAPE = (5, 4, 3, 6)


def example(kind):
    """A model, and its tensor by einsum."""
    rng = np.random.default_rng(0)
    factors = [normal(rng, (size, 2), complex) for size in SHAPE]
    if kind == "cp":
        return mm.CP([2.0, -3.0], factors), np.einsum("r,ir,jr,kr,lr", [2, -3], *factors)
    if kind == "tucker":
        core, (a, _, c, d) = normal(rng, (2, 4, 2, 2)), factors
        return mm.Tucker(core, [a, None, c, d]), np.einsum("ajcd,ia,kc,ld", core, a, c, d)
    cores = [normal(rng, shape) for shape in [(1, 5, 2), (2, 4, 3), (3, 3, 2), (2, 6, 1)]]
    return mm.TensorTrain(cores), np.einsum("aib,bjc,ckd,dla", *cores)


@pytest.fixture(scope="module", params=["cp", "tucker", "tt"])
def pair(request):
    return example(request.param)


@given(key=basic_indices(SHAPE, allow_newaxis=True))
def test_slicing_is_numpys(pair, key):
    model, dense = pair
    np.testing.assert_allclose(model[key], dense[key], atol=1e-12, strict=True)


def test_lists_and_masks_index_as_in_numpy(pair):
    model, dense = pair
    for key in [([3, -1, 3],), (1, ..., [5, 2]), ([0, 2], [1, 3]), (np.arange(5) % 2 == 0,), ([],)]:
        np.testing.assert_allclose(model[key], dense[key], atol=1e-12, strict=True)
    for key in [5, (0,) * 5, 1.5]:
        with pytest.raises(IndexError):
            model[key]


def test_a_slice_of_a_huge_model_is_decoded_alone():
    model = mm.CP(None, [np.arange(10.0**5)[:, None]] * 3)
    assert model[2, 3, ::40000].tolist() == [0, 240000, 480000]
    with pytest.raises(MemoryError, match=r"8 PB.*to_dask"):
        model.to_dense()


def test_canonical_form_and_tensorly_keep_the_tensor(pair):
    model, dense = pair
    np.testing.assert_allclose(model.canonical().to_dense(), dense, atol=1e-12)
    theirs = model.to_tensorly()
    np.testing.assert_allclose(theirs.to_tensor(), dense, atol=1e-12)
    np.testing.assert_allclose(type(model).from_tensorly(theirs).to_dense(), dense, atol=1e-12)


@pytest.mark.parametrize("dtype", ["f4", "f8", "c8", "c16"])
@pytest.mark.parametrize("fit", [mm.cp, mm.tucker, mm.tt])
def test_tensorly_gets_its_current_backends_tensors_in_the_models_type(fit, dtype):
    X = planted((5, 4, 3), 1, dtype=dtype)
    with tensorly.backend_context("pytorch"):
        dense = fit(X, 1).to_tensorly().to_tensor().numpy()
    assert dense.dtype == X.dtype
    np.testing.assert_allclose(dense, X, atol=1e-5)


def test_repr_and_counts():
    assert repr(example("cp")[0]) == "<CP: 5×4×3×6, rank 2, complex128, 38 parameters>"


def test_mismatched_arrays_are_refused():
    with pytest.raises(ValueError, match=r"\(3, 2\), \(3, 1\)"):
        mm.CP(None, [np.ones((3, 2)), np.ones((3, 1))])
    with pytest.raises(ValueError, match=r"factors\[1\] has shape \(4, 3\)"):
        mm.Tucker(np.ones((2, 2)), [np.ones((4, 2)), np.ones((4, 3))])


@pytest.mark.parametrize("method", ["cp", "hosvd", "tucker", "tt"])
def test_a_saved_model_comes_back_whole(tmp_path, method):
    import xarray

    coords = {"who": ["=1+1", "é", "c"], "when": np.arange(4).astype("datetime64[s]")}
    X = xarray.DataArray(np.arange(24, dtype="f4").reshape(3, 4, 2), coords, ("who", "when", "z"))
    model = mm.decompose(X, method, rank=1)
    model.save(tmp_path / "model.npz")
    loaded = mm.load(tmp_path / "model.npz")
    assert (type(loaded), loaded.report, loaded.dims) == (type(model), model.report, X.dims)
    np.testing.assert_equal(loaded.content(), model.content())
    assert loaded.dtype == np.float32


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def fill_the_disk(file, **_):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    path, (model, dense) = tmp_path / "model.npz", example("cp")
    model.save(path)
    monkeypatch.setattr(np, "savez", fill_the_disk)
    with pytest.raises(OSError, match=r"model\.npz: No space"):
        example("tt")[0].save(path)
    np.testing.assert_allclose(mm.load(path).to_dense(), dense)
    assert list(tmp_path.iterdir()) == [path]


def test_files_that_are_no_model_are_refused(tmp_path):
    path = tmp_path / "model.npz"
    example("cp")[0].save(path)
    whole, entries = path.read_bytes(), dict(np.load(path))
    header = json.loads(entries["multimode"].tobytes()) | {"version": 99}
    later = np.frombuffer(json.dumps(header).encode(), np.uint8)
    for changes, cause in [
        ({"multimode": later}, "upgrade multimode"),
        ({"weights": np.array([print], dtype=object)}, "damaged"),
    ]:
        np.savez(path, **entries | changes)
        with pytest.raises(ValueError, match=cause):
            mm.load(path)
    path.write_bytes(whole[:-100])
    with pytest.raises(ValueError, match="cut short"):
        mm.load(path)
