"""The screen on which a run ends: its verdict, a few figures, the top of what was asked for, and the file to open."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..base.errors import counted, listing
from ..base.outputs import Note, Table
from ..display.page import Verdict
from ..report.analysis import Analysis
from ..report.assays import assays_conclusion, assays_table
from ..report.comparison import Comparison
from ..report.contrasts import contrast_sentences, subgroup_sentence
from ..report.external import Validation, sides_table
from ..report.opening import NO_FINDING
from ..report.signature_view import shown_signature, signature_size
from ..report.tables import cohorts_table, comparison_table
from ..report.trait_map import TraitMap
from ..report.verdict import comparison_verdict, verdict
from ..validation.evaluation import Evaluation
from .console import out, show_arrow, show_decisions, show_json, show_notes, show_table

TOP_ROWS = 5
FEW_METRICS = 3
MOST_IDS = 3
MOST_COLUMNS = 6
SELECTED_BY = ("sample_id", "prediction", "probability", "genetic_value", "index", "breeding_value", "reliability")
LOCUS_COLUMNS = ("locus", "chromosome", "lead", "position", "cm", "probability", "allele", "effect", "joint_p_value")


def _say(text: str) -> None:
    """A paragraph, which a terminal breaks between words and a pipe gets as one line."""
    out.print(text, soft_wrap=not out.is_terminal)


def _show_verdict(conclusion: Verdict) -> None:
    out.print(f"\n{conclusion.headline}", style="bold green" if conclusion.status == "signal" else "bold yellow")
    _say(" ".join(conclusion.sentences))


def _show_top(title: str, table: pa.Table, n_rows: int = TOP_ROWS) -> None:
    first = f", the first {n_rows}" if len(table) > n_rows else ""
    show_arrow(f"{title}{first}", table.slice(0, n_rows))


def _show_printed(outputs: Iterable[object]) -> bool:
    """Show the tables that a method asks to have printed, such as its blocks. Returns whether there were any."""
    tables = [output for output in outputs if isinstance(output, Table) and output.printed]
    for output in tables:
        _show_top(output.title, output.table.select(output.printed), 2 * TOP_ROWS)
    return bool(tables)


def _show_files(files: list[Path]) -> None:
    model = "".join(f" The model is {path}." for path in files if path.name == "model.gfm")
    out.print(f"\nOpen {files[0]} for the details and the other files.{model}")


def _begin(
    run: Analysis | Comparison | Validation | TraitMap, notes: list[Note], files: list[Path], as_json: bool
) -> None:
    """Say what is left of the decisions and the notes. With `as_json`, print the summary, which is then all."""
    show_decisions(run.plan.origin.decisions, [note.text for note in notes if not note.warning])
    show_notes(notes)
    if as_json:
        folder = files[0].parent
        show_json(run.summary() | {"files": [path.relative_to(folder).as_posix() for path in files]})


def _show_contrasts(run: Analysis | Validation) -> None:
    for found in run.subgroups.values():
        _say(f"\n{subgroup_sentence(found)}")
    if run.against:
        out.print(f"\nAgainst {run.against.rival.model.pipeline.name}", style="bold")
        _say(" ".join([*contrast_sentences(run.against, run.study.outcome), run.against.rival.model.how_scored]))


def _main_metrics(evaluation: Evaluation, asked_for: Iterable[str]) -> Sequence[str]:
    """The first few of the outcome's metrics or, for breeders, their own measures; and those that the user named."""
    names = list(evaluation.usual)[:FEW_METRICS]
    if evaluation.study.is_of_breeding and evaluation.further:
        names = [names[0], *(name for name in evaluation.further if name.startswith(f"{names[0]}_")), "accuracy"]
    return [name for name in dict.fromkeys([*names, *asked_for]) if name in evaluation.metrics]


def _show_scores(analysis: Analysis, evaluation: Evaluation) -> None:
    positive = f"; positive class: {evaluation.positive}" if evaluation.positive else ""
    names = _main_metrics(evaluation, analysis.settings.metrics)
    rows = [(evaluation.definitions[name].title, evaluation.describe(name)) for name in names]
    show_table(f"By {evaluation.design.description}{positive}", ["", ""], rows)
    if len(evaluation.cohorts) > 1:
        show_arrow("By cohort", cohorts_table(evaluation.cohorts, analysis.study.outcome.metrics[:1]))
    if evaluation.assays:
        show_arrow("By assay", assays_table(evaluation, analysis.model))
        _say(assays_conclusion(evaluation))


def _for_selection(table: pa.Table) -> pa.Table:
    """The columns of a ranking that a breeder selects by, as many as fit a screen."""
    return table.select([name for name in table.column_names if name.startswith(SELECTED_BY)][:MOST_COLUMNS])


