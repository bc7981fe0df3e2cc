"""The built-in sections of a report, as notes, tables and figures."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import Array, is_missing
from ..base.boundary import returned_outputs
from ..base.errors import listing
from ..base.outputs import Figure, File, Note, Output, Section, Table
from ..base.writing import table_text
from ..display.page import MOST_ROWS
from ..model.model import Model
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
from .opening import NO_FINDING, remarks
from .signature_view import shown_signature, signature_size
from .tables import (
    cohorts_table,
    comparison_table,
    gain_table,
    metrics_table,
    selection_table,
    without_environments,
)
from .verdict import stability_word, verdict

FIGURES_IN_A_ROW = 3
MOST_VALUES_SCANNED = 100_000_000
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
    positive = f" The positive class is {evaluation.positive}." if evaluation.positive else ""
    caption = (
        f"Estimated by {evaluation.design.description}.{positive} '{NO_INFORMATION.capitalize()}' is a baseline that "
        "gives every sample the same prediction."
    )
    items: list[Output] = [Table("metrics", "", metrics_table(evaluation), caption, written=False)]
    items += _outcome_outputs(evaluation)[0]
    return Section(f"How well does {evaluation.name if comparison else 'it'} predict?", items)


def _outcome_outputs(evaluation: Evaluation) -> tuple[list[Output], list[Output]]:
    """What the outcome shows of the predictions: up to one row of figures, and then the rest."""
    outputs = [output for output in evaluation.outputs if not (evaluation.gain and _is_added(output))]
    figures = [index for index, output in enumerate(outputs) if isinstance(output, Figure)]
    end = figures[FIGURES_IN_A_ROW] if len(figures) > FIGURES_IN_A_ROW else len(outputs)
    return outputs[:end], outputs[end:]


def utility(evaluation: Evaluation) -> Section:
    """The outcome's further figures and tables, such as the decision curve, and the samples that are always wrong."""
    items = _outcome_outputs(evaluation)[1]
    if len(wrong := evaluation.always_wrong):
        title = "Samples that are always misclassified"
        caption = "Check their labels and quality. Dropping them for being misclassified would inflate the estimate."
        items.append(Table("always-wrong", title, wrong, caption, written=len(wrong) > MOST_ROWS))
    return Section("What does a prediction mean, and where does it err?", items, folded=True)


def selection(evaluation: Evaluation) -> Section | None:
    """Predictive ability, accuracy, bias, dispersion and overlap, and r within families."""
    table = selection_table(evaluation)
    return table and Section(
        "How well does it rank candidates?", [Table("selection", "", table, written=False, whole=True)]
    )


def _is_added(output: Output) -> bool:
    """Whether an output belongs in the section on what the features add to the covariates."""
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
        "The held-out score of shorter signatures, from their features alone and with any references counted. To "
        "train one, give its size as --max-genes. The best of these scores is slightly optimistic."
    )
    scores = File("panel-sizes.tsv", "each size's score, with its 95% limits", table_text(table))
    items: list[Output] = [Note(caption), plots.sizes(table, evaluation.headline), scores]
    return Section("Would fewer features do?", items, folded=True)


