from pathlib import Path
from typing import Annotated

import typer

from ..base.errors import GenoframeError
from .applying import MetricsOption, ModelArgument, TargetOption, reading_for
from .console import JsonFlag, show_error, show_notes
from .outcomes import OutcomeColumns
from .reading import ReadOptions, listed
from .study import DataArgument

NO_CALLS = 3


def _holds_predictions(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(20).replace(b",", b"\t") in (b"", b"sample_id\tprediction")


def predict(
    model: ModelArgument,
    data: DataArgument,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The table to write: TSV, or CSV if it ends in .csv.")],
    reading: ReadOptions,
    outcome_options: OutcomeColumns,
    target: TargetOption = None,
    metrics: MetricsOption = None,
    force: Annotated[bool, typer.Option("--force", help="Replace FILE even if it holds something else.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Apply a model to new samples, and score it if they have the outcome."""
    from ..api.model import load
    from ..base.writing import refuse_to_replace, write_table
    from .summaries import show_scoring

    refuse_to_replace(out, [model, data, *reading.paths])
    trained = load(model)
    dataset = reading.read(data, **reading_for(trained, target, *outcome_options.columns))
    show_notes(dataset.notes)
    scoring = trained.score(dataset, target, listed(metrics), **outcome_options)
    if out.is_file() and not force and not _holds_predictions(out):
        raise GenoframeError(f"{out} exists and is not a table of predictions. Choose another name, or give --force.")
    write_table(scoring.table, out)
    show_scoring(trained, scoring, out, as_json)
    if not scoring.n_called:
        show_error(f"No sample got a call. The column no_call_reason of {out} says why.")
        raise typer.Exit(NO_CALLS)
