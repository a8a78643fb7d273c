"""Turns the suites' results into the pages ``docs/results*.md`` and a chart."""

import json
import os
import platform
import sys
from importlib.metadata import version
from itertools import groupby
from pathlib import Path

import psutil
from matplotlib.figure import Figure

from benchmarks.harness import format_seconds

RESULTS, DOCS = Path(__file__).parent / "results", Path(__file__).parents[1] / "docs"

SECTIONS = {
    "cp": "CP",
    "tucker": "Tucker",
    "trains": "Tensor train",
    "measured": "Constraints and missing cells",
    "regression": "Regression",
    "backends": "Backends",
    "out_of_core": "Out of core",
    "cluster": "Cluster",
    "algebra": "Algebra",
    "plugins": "Plugins",
    "commands": "Commands",
    "formats": "Reading files",
}

CHARTED = {
    "CP to convergence": "CP, to convergence",
    "ALS sweep": "CP, one ALS sweep",
    "non-negative CP": "CP, non-negative",
    "masked CP": "CP, missing cells",
    "Tucker against pyttb": "Tucker by rank, against pyttb",
    "Tucker against TensorLy": "Tucker by rank, against TensorLy",
    "Tucker by error": "Tucker by error",
    "TT": "Tensor train",
    "regression": "Reduced-rank regression",
    "Small CP": "CP, small data",
    "Small Tucker": "Tucker, small data",
    "Small TT": "Tensor train, small data",
}

ORIGIN = (
    "`make bench` writes this page. [Performance](performance.md) gives the method, and explains "
    "the figures in **bold**, which miss their targets. A pair of figures is ours, then the peer's."
)

LIBRARIES = "numpy scipy dask tensorly torch pyttb pygenten teneva tntorch scikit-learn"


def main():
    # The GPU has its own page, which a run without one leaves alone.
    if (RESULTS / "gpu.json").exists() and (gpu := load("gpu")):
        write("results-gpu.md", "# GPU results", ORIGIN, figures(gpu), comparisons(gpu))
    if lacking := [suite for suite in SECTIONS if not (RESULTS / f"{suite}.json").exists()]:
        print(f"The docs stay as they are until these have run too: {', '.join(lacking)}")
        return
    rows = {suite: load(suite) for suite in SECTIONS}
    parts = ["# Benchmark results", ORIGIN, machine()]
    for suite, title in SECTIONS.items():
        parts += [f"## {title}", comparisons(rows[suite]), figures(rows[suite])]
    write("results.md", *parts)
    chart([row for suite in rows.values() for row in suite if "ratio" in row])


def load(suite):
    return json.loads((RESULTS / f"{suite}.json").read_text())


def write(page, *parts):
    (DOCS / page).write_text("\n\n".join(filter(None, parts)) + "\n", encoding="utf-8")


def machine():
    versions = ", ".join(f"{name} {version(name)}" for name in LIBRARIES.split())
    return (
        f"{os.cpu_count()} {platform.machine()} cores, {psutil.virtual_memory().total / 2**30:.0f} "
        f"GiB, {platform.system()}, Python {sys.version.split()[0]}; {versions}."
    )


def comparisons(rows):
    head = [
        "Job",
        "Case",
        "Fastest peer",
        "Speed-up",
        "Target",
        "Time",
        "Floor",
        "Error",
        "MB added",
    ]
    lines = []
    for row in (row for row in rows if "ratio" in row):
        both = row["timings"]["multimode"], row["timings"][row["peer"]]
        lines.append(
            [
                *(row["job"], row["case"], row["peer"]),
                marked(f"{row['ratio']:.3g}×", row),
                f"{row['target']:.2g}×" if row["target"] else "",
                pair(both, "seconds", format_seconds),
                format_seconds(row["floor"]) if row["floor"] else "",
                pair(both, "error", "{:.6g}".format),
                pair(both, "peak_bytes", lambda size: f"{max(size, 0) / 1e6:.0f}"),
            ]
        )
    return table(head, lines)


def pair(timings, key, show):
    """Our figure, and then the peer's."""
    return " / ".join(show(one[key]) for one in timings if one[key] is not None)


def figures(rows):
    """One line for each case, with all of its figures."""
    single = (row for row in rows if "value" in row)
    cases = groupby(single, lambda row: (row["job"], row["case"]))
    lines = [[*case, "; ".join(map(figure, group))] for case, group in cases]
    return table(["Job", "Case", "Measured (target)"], lines)


def figure(row):
    text = marked(f"{row['value']:.4g} {row['unit']}", row)
    return f"{text} ({row['bound']})" if row["bound"] else text


def marked(text, row):
    return f"**{text}**" if row["met"] is False else text


def table(head, lines):
    """Markdown, without the columns that are empty."""
    used = [at for at in range(len(head)) if any(line[at] for line in lines)]
    rows = [head, ["---"] * len(head), *lines] if lines else []
    return "\n".join(f"| {' | '.join(row[at] for at in used)} |" for row in rows)


def chart(rows):
    drawing = Figure(figsize=(8, 4.4), layout="constrained")
    axes = drawing.subplots()
    for place, job in enumerate(CHARTED):
        ratios = [row["ratio"] for row in rows if row["job"] == job]
        colours = ["#1f6fb2" if ratio >= 1 else "#d1603d" for ratio in ratios]
        axes.scatter(ratios, [place] * len(ratios), 45, colours, alpha=0.75, lw=0, zorder=3)
    axes.axvline(1, color="0.3", linewidth=1)
    axes.set_xscale("log")
    ticks = [0.3, 1, 3, 10, 30, 100, 300]
    axes.set_xticks(ticks, [f"{tick}×" for tick in ticks])
    axes.set_yticks(range(len(CHARTED)), CHARTED.values())
    axes.invert_yaxis()
    axes.grid(color="0.92")
    axes.tick_params(which="both", length=0)
    axes.spines[:].set_visible(False)
    axes.set_title("Speed-up over the fastest peer; each dot is one input", loc="left")
    drawing.savefig(DOCS / "speed.png", dpi=120)


if __name__ == "__main__":
    main()
