"""The built-in sections of a report, as notes, tables and figures."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import is_missing
from ..base.errors import counted
from ..base.outputs import File, Note, Output, Section, Table
from ..model.fitted import FittedModel
from ..validation.baselines import COVARIATES_ALONE, NO_INFORMATION
from ..validation.comparison import ComparisonRecord
from ..validation.evaluation import EvaluationRecord
from . import plots
from .analysis import AnalysisRecord
from .characteristics import characteristics, flow
from .tables import (
    MOST_ROWS,
    cohorts_table,
    comparison_table,
    gain_table,
    metrics_table,
    readable_signature,
    selection_table,
)
from .verdict import stability_word, verdict
from .workbook import MOST_FEATURES

ADDED = ("odds-ratios", "hazard-ratios")
"""An outcome's tables that stand with what the features add, where there are covariates."""


def recipes(comparison: ComparisonRecord) -> Section:
    """The table and the figure of a comparison."""
    best, names = comparison.best, comparison.fold_winners
    wins = ", ".join(f"{name} in {names.count(name)}" for name in comparison.evaluations if name in names)
    caption = (
        f"By {best.design.description}, with the same splits for all. Brackets hold 95% intervals. Features and "
        f"seconds are those of one fit; stability is Nogueira's index. Inner folds picked {wins} of {len(names)} folds."
    )
    table = Table("comparison", "", comparison_table(comparison), caption, written=False)
    return Section("The recipes side by side", [table, plots.comparison(comparison)])


def accuracy(evaluation: EvaluationRecord, comparison: ComparisonRecord | None = None) -> Section:
    """The held-out metrics beside the baselines', and what the outcome shows of the predictions."""
    wrong = evaluation.always_wrong
    positive = f" The positive class is {evaluation.positive}." if evaluation.positive else ""
    caption = f"By {evaluation.design.description}.{positive} '{NO_INFORMATION.capitalize()}' always gives one answer."
    items: list[Output] = [Table("metrics", "", metrics_table(evaluation), caption, written=False)]
    items += [output for output in evaluation.outputs if not (evaluation.gain and _is_added(output))]
    if len(wrong):
        title = "Samples that are always called wrongly"
        caption = "Check their labels and quality. Dropping them because they are wrong would flatter the estimate."
        items.append(Table("always-wrong", title, wrong, caption, written=len(wrong) > MOST_ROWS))
    return Section(f"How well does {evaluation.name if comparison else 'it'} predict?", items)


def selection(evaluation: EvaluationRecord) -> Section | None:
    """Predictive ability, accuracy, bias, dispersion and overlap, and r within families."""
    table = selection_table(evaluation)
    return table and Section("How well does it rank candidates?", [Table("selection", "", table, written=False)])


def _is_added(output: Output) -> bool:
    return isinstance(output, Table) and output.name in ADDED


def added(evaluation: EvaluationRecord) -> Section | None:
    """The paired difference from the covariates alone, and the adjusted effect."""
    if evaluation.gain is None:
        return None
    table = gain_table(
        evaluation,
        evaluation.baselines[COVARIATES_ALONE],
        evaluation.gain,
        "Both are scored on the same held-out samples. The verdict rests on a more powerful test, among samples that "
        "are alike in the covariates.",
    )
    return Section("What do the features add to the covariates?", [table, *filter(_is_added, evaluation.outputs)])


def sizes(evaluation: EvaluationRecord) -> Section | None:
    """The headline metric of each size of panel."""
    if (table := evaluation.sizes) is None:
        return None
    caption = (
        "The features alone, on held-out samples, with 95% limits. A size counts any reference genes. To train one, "
        "give it "
        "as --max-genes. Picking the highest of these would flatter it a little."
    )
    return Section(
        "Would fewer features do?", [Table("panel-sizes", "", table, caption), plots.sizes(table, evaluation.headline)]
    )


