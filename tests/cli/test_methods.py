from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import click
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import multimode as mm
from multimode import registry
from multimode.cli.errors import as_options
from multimode.cli.values import Typed


@pytest.fixture
def calls(monkeypatch):
    """The arguments with which the plugin "toy" is called."""
    seen = []

    def toy(
        tensor,
        rank: int,
        *,
        step_size: float = 0.5,
        lambda_: "float | None" = None,
        greedy=True,
        memory: bool | int = 5,
        hidden: "OnlyForTypeCheckers" = None,  # noqa: F821
    ):
        """A model of ones.

        Parameters
        ----------
        step_size, lambda_ : float
            How far to go; see `greedy`.
        """
        seen.append((rank, step_size, lambda_, greedy, memory, hidden))
        return mm.CP(None, [np.ones((size, rank)) for size in tensor.shape])

    monkeypatch.setattr(registry, "decompositions", registry.Registry("none", "decomposition"))
    mm.register(toy)
    return seen


def test_a_plugin_gets_options(run, X, calls):
    run("decompose x.npy --method toy --rank 2")
    given = "--step-size 2 --lambda 1e-3 --no-greedy --toy-memory 7 --hidden 2,1"
    facts = run.json(f"decompose --rank 1 {given} --memory 1GB x.npy --method=toy")
    assert calls == [(2, 0.5, None, True, 5, None), (1, 2.0, 1e-3, False, 7, [2, 1])]
    run("decompose x.npy --method toy --toy-memory --rank 2")
    assert calls[-1][4] is True
    assert facts["squared_error"] == pytest.approx(np.sum((X - 1) ** 2))


def test_a_plugin_gets_help(run, calls):
    text = " ".join(run("decompose --help --method toy").stdout.split())
    assert "A model of ones." in text
    assert "--step-size NUMBER How far to go; see --greedy. [default: 0.5]" in text
    assert "--lambda NUMBER How far" in text
    assert "--center" in text
    assert "--solver" not in text


@pytest.mark.parametrize(
    ("hint", "text", "value"),
    [
        (int | Sequence[int] | None, "3", 3),
        (int | Sequence[int] | None, "3, 4", [3, 4]),
        (int | Sequence[int] | None, "[3,4]", [3, 4]),
        (int | None, "none", None),
        (Sequence[int | str], "time", ["time"]),
        (Sequence[int | str] | int | str, "-1,time", [-1, "time"]),
        (bool | Sequence[int], "1", [1]),
        (bool | Sequence[int], "False", False),
        (tuple[float, ...], "1,2", (1.0, 2.0)),
        (float | Literal["auto"], "auto", "auto"),
        (Literal[1, 2], "2", 2),
        (str, "a,b=1", "a,b=1"),
        (Mapping[int | str, Any], "0=simplex,nm=0.5", {0: "simplex", "nm": 0.5}),
        (Mapping[int | str, Any], '{"0": ["a", {"l1": 2}]}', {0: ["a", {"l1": 2}]}),
        (Path | None, "12", Path("12")),
        (Any, "0: unimodal, smooth=0.1", "0: unimodal, smooth=0.1"),
    ],
)
def test_text_takes_the_annotated_type(hint, text, value):
    assert repr(Typed(hint).convert(text, None, None)) == repr(value)


def test_an_array_comes_from_a_file(X):
    np.testing.assert_array_equal(Typed(np.ndarray | None).convert("x.npy", None, None), X)


@given(st.text("0123,=[]{}-.e:a", max_size=8))
def test_other_text_is_a_value_or_a_usage_error(text):
    try:
        value = Typed(int | Sequence[int]).convert(text, None, None)
    except click.BadParameter:
        return
    assert isinstance(value, int | list | dict)


def test_messages_name_options_but_leave_paths():
    options = [click.Option(["--max-iter"]), click.Option(["--rank"]), click.Option(["--a/--no-a"])]
    message = "runs/rank=3: max_iter=0 with a=False; give rank=, a=True or other=1."
    wanted = "runs/rank=3: --max-iter 0 with --no-a; give --rank, --a or other=1."
    assert as_options(message, options) == wanted
