"""The methods paragraph, the citations, and what is needed to repeat a run."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..base.errors import counted, listing
from ..base.outputs import Note, Section, Table
from ..base.protocols import Method, call, walk
from ..base.registry import current_registry
from ..display.assembly import assemble
from ..learn.pipeline import Pipeline
from ..learn.protocol import Properties
from ..model.provenance import components_of, versions
from ..outcomes.protocol import Outcome
from ..outcomes.rules import DecisionRule
from ..stats.class_metrics import AUC, SENSITIVITY
from ..stats.intervals import MODEL_VARIANCE, MOST_BLOCKS, PSEUDO_COUNT, STRETCH, pooled
from ..stats.metrics import Metric
from ..stats.number_metrics import SLOPE
from ..stats.permutation import PermutationTest
from ..stats.prediction import HeldOut
from ..stats.scores import Scores
from ..study.settings import Settings
from ..study.study import Study
from ..validation.chance import ENOUGH_AS_GOOD, MOST_SHUFFLES
from ..validation.evaluation import Evaluation

SCIKIT_LEARN = "Pedregosa F et al. (2011). Scikit-learn: machine learning in Python. JMLR 12:2825-2830."
VICKERS = (
    "Vickers AJ, Elkin EB (2006). Decision curve analysis: a novel method for evaluating prediction models. "
    "Medical Decision Making 26:565-574."
)
NOGUEIRA = (
    "Nogueira S, Sechidis K, Brown G (2018). On the stability of feature selection algorithms. JMLR 18(174):1-54."
)
BESAG = "Besag J, Clifford P (1991). Sequential Monte Carlo p-values. Biometrika 78:301-304."
DECISION_CURVES = "Clinical utility was assessed by decision curve analysis (Vickers and Elkin 2006)."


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
    """A summary without its full stop and its capital, which an abbreviation or a name keeps."""
    is_name = summary.startswith(("Brier", "Harrell", "Uno", "Gaussian", "Cox", "Pearson"))
    if summary[1:2].islower() and not is_name:
        summary = summary[:1].lower() + summary[1:]
    return summary.rstrip(".")


def measures(metrics: Iterable[Metric]) -> str:
    """The metrics' titles as a list within a sentence: "AUC, accuracy and sensitivity"."""
    *others, last = (in_a_sentence(metric.title) for metric in metrics)
    return f"{', '.join(others)} and {last}" if others else last


class MethodsText(NamedTuple):
    """The methods paragraph of a report, in parts. Each part is a few whole sentences, or is empty.

    A report section gets it by naming the parameter `methods`.

    Parameters
    ----------
    data : str
        What was predicted, from which samples and features.
    preparation : str
        How the values were normalised and imputed.
    model : str
        The further steps and the predictor. In an external validation, how the model was adapted, if it was.
    rule : str
        The decision rule.
    validation : str
        How performance was estimated.
    citations : list of str
        The references that apply.
    facts : dict of str to str
        What is needed to repeat the run, such as the settings and the versions, by heading.

    Examples
    --------
    >>> gf.analyze("signature", gf.read(gf.DEMO_DATA), target="label", folds=0).methods.validation
    'The model was not validated.'
    """

    data: str
    preparation: str
    model: str
    rule: str
    validation: str
    citations: list[str]
    facts: dict[str, str]

    @property
    def paragraph(self) -> str:
        """The parts joined, ready for a paper."""
        return " ".join(filter(None, (self.data, self.preparation, self.model, self.rule, self.validation)))


def _method(step: Any, features: pa.Table | None, is_last: bool) -> Method:
    """What a fitted step says that it did, or else what its registered components are."""
    if (own := Properties(step).method) and isinstance(found := call(own, features=features), Method):
        return found
    records = components_of(step)
    text = ", with ".join(f"{record.name} ({in_a_sentence(record.summary)})" for record in records) or spelled(step)
    citations = [record.citation for record in records]
    if any(type(one).__module__.startswith("sklearn.") for one in walk(step)):
        citations.append(SCIKIT_LEARN)
    return Method(f"The model was {text}." if is_last else f"The next step was {text}.", tuple(citations))


