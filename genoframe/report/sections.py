"""The built-in sections of a report, as notes, tables and figures."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import Array, is_missing
from ..base.boundary import returned_outputs
from ..base.errors import listing
from ..base.outputs import File, Note, Output, Section, Table
from ..base.writing import table_text
from ..display.page import MOST_ROWS
from ..model.model import Model
from ..study.plan import rows_of
from ..study.study import Study
from ..validation.baselines import COVARIATES_ALONE, NO_INFORMATION
from ..validation.evaluation import Evaluation
from . import plots
from .analysis import Analysis
from .assays import assays as assays
from .characteristics import characteristics, flow
from .comparison import Comparison
from .contrasts import contrast_section, subgroups_section
from .hybrids import hybrids as hybrids
from .tables import (
    cohorts_table,
    comparison_table,
    gain_table,
    metrics_table,
    readable_signature,
    selection_table,
)
from .verdict import stability_word, verdict

SHOWN_ROLES = ("intercept", "feature", "reference", "covariate", "constant", "result")
ADDED = ("odds-ratios", "hazard-ratios")
"""An outcome's tables that stand with what the features add, where there are covariates."""


def recipes(comparison: Comparison) -> Section:
    """The table and the figure of a comparison."""
    best = comparison.best
    wins = ", ".join(f"{name} in {share:.1%}" for name, share in comparison.wins.items() if share)
    caption = (
        f"Estimated by {best.design.description}, with the same splits for all recipes. Ranges are 95% confidence "
        "intervals. Features and seconds are means per fit, and stability is Nogueira's index. For "
        f"'{comparison.nested.name}', the bootstrap picked {wins} of its resamples."
    )
    table = Table("comparison", "", comparison_table(comparison), caption, written=False)
    return Section("The recipes side by side", [table, plots.comparison(comparison)])


def accuracy(evaluation: Evaluation, comparison: Comparison | None = None) -> Section:
    """The held-out metrics beside the baselines', and what the outcome shows of the predictions."""
    wrong = evaluation.always_wrong
    positive = f" The positive class is {evaluation.positive}." if evaluation.positive else ""
    caption = (
        f"Estimated by {evaluation.design.description}.{positive} '{NO_INFORMATION.capitalize()}' is a baseline that "
        "gives every sample the same prediction."
    )
    items: list[Output] = [Table("metrics", "", metrics_table(evaluation), caption, written=False)]
    items += [output for output in evaluation.outputs if not (evaluation.gain and _is_added(output))]
    if len(wrong):
        title = "Samples that are always misclassified"
        caption = "Check their labels and quality. Dropping them for being misclassified would inflate the estimate."
        items.append(Table("always-wrong", title, wrong, caption, written=len(wrong) > MOST_ROWS))
    return Section(f"How well does {evaluation.name if comparison else 'it'} predict?", items)


def selection(evaluation: Evaluation) -> Section | None:
    """Predictive ability, accuracy, bias, dispersion and overlap, and r within families."""
    table = selection_table(evaluation)
    return table and Section("How well does it rank candidates?", [Table("selection", "", table, written=False)])


def _is_added(output: Output) -> bool:
    return isinstance(output, Table) and output.name in ADDED


def added(evaluation: Evaluation) -> Section | None:
    """The paired difference from the covariates alone, and the adjusted effect."""
    if evaluation.gain is None:
        return None
    table = gain_table(
        evaluation,
        evaluation.baselines[COVARIATES_ALONE],
        evaluation.gain,
        "Both are scored on the same held-out samples. The verdict rests on a more powerful test: the partial "
        "correlation between score and outcome, adjusted for the covariates.",
    )
    return Section("What do the features add to the covariates?", [table, *filter(_is_added, evaluation.outputs)])


def against(analysis: Analysis) -> Section | None:
    """The paired difference from a published signature, and what the model adds to it."""
    return contrast_section(analysis.against, analysis.study.outcome) if analysis.against else None


def subgroups(analysis: Analysis) -> Section | None:
    """The results by each column of `subgroup`."""
    if not (analysis.evaluation and analysis.subgroups):
        return None
    return subgroups_section(analysis.subgroups, analysis.evaluation.headline.chance)


def sizes(evaluation: Evaluation) -> Section | None:
    """The headline metric of each size of panel."""
    if (table := evaluation.sizes) is None:
        return None
    caption = (
        "The held-out score of shorter signatures, without any covariates. Low and high are 95% confidence limits, and "
        "a size includes any references. To train a signature of one of these sizes, give it as --max-genes. If "
        "you pick the size with the best score, that score is slightly optimistic."
    )
    items: list[Output] = [Table("panel-sizes", "", table, caption), plots.sizes(table, evaluation.headline)]
    return Section("Would fewer features do?", items)


