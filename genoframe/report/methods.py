"""The methods paragraph, the citations, and what is needed to repeat a run."""

from collections.abc import Mapping

import pyarrow as pa

from ..base.errors import counted, listing
from ..base.outputs import Note, Output, Section, Table
from ..base.registry import current_registry
from ..learn.pipeline import Pipeline
from ..model.provenance import components_of, versions
from ..outcomes.rules import DecisionRule
from ..study.settings import Settings
from ..study.study import Study
from ..validation.evaluation import EvaluationRecord

SCIKIT_LEARN = "Pedregosa F et al. (2011). Scikit-learn: machine learning in Python. JMLR 12:2825-2830."
NOGUEIRA = (
    "Nogueira S, Sechidis K, Brown G (2018). On the stability of feature selection algorithms. JMLR 18(174):1-54."
)


def spelled(value: object) -> str:
    """A step as its registered name, with the parameters that differ from its defaults."""
    if isinstance(value, Pipeline):
        return spelled(list(value.steps))
    if isinstance(value, list | tuple):
        return f"[{listing(map(spelled, value), 12)}]"
    if record := current_registry().record_of(value):
        defaults, parameters = type(value)().get_params(deep=False), value.get_params(deep=False)  # type: ignore[attr-defined]
        changed = [f"{key}={spelled(item)}" for key, item in parameters.items() if repr(item) != repr(defaults[key])]
        return f"{record.name}({', '.join(changed)})" if changed else record.name
    text = " ".join(str(getattr(value, "name", None) or getattr(value, "__name__", value)).split())
    return text if len(text) < 80 else type(value).__name__


def _in_a_sentence(summary: str) -> str:
    """Without its capital, unless the first word is an abbreviation."""
    return (summary[:1].lower() + summary[1:] if summary[1:2].islower() else summary).rstrip(".")


def _paragraph(
    study: Study,
    settings: Settings,
    evaluation: EvaluationRecord | None,
    rule: DecisionRule | None,
    subject: str,
    version: str,
) -> str:
    sentences = [
        f"The outcome '{study.outcome.name}' was predicted from {counted(len(study.features), 'feature')} "
        f"({study.kind}) in {study.size}, with genoframe {version} and {subject}."
    ]
    if settings.covariates:
        sentences.append(f"The covariates were {listing(settings.covariates, 50)}.")
    if settings.cohort:
        sentences.append(f"The samples came from the cohorts {listing(study.roles.cohorts, 50)}.")
    if settings.weight:
        sentences.append(f"Samples were weighted by '{settings.weight}', in fitting and in the metrics.")
    if rule:
        sentences.append(rule.text)
    if evaluation:
        sentences.append(
            f"Performance was estimated by {evaluation.design.description}. Every step, from normalisation to the "
            "choice of features and of tuning parameters, was fitted to the training samples of each split alone. "
            "Metrics were computed over the held-out predictions of a repeat and averaged over repeats. Their 95% "
            f"intervals come from a jackknife over {'samples' if study.roles.groups is None else 'groups of samples'}"
            + (", widened for the overlap of training sets." if len(evaluation.results) > 1 else ".")
        )
    if evaluation and evaluation.permutation:
        blocks = " and ".join(filter(None, (settings.cohort, settings.batch)))
        within = f" within each {blocks}" if blocks else ""
        sentences.append(
            f"The whole procedure was repeated on {settings.permutations:,} permutations of the outcome among "
            f"{'samples' if study.roles.groups is None else 'groups'}{within}."
        )
    return " ".join(sentences)


def methods_sections(
    pipelines: Mapping[str, Pipeline],
    study: Study,
    settings: Settings,
    evaluation: EvaluationRecord | None,
    command: str | None,
    rule: DecisionRule | None = None,
) -> list[Section]:
    steps = {name: pipeline.steps_for(study.outcome.problem) for name, pipeline in pipelines.items()}
    records, used = components_of(steps), versions(steps)
    if len(steps) == 1:
        parts = "; ".join(f"{record.name} ({_in_a_sentence(record.summary)})" for record in records)
        subject = f"{next(iter(steps))}{f', which consists of {parts}' if parts else ''}"
    else:
        subject = f"the recipes {listing(steps, 50)}, on the same splits"
    names = {pipeline.name for pipeline in pipelines.values()}
    recipes = [record for record in current_registry().components("recipe") if record.name in names]
    citations = [record.citation for record in recipes + records if record.citation] + [SCIKIT_LEARN]
    citations += [NOGUEIRA] if evaluation and evaluation.list_stability is not None else []
    facts = {"Command": command} if command else {}
    facts |= {f"Steps of {name}": spelled(flat)[1:-1] for name, flat in steps.items()}
    facts["Settings"] = ", ".join(
        f"{key}={value}" for key, value in settings.recorded().items() if value not in (None, [])
    )
    facts["Training data, SHA-256"] = study.checksum
    facts["Versions"] = ", ".join(f"{name} {number}" for name, number in used.items())
    references: list[Output] = [Note(citation) for citation in dict.fromkeys(citations)]
    return [
        Section("Methods", [Note(_paragraph(study, settings, evaluation, rule, subject, used["genoframe"]))]),
        Section("References", references),
        Section(
            "To repeat this run",
            [Table("repeat", "", pa.table({"": list(facts), " ": list(facts.values())}), written=False)],
        ),
    ]
