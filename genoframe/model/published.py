"""Somebody else's signature as a Model."""

from __future__ import annotations

import hashlib
import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
import pyarrow as pa

from ..assays.protocol import Assay, assay_named
from ..assays.records import Matched
from ..base.arrays import Array, as_floats, centred, column_means, varies
from ..base.columns import cells_of, folded
from ..base.decisions import decide
from ..base.errors import GenoframeError, counted, listing
from ..base.outputs import Note, Output
from ..data.annotation import named_features
from ..data.dataset import Dataset
from ..data.multi_assay import assays_of
from ..io.ids import largest
from ..io.weight_tables import FURTHER_ID, WeightTable
from ..learn.pipeline import Pipeline
from ..learn.weighted_sum import WeightedSum
from ..matrix.scales import LINEAR, SCALES, detect_scale
from ..outcomes.regression import Regression
from ..study.fit import Fit
from ..study.roles import RoleCoding, Roles
from . import admission
from .answers import Answers
from .formula_checks import FormulaChecks
from .model import Model, log
from .provenance import versions
from .recognition import Recognition
from .scoring import Scoring

FEWEST_SAMPLES = 3
TRANSFORMATIONS = {
    "counts": "log2(1 + counts per million)",
    "linear intensities": "log2(1 + value)",
    "Ct values": "minus Ct",
}
"""What is standardised, on the scales where that is not the value itself."""
Places: TypeAlias = list[list[int]]
"""For each feature of a signature, its columns in the data."""
_VERSION = re.compile(r"^(ENS\w+)\.\d+$")


@dataclass(frozen=True)
class Standardisation:
    """What a published signature took from the cohort that it was adapted to."""

    n_samples: int
    scale: str | None
    lost_features: list[str]
    """The features that the cohort lacks or, in a sum of z-scores, has no variation in."""
    text: str

    @property
    def notes(self) -> list[Note]:
        return [Note(self.text)]


