import inspect
import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

import multimode as mm
from multimode.cli import main
from multimode.models import archive

X = np.random.default_rng(0).random((5, 4, 3))

MEAN = '''
import numpy as np
import multimode as mm

class Level(mm.Model):
    level: np.ndarray
    sizes: tuple
    shape = property(lambda self: self.sizes)
    rank = 1

    def decode(self, ranges):
        return np.broadcast_to(self.level, self.sizes)[ranges]

def mean(tensor, *, shrink: float = 1.0):
    """One number for every cell.

    Parameters
    ----------
    shrink
        What the mean is multiplied by.
    """
    return Level(np.asarray(tensor.to_numpy().mean() * shrink), tensor.shape)
'''


def command(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def listed():
    plugins = json.loads(command("list", "--json").stdout)["decompositions"]
    return {(one["package"], one["name"]): one for one in plugins}


def uninstall(module):
    del sys.modules[module], mm.Model.kinds[module, "Level"]


def test_only_the_plugin_that_is_asked_for_is_imported(install):
    install("asked", MEAN, {"mean": "mean"})
    install("unasked", MEAN, {"other": "mean"})
    assert {"cp", "hosvd", "tt", "tucker", "mean", "other"} <= set(mm.list_decompositions())
    assert not {"asked", "unasked"} & sys.modules.keys()
    model = mm.decompose(X, "mean", shrink=0.5)
    assert np.allclose(model.to_dense(), X.mean() / 2)
    assert model.report.method == "mean"
    assert "unasked" not in sys.modules


def test_a_plugin_gets_its_own_options_and_help(install, tmp_path):
    install("means", MEAN, {"mean": "mean"})
    assert "What the mean is multiplied by" in command("decompose", "--method=mean", "-h").stdout
    np.save(data := tmp_path / "x.npy", X)
    result = command("decompose", data, "--method=mean", "--shrink=2", "-o", tmp_path / "m.npz")
    assert result.exit_code == 0, result.output
    assert mm.load(tmp_path / "m.npz").level == pytest.approx(2 * X.mean())


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("import absent_library", "absent_library"),
        ("def (", "SyntaxError"),
        ("raise SystemExit('no licence')", "no licence"),
        ("", "no attribute 'mean'"),
        ("mean = 3", "not a function"),
    ],
)
def test_a_broken_plugin_says_why_and_affects_no_other(install, source, reason):
    install("faulty", source, {"bad": "mean"})
    install("sound", MEAN, {"mean": "mean"})
    with pytest.raises(mm.PluginError, match=f"faulty 1.2.*{reason}"):
        mm.decompose(X, "bad")
    assert mm.decompose(X, "mean").shape == mm.decompose(X, "tt", 2).shape == X.shape
    states = listed()
    assert states["faulty", "bad"]["state"] == "broken"
    assert reason in states["faulty", "bad"]["about"]
    assert [states["sound", "mean"][key] for key in ("version", "state")] == ["1.2", "ok"]
    assert reason in command("list").stdout


def test_a_clash_names_both_packages(install):
    install("first", MEAN, {"mean": "mean"})
    install("second", MEAN, {"mean": "mean"})
    with pytest.raises(mm.PluginError, match=r"first 1\.2 and second 1\.2"):
        mm.decompose(X, "mean")
    assert type(mm.decompose(X, "second/mean")).__module__ == "second"
    assert listed()["first", "mean"]["state"] == "clash"


def test_a_plugin_cannot_replace_a_built_in(install):
    install("usurper", MEAN, {"cp": "mean"})
    with pytest.raises(mm.PluginError, match=r"multimode .* and usurper"):
        mm.decompose(X, "cp", 1)
    assert type(mm.cp(X, 1)) is type(mm.decompose(X, "multimode/cp", 1)) is mm.CP
    with pytest.raises(ValueError, match="already has"):
        mm.register("tucker", lambda tensor: None)