def formula(model: Model, analysis: Analysis | None = None) -> Section | None:
    """The intercept, the weights and the thresholds."""
    if analysis and (name := analysis.sole_weights_file):
        note = Note(f"The model is in model.gfm, and its weights are in {name}.")
        return Section("The model in full", [note], folded=True)
    if objection := model.why_no_formula:
        note = Note(f"The model is in model.gfm. No formula is written: {objection}")
        return Section("The model in full", [note], folded=True)
    if (found := model.formula) is None:
        return None
    sentences = [
        f"The score is {found.reckoning.score}. To compute it, multiply each weight in model.tsv by the quantity under "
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
    file = File("model.tsv", "the formula, with the rule for missing values", table_text(found.table))
    return Section("The model in full", [Note(" ".join(sentences)), file], folded=True)


def _missing_shares(study: Study) -> Array:
    """Each sample's share of missing measurements, from a subset of the features if the matrix is huge."""
    view = study.view()
    step = 1 + view.size // MOST_VALUES_SCANNED
    some = view.take(columns=slice(None, None, step))
    shares = np.zeros(len(study.y))
    for rows, _, values in some.blocks():
        shares[rows] += np.count_nonzero(is_missing(values), axis=1) / some.shape[1]
    return shares


def samples(analysis: Analysis | None = None, evaluation: Evaluation | None = None) -> Section | None:
    """Who was left out, and who was used."""
    if (run := analysis or evaluation) is None:
        return None
    study, outcome = run.study, run.study.outcome
    if study.is_of_breeding and not any(study.left_out.values()):
        return None
    kept = {"Analysed": len(study.y)} | {f"Analysed: {name}": count for name, count in outcome.counts(study.y).items()}
    if evaluation:
        tested = {evaluation.study.sample_ids[row] for one in evaluation.rounds for row in one.rows}
        kept |= {
            "Held out in validation": len(tested),
            "Held out, with no prediction (no-call)": len(np.unique(evaluation.refused)),
        }
    items: list[Output] = [flow(len(study.y) + sum(study.left_out.values()), study.left_out, kept)]
    if not study.is_of_breeding:
        items += _characteristics(study)
    return Section("The samples", items, folded=True)


def _characteristics(study: Study) -> list[Table]:
    """The table of the samples' characteristics, by cohort or else by class."""
    outcome = study.outcome
    strata, names = outcome.strata(study.y), getattr(outcome, "named_classes", outcome.stratum_names)
    subsets = study.roles.cohorts or {name: np.flatnonzero(strata == code) for code, name in enumerate(names)}
    first = [*outcome.columns, *(study.roles.covariates.column_names if study.roles.covariates else ())]
    # The column that defines the subsets would only repeat them.
    shown = study.samples
    if "cohort" in study.role_columns:
        shown = shown.drop_columns(study.role_columns["cohort"])
    elif outcome.labels:
        shown = shown.drop_columns(outcome.name)
    return characteristics(shown, subsets, first, _missing_shares(study))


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
    """The signature. A model that stands alone, as in a notebook, also shows its decision rule and its notes."""
    items: list[Output] = []
    if analysis is None:
        table = shown_signature(model, model.signature)
        title = repr(model)
        folded = False
        if model.rule:
            items.append(Note(model.rule.text))
        items += [output for output in model.outputs() if isinstance(output, Note)]
    else:
        table = shown_signature(model, analysis.signature, analysis.evaluation)
        is_finding = verdict(analysis.evaluation, "").status not in NO_FINDING
        folded = not (is_finding and analysis.has_short_signature)
        plural = model.fit.assay.plural
        title = (
            f"Which {plural} does the model use?" if analysis.has_short_signature else f"The weights of the {plural}"
        )
        if not is_finding:
            text = "The validation showed no clear signal in the features themselves, so they are not findings."
            items.append(Note(text, warning=True))
    captions = {
        "weight": f"A positive weight points to {model.outcome.higher_means}.",
        "share": "'Share' is its part of the model's total weight.",
        "chosen_in_folds": "'Chosen in folds' is the fraction of validation folds that also selected it.",
        "stand_ins": (
            "'Stand ins' are correlated proxies: the features outside the signature that are most correlated with it "
            "(r in brackets), and might serve as well."
        ),
    }
    sentences = [text for column, text in captions.items() if column in table.column_names]
    if len(table) < len(model.signature):
        sentences.insert(0, "A gene's weight and share are the sums over its probes, which the file lists one by one.")
    if analysis and (name := analysis.sole_weights_file):
        table = table[:MOST_ROWS]
        sentences.append(f"These are the largest; {name} has all the weights.")
    items.append(Table("signature", signature_size(model), table, " ".join(sentences), written=False))
    assay = model.fit.assay
    items += returned_outputs(assay, "outputs", assay.outputs(model.features, model.weights))
    if analysis and analysis.has_short_signature:
        items.append(plots.heat_map(analysis))
    return Section(title, items, folded)


def luck(evaluation: Evaluation, analysis: Analysis | None = None) -> Section:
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
        items += [Note(text), listed]
        if analysis is None:
            # A signature has this as a column.
            items.append(plots.stability(evaluation))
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
    return Section("Could it be luck?", items, folded=True)


def candidates(analysis: Analysis) -> Section | None:
    """The predictions for samples that have no outcome, and the breeding values of the others."""
    items: list[Output] = []
    # Untested crosses stand with the combining abilities.
    is_of_hybrids = bool(analysis.settings.parents)
    if (table := analysis.candidates) is not None and not is_of_hybrids:
        caption = "The final model's predictions for those that have no outcome."
        if "genetic_value" in table.column_names:
            caption += " They are ranked by genetic value: the prediction with the covariates at their averages."
        items.append(Table("candidates", "", without_environments(table), caption, written=False))
    if (table := analysis.breeding_values) is not None:
        # A sire may be known only by its progeny's records.
        is_studied = pc.is_in(table["sample_id"], pa.array(analysis.study.sample_ids))
        table = without_environments(table.filter(pc.or_(pc.greater(table["records"], 0), is_studied)))
        title = "Breeding values of those with records" if items else ""
        caption = "These individuals' own records are part of the fit. The file has everyone, and every column."
        items.append(Table("breeding-values", title, table, caption, written=False))
    if not items:
        return None
    if is_of_hybrids:
        return Section("The values of all crosses", items, folded=True)
    if analysis.study.is_of_breeding:
        return Section("Breeding values" if analysis.candidates is None else "Candidates", items)
    return Section("Genetic values" if analysis.candidates is None else "Samples with no outcome", items, folded=True)


def details(model: Model, analysis: Analysis | None = None) -> Section:
    """The components' own tables and figures, and the files that a run writes for them."""
    if analysis:
        items: list[Output] = [output for output in analysis.outputs if not isinstance(output, Note)]
    else:
        items = [output for output in model.outputs() if not isinstance(output, Note | File)]
    # A table that the terminal prints is what the method was run for.
    has_findings = any(isinstance(item, Table) and item.printed for item in items)
    return Section("Details from the methods", items, folded=not has_findings)


def checks(analysis: Analysis | None = None, evaluation: Evaluation | None = None) -> Section | None:
    """The checks that the study passed, and the notes."""
    if (run := analysis or evaluation) is None:
        return None
    study, batch = run.study, run.study.roles.batch
    passed = [] if study.repeated_ids else ["No repeated samples were found."]
    if study.batch_check and not study.batch_check.is_clear and not study.batch_check.is_held_out:
        passed.append(f"The outcome is not clearly associated with the batch (p = {study.batch_check.p_value:.2g}).")
    if tested := [one.name for one in study.confounders if one.has_levels and one is not study.batch_check]:
        passed.append(f"These unused columns were tested as confounders: {listing(tested, 20)}.")
    elif not study.batch_check:
        passed.append("No batch column was found or named (--batch), so batches could not be checked.")
    items: list[Output] = [Note(" ".join(passed))] if passed else []
    items += remarks(run.notes, study.origin.decisions)
    if batch is not None and study.outcome.stratum_names and len(names := np.unique(batch).tolist()) <= MOST_ROWS:
        counts = [study.outcome.counts(study.y[batch == name]) for name in names]
        columns = {"Batch": names} | {f"{label} ": [row[label] for row in counts] for label in counts[0]}
        items.append(Table("batches", "Classes by batch", pa.table(columns), written=False))
    return Section("Checks and notes", items, folded=True)
