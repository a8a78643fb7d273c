import sys
from importlib import invalidate_caches

import pytest

from multimode import registry


@pytest.fixture(autouse=True)
def _forget_what_is_registered(monkeypatch):
    for group in (registry.decompositions, registry.backends):
        monkeypatch.setattr(group, "registered", {})


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lays out a package of one module as pip would, for this test only."""
    modules = []

    def install(package, source, entries, group="decompositions"):
        folder, module = tmp_path / package, package.replace("-", "_")
        info = folder / f"{module}-1.2.dist-info"
        info.mkdir(parents=True)
        (folder / f"{module}.py").write_text(source)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.2\n")
        lines = [f"{name} = {module}:{attribute}" for name, attribute in entries.items()]
        (info / "entry_points.txt").write_text("\n".join([f"[multimode.{group}]", *lines]))
        monkeypatch.syspath_prepend(folder)
        invalidate_caches()
        modules.append(module)
        return folder

    yield install
    for module in modules:
        sys.modules.pop(module, None)
