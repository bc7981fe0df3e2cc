"""`genoframe convert`."""

from pathlib import Path
from typing import Annotated

import typer

from ..base.errors import GenoframeError, counted
from .console import JsonFlag, out, show_json, show_notes
from .reading import ReadOptions


def convert(
    data: Annotated[Path, typer.Argument(help="The data, in any format that genoframe reads.")],
    output: Annotated[Path, typer.Argument(help="The .parquet or .arrow file to write.")],
    reading: ReadOptions,
    target: Annotated[
        str | None, typer.Option(help="The outcome's column, so that it is not read as a feature.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace a file that is not a genoframe Dataset.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Save data, with its sample sheet and annotation, as one file that loads quickly."""
    from ..base.writing import refuse_to_replace
    from ..io.storage import check_dataset_name, holds_dataset

    refuse_to_replace(output, [data, *reading.paths])
    check_dataset_name(output)
    if output.is_file() and not force and not holds_dataset(output):
        raise GenoframeError(f"{output} exists and is not a genoframe Dataset. Choose another name, or give --force.")
    dataset = reading.read(data, target=target)
    show_notes(dataset.notes)
    if target is not None and not (dataset.records and target in dataset.records.column_names):
        dataset.column(target)
    dataset.save(output)
    n_samples, n_features = dataset.shape
    if as_json:
        show_json({"path": str(output), "kind": dataset.kind, "n_samples": n_samples, "n_features": n_features})
    else:
        out.print(f"Wrote {counted(n_samples, 'sample')} x {counted(n_features, 'feature')} to {output}.")
