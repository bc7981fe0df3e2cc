"""Genotypes: matched by id, position and alleles, and imputed by linkage when another chip lacks some."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

import genoframe as gf

from .allele_coding import recode
from .frequencies import Frequencies, coding_of
from .linkage import MOST_OWN_MISSING, Linkage, impute, sparse_samples
from .measures import breeders_measures
from .parentage import contradicted
from .variants import VariantMatch, match_variants

LEAST_KEPT = 0.25
"""The share of the score's variance that the markers of a lower-density chip must account for."""


class Genotypes(gf.Assay):
    """SNP calls and allele dosages.

    SNPs are matched by id or position, on either strand, and are recoded to count the model's alleles. Those that
    another chip lacks are imputed from linked ones. Families are found from the genotypes, a pedigree is checked
    against them, and a regression is also judged by breeders' measures.

    Attributes
    ----------
    marker_range_ : list of two ints
        The lowest and the highest value of the training data's coding.
    frequencies_ : dict or None
        The frequencies of the counted alleles, which show another file's coding where the alleles' names cannot.
    linkage_ : dict or None
        Each marker's regression on a few before it. Models from before release 0.3 have neither this nor frequencies.
    """

    kind = "genotypes"
    plural, singular = "markers", "marker"
    remedy = "Use the same SNP ids, or positions on one genome build."
    is_heritable = True
    has_whole_values = True
    copy_distance = 0.02
    has_replicates = False

    marker_range_: list[int]
    linkage_: dict[str, Any] | None

    def __init__(self) -> None:
        self.frequencies_: dict[str, Any] | None = None

    def scale(self, data: gf.Dataset) -> str:
        return "allele counts" if data.matrix.holds_calls else "dosages"

    def _variants(self, wanted: pa.Table, offered: pa.Table) -> VariantMatch:
        return match_variants(wanted, offered, super().locate(wanted, offered)[0])

    def locate(self, wanted: pa.Table, offered: pa.Table) -> tuple[gf.Array, list[str]]:
        found = self._variants(wanted, offered)
        return found.columns, found.notes

    def _recoded(self, data: gf.Dataset, features: pa.Table, usual: Frequencies | None) -> gf.Matched:
        matched = recode(data, features, self._variants(features, data.features), usual)
        return replace(matched, remedy=matched.remedy or self.remedy)

    def match(self, data: gf.Dataset, features: pa.Table) -> gf.Matched:
        return self._recoded(data, features, Frequencies(**self.frequencies_) if self.frequencies_ else None)

    def pool(self, cohorts: Mapping[str, gf.Dataset], features: pa.Table) -> dict[str, gf.Matched]:
        first = self.match(next(iter(cohorts.values())), features).X
        usual = Frequencies.of(gf.as_matrix(first), features)
        return {name: self._recoded(data, features, usual) for name, data in cohorts.items()}

    def families(self, profiles: gf.Array, features: pa.Table) -> gf.Array | None:
        # Clustering is slow to import, and predicting needs none.
        from .families import families

        return families(profiles, features)

    def may_equal_outcome(self, features: pa.Table) -> bool:
        # In a plain table, a column of 0 and 1 may well be the outcome itself.
        return "allele" in features.column_names

    def contradicted_parents(
        self, parents: Mapping[str, tuple[str | None, str | None]], matrix: gf.Matrix, ids: list[str]
    ) -> list[tuple[str, int, float]]:
        return contradicted(parents, matrix, ids)

    def fit(self, training: gf.TrainingSet) -> None:
        super().fit(training)
        matrix, features, n_jobs = training.matrix, training.features, training.n_jobs
        self.defer("marker_range_", lambda: list(coding_of(matrix, features)))
        self.defer("frequencies_", lambda: Frequencies.of(matrix, features)._asdict())
        self.defer("linkage_", lambda: Linkage.of(matrix, features, n_jobs)._asdict())

    def _typical_calls(self) -> gf.Array | None:
        """Each marker's expected value at the training frequencies, or None for a model that stored none."""
        if self.frequencies_ is None:
            return None
        usual = Frequencies(**self.frequencies_)
        return np.asarray(usual.low + (usual.high - usual.low) * usual.shares.astype(float))

    def units(self) -> gf.Units | None:
        means = self.moments_[0] if self.moments_ else self._typical_calls()
        if means is None:
            return None
        low, high = self.marker_range_
        # With more missing calls, they are imputed from linked SNPs.
        check = f"AND(lowest>={low},highest<={high},missing<={MOST_OWN_MISSING}*(measured+missing))"
        return gf.Units("value", means, self.moments_[1] if self.moments_ else np.ones(len(means)), check)

    def typical(self, n_features: int, prepare: Callable[[gf.Array], gf.Array]) -> gf.Array:
        calls = self._typical_calls()
        return super().typical(n_features, prepare) if calls is None else prepare(calls)

    def admit(self, matched: gf.Matched, features: pa.Table, weights: gf.Weights, shares: gf.Array) -> gf.Admission:
        X, present = matched.X, matched.present
        reasons = self._miscoded(X)
        # On the model's own markers alone, a missing call is treated as it would be on the whole chip.
        if not present.all() and np.array_equal(present, weights.used) and self.moments_:
            return gf.Admission(X, reasons)
        # A fold works out its linkage only if some sample needs it.
        if (present.all() and not sparse_samples(X, present).any()) or self.linkage_ is None:
            return gf.Admission(X, reasons)
        linkage, (low, high) = Linkage(**self.linkage_), self.marker_range_
        # Importances have no sign, so linked markers are assumed to act in the same direction.
        effects = weights.values if weights.meaning == "coefficient" else np.sqrt(shares)[None] * linkage.directions
        X, kept = impute(linkage, np.asarray(X), present, effects, (low, high))
        for row in np.flatnonzero(kept < LEAST_KEPT):
            too_few = f"its genotype calls account for only {kept[row]:.0%} of the variance of the score"
            reasons[row] = reasons[row] or too_few
        used = np.flatnonzero(weights.used)
        used = used[np.argsort(-shares[used], kind="stable")]
        return gf.Admission(X, reasons, list(_imputation_notes(matched, features, used, kept)), kept)

    def _miscoded(self, X: Any) -> list[str | None]:
        """For each sample, a reason to refuse it if a value outside the training range shows another coding."""
        low, high = self.marker_range_
        is_outside, matrix = np.zeros(len(X), bool), gf.as_matrix(X)
        moments = matrix.moments()
        for rows, _, values in matrix.take(columns=(moments.lows < low) | (moments.highs > high)).blocks():
            values = gf.as_floats(values)
            is_outside[rows] |= ((values < low) | (values > high)).any(axis=1)
        reason = f"it has calls outside {low} to {high}, which is how the model's markers are coded"
        return [reason if outside else None for outside in is_outside]

    def discounted(self, details: dict[str, gf.Array], admission: gf.Admission) -> dict[str, gf.Array]:
        """Multiply each column whose name starts with `reliability` by the share of variance that was not imputed.

        Parameters
        ----------
        details : dict of str to ndarray
            What the predictor's `predict_details` gave.
        admission : Admission
            What `admit` gave for the same samples.

        Returns
        -------
        dict of str to ndarray
            The same columns.
        """
        kept = 1.0 if admission.kept is None else admission.kept
        return details | {name: values * kept for name, values in details.items() if name.startswith("reliability")}

    def measures(
        self, rounds: list[gf.HeldOut], net: Callable[[], list[gf.HeldOut]], heritability: float, top_fraction: float
    ) -> list[tuple[gf.Metric, list[gf.HeldOut]]]:
        return breeders_measures(rounds, net(), heritability, top_fraction)

    def outputs(self, features: pa.Table, weights: gf.Weights) -> Iterator[gf.Output]:
        layout = gf.lay_out(features)
        if np.isnan(layout.places).all() or weights.meaning == "equal":
            return

        def draw(figure: Any) -> None:
            axes = figure.subplots()
            layout.draw(axes, np.where(weights.used, weights.magnitudes, np.nan))
            axes.set_ylabel("Importance" if weights.meaning == "importance" else "Size of effect")

        yield gf.Figure("genome", "Weight along the genome", draw, size=(7.0, 2.8))


def _imputation_notes(matched: gf.Matched, features: pa.Table, used: gf.Array, kept: gf.Array) -> Iterator[gf.Note]:
    """What was imputed of the `used` markers. Raises if too little is left for any sample."""
    if len(absent := used[~matched.present[used]]):
        names, most = gf.listing(features["feature_id"].take(absent).to_pylist(), 12), kept.max()
        lack = f"The data lack {len(absent):,} of the model's {gf.counted(len(used), 'SNP')}"
        if most < LEAST_KEPT:
            raise gf.GenoframeError(
                f"{lack}, and the others account for only {most:.0%} of the variance of its score: {names}. Add them, "
                f"or train again with --common-with. {matched.remedy}"
            )
        text = (
            f"{lack} ({names}). They are imputed from linked SNPs, which keeps {most:.0%} of the variance of the "
            "score. Any reliability is multiplied by that share."
        )
        yield gf.Note(text, warning=most < 0.9)
    kept_by_full_chip = 1 if matched.present.all() else kept.max()
    if n_sparse := int(np.sum(kept < kept_by_full_chip)):
        yield gf.Note(
            f"The many missing calls of {gf.counted(n_sparse, 'sample')} are imputed from linked SNPs, which lowers "
            "any reliability that is reported."
        )