def _data(study: Study, settings: Settings, version: str) -> str:
    """The sentences on what was predicted, and from which samples, cohorts, covariates and records."""
    measured = f"{len(study.features):,} {study.assay.plural}" if len(study.features) > 1 else "1 feature"
    sentences = [f"We predicted '{study.outcome.title}' from {measured} in {study.size}, using genoframe {version}."]
    if settings.cohort:
        sentences.append(f"The samples came from the cohorts {listing(study.roles.cohorts, 50)}.")
    if settings.covariates:
        has_gaps = study.roles.covariates is not None and any(one.null_count for one in study.roles.covariates)
        gaps = "; missing values were set to the training mean" if has_gaps else ""
        sentences.append(f"The covariates were {listing(settings.covariates, 50)}{gaps}.")
    if settings.weight:
        sentences.append(f"Samples were weighted by '{settings.weight}', both in fitting and in the metrics.")
    if (trial := study.trial) and (trial.has_repeats or trial.environments is not None):
        places = "" if trial.environments is None else f" from {counted(len(set(trial.environments)), 'environment')}"
        effects = trial.varying.column_names
        if places:
            effects = ["the environments", *effects]
        fixed = " and ".join(effects)
        adjusted = f", adjusted for the fixed effects of {fixed}, with individuals as random effects" if fixed else ""
        sentences.append(
            f"There were {counted(len(trial), 'record')}{places}. An individual's observed value was the mean of its "
            f"records{adjusted}."
        )
    return " ".join(sentences)


def _validation(study: Study, settings: Settings, evaluation: Evaluation | None, is_comparison: bool) -> str:
    """The sentences on how performance, its intervals and its significance were estimated."""
    if evaluation is None:
        return "The model was not validated."
    units = "samples" if study.roles.groups is None else "groups of samples"
    sentences = [
        f"Performance was estimated by {evaluation.design.description}. Every step of fitting was repeated on the "
        "training samples of each split."
    ]
    if study.roles.groups is not None and evaluation.study.roles.environments is None:
        shared = f"had the same '{settings.group}' or " if settings.group else ""
        related = "replicates" if study.is_within else "replicates or relatives"
        sentences.append(
            f"Samples that {shared}were found to be {related} were never divided between training and test sets."
        )
    averaged = " of each repeat and then averaged" if len(evaluation.rounds) > 1 else ""
    sentences.append(
        f"The performance measures were {measures(evaluation.definitions.values())}, computed from the pooled held-out "
        f"predictions{averaged}."
    )
    has_differences = is_comparison or bool(evaluation.gain or evaluation.assays or settings.against)
    sentences += interval_methods(evaluation, study.outcome, units, has_differences)
    if study.outcome.positive:
        sentences.append(DECISION_CURVES)
    if evaluation.gain:
        sentences.append(
            "The model was compared with a model of the covariates alone, on the same splits. The partial correlation "
            "was that of the outcome's residuals and the features' own score, each regressed on the covariates and, if "
            "folds averaged five samples or more, on the fold."
        )
    if evaluation.list_stability is not None:
        sentences.append("The stability of feature selection was measured by the index of Nogueira et al. (2018).")
    if test := evaluation.permutation:
        sentences += _permutation(test, units)
    return " ".join(sentences)


