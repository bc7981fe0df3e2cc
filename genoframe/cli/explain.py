from pathlib import Path
from typing import Annotated

import typer

from ..base.errors import GenoframeError, suggest
from .applying import ModelArgument, reading_for
from .console import out as console
from .console import show_notes
from .reading import ReadOptions, listed
from .study import DataArgument


def _holds_contributions(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(33).replace(b",", b"\t") in (b"", b"sample_id\tfeature_id\tcontribution")


def explain(
    model: ModelArgument,
    data: DataArgument,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The table to write: TSV, or CSV if it ends in .csv.")],
    reading: ReadOptions,
    sample: Annotated[list[str] | None, typer.Option(metavar="ID", help="Explain only these samples.")] = None,
    top: Annotated[int | None, typer.Option(metavar="N", min=1, help="Sum all but a sample's N largest parts.")] = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the first six samples: .svg, .pdf or .png.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace FILE even if it holds something else.")] = False,
) -> None:
    """Show what each feature adds to each sample's score."""
    from ..api.model import load
    from ..base.writing import refuse_to_replace, write_table
    from .summaries import show_explanation

    refuse_to_replace(out, [model, data, *reading.paths])
    if out.is_file() and not force and not _holds_contributions(out):
        raise GenoframeError(f"{out} exists and is not a table of contributions. Choose another name, or give --force.")
    if plot and (plot.suffix.lower() not in (".svg", ".pdf", ".png") or plot == out):
        raise GenoframeError(f"--plot takes a file of its own that ends in .svg, .pdf or .png, not {plot}.")
    trained = load(model)
    dataset = reading.read(data, **reading_for(trained, None))
    show_notes(dataset.notes)
    places = {name: row for row, name in enumerate(dataset.sample_ids)}
    if wanted := list(
        dict.fromkeys(name for given in sample or () for name in ([given] if given in places else listed([given])))
    ):
        for name in sorted(set(wanted) - places.keys()):
            raise GenoframeError(f"{data} has no sample '{name}'. {suggest(name, places)}")
        dataset = dataset.take([places[name] for name in wanted])
    write_table(table := trained.explain(dataset, top), out)
    if plot:
        trained.explanation(dataset).save(plot)
    show_explanation(table)
    console.print(f"\nWrote {out}{f' and {plot}' if plot else ''}.")
