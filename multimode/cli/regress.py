"""``multimode regress``: fit a reduced-rank regression, or predict from a saved one."""

import re
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from multimode.cli import options
from multimode.cli.printing import examples, show, table

FITTING = ("y_columns", "y_variable", "weights", "groups", "alpha", "cv", "intercept", "weighting")
"""The options that mean nothing to a saved model."""

NAMES_SHOWN = 8


def _rank(ctx: click.Context, parameter: click.Parameter, text: str) -> int | str | None:
    return None if text == "full" else options.mode(text)


def _alpha(ctx: click.Context, parameter: click.Parameter, text: str | None) -> Any:
    if text is None or text == "auto":
        return text
    try:
        return [float(number) for number in text.split(",")]
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a number, a list of them, or auto.") from None


@click.command(
    epilog=examples(
        "multimode regress X.npy Y.npy -o model.npz",
        "multimode regress data.npz --x-variable X --y-variable Y --rank cliff",
        "multimode regress data.csv --y-columns 'yield,protein*' -o model.npz",
        "multimode regress new.csv --model model.npz --predictions predicted.csv",
    )
)
@click.argument("x_file", metavar="FILE")
@click.argument("y_file", metavar="[Y_FILE]", required=False)
@click.option(
    "--x-columns",
    metavar="A,B,...",
    callback=options.names,
    help="A table's input columns, or patterns; by default all that have no other use.",
)
@click.option("--y-columns", metavar="A,B,...", callback=options.names, help="Its output columns.")
@click.option("--x-variable", metavar="NAME", help="The array of inputs, if the file has several.")
@click.option("--y-variable", metavar="NAME", help="The array of outputs.")
@click.option("--weights", metavar="NAME", help="The column or array of FILE with sample weights.")
@click.option("--groups", metavar="NAME", help="That with group labels; no fold splits a group.")
@click.option(
    "--rank",
    default="auto",
    metavar="RANK",
    callback=_rank,
    help="A number, full, or a rule: auto (cross-validation, the default), cliff, bic or gcv.",
)
@click.option(
    "--alpha",
    metavar="A,B,...",
    callback=_alpha,
    help="Ridge penalties to choose from, or auto. By default auto if the rank is, else 0.",
)
@click.option("--cv", type=click.IntRange(2), default=5, show_default=True, help="How many folds.")
@click.option("--intercept/--no-intercept", default=True, help="Fit an intercept (the default).")
@click.option(
    "--weighting",
    type=click.Choice(["identity", "inverse-covariance"]),
    default="identity",
    help="How to weigh the outputs.",
)
@click.option("--model", metavar="PATH", help="Predict from this saved model instead of fitting.")
@options.output("Save the model here.", [".npz"])
@options.output("Write the predictions for FILE here.", [".npy", ".csv"], name="predictions")
@options.reading(without=("variable", "columns", "dims", "coords", "combine", "join"))
@options.computing
@options.as_json
def command(
    model: str | None, output: Path | None, predictions: Path | None, as_json: bool, **given: Any
) -> None:
    """Fit a reduced-rank regression and print each rank's errors, or predict from a saved one.

    The inputs are in FILE, and the outputs in Y_FILE or else in FILE too. Samples lie along the
    first mode of an array, or on the rows of a table.
    """
    from multimode.regression.files import write_predictions

    if model is None:
        regression, x = _fit(**given)
        rank, (facts, text) = regression.rank_, _summary(regression)
        if output:
            regression.save(output)
    else:
        if output or not predictions:
            raise click.UsageError("With --model, give --predictions and no --output.")
        regression, x, rank = _load(model, **given)
        facts = {"samples": x.shape[0], "rank": rank}
        text = f"Wrote {x.shape[0]} predictions at rank {rank} to {predictions}."
    if predictions:
        write_predictions(predictions, regression, x, rank)
    show({**facts, "output": output, "predictions": predictions}, text, as_json)