def _show_findings(analysis: Analysis) -> None:
    """The top of what the user came for: blocks, the best individuals, or the features of a short signature."""
    if _show_printed(analysis.outputs):
        return
    candidates = analysis.candidates
    if analysis.study.is_of_breeding and candidates is not None:
        title = "Untested crosses" if analysis.settings.parents else "Candidates"
        _show_top(f"{title}: {len(candidates):,}", _for_selection(candidates))
    elif analysis.has_short_signature:
        table = shown_signature(analysis.model, analysis.signature, analysis.evaluation)
        wide = [name for name in ("stand_ins", "other_allele") if name in table.column_names]
        _show_top(f"Signature: {signature_size(analysis.model)}", table.drop_columns(wide))
    elif analysis.study.is_of_breeding and (values := analysis.breeding_values) is not None:
        _show_top(f"Breeding values of {counted(len(values), 'individual')}", _for_selection(values))
    if candidates is not None and not analysis.study.is_of_breeding:
        out.print(f"\ncandidates.tsv has the predictions for {counted(len(candidates), 'sample')} with no outcome.")


def show_analysis(analysis: Analysis, files: list[Path], as_json: bool) -> None:
    _begin(analysis, analysis.notes, files, as_json)
    if as_json:
        return
    conclusion = verdict(analysis.evaluation, analysis.study.outcome.title)
    _show_verdict(conclusion)
    if analysis.evaluation and analysis.evaluation.metrics:
        _show_scores(analysis, analysis.evaluation)
    _show_contrasts(analysis)
    if conclusion.status not in NO_FINDING:
        _show_findings(analysis)
    _show_files(files)


def show_comparison(comparison: Comparison, files: list[Path], as_json: bool) -> None:
    _begin(comparison, comparison.best.notes, files, as_json)
    if as_json:
        return
    _show_verdict(comparison_verdict(comparison.evaluations, comparison.nested))
    # The recipe, its score, and its difference from the winner.
    show_arrow(f"By {comparison.best.design.description}", comparison_table(comparison).select(range(3)))
    _show_files(files)


def show_validation(check: Validation, files: list[Path], as_json: bool) -> None:
    _begin(check, check.notes, files, as_json)
    if as_json:
        return
    _show_verdict(check.verdict)
    positive = f"; positive class: {check.outcome.positive}" if check.outcome.positive else ""
    asked_for = [check.definitions[name].title for name in check.settings.metrics]
    table = sides_table(check)
    rows = [row for row, title in enumerate(table["Metric"].to_pylist()) if row < FEW_METRICS or title in asked_for]
    show_arrow(f"On the new samples{positive}", table.take(pa.array(rows, pa.int64())))
    if len(check.cohorts) > 1:
        show_arrow("By cohort", cohorts_table(check.cohorts, [check.headline]))
    _show_contrasts(check)
    if lost := check.lost_features.to_pylist():
        names = dict.fromkeys(map(_probe_name, lost))
        _say(f"\nThese lost their effect, or were not measured: {listing(names, 6)}.")
    _show_files(files)


def _probe_name(feature: dict[str, Any]) -> str:
    """A feature's symbol with its id, since the gene's other probes may have kept their effect."""
    name, symbol = str(feature["feature_id"]), feature.get("symbol")
    return f"{symbol} ({name})" if symbol and symbol != name else name


def show_map(trait_map: TraitMap, files: list[Path], as_json: bool) -> None:
    _begin(trait_map, trait_map.notes, files, as_json)
    if as_json:
        return
    _show_verdict(trait_map.verdict)
    # Weaker findings are shown only where there are no stronger ones.
    if loci := trait_map.tables.get("loci") or trait_map.tables.get("suggestive"):
        sets = [_first_ids(ids) for ids in loci["credible_set"].to_pylist()]
        table = loci.select([name for name in LOCUS_COLUMNS if name in loci.column_names])
        title = "Loci" if len(trait_map.loci) else "Suggestive loci"
        _show_top(title, table.append_column("credible_set", pa.array(sets)), 2 * TOP_ROWS)
    if not len(trait_map.loci):
        _show_printed(item for section in trait_map.sections() for item in section.items)
    _show_files(files)


def _first_ids(credible_set: str) -> str:
    """A credible set short enough for a screen, as in "rs1 rs2 and 7 more"."""
    ids = credible_set.split()
    if len(ids) <= MOST_IDS:
        return credible_set
    return f"{' '.join(ids[: MOST_IDS - 1])} and {len(ids) - MOST_IDS + 1} more"
