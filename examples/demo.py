"""One real data set, three decompositions, three backends.

The data is the Indian Pines hyperspectral image (Baumgardner, Biehl and Landgrebe, Purdue
University), which comes with TensorLy: 145 × 145 pixels in 200 bands.
"""

from tensorly.datasets import load_indian_pines

import multimode as mm

X = load_indian_pines().tensor
print(f"Indian Pines: {X.shape}, {X.nbytes / 1e6:.0f} MB\n")
print(f"{'method':8}{'backend':16}{'rank':18}{'error':>8}{'smaller':>10}{'seconds':>9}")
for method, goal in [("cp", {"rank": 2}), ("tucker", {"error": 0.05}), ("tt", {"error": 0.05})]:
    for backend in ("numpy", "tensorly", "dask"):
        model = mm.decompose(X, method, backend=backend, **goal)
        report = model.report
        print(
            f"{method:8}{report.backend:16}{model.rank!s:18}{report.relative_error:8.2%}"
            f"{X.nbytes / model.nbytes:9.0f}×{report.seconds:9.2f}"
        )
