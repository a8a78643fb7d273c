from math import prod

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import multimode as mm

SAMPLES = {
    "tensor\n3\n2 1 2\n1\n2\n3\n4\n": [[[1, 3]], [[2, 4]]],
    "matrix\n2\n2 2\n1 2\n3 4\n": [[1, 2], [3, 4]],
    "sptensor\n2\n2 3\n2\n1 1 5\n2 2 -1.5\n": [[5, 0, 0], [0, -1.5, 0]],
    "sptensor\n2\n1 2\n0\n": [[0, 0]],
    "ktensor\n2\n2 1\n2\n1 10\nmatrix\n2\n2 2\n1 2\n3 4\nmatrix\n2\n1 2\n1 1\n": [[21], [43]],
    "# a remark\n\n2 1 7\n1 2 8\n": [[0, 8], [7, 0]],
    "0 0 1\n1 1 2\n": [[1, 0], [0, 2]],
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    def read(text, **options):
        path.write_bytes(text.encode())
        return mm.open(path, **options)

    path = tmp_path_factory.mktemp("text") / "x.tns"
    return read


@pytest.mark.parametrize("text", SAMPLES)
def test_each_kind_as_unix_and_windows_save_it(read, text):
    assert_array_equal(read(text), SAMPLES[text])
    assert_array_equal(read("\ufeff" + text.replace("\n", " \r\n")), SAMPLES[text])


def test_entries_left_out_may_be_missing(read):
    assert_array_equal(read("1 1 5\n2 2 0\n", absent="missing"), [[5, np.nan], [np.nan, 0]])


@pytest.mark.parametrize(
    ("how", "value"), {"sum": 9, "mean": 3, "min": 1, "max": 6, "first": 2, "last": 1}.items()
)
def test_repeats_combine_as_told(read, how, value):
    text = "1 2 nan\n1 2 2\n1 1 7\n1 2 6\n1 2 1\n1 3 nan\n"
    assert_array_equal(read(text, combine=how), [[7, value, np.nan]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 1 1\n2 2 2\n1 1 3\n", r"entries 1 and 3 are both at \(1, 1\)"),
        ("1 1.5 1\n1 2 1\n", "no cell"),
        ("sptensor\n2\n2 2\n1\n3 1 5\n", "no cell"),
        ("sptensor\n2\n2 2\n1\n0 1 5\n", "no cell"),
        ("tensor\n2\n2 2\n1\n2\n3\n", "truncated"),
        ("tensor\n2\n2 x\n", "line 3: expected 2 sizes"),
        ("tensor\n40\n" + "1 " * 40 + "\n1\n", "40 modes; the limit is 32"),
        ("tensor\n3\n10000 10000 100000\n1\n", "available memory"),
        ("100000 100000 100000 1\n", "dense tensor"),
    ],
)
def test_refusals_name_the_cause(read, text, cause):
    with pytest.raises(ValueError, match=cause):
        read(text)


def test_a_long_file_that_is_too_large_is_refused_from_its_first_lines(read):
    with pytest.raises(ValueError, match="dense tensor"):
        read("100000 100000 100000 1\n" * 500_000 + "never reached")


@settings(max_examples=300)
@given(
    text=st.sampled_from(list(SAMPLES)),
    at=st.integers(0, 60),
    cut=st.integers(0, 4),
    noise=st.sampled_from(["", "0", "-", "9" * 25, "nan", "inf", "\n", " ", "e9", "\0", "²"])
    | st.text(max_size=3),
)
def test_damaged_text_is_read_or_refused_by_name(read, text, at, cut, noise):
    at %= len(text)
    try:
        source = read(text[:at] + noise + text[at + cut :])
    except ValueError as error:
        assert "x.tns" in str(error)  # noqa: PT017
    else:
        assert prod(source.shape) > 10**6 or np.asarray(source).shape == source.shape