class PublishedModel(Model):
    """A Model whose weights come from a table. It gives a score, and knows no outcome, threshold or training sample."""

    @classmethod
    def of(cls, table: WeightTable, name: str) -> Self:
        # Two rows whose columns all have mean 0 and spread 1, so that the shares are those of the weights.
        neutral = np.outer([-1.0, 1.0], np.ones(len(table.weights)))
        step = WeightedSum(table.weights, table.intercept, reading=table.reading)
        pipeline = Pipeline([step], name).fit(neutral, np.array([0.5, 1.5]))
        coding = RoleCoding.fit(Roles(np.arange(1)), {})
        fit = Fit(pipeline, Regression("score"), assay_named(Assay.kind), table.features, coding)
        contents = table.features["feature_id"].to_pylist(), table.weights.tolist(), table.intercept
        provenance = {
            "n_samples": 0,
            "class_counts": {},
            "settings": {},
            "seed": 0,
            "checksum": hashlib.sha256(repr(contents).encode()).hexdigest(),
            "versions": versions(pipeline),
        }
        return cls(fit, provenance, Recognition.of_nobody(), FormulaChecks())

    @property
    def _sum(self) -> WeightedSum:
        step: WeightedSum = self.pipeline.steps_[-1]
        return step

    @property
    def is_formula(self) -> bool:
        """Whether its table has an intercept, so that the weights are for the values and not for their z-scores."""
        return self._sum.intercept is not None

    @property
    def reading(self) -> str:
        """A sentence on where in the table the weights were found."""
        return self._sum.reading

    @property
    def how_scored(self) -> str:
        """How the score is made, in sentences."""
        name, reading = self.pipeline.name, self.reading
        if self.is_formula:
            return (
                f"{name} has an intercept, so it is a formula of the values: the score is the intercept plus each "
                f"weight times the value as it was read. {reading} The score is not taken for a probability."
            )
        if "allele" in self.features.column_names:
            reading += " If they are effects per allele, as in a polygenic score, add the row (Intercept) with 0."
        return (
            f"{name} has no intercept, so the score is the sum of each weight times the feature's z-score in the "
            f"cohort. {reading} The score is not a probability."
        )

    @property
    def needs_cohort(self) -> bool:
        """Whether each cohort gives its scores a scale of their own, so that those of two cohorts do not compare."""
        return not self.is_formula and self._sum.cohort is None

    @property
    def adaptation(self) -> Standardisation | None:  # type: ignore[override]
        """What it took from the cohort that it was adapted to, if any."""
        if (cohort := self._sum.cohort) is None:
            return None
        size = counted(cohort["n_samples"], "sample")
        text = f"Standardised on {size}, as {TRANSFORMATIONS.get(cohort['scale'], 'the values were read')}."
        if self.is_formula:
            text = f"A missing value counts as its feature's mean in {size}."
        return Standardisation(cohort["n_samples"], cohort["scale"], self._names(cohort["lost"]), text)

    def _names(self, mask: Array) -> list[str]:
        """The symbol, or else the id, of each feature in the mask."""
        symbols, ids = cells_of(self.features, "symbol"), cells_of(self.features, "feature_id")
        return [symbols[column] or ids[column] for column in np.flatnonzero(mask)]

    def _share(self, mask: Array) -> float:
        """The share of the published weights that the features in the mask carry."""
        return float(np.abs(self._sum.weights[mask]).sum() / np.abs(self._sum.weights).sum())

    @cached_property
    def signature(self) -> pa.Table:
        """A row for each feature, with its `weight` as it was published, and its `share` of the score's spread."""
        columns = self.signature_columns
        table = self._described(columns).append_column("weight", pa.array(self._sum.weights[columns]))
        return table.append_column("share", pa.array(self.shares[columns]))

    @property
    def formula(self) -> None:
        """None, as the table that it came from is its formula."""

    def outputs(self) -> list[Output]:
        return [Note(self.how_scored), *(self.adaptation.notes if self.adaptation else [])]

    # Finding its features

    def _located(self, data: Dataset) -> Places:
        """Each feature's columns in the data, by whichever of the table's kinds of id finds the most."""
        kinds = [name for name in self.features.column_names if name.startswith(("feature_id", "symbol", FURTHER_ID))]
        found = []
        for kind in kinds:
            names = [name or "" for name in cells_of(self.features, kind)]
            bare = [_VERSION.sub(r"\1", name) for name in names]
            asked = list(dict.fromkeys(filter(None, [*names, *bare])))
            places = dict(zip(asked, named_features(data.features, asked, required=False), strict=True))
            found.append([places.get(name) or places.get(other, []) for name, other in zip(names, bare, strict=True)])
        found = self._without_namesakes(found, kinds, data)
        # Of equals, probes go before their genes' symbols. The others stand in where a symbol has changed.
        found.sort(key=lambda groups: (-sum(map(bool, groups)), sum(map(len, groups))))
        return [next(filter(None, groups), []) for groups in zip(*found, strict=True)]

    def _without_namesakes(self, found: list[Places], kinds: list[str], data: Dataset) -> list[Places]:
        """The matches by each kind of id, less those by numbers that mostly lead to other genes than the names do.

        A mere number is an Entrez id in one file and a probe's in another, which the genes' symbols show.
        """
        if "symbol" not in data.features.column_names or len(kinds) == 1:
            return found
        ids = [[name or "" for name in cells_of(self.features, kind)] for kind in kinds]
        are_numbers = [all(name.isdecimal() for name in names if name) for names in ids]
        named = [groups for groups, is_number in zip(found, are_numbers, strict=True) if not is_number]
        by_name = [set[int]().union(*groups) for groups in zip(*named, strict=True)]
        kept = []
        for groups, is_number in zip(found, are_numbers, strict=True):
            agree = [not own.isdisjoint(group) for own, group in zip(by_name, groups, strict=False) if own and group]
            if not is_number or 2 * sum(agree) >= len(agree):
                kept.append(groups)
        return kept

    def _own_assay(self, data: Dataset) -> Dataset:
        """Of several assays, that which has the most of its features, with every sample."""
        admission.check_samples(data)
        parts = assays_of(data)
        counts = {name: sum(map(bool, self._located(one))) for name, one in parts.items()}
        best = [name for name, count in counts.items() if count == max(counts.values())]
        if len(best) > 1 and counts[best[0]]:
            raise GenoframeError(
                f"The assays {listing(best)} each have the features of {self.pipeline.name}. "
                "Test it on the file of the one that it is for."
            )
        return parts[best[0]] if best else data

    def has_its_assay(self, data: Dataset) -> Array:
        """A mask of the samples. Of several assays, some samples may lack the one that the signature is for."""
        own = self._own_assay(data)
        return np.ones(data.shape[0], bool) if own is data else np.asarray(~np.isnan(own.X).all(axis=1))

    def _values(self, data: Dataset) -> Matched:
        """The values as they were read, as doubles, with NaN for a feature that is not found."""
        data = self._own_assay(data)
        assay = assay_named(data.assay)
        if assay.is_heritable:
            self._check_alleles(data)
            matched = assay.match(data, self.features)
        else:
            groups = self._located(data)
            notes: tuple[str, ...] = ()
            if max(map(len, groups)) > 1:
                notes = ("Where a gene has several probes, each sample's largest value is used.",)
            remedy = "If the data have other ids, map them to gene symbols with --annotation."
            present = np.array(list(map(bool, groups)))
            matched = Matched(largest(as_floats(data.X), groups), present, notes, remedy)
        if self.is_formula:
            self._refuse_covariates(~matched.present, data)
        return replace(matched, X=as_floats(np.asarray(matched.X)).astype(float))

    def _check_alleles(self, data: Dataset) -> None:
        """Refuse alleles that only one side names. A table has no allele frequencies, which could show the coding."""
        ours, theirs = (any(cells_of(features, "allele")) for features in (self.features, data.features))
        if theirs and not ours:
            raise GenoframeError(
                f"{self.pipeline.name} does not say which allele each weight is for. Add the column effect_allele."
            )
        if ours and not theirs:
            raise GenoframeError(
                f"The data do not say which allele they count, so the weights of {self.pipeline.name} may have the "
                "wrong signs. Give genotypes with their alleles, as in a VCF or PLINK file. If the values count each "
                "effect allele, remove the alleles from the table."
            )

    def _refuse_covariates(self, absent: Array, data: Dataset) -> None:
        """Refuse absent terms that are sample columns.

        The weight of a year of age is small, and says nothing of how much is lost without that term.
        """
        columns = set(map(folded, data.samples.column_names[1:]))
        if terms := [name for name in self._names(absent) if folded(name) in columns]:
            raise GenoframeError(
                f"{self.pipeline.name} has terms that are columns of the samples, and not features: {listing(terms)}. "
                "If they are coded as in the formula, read them with --feature-columns. Or remove their rows from the "
                "table, and test what the rest adds to them with --covariates."
            )

    def _refuse_absent(self, absent: Array, most: float, data: Dataset, remedy: str) -> None:
        """Refuse data whose absent features carry more than the share `most` of the weight."""
        if (share := self._share(absent)) > most:
            raise admission.AbsentFeatures(
                f"The data ({listing(data.feature_ids, 3)}) lack {absent.sum():,} of the "
                f"{counted(len(absent), 'feature')} of {self.pipeline.name}, with {share:.0%} of its weight, and at "
                f"most {most:.0%} may be left out: {listing(self._names(absent), 12)}. {remedy}"
            )

    def _left_out(self, absent: Array) -> list[Note]:
        """A warning that names the absent features, if there are any."""
        if not absent.any():
            return []
        effect = " Every score is off by those terms." if self.is_formula else ""
        text = (
            f"Not found{'' if self.is_formula else ' or constant'}, and so left out of {self.pipeline.name}: "
            f"{absent.sum():,} of {counted(len(absent), 'feature')}, with {self._share(absent):.0%} of the weight "
            f"({listing(self._names(absent), 30)}).{effect}"
        )
        return [Note(text, warning=True)]

    def match(self, data: Dataset) -> Matched:
        data = self._own_assay(data)
        matched, cohort = self._values(data), self._sum.cohort
        if cohort:
            if cohort["scale"] == "counts" and 2 * data.shape[1] < cohort["n_features"]:
                raise GenoframeError(
                    f"The model takes counts per million of {counted(cohort['n_features'], 'feature')}, and these data "
                    f"have {data.shape[1]:,}. Give all the counts, or adapt {self.pipeline.name} to these samples."
                )
            X = np.where(cohort["lost"], cohort["means"], _transformed(matched.X, data, cohort["scale"]))
            return replace(matched, X=X, present=matched.present | cohort["lost"])
        if not self.is_formula:
            raise GenoframeError(
                f"{self.pipeline.name} has no intercept, so its weights are for z-scores, and those need a cohort. "
                "First make the model of yours, with `genoframe adapt TABLE DATA --out cohort.gfm` or "
                "model.adapt(data), and predict with that; `validate` does so itself. If the weights are for the "
                "values as they are, add the row (Intercept) with the weight 0."
            )
        remedy = f"{matched.remedy} `validate` and `adapt` tolerate more."
        self._refuse_absent(~matched.present, admission.MOST_ABSENT_WEIGHT, data, remedy)
        notes = [*matched.notes, *(note.text for note in self._left_out(~matched.present))]
        return Matched(np.where(matched.present, matched.X, 0), np.ones(len(matched.present), bool), tuple(notes))

    # New samples

    def answer(self, data: Dataset, neutral: bool = False) -> Answers:
        answers = super().answer(data, neutral)
        cohort = self._sum.cohort
        warnings = self._left_out(cohort["lost"] if cohort else ~self._values(data).present)
        notes = [note for note in answers.notes if replace(note, warning=True) not in warnings]
        if self.is_formula and self._scale_of(self._own_assay(data), None) == "counts":
            text = f"The values look like raw counts. If {self.pipeline.name} is for normalised ones, give those."
            warnings.append(Note(text, warning=True))
        return replace(answers, admission=replace(answers.admission, notes=[*warnings, *notes]))

    def adapt(self, data: Dataset, target: str | None = None, prevalence: Any = None, **columns: str) -> Self:
        if target is not None or prevalence is not None or columns.keys() - {"scale"}:
            raise GenoframeError(
                "A published signature is only standardised on a cohort, and learns nothing from outcomes or their "
                "prevalence. Leave those out, or test it with `validate`."
            )
        adapted = self.standardised(data, columns.get("scale"))
        log(adapted._left_out(adapted._sum.cohort["lost"]))  # type: ignore[index]
        return adapted

    @staticmethod
    def _scale_of(data: Dataset, stated: str | None) -> str | None:
        return None if assay_named(data.assay).is_heritable else detect_scale(data.X, stated)

    def standardised(self, data: Dataset, scale: str | None) -> Self:
        """The model with this cohort's means and spreads. `scale` is the setting of that name."""
        data = self._own_assay(data)
        matched = self._values(data)
        detected = None
        if not self.is_formula:
            detected = self._scale_of(data, scale)
            # In a file of little but the signature's genes, a sample's total is its signal and not its depth.
            if detected == "counts" and 2 * np.nansum(matched.X) > np.nansum(data.X, dtype=float):
                detected = SCALES["linear"]
            if scale is None and detected in LINEAR:
                evidence = f"The values look like {detected}, so the z-scores are those of {TRANSFORMATIONS[detected]}."
                setting = next(key for key in SCALES if SCALES[key] == detected)
                decide("scale", setting, evidence, "scale", is_fixed=False)
        # In the order of the ids, so that the order of the file changes nothing.
        X = _transformed(matched.X, data, detected)[np.argsort(data.sample_ids)]
        X, _ = admission.without_infinity(X)
        is_lost = np.asarray(np.isnan(X).all(axis=0)) if self.is_formula else ~varies(X)
        if len(X) < FEWEST_SAMPLES:
            raise GenoframeError(f"A cohort needs {FEWEST_SAMPLES} samples to show its means, and this has {len(X)}.")
        self._refuse_absent(is_lost, admission.MOST_MISSING_WEIGHT, data, matched.remedy)
        X[:, is_lost] = 0
        means = column_means(X)
        counts = np.sum(~np.isnan(X), axis=0)
        spreads = np.sqrt((centred(X, means) ** 2).sum(axis=0) / np.maximum(counts - 1, 1)) * varies(X)
        if not spreads.any():
            raise GenoframeError(f"The features of {self.pipeline.name} are the same in all samples. Check the data.")
        cohort = {"n_samples": len(X), "n_features": data.shape[1], "scale": detected, "lost": is_lost}
        cohort |= {"means": means, "spreads": spreads}
        step = WeightedSum(self._sum.weights, self._sum.intercept, cohort, self.reading)
        pipeline = Pipeline([step], self.pipeline.name).fit(np.where(np.isnan(X), means, X), np.arange(len(X)) + 0.5)
        return type(self)(replace(self.fit, pipeline=pipeline), self.provenance, self._recognition, self._checks)

    def for_cohort(self, data: Dataset, scale: str | None) -> Self:
        """The model by which a cohort is scored. One that was adapted before is locked, and stays as it is."""
        return self if self._sum.cohort else self.standardised(data, scale)

    def score(self, data: Dataset, target: str | None = None, metrics: Any = None, **columns: str) -> Scoring:
        if target is not None or metrics or columns:
            raise GenoframeError("A published signature knows no outcome. To test it against one, use `validate`.")
        answers = self.answer(data)
        return Scoring(answers.table, [Note(self.how_scored), *answers.notes], int(answers.called.sum()))

    def __repr__(self) -> str:
        terms = "a formula of" if self.is_formula else "a sum of the z-scores of"
        adapted = ", adapted" if self.adaptation else ""
        return f"Published signature {self.pipeline.name}{adapted}: {terms} {counted(len(self.features), 'feature')}"


def _transformed(X: Array, data: Dataset, scale: str | None) -> Array:
    """The signature's values on a scale where z-scores make sense. Each sample is treated alone."""
    if scale == "counts":
        X = 1e6 * X / np.maximum(np.nansum(data.X, axis=1, dtype=float), 1)[:, None]
    if scale in LINEAR:
        return np.asarray(np.log2(1 + np.maximum(X, 0)))
    return -X if scale == "Ct values" else X