def formula(model: Model) -> Section | None:
    """The intercept, the weights and the thresholds."""
    if objection := model.why_no_formula:
        return Section("The model in full", [Note(f"The model is in model.gfm. No formula is written: {objection}")])
    if (found := model.formula) is None:
        return None
    sentences = [
        f"The score is {found.reckoning.score}. To compute it, multiply each weight by the quantity under "
        "'definition', and add the products to the intercept."
    ]
    if found.units is None:
        sentences.append(
            "Normalising a value takes the sample's other features too, as described in Methods. Train with --panel "
            "for a model that needs only the features listed here."
        )
    else:
        is_pooled = bool(model.fit.coding.cohorts) and not model.fit.assay.is_heritable
        scale = "a log2 value at the level of the training means" if is_pooled else "in the training units"
        sentences.append(
            f"'value' is the feature's measurement, {scale}. The formula is for samples that pass the row 'check' of "
            "model.tsv. For any other, use genoframe predict."
        )
    if found.outliers:
        sentences.append(
            "The probability of a sample that is far from all training samples is shrunk toward the threshold. "
            "model.tsv has the rows from which 'outlying' is computed."
        )
    caption = "The numbers are rounded here. model.tsv has them in full, with the rule for missing values."
    shown = found.table.filter(pc.is_in(found.table["role"], pa.array(SHOWN_ROLES)))
    shown = shown.select(range(shown.column_names.index("training_variance")))
    return Section(
        "The model in full",
        [
            Note(" ".join(sentences)),
            Table("model", "", shown, caption, written=False, whole=len(found.weights) <= 60),
            File("model.tsv", "the formula", table_text(found.table)),
        ],
    )


