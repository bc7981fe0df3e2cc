import inspect
from collections.abc import Sequence
from typing import Annotated

import typer

from ..base.registry import current_registry
from ..study.mapping import DEFAULT_MAPPER, MAP_OUTCOME_OPTIONS, MAP_SETTINGS, own_keywords
from ..study.settings import SETTINGS
from .console import Invocation, JsonFlag, command_line, current
from .files import expect_results
from .outcomes import OutcomeOptions, optional_parameter
from .read_options import ReadOptions
from .recipes import RecipeOptions, option_keywords, values_of
from .runs import PlanOption, Run
from .study import OutFolder, StudyOptions

HELP = {
    "target": "The column of the trait: numbers, or two classes.",
    "covariates": "Fixed effects, such as sex. Repeat it, or use commas.",
    "group": "Samples that share this get a random effect. Families are found without it.",
    "batch": "The technical batch, which gets a fixed effect.",
    "cohort": "The study that each sample comes from, which gets a fixed effect.",
    "weight": "The precision of each sample or record.",
    "seed": "The seed of the samplers.",
    "prevalence": "The share of cases in the population, for effects on the liability scale.",
}
"""For the options that mean something else here than in `train`."""


def _reworded(parameter: inspect.Parameter) -> inspect.Parameter:
    """The parameter with its help in the terms of mapping, and out of the panel "Validation"."""
    option = parameter.annotation.__metadata__[0]
    option.help = HELP.get(parameter.name, option.help)
    if option.rich_help_panel == "Validation":
        option.rich_help_panel = None
    return parameter


class MapSettings(StudyOptions):
    """Those of the settings that mapping takes."""

    @staticmethod
    def parameters(arguments: Sequence[str]) -> list[inspect.Parameter]:
        names = [one.option.name or name for name, one in SETTINGS.items() if one.option and name in MAP_SETTINGS]
        return [_reworded(one) for one in StudyOptions.parameters(arguments) if one.name in (*names, "common_with")]


class TraitOptions(OutcomeOptions):
    """Those of the outcomes' keywords that mapping takes."""

    @staticmethod
    def parameters(arguments: Sequence[str]) -> list[inspect.Parameter]:
        return [_reworded(one) for one in OutcomeOptions.parameters(arguments) if one.name in MAP_OUTCOME_OPTIONS]


class MapperOptions(RecipeOptions):
    """The mapper's own keywords that the user gave."""

    @staticmethod
    def parameters(arguments: Sequence[str]) -> list[inspect.Parameter]:
        saved = current.get(Invocation()).plan
        planned = saved.options.get("mapper", DEFAULT_MAPPER) if saved else DEFAULT_MAPPER
        named = values_of("--mapper", arguments)
        mapper = current_registry().get(named[-1] if named else str(planned), "mapper").load()
        parameters = []
        for name, kind, text, default in option_keywords(mapper):
            if name in own_keywords(mapper):
                option = typer.Option(help=f"{text} (default: {default})", rich_help_panel="Mapping")
                parameters.append(optional_parameter(name, kind, option))
        return parameters


def map(
    data: Annotated[list[str], typer.Argument(metavar="DATA...", help="Genotype files. Several are cohorts.")],
    out: OutFolder,
    study: MapSettings,
    reading: ReadOptions,
    outcome_options: TraitOptions,
    options: MapperOptions,
    mapper: Annotated[
        str, typer.Option(metavar="NAME", help="The method.", rich_help_panel="Mapping")
    ] = DEFAULT_MAPPER,
    plan: PlanOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Find the loci of a trait, each with a credible set of SNPs, and test every SNP."""
    from ..api.mapping import map_trait
    from .screens import show_map

    expect_results(out, "loci.tsv", "scan.tsv")
    run = Run(data, study, reading, outcome_options)
    with run.started(out):
        dataset = run.read()
        taken = {name: value for name, value in run.settings.items() if name in (*MAP_SETTINGS, "outcome_options")}
        found = map_trait(dataset, mapper=mapper, **taken, **options)
        found.plan = run.completed(found.plan, [], options)._with({"recipe": None}, [])
        found.study.notes.extend(run.warnings)
        files = found.write(out, command_line())
    show_map(found, files, as_json)
