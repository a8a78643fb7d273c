"""Runs the suites: every module here that has a ``run(bench)``."""

import argparse
import json
from pathlib import Path

from benchmarks.harness import Bench, in_new_process

HERE = Path(__file__).parent
SUITES = sorted(
    path.stem for path in HERE.glob("[a-z]*.py") if "def run(bench)" in path.read_text()
)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"of: {', '.join(SUITES)}")
    parser.add_argument("--seed", type=int, default=0, help="draw other data and other shapes")
    parser.add_argument(
        "--large", action="store_true", help="add the cases that need 40 GB of disk"
    )
    parser.add_argument("--only", default="", help="run the cases whose title holds this text")
    options = parser.parse_args()

    results = HERE / "results"
    results.mkdir(exist_ok=True)
    for suite in options.suites or SUITES:
        rows = in_new_process(Bench(options.seed, options.large, options.only).run, suite)
        if not (options.only or options.seed):
            (results / f"{suite}.json").write_text(json.dumps(rows, indent=1))


if __name__ == "__main__":
    main()