def _missing_shares(study: Study) -> Array:
    """Each sample's share of missing measurements, from a subset of the features if the matrix is huge."""
    view = study.view()
    shares, some = np.zeros(len(study.y)), view.take(columns=slice(None, None, 1 + view.size // 100_000_000))
    for rows, _, values in some.blocks():
        shares[rows] += np.count_nonzero(is_missing(values), axis=1) / some.shape[1]
    return shares


def samples(analysis: Analysis | None = None, evaluation: Evaluation | None = None) -> Section | None:
    """Who was left out, and who was used."""
    if (run := analysis or evaluation) is None:
        return None
    study, outcome = run.study, run.study.outcome
    kept = {"Analysed": len(study.y)} | {f"Analysed: {name}": count for name, count in outcome.counts(study.y).items()}
    if evaluation:
        tested = {evaluation.study.sample_ids[row] for one in evaluation.rounds for row in one.rows}
        kept |= {
            "Held out in validation": len(tested),
            "Held out, with no prediction (no-call)": len(np.unique(evaluation.refused)),
        }
    strata, names = outcome.strata(study.y), getattr(outcome, "named_classes", outcome.stratum_names)
    subsets = study.roles.cohorts or {name: np.flatnonzero(strata == code) for code, name in enumerate(names)}
    first = [*outcome.columns, *(study.roles.covariates.column_names if study.roles.covariates else ())]
    # The column that defines the subsets would only repeat them.
    shown = study.samples
    if "cohort" in study.role_columns:
        shown = shown.drop_columns(study.role_columns["cohort"])
    elif outcome.labels:
        shown = shown.drop_columns(outcome.name)
    items: list[Output] = [
        flow(len(study.y) + sum(study.left_out.values()), study.left_out, kept),
        characteristics(shown, subsets, first, _missing_shares(study)),
    ]
    return Section("The samples", items)


def cohorts(evaluation: Evaluation | None = None, analysis: Analysis | None = None) -> Section | None:
    """Each cohort's scores, and the forest plot."""
    if (run := analysis or evaluation) is None or len(run.study.roles.cohorts) < 2:
        return None
    items: list[Output] = []
    if evaluation:
        caption = (
            "Held-out samples are predicted as genoframe predict would predict them, and a no-call counts as chance. "
            "Adapted scores are those after adapting the model to the cohort's samples, without using their outcomes."
        )
        items.append(Table("cohorts", "", cohorts_table(evaluation.cohorts, run.study.outcome.metrics), caption))
    if analysis and analysis.effects:
        items.append(plots.forest(analysis.effects))
    return Section("Does it hold in each cohort?", items)


def features(model: Model, analysis: Analysis | None = None) -> Section:
    """The signature and the decision rule."""
    table = analysis.signature if analysis else model.signature
    captions = {
        "weight": f"A positive weight points to {model.outcome.higher_means}.",
        "share": "'Share' is the feature's part of the model's total weight.",
        "chosen_in_folds": "'Chosen in folds' is the fraction of validation folds that also selected the feature.",
        "stand_ins": (
            "'Stand ins' are correlated proxies: the features outside the signature that are most correlated with it "
            "(r in brackets), and might serve as well."
        ),
    }
    caption = " ".join(text for column, text in captions.items() if column in table.column_names)
    items: list[Output] = [Note(model.rule.text)] if model.rule else []
    if analysis is None:
        items += [output for output in model.outputs() if isinstance(output, Note)]
    elif verdict(analysis.evaluation, "").status in ("nothing", "covariates only", "confounded"):
        text = "The validation showed no clear signal in the features themselves, so they are not findings."
        items.append(Note(text, warning=True))
    assay = model.fit.assay
    items.append(Table("signature", assay.counted(len(table)), readable_signature(table), caption, written=False))
    items += returned_outputs(assay, "outputs", assay.outputs(model.features, model.weights))
    if analysis and analysis.has_short_signature:
        items.append(plots.heat_map(analysis))
    return Section("Which features does the model use?" if analysis else repr(model), items)


def luck(evaluation: Evaluation) -> Section:
    """How stable the list of features is, and how random features and shuffled outcomes do."""
    items: list[Output] = []
    metric, stability = evaluation.headline, evaluation.stability
    if (index := evaluation.list_stability) is not None:
        text = (
            f"Each of the {len(evaluation.results)} folds selected its own list, of {stability.mean_size:.0f} features "
            f"on average. Nogueira's stability index, which is 1 for identical lists and 0 for random ones, is "
            f"{index:z.2f}: {stability_word(index)}."
        )
        chosen = np.flatnonzero(stability.frequencies)
        shares = {
            "feature_id": evaluation.study.features["feature_id"].take(chosen),
            "share": stability.frequencies[chosen],
        }
        listed = File("chosen-features.tsv", "the share of folds that chose each feature", table_text(pa.table(shares)))
        items += [Note(text), plots.stability(evaluation), listed]
    if len(evaluation.random_sets):
        caption = (
            f"The scores of {len(evaluation.random_sets)} random feature sets of the signature's size, on the "
            "splits of the first repeat."
        )
        own = evaluation.first_repeat
        items.append(plots.against_null("random-sets", "Random features", caption, metric, evaluation.random_sets, own))
    if test := evaluation.permutation:
        caption = (
            f"The scores of the whole pipeline on {len(test.shuffled):,} permutations of the outcome: "
            f"p = {test.p_value:.2g}."
        )
        shown = replace(metric, title=test.statistic)
        items.append(
            plots.against_null("permutations", "Permutation test", caption, shown, test.shuffled, test.observed)
        )
    return Section("Could it be luck?", items)


def candidates(analysis: Analysis) -> Section | None:
    """The predictions for samples that have no outcome."""
    tested = (
        "These individuals' own records are part of the fit. breeding-values.tsv also has the candidates, and any "
        "ungenotyped relatives."
    )
    items: list[Output] = []
    if (table := analysis.breeding_values) is not None:
        # A sire may be known only by its progeny's records.
        is_studied = pc.is_in(table["sample_id"], pa.array(analysis.study.sample_ids))
        table = table.filter(pc.or_(pc.greater(table["records"], 0), is_studied))
        items.append(Table("breeding-values", "Breeding values of those with records", table, tested, written=False))
    if analysis.candidates is None:
        return Section("Breeding values", items) if items else None
    caption = "The final model's predictions for the samples that have no outcome."
    if "genetic_value" in analysis.candidates.column_names:
        caption += " They are ranked by genetic value: the prediction with the covariates at their training averages."
    return Section("Candidates", [Table("candidates", "", analysis.candidates, caption, written=False), *items])


def details(model: Model, analysis: Analysis | None = None) -> Section:
    """The components' own tables and figures, and the files that a run writes for them."""
    outputs, left_out = (analysis.outputs, (Note,)) if analysis else (model.outputs(), (Note, File))
    return Section("Details from the methods", [output for output in outputs if not isinstance(output, left_out)])


def checks(analysis: Analysis | None = None, evaluation: Evaluation | None = None) -> Section | None:
    """The size of the study, the checks that it passed, and the notes."""
    if (run := analysis or evaluation) is None:
        return None
    study, batch = run.study, run.study.roles.batch
    size = f"The study has {study.size} and {study.assay.counted(len(study.features))}."
    passed = [] if study.repeated_ids else ["No repeated samples were found."]
    if study.batch_check and not study.batch_check.is_clear and not study.batch_check.is_held_out:
        passed.append(f"The outcome is not clearly associated with the batch (p = {study.batch_check.p_value:.2g}).")
    if tested := [one.name for one in study.confounders if one.has_levels and one is not study.batch_check]:
        passed.append(f"These unused columns were tested as confounders: {listing(tested, 20)}.")
    elif not study.batch_check:
        passed.append("No batch column was found or named (--batch), so batches could not be checked.")
    decisions = rows_of(study.origin.decisions)
    said = [note for note in run.notes if any(one.says(note.text) for one in study.origin.decisions)]
    items: list[Output] = [Note(" ".join([size, *passed]))]
    items += [note for note in run.notes if not (note.warning or note in said)]
    if decisions:
        rows = [{name.capitalize(): text for name, text in row.items()} for row in decisions]
        items.append(Table("decisions", "What the run decided by itself", pa.Table.from_pylist(rows), written=False))
    if batch is not None and study.outcome.stratum_names and len(names := np.unique(batch).tolist()) <= MOST_ROWS:
        counts = [study.outcome.counts(study.y[batch == name]) for name in names]
        columns = {"Batch": names} | {f"{label} ": [row[label] for row in counts] for label in counts[0]}
        items.append(Table("batches", "Classes by batch", pa.table(columns), written=False))
    return Section("The data and the checks", items)
