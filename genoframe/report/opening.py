"""What a report says under its verdict: the model in brief, and what to do next."""

from collections.abc import Iterable, Sequence
from math import isfinite

from ..base.decisions import Decision
from ..base.errors import counted, listing
from ..base.outputs import Note
from ..base.registry import current_registry
from ..display.page import NextStep
from ..learn.protocol import Properties
from ..model.model import Model
from ..study.study import Study
from ..validation.evaluation import Evaluation
from ..validation.folds import LARGEST_SIGNATURE
from .signature_view import rows_by_gene, signature_size

NO_FINDING = ("nothing", "covariates only", "confounded")
"""The verdicts under which a model's features are not findings."""
LEADING_FEATURES = 5

PREDICT = NextStep("Predict new samples.", "genoframe predict model.gfm NEW_DATA --out new-predictions.tsv")
CHECK_DECISIONS = NextStep("Check the decisions and any warnings above, since a misread column hides a signal.")
AFTER_HYBRIDS = [
    NextStep("Make the untested crosses at the top of the ranking, and choose parents by their general ability."),
    NextStep("Predict crosses of new lines.", "genoframe predict model.gfm LINES --records CROSSES --out new.tsv"),
]
BY_FAILURE = {
    "nothing": [
        CHECK_DECISIONS,
        NextStep("Do not use this model or report its features. More samples may show a weak signal."),
        NextStep("To try other methods, use compare, whose score allows for the search."),
    ],
    "confounded": [
        NextStep("Do not report the score as it is: the verdict names what can explain it."),
        NextStep("Only samples in which that is not tied to the outcome can tell the two apart."),
    ],
    "covariates only": [
        NextStep("Predict from the covariates alone, and do not report the features."),
        NextStep("More samples may show that the features add a little."),
    ],
}


def remarks(notes: Iterable[Note], decisions: Sequence[Decision]) -> list[Note]:
    """The notes that the opening does not show: those that are neither warnings nor the evidence of a decision."""
    return [note for note in notes if not note.warning and not any(one.says(note.text) for one in decisions)]


def _leading_features(model: Model) -> str:
    """The names of the genes, or other features, with the most weight."""
    firsts = [rows[0] for rows in rows_by_gene(model)[:LEADING_FEATURES]]
    return ", ".join(row.get("symbol") or row["feature_id"] for row in model.signature.take(firsts).to_pylist())


def _recipe_description(recipe: str | None) -> str:
    """A recipe's name with its summary, if it has one."""
    summaries = {record.name: record.summary for record in current_registry().components("recipe")}
    if recipe in summaries:
        return f"{summaries[recipe]} ({recipe})"
    return recipe or "A custom pipeline"


def study_in_brief(study: Study, verb: str) -> dict[str, str]:
    """The outcome and the data. `verb` says what was done with the samples, such as "Trained on"."""
    outcome = study.outcome
    predicts = f"{outcome.title}; the positive class is {outcome.positive}" if outcome.positive else outcome.title
    facts = {"Outcome": predicts, verb: f"{study.size}, with {study.assay.counted(len(study.features))}"}
    if study.trial and study.trial.environments is not None:
        facts["Records"] = f"{len(study.trial):,}, in {counted(len(set(study.trial.environments)), 'environment')}"
    if len(study.roles.cohorts) > 1:
        facts["Cohorts"] = listing(study.roles.cohorts, 12)
    if study.roles.covariates is not None:
        facts["Covariates"] = listing(study.roles.covariates.column_names, 12)
    return facts


def model_in_brief(model: Model, status: str) -> dict[str, str]:
    """The method, the features and the decision rule. Features are named only if the verdict makes them findings."""
    uses = signature_size(model)
    if status not in NO_FINDING and 0 < len(model.signature) <= LARGEST_SIGNATURE:
        is_longer = len(rows_by_gene(model)) > LEADING_FEATURES
        uses += f"{', led by' if is_longer else ':'} {_leading_features(model)}"
    facts = {"Method": _recipe_description(model.pipeline.name), "Uses": uses}
    heritability = Properties(model.fit.pipeline.steps_[-1]).mean_heritability_
    if heritability is not None and isfinite(heritability) and status != "confounded":
        facts["Heritability"] = f"{heritability:.2f}, of an individual's mean"
    if model.rule:
        facts["Decision rule"] = model.rule.text
    return facts


def validation_in_brief(evaluation: Evaluation | None) -> dict[str, str]:
    return {"Validated by": evaluation.design.description} if evaluation else {}


def after_training(model: Model, status: str, rankings: Iterable[str], is_of_hybrids: bool) -> list[NextStep]:
    """The next steps after training. `rankings` are the files that rank the individuals of a breeding population."""
    if status in BY_FAILURE:
        return BY_FAILURE[status]
    steps = []
    if status == "not validated":
        steps.append(NextStep("Find out how well it predicts: run the command again with --folds 5, or test it."))
    if is_of_hybrids:
        return [*steps, *AFTER_HYBRIDS]
    if files := " and ".join(rankings):
        loci = NextStep("To find the loci behind the trait, give the same files to genoframe map.")
        return [*steps, NextStep(f"Select from the top of {files}."), PREDICT, loci]
    test = "genoframe validate model.gfm NEW_DATA --samples SHEET --out check"
    steps.append(NextStep("Test it on another cohort, which alone shows how it travels.", test))
    if model.fit.assay.can_adapt:
        adapt = "genoframe adapt model.gfm NEW_DATA --out lab.gfm"
        steps.append(NextStep("For another laboratory, adapt it to ten or more of that one's samples.", adapt))
    return [*steps, PREDICT]


def after_comparing(winner: str, status: str) -> list[NextStep]:
    if status != "signal":
        return BY_FAILURE.get(status, [CHECK_DECISIONS])[:2]
    command = f"genoframe train --plan study.toml --recipe {winner} --out DIR"
    return [NextStep("Train the winner, or a simpler recipe that is not clearly worse.", command)]


def after_validating(status: str, was_adapted: bool) -> list[NextStep]:
    if status == "nothing":
        return [CHECK_DECISIONS, NextStep("Do not use it on samples like these, unless a larger test passes.")]
    if status == "not validated":
        return [NextStep("Test it on samples that differ in their outcome.")]
    if status != "signal":
        return BY_FAILURE[status]
    steps = [NextStep("Report these figures with their intervals. Methods, below, has the text for a paper.")]
    if was_adapted:
        adapt = "genoframe adapt MODEL DATA --out lab.gfm"
        steps.append(NextStep("To use the adapted model in this laboratory, save it.", adapt))
    return steps


def after_mapping(has_loci: bool) -> list[NextStep]:
    meta_analysis = NextStep("For a meta-analysis, take scan.tsv.")
    if not has_loci:
        return [CHECK_DECISIONS, NextStep("Many small effects may still predict: try genoframe train."), meta_analysis]
    follow_up = "Follow up each locus's whole credible set in loci.tsv, since its lead SNP need not be the cause."
    return [NextStep(follow_up), meta_analysis]
