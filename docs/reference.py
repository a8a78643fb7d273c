"""Writes reference.md from the signatures and docstrings of the public names."""

import inspect
from pathlib import Path

from docstring_parser import DocstringStyle, parse

import multimode as mm

SECTIONS = {
    "Decompositions": "cp tucker hosvd tt decompose list_decompositions plan",
    "Models": "Model CP Tucker TensorTrain Report load",
    "Choosing and judging": "select_rank core_consistency factor_match outliers write_report",
    "Regression": "ReducedRankRegression TTRegressor TTClassifier embed",
    "Algebra": "outer kronecker khatri_rao mode_dot multi_mode_dot mttkrp inner norm contract "
    "trace change_basis unfold fold symmetrize antisymmetrize is_symmetric is_alternating",
    "Data and backends": "open NumPyBackend TensorLyBackend DaskBackend",
    "For plugins": "register traits iterate Tensor Kernel Transform Together Part Backend",
    "Warnings and errors": "ConvergenceWarning DegeneracyWarning PluginError",
}


def call_form(name, value):
    """`name` with its parameters, but without their annotations."""
    if isinstance(value, property) or (inspect.isclass(value) and issubclass(value, Exception)):
        return name
    if not callable(value):
        return name
    shown = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(value).parameters.values()
        if parameter.name not in ("self", "cls")
    ]
    return name + str(inspect.Signature(shown))


def one_line(text):
    return " ".join((text or "").split())


def describe(value):
    """A docstring as paragraphs and a list."""
    doc = parse(inspect.cleandoc(value.__doc__ or ""), DocstringStyle.NUMPYDOC)
    items = [(f"`{one.arg_name}`", one) for one in doc.params]
    items += [(f"Returns `{one.return_name or one.type_name}`", one) for one in doc.many_returns]
    lines = [f"- {name}: {one_line(one.description or one.type_name)}" for name, one in items]
    return [
        text for text in (doc.short_description, doc.long_description, "\n".join(lines)) if text
    ]


def members(kind):
    """One line for each public method and property that a class documents itself."""
    for name, member in vars(kind).items():
        member = getattr(member, "__func__", member)
        is_code = inspect.isfunction(member) or isinstance(member, property)
        if is_code and member.__doc__ and not name.startswith("_"):
            summary = one_line(inspect.cleandoc(member.__doc__).split("\n\n")[0])
            yield f"- `.{call_form(name, member)}`: {summary}"


def page():
    parts = ["# Reference", "Every name is in `multimode`. `make docs` writes this from the code."]
    for title, names in SECTIONS.items():
        parts.append(f"## {title}")
        for name in names.split():
            value = getattr(mm, name)
            parts += [f"### {name}", f"`{call_form(name, value)}`", *describe(value)]
            if inspect.isclass(value) and (listed := "\n".join(members(value))):
                parts.append(listed)
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    Path(__file__).with_suffix(".md").write_text(page(), encoding="utf-8")
