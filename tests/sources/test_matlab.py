import struct

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import multimode as mm
from multimode.sources import list_variables

RNG = np.random.default_rng(0)
X, CORE = RNG.normal(size=(2, 3, 4)), RNG.normal(size=(2, 2, 2))
FACTORS = [RNG.normal(size=(size, 2)) for size in X.shape]
SPARSE = np.where(X > 0, X, 0)
OBJECTS = {
    "tensor": ({"data": X, "size": X.shape}, X),
    "sptensor": (
        {"subs": np.argwhere(SPARSE) + 1.0, "vals": X[X > 0][:, None], "size": X.shape},
        SPARSE,
    ),
    "ktensor": (
        {"lambda": [[2.0], [3.0]], "u": FACTORS},
        np.einsum("r,ir,jr,kr", [2, 3], *FACTORS),
    ),
    "ttensor": (
        {"core": {"data": CORE, "size": CORE.shape}, "u": FACTORS},
        np.einsum("abc,ia,jb,kc", CORE, *FACTORS),
    ),
}


def save_v5(path, variables):
    def convert(value):
        if isinstance(value, dict):
            return {key: convert(field) for key, field in value.items()}
        return np.fromiter(value, object) if is_cells(value) else value

    scipy.io.savemat(path, convert(variables))


def save_v73(path, variables):
    def write(group, name, value):
        if isinstance(value, dict):
            node, kind = group.create_group(name), "struct"
            for key, field in value.items():
                write(node, key, field)
        elif is_cells(value):
            cells = [write(file, f"#refs#/{name}{i}", cell).ref for i, cell in enumerate(value)]
            node, kind = group.create_dataset(name, data=[cells], dtype=h5py.ref_dtype), "cell"
        elif isinstance(value, str):
            node, kind = group.create_dataset(name, data=np.uint16([[*map(ord, value)]]).T), "char"
        elif scipy.sparse.issparse(value):
            node, kind = group.create_group(name), "double"
            node.update(data=value.data, ir=value.indices, jc=value.indptr)
            node.attrs["MATLAB_sparse"] = value.shape[0]
        else:
            node, kind = group.create_dataset(name, data=np.atleast_2d(value).T), "double"
        node.attrs["MATLAB_class"] = np.bytes_(kind)
        return node

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            write(file, name, value)
    with path.open("rb+") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def is_cells(value):
    return isinstance(value, list) and isinstance(value[0], np.ndarray | str)


@pytest.fixture(params=[save_v5, save_v73])
def save(request, tmp_path):
    return lambda **variables: request.param(tmp_path / "x.mat", variables) or tmp_path / "x.mat"


@pytest.mark.parametrize("kind", OBJECTS)
def test_tensor_toolbox_objects(save, kind):
    fields, expected = OBJECTS[kind]
    assert_allclose(source := mm.open(save(T=fields)), expected)
    assert_allclose(source.read((slice(1, 2), slice(1, 3), slice(0, 3))), expected[1:, 1:, :3])


def test_structs_and_cells_name_their_contents(save):
    path = save(s={"values": X, "nm": np.arange(4.0), "who": ["ann", "bo"]}, c=FACTORS[:2])
    names = {variable.name for variable in list_variables(path)}
    assert names == {"s.values", "s.nm", "s.who", "c{1}", "c{2}"}
    source = mm.open(path, dims=["who", "day", "nm"], coords={"who": "s.who", -1: "s.nm"})
    assert_array_equal(source, X)
    assert list(source.labels.coords["who"]) == ["ann", "bo"]
    assert_array_equal(mm.open(path, "c{2}"), FACTORS[1])
    with pytest.raises(ValueError, match="cannot label mode 1, which has 3 positions"):
        mm.open(path, coords={1: "s.nm"})


def test_a_sparse_matrix(save):
    assert_array_equal(mm.open(save(S=scipy.sparse.csc_array(SPARSE[0]))), SPARSE[0])


def test_a_date_or_table_beside_the_tensor_is_passed_over(tmp_path):
    def element(kind, content):
        return struct.pack("=II", kind, len(content)) + content + bytes(-len(content) % 8)

    names = b"".join(element(1, name) for name in (b"when", b"MCOS", b"datetime"))
    opaque = element(14, element(6, struct.pack("=II", 17, 0)) + names + element(14, b""))
    save_v5(path := tmp_path / "x.mat", {"X": X})
    content = path.read_bytes()
    path.write_bytes(content[:128] + opaque + content[128:])
    assert_array_equal(mm.open(path), X)
