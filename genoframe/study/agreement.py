"""Checks that cohorts write the outcome and the covariates alike: with the same labels, and in the same unit.

A run stops if:

- two labels or event codes never occur in one cohort, so that they may be two names for one thing. Labels so rare that
  chance could keep them apart are exempt, and so are event values that each say what they mean;
- one cohort's survival times are five times another's, by their medians and their total time per event;
- a number's level and spread both differ fivefold; or both by about the same factor of two to three, with no overlap of
  the cohorts' central 80%; or a score runs from 0 in one cohort and from 1 in another;
- two cohorts have a few levels of a covariate each, and share none.

Units are compared between cohorts with five outcomes or more.
"""

import shlex
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from itertools import combinations, compress, permutations
from math import comb
from typing import Any

import pyarrow as pa

from ..base.arrays import Array
from ..base.columns import MOST_NUMBERED_CLASSES, as_text, folded, is_number, looks_numeric, sample_column
from ..base.errors import GenoframeError, listing
from ..base.outputs import Note
from ..data.dataset import Dataset
from ..learn.predictor import Problem
from ..outcomes.choice import choose_outcome
from ..outcomes.protocol import Outcome
from ..outcomes.regression import Regression
from .recoding import AS_WRITTEN, cohort_members, columns_as_written, divisions, is_as_written, parse_recodings, recoded
from .settings import Settings

MOST_COMPARED_LABELS = 200
FEWEST_ARRANGEMENTS = 100
"""Two labels are apart by more than chance if their samples could have been divided in this many ways."""
MOST_CODED_LEVELS = 6
"""A covariate with more words than this in each cohort, none of them shared, names the cohorts' own herds or wards."""


class Disagreement(GenoframeError):
    """Outcomes cannot be compared as they are written. New samples can still be predicted."""


def in_one_coding(data: Dataset, settings: Settings) -> Dataset:
    """The data with each cohort's labels and unit changed as `recode` says."""
    return recoded(data, parse_recodings(settings.recode), cohort_members(data.samples, settings.cohort))


def agreed_outcome(
    samples: pa.Table, settings: Settings, can_predict: Callable[[Problem], bool]
) -> tuple[Outcome, list[Note]]:
    """The outcome that the settings ask for, if all cohorts write it alike."""
    pooled = [cohorts for cohorts in divisions(samples, settings.cohort) if len(cohorts) > 1]
    compared = _divisions_to_compare(samples, settings, settings.target)

    def compare_labels(kind: type[Outcome]) -> None:
        for cohorts in compared:
            check_labels(kind, samples, settings.target, settings.options, cohorts)

    outcome, notes = choose_outcome(
        samples, settings.target, settings.outcome, settings.options, can_predict, compare_labels
    )
    check_recoded_columns([one.column for one in parse_recodings(settings.recode)], outcome.columns)
    for cohorts in pooled:
        for name, rows in cohorts.items():
            if objection := outcome.objection(samples.filter(rows)):
                raise GenoframeError(f"In the cohort {name}: {objection}")
    for cohorts in compared:
        _check_units(outcome, samples, cohorts)
        if outcome.is_quantity:
            for name in outcome.columns:
                _check_scores(name, _label_counts(samples, name, cohorts))
    return outcome, notes


def _divisions_to_compare(samples: pa.Table, settings: Settings, column: str) -> list[dict[str, Array]]:
    """The divisions into cohorts, unless the user declares that those agree in this column."""
    if is_as_written(settings.recode) or column in columns_as_written(settings.recode):
        return []
    return [cohorts for cohorts in divisions(samples, settings.cohort) if len(cohorts) > 1]


def _label_counts(samples: pa.Table, column: str, cohorts: Mapping[str, Array]) -> dict[str, Counter[str]]:
    """For each cohort, how many of its samples have each label of the column."""
    texts = as_text(sample_column(samples, column))
    return {name: Counter(filter(None, compress(texts, rows))) for name, rows in cohorts.items()}


def _cohorts_off_by_one(counts: Mapping[str, Counter[str]]) -> tuple[str, str] | None:
    """Two cohorts of which the first counts its few levels from 0, and the second as many from 1."""
    spans = {
        name: (min(map(int, own)), max(map(int, own)))
        for name, own in counts.items()
        if 1 < len(own) <= MOST_NUMBERED_CLASSES + 1 and all(map(str.isdecimal, own))
    }
    for (first, (low, high)), (second, span) in permutations(spans.items(), 2):
        if low == 0 and span == (1, high + 1):
            ends = [Counter({end: own[end] for end in ("0", str(high + 1)) if own[end]}) for own in counts.values()]
            if _pairs_never_together(ends):
                return first, second
    return None


