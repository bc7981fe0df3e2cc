from typing import Annotated

import typer

from ..study.settings import split_names
from .applying import MetricsOption, ModelArgument, PrevalenceOption, TargetOption, prevalence_of, reading_for
from .console import JsonFlag, command_line
from .files import expect_predictions, source
from .outcomes import OutcomeColumns
from .reading import ReadOptions
from .study import DataArguments, OutFolder


def validate(
    model: ModelArgument,
    data: DataArguments,
    out: OutFolder,
    reading: ReadOptions,
    outcome_options: OutcomeColumns,
    target: TargetOption = None,
    cohort: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Divide the samples into cohorts by this.")
    ] = None,
    metrics: MetricsOption = None,
    prevalence: PrevalenceOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Test a model on new cohorts, locked and adapted, and write the report."""
    from ..api import validation
    from ..api.model import load
    from ..report.results import check_folder
    from .summaries import show_validation

    check_folder(out)
    expect_predictions(out, bool(cohort) or len(data) > 1)
    shares, trained = prevalence_of(prevalence), load(source(model))
    cohorts = reading.read_cohorts(data, **reading_for(trained, target, cohort, *outcome_options.columns))
    check = validation.validate(
        trained, cohorts, target, cohort=cohort, metrics=split_names(metrics), prevalence=shares, **outcome_options
    )
    show_validation(check, check.write(out, command_line()), as_json)