def _fit(x_file: str, y_file: str | None, reading: dict[str, Any], **given: Any) -> tuple[Any, Any]:
    from sklearn.model_selection import GroupKFold

    from multimode import ReducedRankRegression
    from multimode.regression.files import open_groups, open_vector

    y_file, weights, groups = y_file or x_file, given["weights"], given["groups"]
    taken = [name for name in (weights, groups) if name]
    if y_file == x_file:
        if not (given["y_columns"] or given["y_variable"]):
            raise click.UsageError(
                "Say where the outputs are: Y_FILE, --y-columns or --y-variable."
            )
        taken += given["y_columns"] or []
    y, x = _open("y", y_file, given, [], reading), _open("x", x_file, given, taken, reading)
    inputs, outputs = (side.labels.coords.get("column", []) for side in (x, y))
    if y_file == x_file and (shared := sorted(set(inputs) & set(outputs))):
        raise ValueError(f"Column {str(shared[0])!r} is both an input and an output.")
    groups = open_groups(x_file, groups, **reading) if groups else None
    regression = ReducedRankRegression(
        cv=GroupKFold(_folds(given["cv"], len(set(groups.tolist()))))
        if groups is not None
        else given["cv"],
        fit_intercept=given["intercept"],
        **{name: given[name] for name in ("rank", "alpha", "weighting", "backend", "progress")},
    )
    weights = open_vector(x_file, weights, **reading) if weights else None
    return regression.fit(x, y, weights, groups), x


def _folds(asked: int, groups: int) -> int:
    if groups < 2:
        raise ValueError("--groups puts all samples in one group, so none can be held out.")
    source = click.get_current_context().get_parameter_source("cv")
    if asked > groups and source is not ParameterSource.DEFAULT:
        raise ValueError(f"--cv {asked} is more folds than the {groups} groups; give fewer.")
    return min(asked, groups)


def _open(
    side: str, path: str, given: dict[str, Any], taken: list[str], reading: dict[str, Any]
) -> Any:
    from multimode.regression.files import open_samples

    try:
        return open_samples(
            path, given[f"{side}_variable"], given[f"{side}_columns"], taken, **reading
        )
    except ValueError as error:  # each side has its own option for these
        message = re.sub(r"(?<!\S)(?=variable=|columns=)", f"{side}_", str(error))
        raise ValueError(message) from error


def _load(
    path: str, x_file: str, y_file: str | None, reading: dict[str, Any], **given: Any
) -> tuple[Any, Any, int]:
    from multimode import ReducedRankRegression, load
    from multimode.sources import is_table

    source_of = click.get_current_context().get_parameter_source
    unused = [f"--{name}" for name in FITTING if source_of(name) is not ParameterSource.DEFAULT]
    if unused or y_file:
        what = unused[0].replace("_", "-") if unused else "Y_FILE"
        raise click.UsageError(f"{what} is for fitting, and --model is fitted already.")
    regression = load(path)
    if not isinstance(regression, ReducedRankRegression):
        raise ValueError(f"{path} holds a {type(regression).__name__}, not a regression.")
    regression.set_params(backend=given["backend"], progress=given["progress"])
    rank, most = given["rank"], len(regression.singular_values_)
    if isinstance(rank, str) and source_of("rank") is not ParameterSource.DEFAULT:
        raise click.UsageError(f"--rank {rank} needs a fit; with --model give a number, or full.")
    if not given["x_columns"] and is_table(x_file):
        given["x_columns"] = list(getattr(regression, "feature_names_in_", []))
    x = _open("x", x_file, given, [], reading)
    rank = most if rank is None else regression.rank_ if rank == "auto" else min(rank, most)
    return regression, x, rank


def _summary(regression: Any) -> tuple[dict[str, Any], str]:
    path = regression.path_
    facts = {
        "samples": regression.n_samples_seen_,
        "features": regression.n_features_in_,
        "targets": len(regression.y_factor_),
        "rank": regression.rank_,
        "alpha": regression.alpha_,
    }
    shown = {**facts, "alpha": f"{regression.alpha_:.4g}"}
    for key, attribute in ("inputs", "feature_names_in_"), ("outputs", "target_names_"):
        if (names := getattr(regression, attribute, None)) is not None:
            facts[key] = list(names)
            shown[key] = ", ".join(names[:NAMES_SHOWN]) + ", ..." * (len(names) > NAMES_SHOWN)
    lines = table(shown.items())
    return {**facts, "path": dict(path)}, f"{lines}\n\n{path.table(regression.rank_)}"
