"""From fluorescence excitation-emission matrices to concentrations.

    python examples/fluorescence.py eem.npy --emission 200 750 --excitation 200 315 \\
        --standards concentrations.npy --report eem.html

The file holds samples × emissions × excitations, with NaN where the detector saturated. The
standards are samples × analytes, with NaN in the rows of samples whose concentrations are wanted.
Without a file, mixtures are simulated.
"""

import argparse

import numpy as np
import xarray as xr

import multimode as mm

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
span = {"nargs": 2, "type": float, "metavar": ("FIRST", "LAST")}
parser.add_argument("file", nargs="?", help="any file that mm.open reads")
parser.add_argument("--emission", **span, help="the file's emission wavelengths, in nm")
parser.add_argument("--excitation", **span, help="the file's excitation wavelengths, in nm")
parser.add_argument("--keep-emission", **span, default=(250, 500), help="default: 250 500")
parser.add_argument("--keep-excitation", **span, default=(230, 500), help="default: 230 500")
parser.add_argument("--standards", help="a file of known concentrations")
parser.add_argument("--rank", type=int, default=4, help="the number of analytes; default: 4")
parser.add_argument("--drop", type=int, default=4, help="how many samples to drop; default: 4")
parser.add_argument("--report", help="an HTML page to write")
given = parser.parse_args()


def simulate():
    """24 mixtures of 4 analytes, with scatter; in the first three, the sample absorbs its light."""
    rng = np.random.default_rng(0)
    emission, excitation = np.linspace(250, 500, 126), np.linspace(230, 320, 19)
    amounts = rng.uniform(0, 1, (24, 4))
    spectra = [
        np.exp(-(((emission[:, None] - [305, 335, 360, 400]) / 22) ** 2)),
        np.exp(-(((excitation[:, None] - [255, 285, 270, 300]) / 15) ** 2)),
    ]
    values = mm.CP(None, [amounts, *spectra]).to_dense()
    values[:3] = np.tanh(5 * values[:3])
    values += 3 * np.exp(-(((emission[:, None] - excitation) / 4) ** 2))
    return values + 0.005 * rng.standard_normal(values.shape), amounts


if given.file is None:
    values, standards = simulate()
    given.emission, given.excitation = (250, 500), (230, 320)
elif given.emission and given.excitation:
    values = np.asarray(mm.open(given.file))
    standards = given.standards and np.asarray(mm.open(given.standards))
else:
    parser.error("give the file's wavelengths, with --emission and --excitation")

eem = xr.DataArray(
    values,
    {
        "sample": np.arange(1, len(values) + 1),
        "emission": np.linspace(*given.emission, values.shape[1]),
        "excitation": np.linspace(*given.excitation, values.shape[2]),
    },
)
# The ends of the spectra hold only noise, and Rayleigh scatter is not trilinear.
eem = eem.sel(emission=slice(*given.keep_emission), excitation=slice(*given.keep_excitation))
eem = eem.where(
    (eem.emission > eem.excitation + 15) & (abs(eem.emission - 2 * eem.excitation) > 15)
)
# Nothing is emitted above the energy that excites it. Zeros there pin down the spectra's ends.
eem = eem.where(eem.emission > eem.excitation - 15, 0)

first = mm.cp(eem, given.rank, nonnegative=True)
unusual = mm.outliers(first, eem, "sample")
print("All samples:", first, unusual, sep="\n  ")

dropped = np.sort(unusual.order[: given.drop])
kept = eem.drop_isel(sample=dropped)
model = mm.cp(kept, given.rank, nonnegative=True)
print(f"Without samples {eem.sample.values[dropped].tolist()}:\n  {model}")
print(f"  core consistency {mm.core_consistency(model, kept):.0f} %")
for mode in ("excitation", "emission"):
    print(f"  {mode} peaks, in nm:", model.factor(mode).idxmax(mode).values)

# A component's score is proportional to its analyte's concentration; standards give the slope.
found = model.factor("sample") * model.weights
if standards is not None:
    standards = np.delete(standards.reshape(len(eem), -1), dropped, axis=0)
    columns = []
    for analyte, amounts in enumerate(standards.T):
        known = ~np.isnan(amounts)
        scores, amounts = found.values[known], amounts[known]
        correlations = np.corrcoef(amounts, scores.T)[0, 1:]
        best = correlations.argmax()
        print(f"Analyte {analyte} is component {best}: correlation {correlations[best]:.4f}")
        slope = amounts @ scores[:, best] / (scores[:, best] @ scores[:, best])
        columns.append(slope * found.isel(component=best, drop=True))
    found = xr.concat(columns, "analyte").T
print("Scores" if standards is None else "Concentrations")
print(found.to_pandas().to_string(float_format="{:.4g}".format))

if given.report:
    mm.write_report(model, given.report, kept, title="Fluorescence")
