"""`genoframe inspect`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from ..base.errors import counted, listing
from ..base.locations import file_name, first_of
from .console import JsonFlag, out, show_json, show_notes, show_table
from .files import source
from .read_options import ReadOptions


def inspect(
    data: Annotated[str, typer.Argument(help="A data file, or a model (.gfm).")],
    reading: ReadOptions,
    target: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The outcome's column, so that it is not read as a feature.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Show how a data file is read, or which inputs a model needs."""
    from ..assays.protocol import assay_named
    from ..data.overview import overview
    from ..io.sniffing import is_model

    with open(data, "rb") if Path(data).is_fifo() else nullcontext(source(data)) as file:
        head = first_of(file, 64) if isinstance(file, str) else file.peek(64)
        if file_name(data).lower().endswith(".gfm") or is_model(head):
            from ..api.model import load
            from .model_screens import show_model

            show_model(load(file), as_json)
            return
        dataset = reading.read(file, target=target)
    show_notes(dataset.notes)
    if target is not None and not (dataset.records and target in dataset.records.column_names):
        dataset.column(target)
    facts = overview(dataset)
    facts["scale"] = assay_named(dataset.assay).scale(dataset)
    if as_json:
        show_json(facts)
    else:
        _show(facts)


def _show(facts: dict[str, Any]) -> None:
    values, missing = facts["values"], facts["missing"]
    out.print(f"{counted(facts['n_samples'], 'sample')} x {counted(facts['n_features'], 'feature')} ({facts['assay']})")
    for noun in ("samples", "features"):
        first = facts[f"first_{noun}"]
        out.print(
            f"{noun.capitalize() + ':':<10}{', '.join(first)}{', ...' if facts[f'n_{noun}'] > len(first) else ''}"
        )
    if facts["feature_columns"]:
        out.print(f"Feature columns: {listing(facts['feature_columns'], 20)}")
    span = f", from {values['min']:g} to {values['max']:g}" if values else ""
    out.print(f"Scale:    {facts['scale']}{span}")
    where = f"{counted(missing['samples'], 'sample')} and {counted(missing['features'], 'feature')}"
    share = f"{counted(missing['values'], 'value')} ({missing['share']:.2%}), in {where}"
    out.print(f"Missing:  {share if missing['values'] else 'none'}")
    if facts["constant_features"]:
        out.print(f"Constant: {counted(facts['constant_features'], 'feature')}")
    for key, title in (("sample", "Sample columns"), ("record", f"Columns of the {facts['n_records'] or 0:,} records")):
        if columns := facts[f"{key}_columns"]:
            rows = [[name, _content(column), f"{column['missing']:,}"] for name, column in columns.items()]
            show_table(title, ["column", "values", "missing"], rows)


def _content(column: dict[str, Any]) -> str:
    """What a sample column holds, in a line: its classes, its range, or how many values it has."""
    if "classes" in column:
        text = ", ".join(f"{label} ({count:,})" for label, count in column["classes"].items())
    elif "min" in column:
        text = f"numbers from {column['min']:g} to {column['max']:g}, median {column['median']:g}"
    else:
        text = counted(column["distinct"], "different value")
    return f"{text}; alike but for case or spacing: {listing(column['alike'])}" if column["alike"] else text
