import os
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import loadmat

import multimode as mm
from multimode.models.base import Adjustment
from multimode.sources import Labels

SUFFIXES = [".csv", ".xlsx", ".mat", ".nc"]
AWKWARD = ["=1+1", "<b>", "$x", "+SUM(A1)", "@a", "-b", 'é,"ü"']
DAYS = np.arange("2024-01-01", "2024-01-10", dtype="datetime64[D]")


@pytest.fixture
def labelled(model):
    coords = {"day": DAYS, "nm": np.linspace(250, 320, 8), "=who/what": np.array(AWKWARD)}
    return model.replace(labels=Labels(tuple(coords), coords))


class Ridge(mm.Model):
    """A plugin's model, unlike any built-in one."""

    profile: np.ndarray
    pieces: list[np.ndarray]
    length: int

    shape = property(lambda self: (len(self.profile), self.length))
    rank = 1

    def decode(self, ranges):
        return np.outer(self.profile, np.ones(self.length))[ranges]


def test_csv(tmp_path, labelled):
    labelled.export(tmp_path / "m.csv")
    table = pd.read_csv(tmp_path / "m.csv")
    parts = dict(list(table.groupby("array")))
    np.testing.assert_array_equal(parts["weights"][["0", "1"]], [labelled.weights])
    for mode, factor in enumerate(labelled.factors):
        np.testing.assert_allclose(parts[f"factors_{mode}"][["0", "1"]], factor, rtol=1e-14)
    assert list(parts["factors_0"].label) == list(map(str, DAYS))
    assert set(parts["factors_2"]["mode"]) == {"'=who/what"}
    assert list(parts["factors_2"].label) == [
        "'=1+1", "<b>", "$x", "'+SUM(A1)", "'@a", "'-b", 'é,"ü"',
    ]  # fmt: skip


def test_xlsx(tmp_path, labelled):
    labelled.export(tmp_path / "m.xlsx")
    sheets = pd.read_excel(tmp_path / "m.xlsx", sheet_name=None, index_col=0)
    assert list(sheets) == ["weights", "factors_0", "factors_1", "factors_2", "about"]
    for mode, factor in enumerate(labelled.factors):
        np.testing.assert_allclose(sheets[f"factors_{mode}"], factor, rtol=1e-15)
    np.testing.assert_allclose(sheets["factors_1"].index, labelled.labels.coords["nm"])
    cells = openpyxl.load_workbook(tmp_path / "m.xlsx")["factors_2"]["A"]
    assert [(c.value, c.data_type) for c in cells] == [(t, "s") for t in ["=who/what", *AWKWARD]]


def test_mat(tmp_path, labelled):
    labelled.export(tmp_path / "m.mat")
    saved = loadmat(tmp_path / "m.mat", simplify_cells=True)
    dense = np.einsum("r,ir,jr,kr->ijk", saved["weights"], *saved["factors"])
    np.testing.assert_allclose(dense, labelled.to_dense())
    assert (saved["kind"], tuple(saved["dims"])) == ("CP", labelled.dims)
    assert list(saved["coords"][2]) == AWKWARD


def test_netcdf(tmp_path, labelled):
    labelled.export(tmp_path / "m.nc")
    saved = xr.load_dataset(tmp_path / "m.nc")
    np.testing.assert_array_equal(saved.day, DAYS)
    assert list(saved.mode_2.values) == AWKWARD
    assert saved.mode_2.long_name == "=who/what"


@pytest.mark.parametrize("method", ["cp", "tucker", "hosvd", "tt"])
def test_netcdf_variables_multiply_back_to_the_tensor(tmp_path, X, method):
    fitted = mm.decompose(xr.DataArray(X, dims=("a", "b", "c")), method, rank=2)
    fitted.export(tmp_path / "m.nc")
    saved = xr.load_dataset(tmp_path / "m.nc")
    parts = [array for name, array in saved.items() if not name.startswith("singular")]
    dense = xr.dot(*parts, dim=[d for p in parts for d in p.dims if d not in "abc"])
    np.testing.assert_allclose(dense.transpose("a", "b", "c"), fitted.to_dense(), atol=1e-12)
    assert saved.relative_error == fitted.report.relative_error