def test_a_mistyped_name_suggests_the_nearest():
    with pytest.raises(ValueError, match="Did you mean 'tucker'"):
        mm.decompose(X, "tuker", 2)
    with pytest.raises(ValueError, match="Did you mean 'dask'"):
        mm.cp(X, 1, backend="dsk")
    with pytest.raises(TypeError, match="Name the decomposition"):
        mm.decompose(X, 3)


def test_register_in_each_form():
    def constant(value):
        return lambda tensor: mm.CP([value], [np.ones((size, 1)) for size in tensor.shape])

    @mm.register
    def all_ones(tensor):
        return constant(1)(tensor)

    mm.register("level", constant(2))
    assert mm.register("level")(three := constant(3)) is three
    assert mm.decompose(X, "all-ones")[0, 0, 0] == 1
    assert mm.decompose(X, "level")[0, 0, 0] == 3
    mm.register("mine", type("Mine", (mm.NumPyBackend,), {"name": "mine"}))
    assert mm.tt(X, 2, backend="mine").report.backend == "mine"
    with pytest.raises(TypeError, match="Cannot register"):
        mm.register("three", 3)


def test_load_imports_the_installed_plugin_or_names_its_package(install, tmp_path):
    folder = install("saved-means", MEAN, {"mean": "mean"})
    mm.decompose(X, "mean").save(path := tmp_path / "m.npz")
    uninstall("saved_means")
    assert mm.load(path).level == pytest.approx(X.mean())
    uninstall("saved_means")
    sys.path.remove(str(folder))
    with pytest.raises(mm.PluginError, match="pip install saved-means"):
        mm.load(path)


def test_load_never_imports_what_the_file_names(install, tmp_path):
    install("bystander", MEAN, {})
    archive.write(path := tmp_path / "m.npz", archive.Archive("Level", "bystander", "a; b", {}))
    with pytest.raises(mm.PluginError, match="Define or import") as refusal:
        mm.load(path)
    assert "bystander" not in sys.modules
    assert "a; b" not in str(refusal.value)


def test_load_refuses_content_that_is_not_the_models(tmp_path):
    archive.write(path := tmp_path / "m.npz", archive.Archive("CP", "multimode", "multimode", {}))
    with pytest.raises(ValueError, match="damaged"):
        mm.load(path)
    mm.cp(X, 1, solver="als", checkpoint=tmp_path / "run.npz")
    with pytest.raises(ValueError, match="checkpoint=") as refusal:
        mm.load(tmp_path / "run.npz")
    assert "pip" not in str(refusal.value)


def test_load_opens_a_regression(tmp_path):
    fitted = mm.ReducedRankRegression(rank=1).fit(X[:, :2, 0], X[:, 0])
    fitted.save(tmp_path / "r.npz")
    assert np.array_equal(mm.load(tmp_path / "r.npz").coef_, fitted.coef_)


@pytest.mark.parametrize(
    ("name", "kind"),
    [("cp", mm.CP), ("hosvd", mm.Tucker), ("tucker", mm.Tucker), ("tt", mm.TensorTrain)],
)
def test_a_built_in_shows_its_true_signature(name, kind):
    function = getattr(mm, name)
    shown = inspect.signature(function)
    assert list(shown.parameters)[:2] == ["X", "rank"]
    assert {"mask", "center", "backend", "random_state", "checkpoint"} <= shown.parameters.keys()
    assert shown.return_annotation is kind
    headings = {word for line in function.__doc__.splitlines() for word in line.split(", ")}
    assert shown.parameters.keys() <= headings
    defaults = {key: one.default for key, one in shown.parameters.items()} | {"X": X, "rank": 1}
    assert np.array_equal(function(**defaults).to_dense(), function(X, 1).to_dense())
    assert pickle.loads(pickle.dumps(function)) is function


def test_one_method_imports_no_other_and_loading_imports_no_regression(tmp_path):
    script = (
        "import sys, multimode as mm; mm.hosvd([[1, 2], [3, 4]]).save('m.npz'); mm.load('m.npz');"
        "print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    unwanted = {"multimode.decompositions.cp", "multimode.regression", "sklearn", "dask"}
    assert not unwanted & set(modules.split())
