"""Which outcome a run has, and which metrics.

Text or two values are classes, and so are up to ten shared whole numbers, unless they are named like a score or have
one peak. Seven or more with no such clue stop the run, and so does a time beside an event column, since regression
would ignore the censoring. A pipeline that can only do regression takes any numbers as a quantity, and one that can
only classify takes a score as classes. There can be up to 50 classes.
"""

import shlex
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from ..base.arrays import Array
from ..base.columns import (
    MOST_NUMBERED_CLASSES,
    as_text,
    is_number_type,
    labels_of,
    looks_numeric,
    repeated,
    sample_column,
    word_set,
    words_of,
)
from ..base.decisions import decide
from ..base.errors import GenoframeError, counted, listing, suggest
from ..base.outputs import Note
from ..base.protocols import required
from ..base.registry import Component, current_registry
from ..learn.predictor import NUMBER, TWO_CLASSES, Problem
from ..stats.metrics import Metric
from ..stats.scorers import from_scorer
from .classification import NEGATIVE_LABEL, are_whole_numbers
from .protocol import Outcome

CLASS_WORDS = word_set(
    "class classes label labels type subtype cluster group code category diagnosis tissue breed stage grade"
)
SCORE_WORDS = word_set(
    "score scores rating count counts number litter size lodging severity index scale parity born bcs"
)
FEWEST_UNCLEAR = 7
ENDPOINTS = word_set("os pfs dfs rfs efs dss dmfs drfs mfs pfi dfi ttp ttr surv survival overall")
TIME_WORDS = ENDPOINTS | word_set(
    "time times futime t days day months month mo years year yrs weeks followup follow fu duration"
)
EVENT_WORDS = word_set(
    "event events e status stat fustat ind indicator censor censored censoring cens vital dead death died deceased "
    "alive relapse recurrence progression metastasis free disease is culled"
)


def choose_outcome(
    samples: pa.Table,
    target: str,
    name: str | None,
    options: Mapping[str, Any],
    can_predict: Callable[[Problem], bool],
    check: Callable[[type[Outcome]], None] = lambda _: None,
) -> tuple[Outcome, list[Note]]:
    """The outcome that is named, or that takes the `options` given, or else the one that the target looks like.

    `check` is given its class before it is built.
    """
    column, registry = sample_column(samples, target), current_registry()
    labels = set(filter(None, labels_of(column, target)))
    if len(labels) < 2:
        found = f"only '{labels.pop()}'" if labels else "no values"
        raise GenoframeError(
            f"The target '{target}' has {found} among these samples; at least two different values are needed."
        )
    notes: list[Note] = []
    if name is None and options:
        records = registry.registered("outcome")
        record = min(records, key=lambda record: len(options.keys() - dict(record.options)))
    else:
        if name is None:
            _refuse_censored(samples, target)
        record = registry.get(name or _looks_like(column, target, labels, can_predict, notes), "outcome")
    for option in sorted(options.keys() - dict(record.options)):
        raise GenoframeError(f"The outcome '{record.name}' has no option '{option}'. Leave one of the two out.")
    outcome = _built(record, samples, target, options, check)
    _report(outcome, record, samples, name is None, options, len(labels), notes)
    return outcome, notes


def _report(
    outcome: Outcome,
    record: Component,
    samples: pa.Table,
    is_guess: bool,
    options: Mapping[str, Any],
    n_values: int,
    notes: list[Note],
) -> None:
    """Report the type of outcome and the positive class, where the user left them open."""
    target = outcome.name
    name = record.name if is_guess else None
    positive = outcome.positive
    is_numeric = is_number_type(samples[target].type)
    if outcome.labels and repeated(samples["sample_id"].filter(outcome.encode(samples)[1]).to_pylist()):
        # Classes that an individual has several times are averaged: numbers as they are, and words as a share.
        name = None
        if is_numeric and not options:
            name, positive = "number", None
    if name and options:
        decide("outcome", name, f"It is the outcome that takes {listing(sorted(options))}.", "outcome")
    elif name:
        values = counted(n_values, "different number" if looks_numeric(samples[target]) else "different label")
        decide("outcome", name, notes[0].text if notes else f"'{target}' has {values}.", "outcome")
    if positive and "positive" not in options and "positive" in dict(record.options):
        other = outcome.labels[0]
        evidence = f"'{positive}' sorts after '{other}'."
        if NEGATIVE_LABEL.search(other) and not NEGATIVE_LABEL.search(positive):
            evidence = f"'{other}' reads as the negative class."
        decide("positive class", positive, evidence, "positive")


def _looks_like(
    column: pa.ChunkedArray, target: str, labels: set[str], can_predict: Callable[[Problem], bool], notes: list[Note]
) -> str:
    """The name of the outcome that the target's values suggest: "classes" or "number".

    Numbers are classes if there are two of them, or a few whole ones that samples share and that are no score.
    """
    if not looks_numeric(column):
        return "classes"
    if is_number_type(column.type) and not can_predict(TWO_CLASSES):
        return "number"
    texts = list(filter(None, as_text(column)))
    if not (2 < len(labels) <= min(MOST_NUMBERED_CLASSES, len(texts) / 2) and are_whole_numbers(column, labels)):
        return "classes" if len(labels) == 2 else "number"
    _, counts = np.unique(np.array(texts, int), return_counts=True)
    is_number = _is_score(target, counts) and can_predict(NUMBER)
    if is_number:
        reading = "a number, for regression. If they are codes for classes, give --outcome classes"
    else:
        reading = "classes. If it is a quantity, give --outcome number"
    notes.append(Note(f"'{target}' has {len(labels)} whole values, which are taken as {reading}."))
    return "number" if is_number else "classes"


