from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..base.inputs import listing_inputs
from ..study.settings import SETTINGS, split_names
from .applying import MetricsOption, ModelArgument, PrevalenceOption, TargetOption, model_in, prevalence_of, reading_for
from .console import JsonFlag, command_line, current
from .files import expect_predictions, expect_results, source
from .outcomes import OutcomeOptions
from .reading import ReadOptions
from .runs import PlanOption, Run
from .study import DataArguments, OutFolder, StudyOptions

if TYPE_CHECKING:
    from ..study.plan import Plan


def _option(name: str, text: str | None = None) -> Any:
    """That of a setting of training, with other help where it does something else here."""
    option = SETTINGS[name].option
    assert option
    return typer.Option(metavar=option.metavar, help=text or option.help, rich_help_panel=option.panel)


def validate(
    model: ModelArgument,
    data: DataArguments,
    out: OutFolder,
    reading: ReadOptions,
    outcome_options: OutcomeOptions,
    target: TargetOption = None,
    cohort: Annotated[str | None, _option("cohort", "Divide the samples into cohorts by this.")] = None,
    group: Annotated[str | None, _option("group", "Samples that share this count as one in the intervals.")] = None,
    batch: Annotated[str | None, _option("batch", "Check that the outcome is not confounded with this.")] = None,
    covariates: Annotated[list[str] | None, _option("covariates", "Test what the score adds to these.")] = None,
    follows_outcome: Annotated[list[str] | None, _option("follows_outcome")] = None,
    outcome: Annotated[str | None, _option("outcome", "For a published signature: classes, number or other.")] = None,
    recode: Annotated[list[str] | None, _option("recode")] = None,
    scale: Annotated[
        str | None, _option("scale", "counts, linear, log, beta or ct, for the checks and z-scores.")
    ] = None,
    against: Annotated[str | None, _option("against")] = None,
    subgroup: Annotated[list[str] | None, _option("subgroup")] = None,
    new_people: Annotated[
        bool, typer.Option("--new-people", help="No sample is of a training person, however alike they seem.")
    ] = False,
    metric: MetricsOption = None,
    prevalence: PrevalenceOption = None,
    plan: PlanOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Test a model or a published signature on new cohorts, and write the report."""
    from ..api import validation
    from ..report.results import check_folder
    from ..study.sources import read_cohorts
    from .summaries import show_validation

    check_folder(out)
    expect_predictions(out, bool(cohort) or len(data) > 1)
    expect_results(out, *["against.tsv"] * bool(against), *["subgroups.tsv"] * bool(subgroup))
    lists = {"covariates": covariates, "follows_outcome": follows_outcome, "subgroup": subgroup, "metrics": metric}
    run = Run(data, StudyOptions(), reading, outcome_options)
    run.settings = {"target": target, "cohort": cohort, "group": group, "batch": batch, "outcome": outcome}
    run.settings |= {"scale": scale, "against": source(against), "recode": ",".join(recode) if recode else None}
    run.settings |= {name: split_names(values) for name, values in lists.items()}
    run.settings |= {"positive": outcome_options.pop("positive", None), "outcome_options": dict(outcome_options)}
    by_file = run._follow(saved) if (saved := current.get().plan) else {}
    settings = {name: value for name, value in run.settings.items() if name != "factors"}
    settings |= settings.pop("outcome_options")
    with listing_inputs() as files:
        shares, trained = prevalence_of(prevalence), model_in(model)
        named = [cohort, group, batch, *outcome_options.columns]
        named += [*settings["covariates"], *settings["follows_outcome"], *settings["subgroup"]]
        keywords = reading.keywords()
        cohorts = read_cohorts([*map(source, data)], keywords, by_file, **reading_for(trained, target, *named))
        check = validation.validate(trained, cohorts, prevalence=shares, new_people=new_people, **settings)
    check.plan = _completed(check.plan, run, model, files, by_file)
    check.study.notes.extend(run.warnings)
    show_validation(check, check.write(out, command_line()), as_json)


def _completed(plan: "Plan", run: Run, model: str, files: list[Any], by_file: dict[str, Any]) -> "Plan":
    """With what only the command knows: the model's file, and the reading options as they were given."""
    from dataclasses import replace

    from ..data.origin import place_of

    given = dict.fromkeys(["target", "sample_columns"]) | vars(run.reading)
    given |= {"model": place_of(model), "data": run.paths, "target": run.settings["target"]}
    given |= {name: value or None for name, (value, _) in run.followed.items()}
    plan = replace(plan, origin=replace(plan.origin, by_file=by_file))
    return plan._with(given, files, {name: decided for name, (_, decided) in run.followed.items()})