def test_csv_holds_cores_complex_values_and_preprocessing(tmp_path):
    rng = np.random.default_rng(0)
    core = rng.standard_normal((2, 3, 4)) + 1j * rng.standard_normal((2, 3, 4))
    step = Adjustment(np.full((1, 1, 1), 2.0), rng.standard_normal((1, 3, 6)))
    model = mm.Tucker(core, [np.ones((5, 2)), None, np.ones((6, 4))], adjustments=(step,))
    model.export(tmp_path / "m.csv")
    table = pd.read_csv(tmp_path / "m.csv").set_index("array")
    for name, part in {"core_real": core.real, "core_imag": core.imag}.items():
        for index, *values in table.loc[name, ["index", *"0123"]].to_numpy():
            assert values == pytest.approx(part[tuple(map(int, index.split()))])
    np.testing.assert_allclose(table.loc["offset_0", "0"], step.offset.ravel())
    assert table.loc["scale_0", "0"] == 2


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_any_kind_of_model(tmp_path, suffix):
    profile = np.array([1.5, -2.0, 4.0])
    Ridge(profile, [np.ones((2, 5)), np.ones((1, 2, 3, 4))], 6).export(tmp_path / f"m{suffix}")
    readers = {
        ".csv": lambda path: pd.read_csv(path).query("array == 'profile'")["0"],
        ".xlsx": lambda path: pd.read_excel(path, "profile")[0],
        ".mat": lambda path: loadmat(path)["profile"].ravel(),
        ".nc": lambda path: xr.load_dataset(path).profile,
    }
    np.testing.assert_array_equal(readers[suffix](tmp_path / f"m{suffix}"), profile)


def test_a_plugins_axis_takes_the_labels_of_the_one_mode_of_its_size(tmp_path):
    labels = Labels(("day", "place"), {"day": DAYS})
    for length, labelled in ((6, True), (9, False)):
        Ridge(np.ones(9), [], length, labels=labels).export(tmp_path / f"{length}.nc")
        assert ("day" in xr.load_dataset(tmp_path / f"{length}.nc").profile.coords) == labelled


@given(
    st.lists(st.text(max_size=6), min_size=2, max_size=2, unique=True), st.sampled_from(SUFFIXES)
)
def test_any_text_serves_as_a_label(tmp_path, texts, suffix):
    labels = Labels(tuple(texts), {texts[0]: np.array(texts)})
    mm.CP(None, [np.eye(2)] * 2, labels=labels).export(tmp_path / f"m{suffix}", overwrite=True)
    assert (tmp_path / f"m{suffix}").stat().st_size


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_an_earlier_file_survives(tmp_path, model, full_disk, suffix):
    (path := tmp_path / f"m{suffix}").write_text("earlier")
    with pytest.raises(FileExistsError):
        model.export(path)
    with full_disk(300), pytest.raises(OSError, match=f"m{suffix}"):
        model.export(path, overwrite=True)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "earlier"


def test_a_factor_too_long_for_a_sheet(tmp_path):
    with pytest.raises(ValueError, match="factors_0 is too large"):
        mm.CP(None, [np.ones((2**20, 1)), np.ones((2, 1))]).export(tmp_path / "m.xlsx")


def test_the_commands(run, X, monkeypatch):
    run("decompose x.npy --rank 2 -o m.npz --export first.csv")
    run("export m.npz -o second.csv")
    pd.testing.assert_frame_equal(pd.read_csv("first.csv"), pd.read_csv("second.csv"))
    assert ".csv or .xlsx" in run.refusal("export m.npz -o m.doc", code=2)
    assert "not saved by multimode" in run.refusal("export x.npy -o m.csv")
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    assert "pip install openpyxl" in run.refusal(
        "decompose x.npy --rank 2 -o n.npz --export m.xlsx"
    )
    assert not os.path.exists("n.npz")


def test_labels_keep_the_digits_that_people_wrote(tmp_path):
    coords = {"lat": np.float32([0.1, 0.2]), "id": np.array([10**17 + 1, 10**17 + 2])}
    model = mm.CP([1.0], [np.ones((2, 1))] * 2).replace(labels=Labels(tuple(coords), coords))
    model.export(tmp_path / "m.xlsx")
    book = openpyxl.load_workbook(tmp_path / "m.xlsx")
    assert [cell.value for cell in book["factors_0"]["A"]] == ["lat", 0.1, 0.2]
    assert [int(cell.value) for cell in book["factors_1"]["A"][1:]] == coords["id"].tolist()
