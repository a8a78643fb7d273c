from html.parser import HTMLParser

import numpy as np
import pytest
import xarray as xr
from backends import put
from click.testing import CliRunner

import multimode as mm
from multimode.cli import main


@pytest.fixture(scope="module")
def model(labelled):
    return mm.cp(labelled, 2)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text.strip())


def test_labels_survive_saving(labelled, model, tmp_path):
    model.save(tmp_path / "m.npz")
    loaded = mm.load(tmp_path / "m.npz")
    xr.testing.assert_equal(loaded.to_xarray(), labelled.copy(data=model.to_dense()))
    np.testing.assert_array_equal(loaded.factor("level").sel(level=900), model.factors[1][1])


@pytest.mark.parametrize(
    "labels",
    [
        {},
        {"level": 500},
        {"level": [200, 900], "site": "d"},
        {"level": slice(800, 300), "time": "2020-01-03"},
        {"level": slice(800, 300, 2), "time": slice("2020-01-03", None)},
        {"level": slice(5, 1)},
        {"level": 512, "method": "nearest"},
        {"level": xr.DataArray([200, 900], dims="p"), "site": xr.DataArray(["e", "a"], dims="p")},
    ],
)
def test_sel_agrees_with_xarray(model, labels):
    xr.testing.assert_allclose(model.sel(**labels), model.to_xarray().sel(**labels))


def test_a_vast_model_is_decoded_only_where_asked():
    model = mm.CP(None, [np.arange(3000.0)[:, None]] * 3)
    assert model.sel(dim_0=2, dim_1=3)[4] == 24
    assert model.to_xarray()[2, 3, 4].compute() == 24


def test_wrong_labels_are_named(model):
    with pytest.raises(ValueError, match="Did you mean 'level'"):
        model.sel(levl=500)
    with pytest.raises(KeyError, match="1000 to 100"):
        model.sel(level=512)
    with pytest.raises(ValueError, match="Did you mean 'factors'"):
        model.plot("factor")
    with pytest.raises(ValueError, match="not fitted by iterations"):
        mm.CP(None, model.factors).plot("convergence")


def test_factors_are_drawn_against_their_labels(labelled, model):
    figure = model.plot()
    figure.canvas.draw()  # which fails if a label is read as mathematics
    sites, levels, _ = figure.axes
    assert [axes.get_xlabel() for axes in figure.axes] == list(labelled.dims)
    np.testing.assert_array_equal(sites.containers[1].datavalues, model.factors[0][:, 1])
    np.testing.assert_array_equal(
        levels.lines[0].get_data(), [labelled.level, model.factors[1][:, 0]]
    )


@pytest.mark.parametrize("method", ["hosvd", "tucker", "tt"])
def test_singular_values_are_those_of_the_unfolding(planted, method):
    X = planted(3, noise=0)
    (axes,) = mm.decompose(X, method, 3).plot("singular_values").axes
    expected = np.linalg.svd(X.reshape(12, -1), compute_uv=False)
    np.testing.assert_allclose(axes.lines[0].get_ydata()[:3], expected[:3])


def test_convergence_outliers_and_selection_show_their_numbers(labelled):
    model = mm.cp(labelled, 2, solver="als")
    assert tuple(model.plot("convergence").axes[0].lines[0].get_ydata()) == model.report.history
    found = mm.outliers(model, labelled, "site")
    points = found.plot().axes[0].collections[0].get_offsets()
    np.testing.assert_array_equal(points.T, [found.leverage, found.residual])
    selection = mm.select_rank(labelled, "tt", [1, 2])
    assert list(selection.plot().axes[0].lines[1].get_ydata()) == selection.table["held_out"]


