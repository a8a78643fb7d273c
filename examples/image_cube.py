"""Compressing an image cube to a chosen error, and reading parts of it back.

    python examples/image_cube.py [cube.npy] [--report cube.html]

The cube is rows × columns × bands. Without a file it is the Indian Pines hyperspectral scene,
which TensorLy ships.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import xarray as xr

import multimode as mm

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("file", nargs="?", help="any file that mm.open reads")
parser.add_argument("--report", help="an HTML page to write")
given = parser.parse_args()

dims = ("row", "column", "band")
if given.file is None:
    from tensorly.datasets import load_indian_pines

    # The sensor's counts take 16 bits, so that is the size to beat.
    cube = xr.DataArray(load_indian_pines().tensor.astype(np.uint16), dims=dims)
else:
    cube = mm.open(given.file, dims=dims)
print(f"The cube is {cube.shape}, {cube.nbytes / 1e6:.1f} MB as {cube.dtype}.")

print(f"{'target':>6} {'reached':>8} {'ranks':>16} {'smaller by':>11} {'worst band':>11}")
for target in (0.1, 0.05, 0.02):
    model = mm.tucker(cube, error=target)
    # The target bounds the whole cube's error. A dim band can be further off.
    worst = np.nanmax(model.errors(cube, "band").relative)
    ratio, reached = cube.nbytes / model.nbytes, model.report.relative_error
    print(f"{target:6} {reached:8.4f} {model.rank!s:>16} {ratio:10.0f}× {worst:11.3f}")

with TemporaryDirectory() as folder:
    path = Path(folder, "cube.npz")
    model.save(path)
    saved = mm.load(path)
    print(f"The last model takes {path.stat().st_size / 1e6:.2f} MB on disk.")

# Only what is asked for is decoded.
print("One band:", saved[:, :, 0].shape, "  one pixel's spectrum:", saved[0, 0].shape)

if given.report:
    mm.write_report(saved, given.report, cube, samples="band", title="Image cube")