def formula(model: FittedModel, analysis: AnalysisRecord | None = None) -> Section | None:
    """The intercept, the weights and the thresholds."""
    if (found := model.formula) is None:
        return None
    text = f"The score is {found.reckoning.score}: the intercept, plus each weight times its term's definition. "
    if found.units is None:
        text += (
            "Each value is normalised with the whole sample, as Methods says. "
            "--panel makes a model that needs no other feature."
        )
    else:
        text += (
            "A 'value' is a measurement as training had it. predict gives the same, but first rescales a sample "
            "that is clearly off that scale."
        )
        text += " With several cohorts, that is a log2 value at the level of the training means." * bool(
            model.fit.coding.cohorts
        )
        text += " model.xlsx computes it from pasted values." * (
            analysis is not None and len(found.weights) <= MOST_FEATURES
        )
    if not model.fit.is_panel and model.fit.reference and model.classes:
        text += (
            " For a sample that is far from all training samples, predict draws the probability toward the threshold."
        )
    caption = "The file holds every digit."
    return Section(
        "The model in full", [Note(text), Table("model", "", found.table, caption, whole=len(found.weights) <= 60)]
    )


def samples(analysis: AnalysisRecord | None = None, evaluation: EvaluationRecord | None = None) -> Section | None:
    """Who was left out, and who was used."""
    if (run := analysis or evaluation) is None:
        return None
    study, outcome = run.study, run.study.outcome
    kept = {"Analysed": len(study.y)} | {f"Analysed: {name}": count for name, count in outcome.counts(study.y).items()}
    if evaluation:
        tested = {evaluation.study.sample_ids[row] for one in evaluation.rounds for row in one.rows}
        kept |= {
            "Held out in validation": len(tested),
            "Held out, and given no call": len(np.unique(evaluation.refused)),
        }
    strata, names = outcome.strata(study.y), getattr(outcome, "named_classes", outcome.stratum_names)
    sides = study.roles.cohorts or {name: np.flatnonzero(strata == code) for code, name in enumerate(names)}
    gaps, some = (
        np.zeros(len(study.y)),
        study.view().take(columns=slice(None, None, 1 + study.view().size // 100_000_000)),
    )
    for rows, _, values in some.blocks():
        gaps[rows] += np.count_nonzero(is_missing(values), axis=1) / some.shape[1]
    first = [*outcome.columns, *(study.roles.covariates.column_names if study.roles.covariates else ())]
    shown = study.samples.drop_columns(
        [study.role_columns["cohort"]] if "cohort" in study.role_columns else [outcome.name] * bool(outcome.labels)
    )
    return Section(
        "The samples",
        [
            flow(len(study.y) + sum(study.left_out.values()), study.left_out, kept),
            characteristics(shown, sides, first, gaps),
        ],
    )


def cohorts(evaluation: EvaluationRecord | None = None, analysis: AnalysisRecord | None = None) -> Section | None:
    """Each cohort's scores, and the forest plot."""
    if (run := analysis or evaluation) is None or len(run.study.roles.cohorts) < 2:
        return None
    items: list[Output] = []
    if evaluation:
        caption = (
            "Held-out samples are scored as a prediction would score them, with no call counting as chance. "
            "Adapted scores are those after adapting to the cohort's own samples, without their outcomes."
        )
        items.append(Table("cohorts", "", cohorts_table(evaluation.cohorts, run.study.outcome.metrics), caption))
    if analysis and analysis.effects:
        items.append(plots.forest(analysis.effects))
    return Section("Does it hold in each cohort?", items)


def features(model: FittedModel, analysis: AnalysisRecord | None = None) -> Section:
    """The signature and the decision rule."""
    table = analysis.signature if analysis else model.signature
    captions = {
        "weight": f"A positive weight points to {model.outcome.higher_means}.",
        "share": "Share is the part of the model's whole weight.",
        "chosen_in_folds": "Chosen in folds is the part of the validation folds that also used the feature.",
        "stand_ins": "Stand-ins are the other features most correlated with it, which might serve as well.",
    }
    caption = " ".join(text for column, text in captions.items() if column in table.column_names)
    items: list[Output] = [Note(model.rule.text)] if model.rule else []
    if analysis is None:
        items += [output for output in model.outputs() if isinstance(output, Note)]
    elif verdict(analysis.evaluation, "").status in ("nothing", "covariates only", "confounded"):
        items.append(Note("They showed no clear signal, so these features are not findings.", warning=True))
    items.append(Table("signature", counted(len(table), "feature"), readable_signature(table), caption, written=False))
    if model.kind == "genotypes" and (genome := plots.along_genome(model)):
        items.append(genome)
    if analysis and analysis.has_short_signature:
        items.append(plots.heat_map(analysis))
    return Section("What does the model rest on?" if analysis else repr(model), items)


def luck(evaluation: EvaluationRecord) -> Section:
    """How stable the list of features is, and how random features and shuffled outcomes do."""
    items: list[Output] = []
    metric, stability = evaluation.headline, evaluation.stability
    if (index := evaluation.list_stability) is not None:
        text = (
            f"Each of the {len(evaluation.results)} folds chose its own list, of {stability.mean_size:.0f} features on "
            f"average. Nogueira's index, which is 1 for identical lists and 0 for random ones, is "
            f"{index:z.2f}: {stability_word(index)}."
        )
        items += [Note(text), plots.stability(evaluation)]
    if len(evaluation.random_sets):
        caption = f"{len(evaluation.random_sets)} random sets of the signature's size, on the first repeat's splits."
        own = evaluation.first_repeat
        items.append(plots.against_null("random-sets", "Random features", caption, metric, evaluation.random_sets, own))
    if test := evaluation.permutation:
        caption = f"The whole pipeline on {len(test.shuffled):,} shuffled outcomes: p = {test.p_value:.2g}."
        items.append(
            plots.against_null("permutations", "Permutation test", caption, metric, test.shuffled, test.observed)
        )
    return Section("Could it be luck?", items)


def candidates(analysis: AnalysisRecord) -> Section | None:
    """The predictions for samples that have no outcome."""
    tested = (
        "With their own records in the fit. breeding-values.tsv also has the candidates, and any ungenotyped relatives."
    )
    items: list[Output] = []
    if (table := analysis.breeding_values) is not None:
        table = table.filter(pc.greater(table["records"], 0))
        items.append(Table("breeding-values", "Breeding values of those with records", table, tested, written=False))
    if analysis.candidates is None:
        return Section("Breeding values", items) if items else None
    caption = "Samples with no outcome, predicted as `predict` would."
    if "genetic_value" in analysis.candidates.column_names:
        caption += " They are ranked by genetic value: the prediction with the covariates at their training averages."
    return Section("Candidates", [Table("candidates", "", analysis.candidates, caption, written=False), *items])


def details(model: FittedModel, analysis: AnalysisRecord | None = None) -> Section:
    """The components' own tables and figures, and the files that a run writes for them."""
    outputs, left_out = (analysis.outputs, (Note,)) if analysis else (model.outputs(), (Note, File))
    return Section("From the methods used", [output for output in outputs if not isinstance(output, left_out)])


def checks(analysis: AnalysisRecord | None = None, evaluation: EvaluationRecord | None = None) -> Section | None:
    """The size of the study, the checks that it passed, and the notes."""
    if (run := analysis or evaluation) is None:
        return None
    study, batch = run.study, run.study.roles.batch
    size = f"{study.size} and {counted(len(study.features), 'feature')}."
    passed = [] if study.repeated_ids else ["No repeated samples were found."]
    if study.batch_check and not study.batch_check.is_clear and not study.batch_check.is_held_out:
        passed.append(f"The outcome is not clearly tied to the batch (p = {study.batch_check.p_value:.2g}).")
    if all(one.kind != "batch" for one in study.confounders):
        passed.append("No batch column was found or named (--batch), so batches could not be checked.")
    items: list[Output] = [Note(" ".join([size, *passed])), *(note for note in run.notes if not note.warning)]
    if batch is not None and study.outcome.stratum_names and len(names := np.unique(batch).tolist()) <= MOST_ROWS:
        counts = [study.outcome.counts(study.y[batch == name]) for name in names]
        columns = {"Batch": names} | {f"{label} ": [row[label] for row in counts] for label in counts[0]}
        items.append(Table("batches", "Classes by batch", pa.table(columns), written=False))
    return Section("The data and the checks", items)
