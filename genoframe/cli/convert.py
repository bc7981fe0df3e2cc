"""`genoframe convert`."""

from typing import Annotated

import typer

from ..base.errors import counted
from .console import JsonFlag, out, show_json, show_notes
from .files import (
    ForceFlag,
    destination,
    output_name,
    refuse_binary_output,
    refuse_to_lose,
    standard_or,
)
from .read_options import ReadOptions


def convert(
    data: Annotated[str, typer.Argument(help="The data, in any format that genoframe reads.")],
    output: Annotated[str, typer.Argument(callback=standard_or, help="The .parquet or .arrow file to write, or -.")],
    reading: ReadOptions,
    target: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The outcome's column, so that it is not read as a feature.")
    ] = None,
    force: ForceFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Save data, with its sample sheet and annotation, as one file that loads quickly."""
    from ..io.storage import check_dataset_name, holds_dataset

    refuse_binary_output(output, as_json)
    file = destination(output, [data, *reading.paths])
    if not force:
        refuse_to_lose(output, "a genoframe Dataset", holds_dataset)
    check_dataset_name(file)
    dataset = reading.read(data, target=target)
    show_notes(dataset.notes)
    if target is not None and not (dataset.records and target in dataset.records.column_names):
        dataset.column(target)
    dataset.save(file)
    n_samples, n_features = dataset.shape
    if as_json:
        show_json({"path": output_name(output), "kind": dataset.kind, "n_samples": n_samples, "n_features": n_features})
    else:
        out.print(f"Wrote {counted(n_samples, 'sample')} x {counted(n_features, 'feature')} to {output_name(output)}.")