def interval_methods(scores: Scores, outcome: Outcome, units: str, has_differences: bool = False) -> list[str]:
    """All that a reader needs to compute the intervals from the predictions. `units` is what the jackknife deletes."""
    sampling, metrics = scores.sampling, scores.definitions.values()
    tested, share = pooled(scores.rounds)[0].rows, sampling.held_out_share
    deleted = units
    if sampling.blocks_of(tested).max() + 1 == MOST_BLOCKS:
        deleted = f"{MOST_BLOCKS} random blocks of {units}"
    if not np.ptp(sampling.units[tested]):
        deleted = deleted.replace(units, "samples")
    fixed = ", with the classes reweighted to their observed shares" if outcome.labels else ""
    sentences = [f"Their 95% confidence intervals were obtained by a jackknife over {deleted}{fixed}."]
    stretched = gained = ""
    if share:
        sentences += _training(scores)
        sides = "on the better side" + (" (for the slope, on both)" if SLOPE in metrics else "")
        stretched = f", and {sides} {(1 - share) ** -STRETCH:.4g} times that"
        gained = f", where the better limit gained a further {sampling.gain(tested):.3g}"
    sentences += [
        f"The margin was the standard error times Student's t, with one degree of freedom fewer than the deletions"
        f"{stretched}.",
        f"By the delta method, it was applied on the arcsine square root scale of a measure's range{gained}, or on the "
        "log scale of the distance from a perfect value if the range has one end.",
    ]
    extremes = sampling.extremes(scores.rounds[0])
    skewed = "on the side to which the jackknife's influences d were skewed grew by sum(d^3) / sum(d^2) times"
    if extremes is None:
        sentences.append(
            f"Before that, the margin {skewed} {PSEUDO_COUNT // 2} for a measure of scores, or times {PSEUDO_COUNT} "
            "for one of errors."
        )
    else:
        sentences.append(_pseudo_observations(extremes, outcome))
    if share:
        sentences += _widening(metrics, outcome)
    if outcome.positive and SENSITIVITY.name in scores.definitions:
        sentences.append(
            "Intervals for likelihood ratios were derived from those of the two underlying rates, by the method of "
            "variance estimates recovery (MOVER) on the log scale; for a rate under a half, the lower limit was kept "
            "within twice the upper one's distance in log odds."
        )
    if has_differences:
        trained = f"; all of the variance of the mean was added, and the margin was divided by {1 - share:.4g}"
        sentences.append(
            f"A paired difference was jackknifed on the same deletions and kept its own scale{trained if share else ''}"
            f". Its margin {skewed} {PSEUDO_COUNT}. Any partial correlation was treated as a measure of scores, with "
            f"{PSEUDO_COUNT // 2} times that skew and no added samples."
        )
    return sentences


def _training(scores: Scores) -> list[str]:
    """The sentences on the variance that is added to the jackknife's to allow for training in cross-validation."""
    sentences, metrics = [], scores.definitions.values()
    if len(scores.rounds) > 1:
        is_pooled = len(pooled(scores.rounds)) == 1
        sentences.append("The repeats were taken as one." if is_pooled else "Variances were averaged over the repeats.")
    added = [
        f"{factor:g} times the jackknife variance of the mean over repeats was added for "
        f"{measures(metric for metric in metrics if metric.training_variance == factor)}"
        for factor in sorted({metric.training_variance for metric in metrics} - {0})
    ]
    return [
        *sentences,
        f"To allow for training, {', '.join(added) or 'nothing was added'}. For every measure, at least "
        f"{MODEL_VARIANCE} times the amount by which a jackknife over folds gave a larger variance was added.",
    ]


def _pseudo_observations(extremes: HeldOut, outcome: Outcome) -> str:
    """The sentences on the samples that are added so that even a perfect score has an interval."""
    weights = [f"{extremes.weights[0]:.4g}"]
    if outcome.labels:
        kind = f"of any one class ({PSEUDO_COUNT} for a measure of predicted classes)"
        by_class = dict(zip(extremes.observed.tolist(), extremes.weights.tolist(), strict=True))
        if np.ptp(extremes.weights):
            weights = [f"{weight:.4g} ({outcome.labels[code]})" for code, weight in by_class.items()]
    else:
        typical = [f"{name} = {values[0]}" for name, values in outcome.decode(extremes.observed).items()]
        kind = f"of a typical outcome ({', '.join(typical)} in the first repeat)"
    weighed = f" Each had a weight of {' or '.join(weights)}." if (extremes.weights != 1).any() else ""
    return (
        f"Each interval was extended to hold the value with {PSEUDO_COUNT // 2} more samples {kind}, predicted with "
        f"certainty and all rightly or all wrongly.{weighed}"
    )


def _widening(metrics: Collection[Metric], outcome: Outcome) -> list[str]:
    """A sentence on how each metric's own `widen` extends its interval."""
    sentences = []
    if outcome.positive and AUC in metrics:
        sentences.append(
            "That of the AUC was extended to 0.5 if the AUC lay within 1.96 standard errors of it, by "
            f"{1 + AUC.training_variance:g} times the Mann-Whitney variance."
        )
    if SLOPE in metrics:
        sentences.append(
            "That of the slope was extended to hold its limits times the largest ratio of the standard deviation of a "
            "repeat's scores to the lower 95% chi-squared limit of that in one of its folds."
        )
    if others := [metric for metric in metrics if metric.widen and metric not in (AUC, SLOPE)]:
        sentences.append(f"That of the {measures(others)} was widened for variation that the jackknife cannot see.")
    return sentences