def _check_scores(column: str, counts: Mapping[str, Counter[str]]) -> None:
    """Refuse a score that one cohort counts from 0 and another from 1."""
    if pair := _cohorts_off_by_one(counts):
        labels = sorted(counts[pair[1]], key=int)
        raise Disagreement(
            f"'{column}' runs from 0 to {int(labels[-1]) - 1} in the cohort {pair[0]}, and from 1 to {labels[-1]} in "
            f"{pair[1]}. If those are one scale, state so with {_label_option(f'{column}@{pair[1]}', labels)}. "
            f"If a value means the same in every cohort, give --recode {AS_WRITTEN}."
        )


def check_covariates(samples: pa.Table, settings: Settings) -> None:
    """Refuse a covariate that cohorts may write in other codes or units, since it gets one effect for all."""
    for name in settings.covariates:
        if name not in samples.column_names:
            continue
        for cohorts in _divisions_to_compare(samples, settings, name):
            if difference := _covariate_difference(samples, name, cohorts, name in settings.factors):
                raise GenoframeError(
                    f"The covariate '{name}' {difference}. Write it alike in the cohorts' sheets, as new samples must "
                    f"have it too. If a value means the same in every cohort, give --recode "
                    f"{shlex.quote(f'{name}:{AS_WRITTEN}')}."
                )


def _covariate_difference(samples: pa.Table, name: str, cohorts: Mapping[str, Array], is_factor: bool) -> str | None:
    """How the cohorts differ in a covariate's codes or unit, as the rest of a sentence. Empty or None if they agree."""
    counts = _label_counts(samples, name, cohorts)
    is_few = {cohort: 1 < len(own) <= MOST_CODED_LEVELS for cohort, own in counts.items()}
    pairs = [_cohorts_off_by_one(counts)]
    for first, second in combinations(filter(is_few.get, counts), 2):
        one, other = counts[first], counts[second]
        has_no_link = not any(own.keys() & one.keys() and own.keys() & other.keys() for own in counts.values())
        if has_no_link and _pairs_never_together([one, other]):
            pairs.append((first, second))
    if pair := next(filter(None, pairs), None):
        return "has the values " + ", but ".join(f"{listing(sorted(counts[one]), 12)} in {one}" for one in pair)
    if not is_factor and looks_numeric(samples[name]):
        quantities = {cohort: rows for cohort, rows in cohorts.items() if len(counts[cohort]) > MOST_CODED_LEVELS}
        return _unit_difference(Regression(name), samples, quantities)[0]
    return None


def check_recoded_columns(recoded_columns: Collection[str], own: Collection[str]) -> None:
    """Predictions read other columns, such as covariates, as they are written, so those cannot be recoded."""
    if others := sorted(set(recoded_columns).difference(own)):
        raise GenoframeError(
            f"--recode is for the outcome's columns ({listing(own)}). Change {listing(others)} in the sample sheet."
        )


def _pairs_never_together(counts: Collection[Counter[str]]) -> list[tuple[str, str]]:
    """The pairs of labels that no cohort has together, so that nothing shows them to be two classes."""
    total: Counter[str] = sum(counts, Counter())
    return [
        (first, second)
        for first, second in combinations(sorted(total), 2)
        if not any(first in own and second in own for own in counts)
        and comb(total[first] + total[second], total[first]) >= FEWEST_ARRANGEMENTS
    ]


def _doubtful_labels(counts: Collection[Counter[str]], named: set[str]) -> set[str]:
    """The labels that may be other names for one another. Those `named` are set against all others."""
    pairs = _pairs_never_together(counts)
    if not named:
        return {label for pair in pairs for label in pair}
    # A word means the same in every cohort, but 1 beside 2 need not mean what it does beside 0.
    doubtful = {label for pair in pairs if all(map(is_number, pair)) for label in pair}
    beside_named = {label for own in counts if not named.isdisjoint(own) for label in own}
    if beside_named:
        doubtful.update(label for own in counts for label in own if label not in beside_named)
    return doubtful


def check_labels(
    kind: type[Outcome], samples: pa.Table, target: str, options: Mapping[str, Any], cohorts: Mapping[str, Array]
) -> None:
    """Refuse cohorts, given as masks, that may have other labels for the same thing."""
    if not (coded := kind.coded_column(samples, target, options)):
        return
    column, named = coded
    texts = as_text(sample_column(samples, column))
    counts = _label_counts(samples, column, cohorts)
    # Other checks refuse a column of ids, and cohorts that have one label each, with a better reason.
    if len(set(texts)) > MOST_COMPARED_LABELS or max(map(len, counts.values())) < 2:
        return
    if not (doubtful := _doubtful_labels(counts.values(), set(named))):
        return
    sharing: dict[tuple[str, ...], list[str]] = {}
    for name, own in counts.items():
        if own:
            sharing.setdefault(tuple(sorted(own)), []).append(name)
    facts = "; ".join(f"{listing(labels, 12)} in {listing(names, 4)}" for labels, names in sharing.items())
    # The example is a cohort with the least usual labels.
    doubtful_sets = [labels for labels in sharing if doubtful.intersection(labels)]
    odd = min(reversed(doubtful_sets), key=lambda labels: len(sharing[labels]))
    raise Disagreement(
        f"The cohorts differ in their values of '{column}': {facts}. State what a cohort's values are in the others' "
        f"terms, as in {_label_option(f'{column}@{sharing[odd][0]}', odd)}; further cohorts follow after commas. "
        f"If a value means the same in every cohort, give --recode {AS_WRITTEN}."
    )


