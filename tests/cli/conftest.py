import json
import shlex
from contextlib import contextmanager

import numpy as np
import pytest
from click.testing import CliRunner

import multimode as mm
from multimode.cli import main


class Shell:
    """Runs command lines in this process. A traceback fails the test."""

    def __call__(self, line, *more, code=0):
        arguments = [*shlex.split(line), *map(str, more)]
        result = CliRunner().invoke(main, arguments, prog_name="multimode", catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    def json(self, line, *more):
        return json.loads(self(line, *more, "--json").stdout, parse_constant=pytest.fail)

    def refusal(self, line, *more, code=1):
        result = self(line, *more, code=code)
        assert not result.stdout
        return result.stderr


@pytest.fixture
def run(tmp_path, monkeypatch):
    """A shell in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return Shell()


@pytest.fixture
def model():
    rng = np.random.default_rng(0)
    return mm.CP([3.0, 2.0], [rng.standard_normal((size, 2)) for size in (9, 8, 7)])


@pytest.fixture
def X(run, model):
    """A noisy tensor of rank 2, which is also in x.npy."""
    noise = np.random.default_rng(1).standard_normal(model.shape)
    values = np.einsum("r,ir,jr,kr->ijk", model.weights, *model.factors) + 0.01 * noise
    np.save("x.npy", values)
    return values


@pytest.fixture
def full_disk():
    """A context, given a size, in which no file of this process can grow past it."""
    resource = pytest.importorskip("resource")

    @contextmanager
    def limited(size):
        before = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)

    return limited
