"""What a report says, section by section, as notes, tables and figures."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from ..base.errors import counted
from ..base.outputs import File, Note, Output, Section, Table
from ..stats.metrics import TITLES
from ..validation.baselines import NO_INFORMATION
from . import plots
from .verdict import stability_word, verdict

if TYPE_CHECKING:
    from ..model.fitted import FittedModel
    from ..study.study import Study
    from ..validation.comparison import ComparisonRecord
    from ..validation.evaluation import EvaluationRecord
    from .analysis import AnalysisRecord


def metrics_table(evaluation: EvaluationRecord) -> pa.Table:
    """The model beside the baselines, as text."""
    names = list(evaluation.metrics)
    columns = {"Metric": [TITLES[name] for name in names], "Model (95% interval)": [*map(evaluation.describe, names)]}
    for title, baseline in evaluation.baselines.items():
        columns[title.capitalize()] = [
            f"{baseline.metrics[name]:{'.3g' if name == 'rmse' else 'z.2f'}}" if name in baseline.metrics else ""
            for name in names
        ]
    return pa.table(columns)


def comparison_table(comparison: ComparisonRecord) -> pa.Table:
    """The comparison as text."""
    metric, records = comparison.best.headline, []
    second = "auc" if comparison.best.classes else "rmse"
    for row in comparison.table.to_pylist():
        gap = "{difference:z.2f} ({difference_low:z.2f} to {difference_high:z.2f})".format(**row)
        records.append(
            {
                "Recipe": row["recipe"],
                TITLES[metric]: comparison.rows[row["recipe"]].describe(metric),
                "Less the winner": "" if row["recipe"] == comparison.winner else gap,
                **{
                    title: "" if row.get(key) is None else format(row[key], form)
                    for key, title, form in (
                        (second, TITLES[second], ".2f" if second == "auc" else ".3g"),
                        ("genes", "Features", ",.0f"),
                        ("stability", "Stability", "z.2f"),
                        ("seconds", "Seconds", ".2f"),
                    )
                },
            }
        )
    return pa.Table.from_pylist(records)


def _accuracy(evaluation: EvaluationRecord) -> Section:
    positive = f" The positive class is {evaluation.positive}." if evaluation.positive else ""
    caption = f"By {evaluation.design.description}.{positive} '{NO_INFORMATION.capitalize()}' always gives one answer."
    items: list[Output] = [Table("metrics", "", metrics_table(evaluation), caption)]
    if evaluation.classes:
        items += [plots.roc(evaluation)] if "auc" in evaluation.metrics else []
        items += [plots.confusion(evaluation), plots.calibration(evaluation)]
    else:
        items.append(plots.observed_against_predicted(evaluation))
    if len(evaluation.always_wrong):
        caption = "Check their labels and quality. Dropping them because they are wrong would flatter the estimate."
        items.append(Table("always-wrong", "Samples that are always called wrongly", evaluation.always_wrong, caption))
    return Section("How well does it predict?", items)


def _luck(evaluation: EvaluationRecord) -> Section:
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
        own = evaluation.first_repeat.get(metric, 0.0)
        items.append(plots.against_null("random-sets", "Random features", caption, metric, evaluation.random_sets, own))
    if test := evaluation.permutation:
        caption = f"The whole pipeline on {len(test.shuffled):,} shuffled outcomes: p = {test.p_value:.2g}."
        items.append(
            plots.against_null("permutations", "Permutation test", caption, test.metric, test.shuffled, test.observed)
        )
    return Section("Could it be luck?", items)


def _checks(study: Study, notes: list[Note]) -> Section:
    size = f"{study.size} and {counted(len(study.columns), 'feature')}."
    passed = [] if study.repeated_ids else ["No repeated samples were found."]
    if study.confounding is None:
        passed.append("No batch column was named (--batch), so confounding could not be checked.")
    elif not study.is_confounded:
        passed.append(f"The outcome is not clearly tied to the batch (p = {study.confounding[1]:.2g}).")
    items: list[Output] = [Note(" ".join([size, *passed])), *(note for note in notes if not note.warning)]
    if study.batch is not None and study.outcome.classes and study.batch.max() < 30:
        columns = {"Batch": pa.array(study.batch_names)}
        for code, label in enumerate(study.outcome.classes):
            columns[f"{label} "] = pa.array(np.bincount(study.batch[study.y == code], minlength=len(study.batch_names)))
        items.append(Table("batches", "Classes by batch", pa.table(columns)))
    return Section("The data and the checks", items)


def evaluation_sections(evaluation: EvaluationRecord) -> list[Section]:
    return [_accuracy(evaluation), _luck(evaluation)]


def readable_signature(table: pa.Table) -> pa.Table:
    """With the weights of several classes, most of them 0, as one column of text."""
    names = [name for name in table.column_names if name.startswith("weight_")]
    if not names:
        return table
    texts = [
        ", ".join(
            f"{name.removeprefix('weight_')} {row[name]:+.2g}"
            for name in sorted(names, key=lambda n: -abs(row[n]))[:2]
            if row[name]
        )
        for row in table.select(names).to_pylist()
    ]
    return table.drop_columns(names).add_column(table.column_names.index(names[0]), "largest_weights", pa.array(texts))


def _signature(model: FittedModel, table: pa.Table) -> list[Output]:
    captions = {
        "weight": f"A positive weight points to {model.positive or 'a higher value'}.",
        "share": "Share is the part of the model's whole weight.",
        "chosen_in_folds": "Chosen in folds is the part of the validation folds that also used the feature.",
        "stand_ins": "Stand-ins are the other features most correlated with it, which might serve as well.",
    }
    caption = " ".join(text for column, text in captions.items() if column in table.column_names)
    genome = plots.along_genome(model) if model.kind == "genotypes" else None
    return [
        Table("signature", counted(len(table), "feature"), readable_signature(table), caption),
        *([genome] if genome else []),
    ]


def _details(outputs: list[Output]) -> Section:
    return Section("From the methods used", [output for output in outputs if not isinstance(output, Note)])


def model_sections(model: FittedModel) -> list[Section]:
    outputs: list[Output] = [output for output in model.outputs() if not isinstance(output, File)]
    notes = [output for output in outputs if isinstance(output, Note)]
    return [Section(repr(model), [*notes, *_signature(model, model.signature)]), _details(outputs)]


def analysis_sections(analysis: AnalysisRecord) -> list[Section]:
    evaluation, signature = analysis.evaluation, _signature(analysis.model, analysis.signature)
    if verdict(evaluation, "").status in ("nothing", "covariates only"):
        signature.insert(0, Note("They showed no clear signal, so these features are not findings.", warning=True))
    if analysis.has_short_signature:
        signature.append(plots.heat_map(analysis))
    sections = [Section("What does the model rest on?", signature)]
    if evaluation:
        sections = [_accuracy(evaluation), *sections, _luck(evaluation)]
    if analysis.candidates is not None:
        caption = "Samples with no outcome, predicted with any covariates at their training average."
        sections.append(Section("Candidates", [Table("candidates", "", analysis.candidates, caption)]))
    return [*sections, _details(analysis.outputs), _checks(analysis.study, analysis.notes)]


def comparison_sections(comparison: ComparisonRecord) -> list[Section]:
    best, names = comparison.best, comparison.fold_winners
    wins = ", ".join(f"{name} in {names.count(name)}" for name in comparison.evaluations if name in names)
    caption = (
        f"By {best.design.description}, with the same splits for all. Brackets hold 95% intervals. Features and "
        f"seconds are those of one fit; stability is Nogueira's index. Inner folds picked {wins} of {len(names)} folds."
    )
    items: list[Output] = [Table("comparison", "", comparison_table(comparison), caption), plots.comparison(comparison)]
    accuracy = Section(f"How well does {best.name} predict?", _accuracy(best).items)
    return [Section("The recipes side by side", items), accuracy, _luck(best), _checks(best.study, best.notes)]
