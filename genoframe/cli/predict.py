import typer

from ..study.settings import split_names
from .console import JsonFlag, current, show_json, show_notes
from .files import (
    STANDARD,
    ForceFlag,
    TableOption,
    deliver_table,
    destination,
    output_name,
)
from .model_options import MetricsOption, ModelArgument, TargetOption, model_in, reading_for
from .outcomes import OutcomeColumns
from .read_options import ReadOptions
from .statuses import Status, error_record, fail
from .study import DataArgument


def predict(
    model: ModelArgument,
    data: DataArgument,
    reading: ReadOptions,
    outcome_options: OutcomeColumns,
    out: TableOption = STANDARD,
    target: TargetOption = None,
    metrics: MetricsOption = None,
    force: ForceFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Apply a model to new samples, and score it if they have the outcome."""
    from .model_screens import scoring_summary, show_scoring

    file = destination(out, [model, *data, *reading.paths])
    trained = model_in(model)
    dataset = reading.read_cohort(data, **reading_for(trained, target, *outcome_options.columns))
    show_notes(dataset.notes)
    scoring = trained.score(dataset, target, split_names(metrics), **outcome_options)
    written = deliver_table(scoring.table, "predictions", out, file, force, as_json)
    failure = "" if scoring.n_called else "No sample got a prediction. The column no_call_reason says why."
    show_notes(scoring.notes)
    if as_json:
        error = error_record(Status.NO_PREDICTIONS, failure) if failure else {}
        show_json(scoring_summary(trained, scoring) | {"file": written} | error)
    elif not (out == STANDARD and current.get().is_quiet):
        show_scoring(trained, scoring, output_name(out))
    if failure:
        raise typer.Exit(fail(Status.NO_PREDICTIONS, failure, as_json))
