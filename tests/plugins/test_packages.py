"""The packages in ``plugins/`` and the guide's example, built and installed by pip."""

import ast
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import multimode as mm

ROOT = Path(__file__).parents[2]
PACKAGES = [ROOT / "plugins" / name for name in ("tensor-ring", "parafac2")]
GUIDE = (ROOT / "docs" / "plugins.md").read_text("utf-8")
EXAMPLE = dict(re.findall(r"```\w+\n# (\w+\.\w+)\n(.*?)```", GUIDE, re.DOTALL))

ON_A_CLUSTER = """
import numpy as np, multimode as mm
from distributed import Client, LocalCluster

if __name__ == "__main__":
    X = np.load("x.npy")
    local = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=1, **local) as cluster, Client(cluster) as client:
        for method in ("tensor-ring", "parafac2", "pca"):
            few = {} if method == "pca" else {"max_iter": 3, "tol": 0}
            there = mm.decompose("x.npy", method, 2, backend=mm.DaskBackend(client), **few)
            here = mm.decompose(X, method, 2, **few)
            np.testing.assert_allclose(there.to_dense(), here.to_dense(), atol=1e-4)
            there.save(f"{method}.npz")
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds the guide's files in ``example``, and everything installed in ``site``."""
    folder = tmp_path_factory.mktemp("plugins")
    (folder / "example").mkdir()
    for name, text in EXAMPLE.items():
        (folder / "example" / name).write_text(text, "utf-8")
    offline = ["--no-deps", "--no-build-isolation", "--no-index", "--disable-pip-version-check"]
    python(folder, "-m", "pip", "install", *offline, "--target=site", *PACKAGES, "./example")
    (folder / "example" / "multimode_pca.py").unlink()  # so that the installed copy is tested
    np.save(folder / "x.npy", mm.testing.samples.planted((12, 10, 9)))
    return folder


def python(folder, *arguments):
    environment = os.environ | {"PYTHONPATH": str(folder / "site")}
    done = subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_their_own_tests_pass(folder):
    settings = ["-c", PACKAGES[0] / "pyproject.toml", "-p", "no:cacheprovider"]
    output = python(folder, "-m", "pytest", "-rp", *settings, *PACKAGES, "example")
    assert output.count("::test_it_conforms") == 3


def test_the_guides_example_is_under_forty_lines():
    assert EXAMPLE.keys() == {"multimode_pca.py", "pyproject.toml", "test_pca.py"}
    assert len([line for line in "".join(EXAMPLE.values()).splitlines() if line]) < 40


def test_each_is_listed_and_runs_from_the_command_line(folder):
    listing = json.loads(python(folder, "-m", "multimode", "list", "--json"))["decompositions"]
    states = {one["name"]: (one["package"], one["state"]) for one in listing}
    for method in ("tensor-ring", "parafac2", "pca"):
        assert states[method] == (f"multimode-{method}", "ok")
        command = ["-m", "multimode", "decompose", "x.npy", "--rank=2", f"--method={method}"]
        python(folder, *command, "-o", f"cli-{method}.npz")
    script = (
        "import glob, numpy as np, multimode as mm; X = np.load('x.npy')\n"
        "for path in glob.glob('cli-*.npz'): print(abs(mm.load(path).to_dense() - X).max())"
    )
    assert [float(largest) < 3 for largest in python(folder, "-c", script).split()] == [True] * 3


def test_each_runs_on_a_cluster(folder):
    (folder / "cluster.py").write_text(ON_A_CLUSTER)
    python(folder, "cluster.py")
    assert (folder / "pca.npz").exists()


@pytest.mark.parametrize("package", PACKAGES, ids=lambda path: path.name)
def test_its_readme_runs(folder, package):
    (code,) = re.findall(
        r"```python\n(.*?)```", (package / "README.md").read_text("utf-8"), re.DOTALL
    )
    python(folder, "-c", code)


@pytest.mark.parametrize("package", PACKAGES, ids=lambda path: path.name)
def test_it_uses_public_names_only(package):
    public = {"mm": mm.__all__, "mm.kernels": mm.kernels.__all__, "mm.solvers": mm.solvers.__all__}
    for path in package.glob("multimode_*/*.py"):
        source = path.read_text("utf-8")
        assert not re.search(r"from multimode\b|import multimode\.", source)
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Attribute):
                assert not re.match("_[a-z]", node.attr)
                assert node.attr in public.get(ast.unparse(node.value), [node.attr])