def test_the_page_stands_alone_and_keeps_text_as_text(labelled, model, tmp_path):
    data = labelled.copy()
    data[2, 0, 0] += 1000
    mm.write_report(model, tmp_path / "m.html", data, title="<b>&")
    page = Page(tmp_path / "m.html")
    assert not {"script", "b", "link", "a"} & {tag for tag, _ in page.tags}
    sources = [attributes["src"] for _, attributes in page.tags if "src" in attributes]
    assert len(sources) >= 4
    assert all(source.startswith("data:image/png;base64,") for source in sources)
    misfit = data.values[2] - model[2]
    relative = np.linalg.norm(misfit) / np.linalg.norm(data.values[2])
    assert {"<b>&", "<script>", f"{relative:.3g}"} <= set(page.texts)
    with pytest.raises(FileExistsError):
        mm.write_report(model, tmp_path / "m.html")


@pytest.mark.parametrize("shape", [(-1, 1), (-1,)])
def test_a_plugins_model_gets_a_page(plugin_model, tmp_path, shape):
    model = plugin_model([np.arange(1.0, size + 1).reshape(shape) for size in (3, 4)])
    mm.write_report(model, tmp_path / "m.html", put(model.to_dense() + 1, "dask"))
    texts = Page(tmp_path / "m.html").texts
    assert {"Separable model", "Errors by slice", "Outliers"} <= set(texts)
    assert ("Factors" in texts) == (len(shape) == 2)


def test_the_report_command(planted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X = planted(2, (8, 7))
    X[3] = np.nan
    np.save("x.npy", X)
    mm.cp(X, 1).save("m.npz")
    assert CliRunner().invoke(main, "report m.npz x.npy -o m.html").exit_code == 0
    texts = Page(tmp_path / "m.html").texts
    assert {"Errors by slice", "Too few cells were observed to determine mode 0 3."} <= set(texts)
    assert "--overwrite" in CliRunner().invoke(main, "report m.npz -o m.html").stderr


def test_nearest_leaves_text_labels_exact(model):
    found = model.sel(site="d", level=590, method="nearest")
    np.testing.assert_allclose(found, model.to_dense()[3, 4])


def test_the_leverage_axis_ends_near_one(labelled):
    (axes,) = mm.outliers(mm.cp(labelled, 2), labelled).plot().axes
    assert axes.get_xlim()[1] <= 1.12


def test_the_page_tells_how_the_data_was_fitted(labelled, tmp_path):
    m = mm.cp(labelled.values, 2, center=0, scale=1, constraints="2: smooth=0.01")
    mm.write_report(m, tmp_path / "page.html", labelled, samples="time")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "time: smooth=0.01" in page
    assert "centred and scaled" in page


@pytest.mark.parametrize("imaginary", [0, 1j])
@pytest.mark.parametrize("mode", range(4))
def test_a_trains_factors_are_singular_vectors_of_the_unfolding(mode, imaginary):
    rng = np.random.default_rng(0)
    shapes = [(1, 4, 2), (2, 5, 3), (3, 6, 2), (2, 4, 1)]
    m = mm.TensorTrain([rng.normal(size=s) + imaginary * rng.normal(size=s) for s in shapes])
    unfolded = np.moveaxis(m.to_dense(), mode, 0).reshape(m.shape[mode], -1)
    found = m.factor(mode).values
    expected = np.linalg.svd(unfolded).U[:, : found.shape[1]]
    np.testing.assert_allclose(abs(expected.conj().T @ found), np.eye(found.shape[1]), atol=1e-9)


def test_long_names_durations_and_octaves_stay_readable(planted):
    coords = {
        "subject": [f"2024-cohort-A-patient-{number:03}" for number in range(12)],
        "lag": (4 * np.arange(11)).astype("m8[ms]").astype("m8[ns]"),
        "frequency": 2.0 ** np.arange(10),
    }
    subject, lag, frequency = mm.cp(xr.DataArray(planted(2), coords), 2).plot().axes
    assert len({tick.get_text() for tick in subject.get_xticklabels()}) == 12
    assert lag.get_xlabel() == "lag (ms)"
    np.testing.assert_allclose(lag.lines[0].get_xdata(), 4 * np.arange(11))
    assert frequency.get_xscale() == "log"
