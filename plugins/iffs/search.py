"""The floating search itself, for any score.

It follows Nakariyakul and Casasent (2009), and remembers the best subset of each size.

1. Add the feature that gives the highest score.
2. While more than two are selected, make the best removal if it beats the best subset of that size.
3. Make the best swap if it beats the best subset of this size, and go to step 2. Otherwise go to step 1.

Ties go to the earlier column.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import genoframe as gf

from ..shared.candidates import TOLERANCE, Subset

Allowed: TypeAlias = Callable[[Subset], gf.Array]
"""Gives the mask of the features that may join a subset."""
Problem: TypeAlias = tuple[Subset, gf.Array]
"""A subset, and the mask of the features that may join it. There is at least one."""


class Score(NamedTuple):
    """Lower `errors` win, then higher `value`. Only the lexicographic rule uses `errors`."""

    errors: float
    value: float

    def beats(self, other: "Score") -> bool:
        if self.errors != other.errors:
            return self.errors < other.errors
        return self.value > other.value + TOLERANCE * abs(other.value)


class Record(NamedTuple):
    """A subset of the features, with its score."""

    subset: Subset
    score: Score


def best_of(records: "list[Record | None]") -> Record | None:
    """The first of the best records."""
    best = None
    for record in records:
        if record and (best is None or record.score.beats(best.score)):
            best = record
    return best


def without(subset: Subset, position: int) -> Subset:
    return subset[:position] + subset[position + 1 :]


class Scorer:
    """Scores subsets. Subclasses write `score`, and `best_addition` or `best_additions`."""

    def __init__(self, allowed: Allowed) -> None:
        self.allowed = allowed
        self._additions: dict[frozenset[int], Record | None] = {}

    def score(self, subset: Subset) -> Score:
        raise NotImplementedError

    def best_addition(self, subset: Subset, candidates: gf.Array) -> Record:
        """The best of the subsets that add one of the `candidates`."""
        raise NotImplementedError

    def best_additions(self, problems: list[Problem]) -> list[Record]:
        return [self.best_addition(*problem) for problem in problems]

    def _add_to_each(self, subsets: list[Subset]) -> list[Record | None]:
        """The best addition to each subset, or None where no feature may join. Results are cached."""
        # Swapping out the newest feature repeats the scan that chose it.
        new = [(subset, self.allowed(subset)) for subset in subsets if frozenset(subset) not in self._additions]
        self._additions |= dict.fromkeys(frozenset(subset) for subset, _ in new)
        problems = [(subset, candidates) for subset, candidates in new if candidates.any()]
        if problems:
            for (subset, _), record in zip(problems, self.best_additions(problems), strict=True):
                self._additions[frozenset(subset)] = record
        return [self._additions[frozenset(subset)] for subset in subsets]

    def add(self, subset: Subset) -> Record | None:
        """The best subset with one feature more, or None if no feature may join."""
        return self._add_to_each([subset])[0]

    def remove(self, subset: Subset) -> Record | None:
        """The best subset with one feature fewer."""
        smaller = [without(subset, position) for position in range(len(subset))]
        return best_of([Record(rest, self.score(rest)) for rest in smaller])

    def swap(self, subset: Subset) -> Record | None:
        """The best subset with one feature exchanged."""
        return best_of(self._add_to_each([without(subset, position) for position in range(len(subset))]))


def search(scorer: Scorer, max_features: int, floating: bool, progress: gf.Progress | None = None) -> list[Record]:
    """The best subset found of each size, from one feature up."""
    records: dict[int, Record] = {}

    def keep_if_best(candidate: Record | None) -> bool:
        """Keep a subset that beats the best so far of its size, and say whether it did."""
        if candidate is None:
            return False
        held = records.get(len(candidate.subset))
        if held and (set(held.subset) == set(candidate.subset) or not candidate.score.beats(held.score)):
            return False
        records[len(candidate.subset)] = candidate
        return True

    size = 0
    while size < max_features:
        current = records[size].subset if size else ()
        grown = scorer.add(current)
        if grown is None:
            break
        # If an earlier pass did better at this size, the search goes on from that record.
        keep_if_best(grown)
        size += 1
        while floating:
            while size > 2 and keep_if_best(scorer.remove(records[size].subset)):
                size -= 1
            if not keep_if_best(scorer.swap(records[size].subset)):
                break
        if progress:
            progress("Selecting features", len(records), max_features)
    return [records[size] for size in sorted(records)]
