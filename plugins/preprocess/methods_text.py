"""Puts into words what `auto-normalize` did, for the report's notes and its methods paragraph."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

import genoframe as gf

from . import BOLSTAD, JOHNSON
from .combat import ComBat
from .logs import LAST_CYCLE
from .quantile import Quantile
from .values import CountsPerMillion


@dataclass(frozen=True)
class FitSummary:
    """The facts of one fit. `references` are the reference genes' rows of the feature table."""

    scale: str
    is_pooled: bool
    normalizer: Quantile | CountsPerMillion | None
    offset: float | None
    rescales: bool
    references: list[dict[str, Any]]
    references_were_named: bool
    lows: gf.Array | None
    n_left_out: int
    cohorts: ComBat | None
    batches: ComBat | None
    transformer: Any
    """The assay's own fitted step, if it has one."""

    def _transformations(self) -> Iterator[str]:
        """What is done to every sample's values, in order, before any reference genes."""
        if isinstance(self.normalizer, Quantile):
            yield "quantile-normalised to the training samples' mean distribution (Bolstad et al. 2003)"
        elif self.normalizer:
            yield "scaled to counts per million"
        if self.scale == "beta values":
            yield "converted to M-values, log2(beta / (1 - beta)), with no normalisation between samples"
        if self.scale == "Ct values":
            yield f"subtracted from {LAST_CYCLE}, so that higher values mean more expression"
        if self.offset is not None:
            yield f"transformed as log2(x + {self.offset:.3g})"

    def _assay_method(self) -> gf.Method:
        """What the assay's own step says of itself."""
        if method := gf.Properties(self.transformer).method:
            described: gf.Method = gf.call(method)
            return described
        record = gf.current_registry().record_of(self.transformer)
        return gf.Method(f"Values were transformed by {record.name if record else type(self.transformer).__name__}.")

    def method(self) -> gf.Method:
        actions = list(self._transformations())
        if self.is_pooled:
            actions.insert(0, "brought to a log scale and to a common level and spread, cohort by cohort")
        if self.references:
            origin = "named beforehand" if self.references_were_named else "stable and highly expressed"
            names = gf.listing((row.get("symbol") or row["feature_id"] for row in self.references), 50)
            actions.append(f"normalised by the mean of the reference genes ({origin}: {names})")
        subject = "Measurements" if self.is_pooled else f"The {self.scale}"
        sentences = [f"{subject} were {', then '.join(actions) or 'used as they were'}."]
        citations = [BOLSTAD] if isinstance(self.normalizer, Quantile) else []
        if self.transformer is not None:
            assay_method = self._assay_method()
            sentences = [assay_method.text]
            if actions:
                sentences.append(f"They were then {', then '.join(actions)}.")
            citations += assay_method.citations
        if self.lows is not None and not np.isnan(self.lows).all():
            sentences.append(
                "Missing values were taken to lie below the limit of detection, and imputed as half the feature's "
                "lowest value."
            )
        corrected = [name for name, step in (("cohorts", self.cohorts), ("batches", self.batches)) if step]
        if corrected:
            sentences.append(
                f"Differences between {' and '.join(corrected)} were removed by ComBat (Johnson et al. 2007)."
            )
            citations.append(JOHNSON)
        return gf.Method(" ".join(sentences), tuple(citations))

    def outputs(self) -> Iterator[gf.Output]:
        actions = list(self._transformations())
        if self.rescales:
            actions.append("corrected if their overall level or spread is clearly unlike the training samples'")
        if self.references:
            names = gf.listing(row["feature_id"] for row in self.references)
            actions.append(f"normalised by the reference genes {names}")
        opening = "The data come from" if self.is_pooled else "The data look like"
        treated = f"Each sample's values are {', then '.join(actions) or 'used as they are'}."
        if self.transformer is None:
            yield gf.Note(f"{opening} {self.scale}. {treated}")
        elif actions:
            yield gf.Note(f"{self._assay_method().text} {treated}")
        else:
            yield gf.Note(self._assay_method().text)
        if self.lows is not None:
            yield gf.Note(
                "Missing values are taken to lie below the limit of detection, and are imputed as half the feature's "
                "lowest value. If they are missing at random, give --missing-values random."
            )
        if self.n_left_out:
            yield gf.Note(
                f"{gf.counted(self.n_left_out, 'feature')} could not enter the panel: control probes, probes with no "
                "gene symbol, further probes of one gene, or features that a gene list rules out."
            )
        if isinstance(self.normalizer, Quantile):
            text = "".join(f"{value!r}\n" for value in self.normalizer.reference_.tolist())
            yield gf.File("quantiles.txt", "the reference distribution of quantile normalisation, ascending", text)
        if self.cohorts:
            yield from self.cohorts.outputs("cohort", "cohorts")
        if self.batches:
            yield from self.batches.outputs()