def _is_score(target: str, counts: Array) -> bool:
    """Whether a few whole numbers are a quantity, by the column's name or else by the `counts` of each value.

    Without a telling name, five values or more with one peak are a quantity, and up to six others are classes.
    """
    words = set(words_of(target))
    if not words.isdisjoint(CLASS_WORDS):
        return False
    if not words.isdisjoint(SCORE_WORDS) or (len(counts) >= 5 and _has_one_mode(counts)):
        return True
    if len(counts) >= FEWEST_UNCLEAR:
        raise GenoframeError(
            f"The target '{target}' has {len(counts)} whole values, which may be a score or codes for classes. "
            "Give --outcome number for regression, or --outcome classes for classification."
        )
    return False


def _has_one_mode(counts: Array) -> bool:
    """Whether the counts clearly differ, and fall away from their peak as far as sampling can tell."""
    peak = counts.argmax()
    rises = np.r_[np.diff(counts[peak:]), np.diff(counts[: peak + 1][::-1])]
    return bool(
        counts.max() >= 3 * counts.min() and 0 < peak < len(counts) - 1 and (rises <= np.sqrt(counts.mean())).all()
    )


def _refuse_censored(samples: pa.Table, target: str) -> None:
    """Refuse a time that stands beside an event: for those who had none, it is only how long they were followed."""
    words = set(words_of(target))
    if words.isdisjoint(TIME_WORDS) or not looks_numeric(samples[target]):
        return
    stem = (words - TIME_WORDS) | (words & ENDPOINTS)
    found = []
    for name in samples.column_names[1:]:
        own = set(words_of(name))
        is_event = not own.isdisjoint(EVENT_WORDS | ENDPOINTS) and own <= EVENT_WORDS | ENDPOINTS | stem
        if name != target and is_event and len(set(filter(None, as_text(samples[name])))) == 2:
            # The best match names the fewest other endpoints, and then shares the most words with the target.
            found.append((len(own & (ENDPOINTS - stem)), -len(own & stem), name))
    if found:
        raise GenoframeError(
            f"'{target}' looks like a time to an event, which is censored for the samples that had none. For survival, "
            f"give --event {shlex.quote(min(found)[-1])}. If every time is complete, give --outcome number."
        )


def _built(
    record: Component,
    samples: pa.Table,
    target: str,
    options: Mapping[str, Any],
    check: Callable[[type[Outcome]], None],
) -> Outcome:
    """The registered outcome of these samples, once its class and its metrics are seen to follow the protocol."""
    kind = record.load()
    blamed = f"The outcome '{record.name}' of {record.origin}"
    if not (isinstance(kind, type) and issubclass(kind, Outcome)):
        raise GenoframeError(f"{blamed} is not a subclass of gf.Outcome.")
    if lacking := sorted(kind.__abstractmethods__):
        raise GenoframeError(f"{blamed} lacks {listing(lacking, 20)}.")
    for option in required(kind.of)[2:]:
        if option not in options:
            raise GenoframeError(
                f"{blamed} needs '{option}'. Give it as a keyword, or as --{option.replace('_', '-')}."
            )
    check(kind)
    outcome = kind.of(samples, target, **options)
    if not isinstance(outcome, kind):
        raise GenoframeError(f"{blamed} returned a {type(outcome).__name__} from `of`, not an instance of itself.")
    metrics = outcome.metrics
    if not (metrics and all(isinstance(one, Metric) for one in metrics)):
        raise GenoframeError(f"{blamed} must give one gf.Metric or more as its `metrics`.")
    if metrics[0].needs != "scores" or metrics[0].chance is None:
        raise GenoframeError(
            f"{blamed} has '{metrics[0].name}' as its first metric. "
            "The verdict rests on that one, so it must need only scores, and state its chance."
        )
    return outcome


def choose_metrics(outcome: Outcome, wanted: Mapping[str, Any], y: Array, weighted: bool) -> dict[str, Metric]:
    """The outcome's own, and then those `wanted`: each a registered name, a Metric, or a scikit-learn scorer."""
    metrics = {metric.name: metric for metric in outcome.metrics}
    null = outcome.null(y, np.ones(len(y))).take(np.zeros(len(y), int))
    for name, given in wanted.items():
        metric = given
        if isinstance(given, str):
            if given == name and name in metrics:
                continue
            metric = metrics.get(given) or _named(given)
        metric = replace(metric, name=name) if isinstance(metric, Metric) else from_scorer(name, metric, y, null)
        if metrics.setdefault(name, metric) != metric:
            raise GenoframeError(f"Two metrics are named '{name}'. Give `metrics` as a dict with another name for it.")
        if metric.estimator_type not in (None, outcome.problem.estimator_type) or metric.needs not in null.arrays():
            raise GenoframeError(f"The metric '{name}' does not apply to '{outcome.name}', which {outcome.reading}.")
    if unweighted := [name for name, metric in metrics.items() if weighted and not metric.takes_weights]:
        raise GenoframeError(f"The metric {listing(unweighted)} cannot use weights. Leave it out, or the weights.")
    return metrics


def _named(name: str) -> Any:
    """The registered metric, or else scikit-learn's scorer."""
    from sklearn.metrics import get_scorer, get_scorer_names

    records = {record.name: record for record in current_registry().registered("metric")}
    if record := records.get(name):
        if not isinstance(metric := record.load(), Metric):
            raise GenoframeError(
                f"The metric '{name}' of {record.origin} is a {type(metric).__name__}, not a gf.Metric."
            )
        return replace(metric, origin=record.origin)
    if name not in (known := get_scorer_names()):
        raise GenoframeError(f"There is no metric named '{name}'. {suggest(name, [*records, *known])}")
    return get_scorer(name)
