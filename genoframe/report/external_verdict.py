"""The result of an external validation in plain words."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from ..base.errors import counted
from ..display.page import Verdict
from ..model.published import PublishedModel
from ..stats.scores import CohortScores, Scores
from ..study.confounding import Confounder
from ..study.study import Study
from ..validation.baselines import Explanation
from .contrasts import direction_sentence, is_reversed
from .verdict import confounder_names, how_to_read, no_call_sentences, undefined_verdict, with_limits

RATES = ("sensitivity", "specificity")
USEFUL = 0.5
"""A score that is this part of the way from chance to perfection would be of use, if it were sure."""


@dataclass(frozen=True)
class Findings:
    """What the verdict rests on."""

    published: PublishedModel | None
    study: Study
    locked: Scores
    adapted: Scores | None
    cohorts: list[CohortScores]
    n_lost: int
    partial_r: tuple[float, float, float] | None
    explanation: Callable[[Scores], Explanation | None]

    @property
    def subject(self) -> str:
        return "The signature" if self.published else "The model"

    def holds(self, scores: Scores | None) -> bool:
        """Whether these scores are above chance, and not merely because the cohorts differ in outcome."""
        if scores is None:
            return False
        metric = scores.headline
        within = [cohort.locked if scores is self.locked else cohort.adapted for cohort in self.cohorts]
        margins = [
            (one.metrics[metric.name] - (metric.chance or 0), one.intervals[metric.name])
            for one in within
            if one and metric.name in one.metrics
        ]
        # Stouffer's sum of the cohorts' own scores, each over its interval's half-width.
        total = metric.direction * sum(2 * margin / max(high - low, 1e-9) for margin, (low, high) in margins)
        return scores.is_above_chance and (len(within) == 1 or total > len(margins) ** 0.5)

    @cached_property
    def holding(self) -> Scores | None:
        """The locked model's scores if they hold, or else the adapted one's if those do."""
        return next(filter(self.holds, (self.locked, self.adapted)), None)

    @cached_property
    def explained(self) -> Explanation | None:
        return self.explanation(self.holding) if self.holding else None

    @property
    def confounders(self) -> list[Confounder]:
        return self.explained.confounders if self.explained else []


def _missed_rates(findings: Findings) -> list[str]:
    """Where the locked threshold clearly misses its aim or, with no aim, most samples of a class."""
    scores, outcome = findings.locked, findings.study.outcome
    aims = {name: aim for name, aim in getattr(outcome, "aims", ()) if name in RATES}
    # To aim for one rate is to accept any value of the other.
    wanted = aims or dict.fromkeys(RATES, 0.5)
    return [
        f"its {name} is {scores.describe(name)}, " + (f"short of the aim of {aim:g}" if aims else "under one half")
        for name, aim in wanted.items()
        if name in scores.metrics and scores.intervals[name][1] < aim
    ]


def _no_calls(findings: Findings) -> list[str]:
    count = sum(one.n_samples - one.n_called for one in findings.cohorts)
    return no_call_sentences(count)


def _of_one_outcome(findings: Findings) -> Verdict:
    """The verdict on samples of one class, which show no ranking, but do show how many are recognised."""
    scores, study = findings.locked, findings.study
    names = [name for name in (*RATES, "accuracy") if name in scores.metrics]
    present = [label for label, count in study.outcome.counts(study.y).items() if count]
    if not (study.outcome.labels and names and len(present) == 1):
        return undefined_verdict("samples")
    name, size = names[0], counted(len(study.y), "new sample")
    sentences = [
        f"On {size}, all {present[0]}, the locked model's {name} is {scores.describe(name)}. "
        "The range is a 95% confidence interval.",
        *_no_calls(findings),
        "One class cannot show whether the model tells the classes apart.",
    ]
    missed = _missed_rates(findings)
    if name not in RATES and scores.intervals[name][1] < 1 / len(study.outcome.labels):
        missed.append(f"its {name} is {scores.describe(name)}, below that of a guess")
    if missed:
        return Verdict("nothing", f"The model failed this test: {missed[0]}.", sentences)
    return Verdict("not validated", f"Only the {name} could be tested: it is {scores.describe(name)}.", sentences)


def _failure(findings: Findings, sentences: list[str]) -> Verdict:
    """The verdict when neither the locked nor the adapted model beats chance. It may add to `sentences`."""
    scores, outcome = findings.locked, findings.study.outcome
    metric, chance = scores.headline, scores.headline.chance or 0
    figures = scores.metrics[metric.name], *scores.intervals[metric.name]
    # On a scale where chance is 0 and perfection is 1.
    estimate, *limits = ((figure - chance) / (metric.best - chance) for figure in figures)
    reason = f"it does not predict '{outcome.name}' clearly better than chance in these samples"
    if not any(one.n_called for one in findings.cohorts):
        reason = "it gives no prediction for these samples"
    elif is_reversed(scores):
        reason = f"it ranks these samples' '{outcome.name}' the wrong way round"
        if not findings.published:
            sentences.append("Check that the outcome is coded as it was in training.")
    elif scores.is_above_chance:
        reason = f"it does not predict '{outcome.name}' clearly better than chance within the cohorts"
        sentences.append(
            "The score may come from differences between the cohorts: within them, it is not clearly above chance."
        )
    elif estimate > USEFUL:
        headline = (
            f"{findings.subject} has not passed this test: the samples are too few to tell its score from chance."
        )
        return Verdict("nothing", headline, sentences)
    elif max(limits) > USEFUL:
        sentences.append("The interval is wide, so more samples could still show that it works.")
    return Verdict("nothing", f"{findings.subject} failed this test: {reason}.", sentences)


def _confounding(findings: Findings) -> list[str]:
    """Sentences on the confounders that are associated with the outcome, and on what to do about them."""
    explained = findings.explained
    if explained is None:
        return []
    target = findings.study.outcome.name
    sentences = []
    for one in explained.confounders:
        if one.is_clear or explained.is_sufficient:
            sentences.append(f"'{target}' is associated with {one.name} ({one.figures}).")
    if sentences and explained.net:
        names = " and ".join(one.name for one in explained.confounders)
        sentences.append(
            f"Adjusted for {names}, r is {with_limits(explained.net)}, against {explained.overall:z.2f} without that."
        )
    for one in explained.confounders:
        if explained.is_sufficient and one.kind == "column":
            sentences.append(f"Name {one.name} with --follows-outcome if it does, or with --covariates if it predicts.")
    return sentences


def _reservation(findings: Findings) -> str:
    """The clause that qualifies the headline of a passed test, or "" if none is needed."""
    scores = findings.locked
    if findings.holding is not scores:
        return ", once it is adapted"
    if missed := _missed_rates(findings):
        return f", but its locked threshold failed: {' and '.join(missed)}"
    if "r2" in scores.metrics and scores.intervals["r2"][1] < 0:
        return f", but its values are further off than their mean is: R squared is {scores.describe('r2')}"
    return ""


def judge(findings: Findings) -> Verdict:
    """The verdict on an external validation, in which the locked or the adapted model may show a signal."""
    scores, outcome, subject = findings.locked, findings.study.outcome, findings.subject
    metric, target = scores.headline, outcome.name
    if metric.name not in scores.metrics:
        return _of_one_outcome(findings)
    size = counted(len(findings.study.y), "new sample")
    whose = "signature's" if findings.published else "locked model's"
    if (n_units := len(set(scores.sampling.units.tolist()))) < len(findings.study.y):
        size += f" in {counted(n_units, 'independent group')}"
    sentences = [f"On {size}, the {whose} {metric.title} is {scores.describe(metric.name)}. {how_to_read(metric)}"]
    sentences += _no_calls(findings)
    if findings.holding is scores:
        sentences += outcome.sentences(scores.metrics)
    if findings.published:
        sentences += [findings.published.how_scored, direction_sentence(str(findings.published.pipeline.name), outcome)]
    if findings.adapted:
        score = findings.adapted.describe(metric.name)
        sentences.append(f"Adapted to the new samples, without using their outcomes, the model scores {score}.")
    if findings.n_lost:
        sentences.append(f"{findings.n_lost:,} of its features lost or reversed their effect, or were not measured.")
    if findings.holding is None:
        return _failure(findings, sentences)
    sentences += _confounding(findings)
    if findings.explained and findings.explained.is_sufficient:
        names = confounder_names(findings.confounders)
        headline = f"{subject} predicts '{target}' in new samples, but {names} can explain that."
        return Verdict("confounded", headline, sentences)
    if partial_r := findings.partial_r:
        sentences.append(
            f"Adjusted for the covariates, the correlation r between score and outcome is {with_limits(partial_r)}."
        )
        if partial_r[1] <= 0:
            headline = (
                f"{subject} predicts '{target}' in new samples, but its features do not clearly add to the covariates."
            )
            return Verdict("covariates only", headline, sentences)
    condition = _reservation(findings)
    return Verdict("signal", f"{subject} predicts '{target}' better than chance in new samples{condition}.", sentences)
