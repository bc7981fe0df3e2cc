"""The permutation test of a verdict: when it is run, what it compares, and when it stops.

An interval is made to hold the true score, and is a weak test of chance in a small study. So where it leaves doubt,
the whole pipeline is validated again on shuffled outcomes.

There is doubt if an interval reaches chance, but the estimate is over half its margin above it. The test takes up to 49
shuffles, and stops once two have done as well (Besag and Clifford 1991), so its level is 4%. It is left out above 200
samples, or above 2 million values for each of the recipe's own repeats. In a comparison, the best recipe is set against
the best of each shuffle.
"""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np

from ..base.errors import GenoframeError
from ..base.outputs import Note
from ..learn.pipeline import Pipeline
from ..stats.metrics import Metric
from ..stats.number_metrics import R
from ..stats.permutation import PermutationTest
from .baselines import net_of
from .evaluation import Evaluation
from .runner import Runner
from .shuffles import Shuffle, Shuffler

MOST_SHUFFLES, ENOUGH_AS_GOOD = 49, 2
"""The sequential test rejects chance if fewer than 2 of 49 shuffles do as well, which has a probability of 0.04."""
BATCH_SIZE = 7
MOST_SAMPLES, MOST_VALUES_PER_REPEAT = 200, 2_000_000
"""A larger study is judged by its intervals. A recipe with fewer `repeats` is costly, and so gets a lower bound."""
PARTIAL_R = replace(R, name="partial_r", title="partial r")


def is_in_doubt(evaluation: Evaluation) -> bool:
    """Whether an interval of the verdict reaches chance, though each estimate is over half its margin above that."""
    if evaluation.headline.name not in evaluation.metrics or sum(evaluation.lead) <= 0:
        return False
    leads = [evaluation.lead]
    leads += [found[:2] for found in (evaluation.r_within_cohorts, evaluation.partial_r) if found]
    # Shuffles within batches or families also tell whether those explain the score.
    if evaluation.study.batch_check or evaluation.study.is_within:
        found = evaluation.explanation
        if found and found.net and found.is_sufficient and found.are_named(evaluation.study):
            leads.append(found.net[:2])
    return any(least <= 0 for _, least in leads) and all(estimate + least > 0 for estimate, least in leads)


def _is_small(runner: Runner, pipelines: Sequence[Pipeline]) -> bool:
    """Whether the study is small enough for a permutation test that nobody asked for."""
    study, repeats = runner.study, min(pipeline.repeats for pipeline in pipelines)
    return len(study.y) <= MOST_SAMPLES and len(study.y) * len(study.features) <= MOST_VALUES_PER_REPEAT * repeats


def _measure(metric: Metric, evaluation: Evaluation, is_adapted: bool) -> float:
    """One evaluation's value of the test statistic, signed so that higher is better."""
    if is_adapted and evaluation.adapted:
        evaluation = evaluation.adapted
    if metric is PARTIAL_R:
        rounds = net_of(evaluation.study, evaluation.design, evaluation.results)
        return metric.measure(rounds) if rounds else np.nan
    return metric.direction * metric.measure(evaluation.rounds)


def _best(metric: Metric, rivals: Sequence[Evaluation], is_adapted: bool) -> float:
    """The best value of the test statistic among the rivals for which it is defined."""
    return metric.direction * float(np.fmax.reduce([_measure(metric, one, is_adapted) for one in rivals]))


def _evaluations(shuffle: Shuffle, like: Evaluation) -> list[Evaluation]:
    """Each pipeline's evaluation on one shuffle, with only the headline metric of `like`."""
    headline = {like.headline.name: like.headline}
    return [Evaluation("", shuffle.study, shuffle.plan, own, headline, like.top_fraction) for own in shuffle.results]


def _statistics(evaluation: Evaluation) -> list[Metric]:
    """The metrics to test, the deciding one first. With covariates, that is what the features add to them."""
    first = [PARTIAL_R] if evaluation.partial_r else []
    return [*first, evaluation.headline, *evaluation.study.outcome.test_statistics]


def _unshuffled(metric: Metric, rivals: Sequence[Evaluation], is_adapted: bool, shuffler: Shuffler) -> PermutationTest:
    """The test before its first shuffle."""
    statistic = metric.title + (" after adapting" if is_adapted else "")
    if len(rivals) > 1:
        statistic = f"the best {statistic} among the recipes"
    observed = _best(metric, rivals, is_adapted)
    return PermutationTest(metric.name, observed, np.empty(0), metric.direction, statistic, tuple(shuffler.blocks))


def _sequential(
    pipelines: Sequence[Pipeline], rivals: Sequence[Evaluation], judged: Evaluation, runner: Runner
) -> None:
    """Give the subject of `judged` a test of the deciding statistic, which stops once it cannot reject chance."""
    subject, shuffler = judged.subject, Shuffler(runner, judged.design, MOST_SHUFFLES)
    metric, is_adapted = _statistics(subject)[0], subject is not judged
    test = replace(_unshuffled(metric, rivals, is_adapted, shuffler), is_sequential=True)
    with closing(shuffler.run(pipelines, BATCH_SIZE)) as shuffles:
        for shuffle in shuffles:
            score = _best(metric, _evaluations(shuffle, judged), is_adapted)
            test = replace(test, shuffled=np.append(test.shuffled, score))
            if test.n_as_good == ENOUGH_AS_GOOD:
                break
    subject.permutations = {metric.name: test}


def _in_full(
    pipelines: Sequence[Pipeline], rivals: Sequence[Evaluation], judged: Evaluation, runner: Runner, count: int
) -> None:
    """Test every statistic of each pipeline and of the best, as locked and as adapted, on `count` shuffles."""
    shuffler = Shuffler(runner, judged.design, count)
    shuffles = [_evaluations(shuffle, judged) for shuffle in shuffler.run(pipelines, count)]
    owners = [(one, slice(place, place + 1)) for place, one in enumerate(rivals) if one is not judged]
    for owner, among in [*owners, (judged, slice(None))]:
        for one in filter(None, (owner, owner.adapted)):
            for metric in _statistics(one):
                test = _unshuffled(metric, rivals[among], one is not owner, shuffler)
                scores = [_best(metric, found[among], one is not owner) for found in shuffles]
                one.permutations[metric.name] = replace(test, shuffled=np.array(scores))


def permute(pipelines: Sequence[Pipeline], rivals: Sequence[Evaluation], judged: Evaluation, runner: Runner) -> None:
    """Give `judged`, on which the verdict rests, any test that was asked for or that it needs.

    `rivals` are the pipelines' evaluations. The best of them is set against the best on each shuffle, which allows
    for picking a winner.
    """
    count = runner.settings.permutations
    if count:
        _in_full(pipelines, rivals, judged, runner, count)
    elif count is None and _is_small(runner, pipelines) and is_in_doubt(judged.subject):
        try:
            _sequential(pipelines, rivals, judged, runner)
        except GenoframeError as error:
            # A splitter or a step may refuse a shuffled outcome. A test that nobody asked for must not end the run.
            text = f"The verdict rests on the intervals alone, as a shuffled outcome could not be validated. {error}"
            runner.study.notes.append(Note(text, warning=True))
