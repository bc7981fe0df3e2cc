"""The methods paragraph, the citations, and what is needed to repeat a run."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pyarrow as pa

from ..base.errors import counted, listing
from ..base.outputs import Note, Output, Section, Table
from ..base.protocols import Method, call, walk
from ..base.registry import current_registry
from ..learn.pipeline import Pipeline
from ..model.provenance import components_of, versions
from ..outcomes.rules import DecisionRule
from ..study.settings import Settings
from ..study.study import Study
from ..validation.evaluation import EvaluationRecord

SCIKIT_LEARN = "Pedregosa F et al. (2011). Scikit-learn: machine learning in Python. JMLR 12:2825-2830."
VICKERS = (
    "Vickers AJ, Elkin EB (2006). Decision curve analysis: a novel method for evaluating prediction models. "
    "Medical Decision Making 26:565-574."
)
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


def in_a_sentence(summary: str) -> str:
    """Without its capital, unless the first word is an abbreviation or a name."""
    is_name = summary.startswith(("Brier", "Harrell", "Uno", "Gaussian", "Cox", "Pearson"))
    return (summary[:1].lower() + summary[1:] if summary[1:2].islower() and not is_name else summary).rstrip(".")


class Methods(NamedTuple):
    """The parts of a methods paragraph, each a few sentences or none."""

    data: str
    preparation: str
    model: str
    rule: str
    validation: str
    citations: list[str]
    facts: dict[str, str]
    """What it takes to repeat the run."""


def _method(step: Any, features: pa.Table | None, is_last: bool) -> Method:
    """What a fitted step says that it did, or else what its registered components are."""
    if callable(own := getattr(step, "method", None)) and isinstance(found := call(own, features=features), Method):
        return found
    records = components_of(step)
    text = ", with ".join(f"{record.name} ({in_a_sentence(record.summary)})" for record in records) or spelled(step)
    is_sklearns = any(type(one).__module__.startswith("sklearn.") for one in walk(step))
    citations = (*(record.citation for record in records), SCIKIT_LEARN * is_sklearns)
    return Method(f"The model was {text}." if is_last else f"The next step was {text}.", citations)


def _validation(study: Study, settings: Settings, evaluation: EvaluationRecord | None) -> str:
    if evaluation is None:
        return "The model was not validated."
    units, measures = "samples" if study.roles.groups is None else "groups of samples", evaluation.definitions.values()
    sentences = [
        f"Performance was estimated by {evaluation.design.description}, with every step, from normalisation to the "
        "choice of features, tuning parameters and any threshold, repeated on the training samples of each split."
    ]
    if study.roles.groups is not None and not settings.new_environments:
        shared = f"had the same '{settings.group}' or " if settings.group else ""
        sentences.append(f"Samples that {shared}were found to be related or repeated were never split.")
    sentences.append(
        f"The measures were {listing((in_a_sentence(metric.title) for metric in measures), 20)}, computed over the "
        f"held-out predictions{' of each repeat and then averaged' * (len(evaluation.rounds) > 1)}. Their 95% "
        "intervals "
        "come from a jackknife over "
        f"{units}{', widened for the overlap of training sets' * (len(evaluation.results) > 1)}."
    )
    if study.outcome.positive:
        sentences.append("Clinical utility was assessed by decision curve analysis (Vickers and Elkin 2006).")
        sentences.append("The limits of the operating point's ratios and predictive values combine two rates' (MOVER).")
    if evaluation.gain:
        sentences.append("The model was compared with one of the covariates alone, on the same splits.")
    if evaluation.list_stability is not None:
        sentences.append("The stability of the list of features was measured by the index of Nogueira et al. (2018).")
    if evaluation.permutation:
        blocks = " and ".join(filter(None, (settings.cohort, settings.batch, settings.within, settings.forward)))
        sentences.append(
            f"The whole procedure was repeated on {settings.permutations:,} permutations of the outcome among "
            f"{units}{f' within each {blocks}' if blocks else ''}."
        )
    return " ".join(sentences)


def methods_of(
    study: Study,
    settings: Settings,
    evaluation: EvaluationRecord | None,
    pipelines: Mapping[str, Pipeline],
    rule: DecisionRule | None = None,
) -> Methods:
    """Of one fitted pipeline, or of the unfitted ones of a comparison."""
    steps = {name: pipeline.steps_for(study.outcome.problem) for name, pipeline in pipelines.items()}
    used, first = versions(steps), next(iter(pipelines.values()))
    measured = counted(len(study.features), "marker" if study.kind == "genotypes" else "feature")
    data = [
        f"We predicted '{study.outcome.title}' from {measured} in {study.size}, with genoframe {used['genoframe']}."
    ]
    if settings.cohort:
        data.append(f"The samples came from the cohorts {listing(study.roles.cohorts, 50)}.")
    if settings.covariates:
        data.append(f"The covariates were {listing(settings.covariates, 50)}; a missing one took its training mean.")
    if settings.weight:
        data.append(f"Samples were weighted by '{settings.weight}', in fitting and in the metrics.")
    if (trial := study.trial) and (trial.has_repeats or trial.environments is not None):
        places = "" if trial.environments is None else f" from {counted(len(set(trial.environments)), 'environment')}"
        data.append(
            f"There were {counted(len(trial), 'record')}{places}. An individual's observed value was the mean of its "
            "records, "
            "net of the fixed effects of any environments and covariates of the record, fitted with individuals as "
            "random."
        )
    if hasattr(first, "steps_"):
        found = [
            _method(step, study.features if index <= first.n_preparing else None, step is first.steps_[-1])
            for index, step in enumerate(first.steps_)
        ]
        if first.recalibration_:
            found.append(
                Method("Its probabilities were calibrated by logistic regression on held-out training samples.")
            )
        texts, n_preparing = [one.text for one in found], first.n_preparing
        citations = [citation for one in found for citation in one.citations]
    else:
        texts, n_preparing = [f"The recipes {listing(steps, 50)} were compared on the same splits."], 0
        citations = [record.citation for record in components_of(steps)]
    names = {pipeline.name for pipeline in pipelines.values()}
    citations += [record.citation for record in current_registry().components("recipe") if record.name in names]
    if evaluation:
        citations += [VICKERS * bool(study.outcome.positive), NOGUEIRA * (evaluation.list_stability is not None)]
    facts = {f"Steps of {name}": spelled(flat)[1:-1] for name, flat in steps.items()}
    facts["Settings"] = ", ".join(
        f"{key}={value}" for key, value in settings.recorded().items() if value not in (None, [])
    )
    facts["Training data, SHA-256"] = study.checksum
    facts["Versions"] = ", ".join(f"{name} {number}" for name, number in used.items())
    return Methods(
        " ".join(data),
        " ".join(filter(None, texts[:n_preparing])),
        " ".join(filter(None, texts[n_preparing:])),
        rule.text if rule else "",
        _validation(study, settings, evaluation),
        list(dict.fromkeys(filter(None, citations))),
        facts,
    )


def methods_sections(methods: Methods, checklists: list[Output], command: str | None) -> list[Section]:
    facts = ({"Command": command} if command else {}) | methods.facts
    repeat = Table("repeat", "", pa.table({"": list(facts), " ": list(facts.values())}), written=False)
    return [
        Section("Methods", [Note(" ".join(filter(None, methods[:5])))]),
        Section("References", [Note(citation) for citation in methods.citations]),
        Section("Reporting guidelines", checklists),
        Section("To repeat this run", [repeat] if facts else []),
    ]
