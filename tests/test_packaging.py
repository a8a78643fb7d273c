"""The package as it is installed and imported outside this checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from planted import planted

import multimode as mm

ROOT = Path(__file__).parents[1]


def run(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


def pip(*arguments):
    run(sys.executable, "-m", "pip", *arguments, "--no-deps", "--no-build-isolation", "--no-index")


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_copy_runs_the_same_job(tmp_path, origin):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT / "multimode", source / "multimode")
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, source)
    if origin == "wheel":
        pip("wheel", source, "--wheel-dir", tmp_path)
        (requirement,) = tmp_path.glob("*.whl")
    else:
        git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
        for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Copy"]):
            run(*git, *step, cwd=source)
        requirement = f"git+{source.as_uri()}"
    pip("install", requirement, "--target", site)

    def files(root):
        found = (root / "multimode").rglob("*.*")
        return {path.relative_to(root) for path in found if path.suffix != ".pyc"}

    assert files(site) == files(source)
    np.save(tmp_path / "data.npy", X := planted((9, 8, 7), 2, noise=0.1))
    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    where = run(sys.executable, "-c", "import multimode; print(multimode.__file__)", **outside)
    printed = run(site / "bin/multimode", "decompose", "data.npy", "--rank=2", "--json", **outside)
    assert where.startswith(str(site))
    assert json.loads(printed)["relative_error"] == pytest.approx(mm.cp(X, 2).report.relative_error)


def test_a_fit_in_memory_imports_no_heavy_library():
    code = "import sys, multimode as mm; mm.cp([[1, 2], [3, 4]], 1); print(*sys.modules)"
    heavy = {"dask", "distributed", "matplotlib", "pandas", "scipy", "sklearn", "tensorly", "zarr"}
    assert heavy.isdisjoint(run(sys.executable, "-c", code).split())
