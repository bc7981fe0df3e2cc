from typing import Annotated

import typer

from ..base.errors import GenoframeError, suggest
from ..base.locations import identity, shown
from ..study.settings import split_names
from .console import JsonFlag, show_json, show_notes
from .console import out as console
from .files import (
    STANDARD,
    ForceFlag,
    TableOption,
    deliver_table,
    destination,
    refuse_to_lose,
)
from .model_options import ModelArgument, model_in, reading_for
from .read_options import ReadOptions
from .study import DataArgument


def explain(
    model: ModelArgument,
    data: DataArgument,
    reading: ReadOptions,
    out: TableOption = STANDARD,
    sample: Annotated[list[str] | None, typer.Option(metavar="ID", help="Explain only these samples.")] = None,
    top: Annotated[int | None, typer.Option(metavar="N", min=1, help="Sum all but a sample's N largest parts.")] = None,
    plot: Annotated[
        str | None, typer.Option(metavar="FILE", help="Draw the first six samples: .svg, .pdf or .png.")
    ] = None,
    force: ForceFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Show what each feature adds to each sample's score."""
    from .model_screens import show_explanation, verdict_record

    file = destination(out, [model, *data, *reading.paths])
    if plot:
        if not plot.lower().endswith((".svg", ".pdf", ".png")) or identity(plot) == identity(out):
            raise GenoframeError(f"--plot takes a file of its own that ends in .svg, .pdf or .png, not {shown(plot)}.")
        destination(plot)
        if not force:
            refuse_to_lose(plot)
    trained = model_in(model)
    dataset = reading.read_cohort(data, **reading_for(trained, None))
    show_notes(dataset.notes)
    places = {name: row for row, name in enumerate(dataset.sample_ids)}
    names: list[str] = []
    for given in sample or ():
        # An id may itself hold a comma.
        names += [given] if given in places else split_names([given])
    if wanted := list(dict.fromkeys(names)):
        if unknown := sorted(set(wanted) - places.keys()):
            raise GenoframeError(f"{shown(data[0])} has no sample '{unknown[0]}'. {suggest(unknown[0], places)}")
        dataset = dataset.take([places[name] for name in wanted])
    table = trained.explain(dataset, top)
    written = deliver_table(table, "contributions", out, file, force, as_json)
    if plot:
        trained.explanation(dataset).save(plot)
    if as_json:
        show_json(verdict_record(trained) | {"contributions": table.to_pylist(), "file": written})
    elif written:
        show_explanation(table)
        console.print(f"\nWrote {written}{f' and {shown(plot)}' if plot else ''}.")