def _permutation(test: PermutationTest, units: str) -> list[str]:
    """The sentences on how the permutation test was run. `units` is what the outcome was shuffled among."""
    within = f", within {' and '.join(test.within)}" if test.within else ""
    count = f"{len(test.shuffled):,}"
    if test.is_sequential:
        count += f" (at most {MOST_SHUFFLES}, stopping once {ENOUGH_AS_GOOD} did as well; Besag and Clifford 1991)"
    reason = "As an interval left chance in doubt," if test.is_sequential else "For a permutation test,"
    return [
        f"{reason} one repeat of the whole procedure was run on each of {count} permutations of the outcome among "
        f"{units}{within}.",
        f"The statistic was {test.statistic}, and the p-value was (1 + the permutations that did as well as the mean "
        "of the true repeats) / (1 + all permutations).",
    ]


def methods_of(
    study: Study,
    settings: Settings,
    evaluation: Evaluation | None,
    pipelines: Mapping[str, Pipeline],
    rule: DecisionRule | None = None,
) -> MethodsText:
    """The methods of one fitted pipeline, or of the unfitted ones of a comparison."""
    steps = {name: pipeline.steps_for(study.outcome.problem) for name, pipeline in pipelines.items()}
    used, first = versions(steps), next(iter(pipelines.values()))
    if hasattr(first, "steps_"):
        found = [
            _method(step, study.features if index <= first.n_preparing else None, step is first.steps_[-1])
            for index, step in enumerate(first.steps_)
        ]
        if first.recalibration_:
            text = "Its probabilities were calibrated by logistic regression on held-out training samples."
            found.append(Method(text))
        texts, n_preparing = [one.text for one in found], first.n_preparing
        citations = [citation for one in found for citation in one.citations]
    else:
        text = (
            f"The recipes {listing(steps, 50)} were compared on the same splits. The scores of the best one and their "
            "intervals were corrected for its selection by a bootstrap of the held-out predictions (Tsamardinos, "
            "Greasidou and Borboudakis 2018): it was chosen anew in each of 200 resamples of the independent units, "
            "and scored on the units left out. Where those had also trained the models, the fall from its usual "
            "score was multiplied by up to 1.5."
        )
        texts, n_preparing = [text], 0
        citations = [record.citation for record in components_of(steps)]
    names = {pipeline.name for pipeline in pipelines.values()}
    citations += [record.citation for record in current_registry().components("recipe") if record.name in names]
    if evaluation and study.outcome.positive:
        citations.append(VICKERS)
    if evaluation and evaluation.list_stability is not None:
        citations.append(NOGUEIRA)
    if evaluation and (test := evaluation.permutation) and test.is_sequential:
        citations.append(BESAG)
    facts = {f"Steps of {name}": spelled(flat)[1:-1] for name, flat in steps.items()}
    facts["Settings"] = ", ".join(
        f"{key}={value}" for key, value in settings.recorded().items() if value not in (None, [])
    )
    facts["Training data, SHA-256"] = study.checksum
    facts["Versions"] = ", ".join(f"{name} {number}" for name, number in used.items())
    return MethodsText(
        _data(study, settings, used["genoframe"]),
        " ".join(filter(None, texts[:n_preparing])),
        " ".join(filter(None, texts[n_preparing:])),
        rule.text if rule else "",
        _validation(study, settings, evaluation, len(pipelines) > 1),
        list(dict.fromkeys(filter(None, citations))),
        facts,
    )


def repeat_table(facts: Mapping[str, str]) -> Table:
    """What is needed to repeat a run, as a table with no headings and no file."""
    return Table("repeat", "", pa.table({"": list(facts), " ": list(facts.values())}), written=False)


def methods_sections(methods: MethodsText, command: str | None, **results: Any) -> list[Section]:
    """The sections that end a written report, with those of plugins that require the methods text."""
    facts = ({"Command": command} if command else {}) | methods.facts
    repeat = repeat_table(facts)
    paragraphs = [methods._replace(validation="").paragraph, methods.validation]
    return [
        Section("Methods", [Note(text) for text in paragraphs if text], folded=True),
        Section("References", [Note(citation) for citation in methods.citations], folded=True),
        *assemble(methods=methods, **results),
        Section("To repeat this run", [repeat] if facts else [], folded=True),
    ]
