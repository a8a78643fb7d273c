"""Every example and every snippet in the manual runs, and the manual holds together."""

import re
import runpy
import sys
from pathlib import Path

import matplotlib as mpl
import pytest

import multimode as mm

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SNIPPET = re.compile(r"(?<!<!-- not run -->\n)^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)


def snippets(page):
    return SNIPPET.findall(page.read_text(encoding="utf-8"))


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    mpl.use("agg")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", [*filter(snippets, PAGES)], ids=lambda page: page.name)
def test_snippets_run(page):
    namespace = {"__name__": "snippet"}
    for number, code in enumerate(snippets(page), 1):
        exec(compile(code, f"{page.name}, snippet {number}", "exec"), namespace)


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_examples_run(script, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [str(script)])
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([\w./-]+\.\w+)[#)]", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_is_current_and_complete():
    script = runpy.run_path(str(ROOT / "docs/reference.py"))
    listed = " ".join(script["SECTIONS"].values()).split()
    assert {*listed, "kernels", "solvers", "testing"} == set(mm.__all__)
    assert script["page"]() == (ROOT / "docs/reference.md").read_text("utf-8"), "run `make docs`"