def _label_option(place: str, labels: Collection[str]) -> str:
    """A --recode option for these labels, for the user to complete."""
    # No value is filled in: a suggestion would be followed, and the data cannot show the right one.
    changes = ",".join(f"{label.replace(',', '')}=NEW" for label in labels)
    return f"--recode {shlex.quote(f'{place}:{changes}')}"


def _check_units(outcome: Outcome, samples: pa.Table, cohorts: Mapping[str, Array]) -> None:
    """Refuse an outcome whose size differs between cohorts as much as a change of unit would make it."""
    if outcome.is_quantity and len(outcome.columns) > 1:
        for trait in outcome.columns:
            _check_units(Regression(trait), samples, cohorts)
    difference, large = _unit_difference(outcome, samples, cohorts)
    if difference:
        raise Disagreement(f"'{outcome.name}' {difference}. {_unit_remedy(outcome, samples, f'@{large}')}")


def _unit_difference(outcome: Outcome, samples: pa.Table, cohorts: Mapping[str, Array]) -> tuple[str, str]:
    """How two cohorts differ, as the rest of a sentence, and the one with the larger values. Empty if none do."""
    y, known = outcome.encode(samples)
    values = {name: y[rows & known] for name, rows in cohorts.items()}
    for first, second in combinations(values, 2):
        if (ratio := outcome.unit_ratio(values[second], values[first])) != 1:
            small, large = (first, second) if ratio > 1 else (second, first)
            size = f"{max(ratio, 1 / ratio):,.1f} times as large"
            return f"is about {size} in the cohort {large} as in {small}, so they may differ in unit", large
    return "", ""


def _unit_remedy(outcome: Outcome, samples: pa.Table, cohort: str) -> str:
    """The advice on how to state a unit. `cohort` is "@NAME", or empty for all samples."""
    # A further column with many values holds amounts too, such as the times of the events.
    further = [name for name in outcome.columns[1:] if len(set(as_text(samples[name]))) > MOST_NUMBERED_CLASSES]
    entries = shlex.quote(",".join(f"{name}{cohort}:FROM=TO" for name in (outcome.name, *further)))
    return (
        f"State the unit with --recode {entries}, where FROM and TO are days, weeks, months or years; or write a "
        f"factor after the colon, such as /1000 or x2.54. If the unit is the same, give --recode {AS_WRITTEN}."
    )


def check_new_outcomes(
    outcome: Outcome, samples: pa.Table, y: Array, known: Array, as_written: bool, cohort: str | None
) -> None:
    """Refuse the outcomes of new samples if they are not written as in training. `cohort` names one of several."""
    opening = f"In the cohort {cohort}: " if cohort else ""
    place = f"@{cohort.rpartition(': ')[2]}" if cohort else ""
    if objection := outcome.objection(samples):
        raise Disagreement(opening + objection)
    if as_written:
        return
    if (ratio := outcome.unit_ratio(y[known])) != 1:
        size = f"{max(ratio, 1 / ratio):,.1f} times as {'large' if ratio > 1 else 'small'}"
        raise Disagreement(
            f"{opening}'{outcome.name}' is about {size} as in training, so it may not be in the training unit. "
            f"{_unit_remedy(outcome, samples, place)}"
        )
    if not outcome.labels:
        return
    texts = as_text(samples[outcome.name])
    unknown = [text for text, usable in zip(texts, known, strict=True) if text and not usable]
    present = {folded(text) for text in texts if text}
    # An unknown label beside all the model's classes is a further class. In place of one, it may be another coding.
    if len(unknown) > 1 and not present.issuperset(map(folded, outcome.labels)):
        labels = sorted(set(filter(None, texts)))
        raise Disagreement(
            f"{opening}'{outcome.name}' has the values {listing(labels, 12)}, but had {listing(outcome.labels, 12)} in "
            f"training. State them in the training terms, as in {_label_option(outcome.name + place, labels)}. "
            f"If a value means the same in both, give --recode {AS_WRITTEN}."
        )
