"""The animal model of a trial, in which each environment has a residual variance of its own."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

import genoframe as gf

from .animal_model import AnimalModel, are_replicated
from .kinship import Kinship
from .observations import fixed_design
from .replicates import with_replicates_joined


class TrialFit(NamedTuple):
    model: AnimalModel
    """The model of main effects, which come out as well with any interaction left in the residual, and far quicker."""
    records: gf.Records
    """The records that the model was fitted to, with their environments."""
    variances: pa.Table | None
    """Each environment's residual variance, if they differ."""


def fit_trial(kinship: Kinship, records: gf.Records, shared: Mapping[str, gf.Array] | None = None) -> TrialFit:
    """Weigh the records by their environments' precision, join their replicates, and fit the model."""
    model: AnimalModel | None = None

    def residuals(weighted: gf.Records) -> tuple[gf.Array, gf.Array, gf.Array]:
        nonlocal model
        start = model.fit.variances if model and model.fit else None
        model = AnimalModel(kinship, replace(weighted, environments=None), shared, start)
        return model.residuals()

    weighted = records
    if records.environments is not None and are_replicated(records):
        # Two environments have one covariance, which cannot show which of them expresses the differences less.
        are_two = len(np.unique(records.environments)) == 2
        weighted = records.weighted_by_environment(values=_from_relatives(kinship, records) if are_two else None)
    elif records.environments is not None:
        # Without replicates, only the markers can tell an environment's noise from its genetic variance.
        weighted = records.weighted_by_environment(residuals)
    joined = with_replicates_joined(weighted)
    if model is None or joined is not weighted:
        model = AnimalModel(kinship, replace(joined, environments=None), shared)
    # The joined replicates are more precise than a record is.
    model.usual_weight = float(np.median(weighted.weights)) / model.mean_weight
    return TrialFit(model, joined, _variances(model, records, weighted))


def _from_relatives(kinship: Kinship, records: gf.Records) -> gf.Array:
    """The value of each record's individual, as the means of the other individuals predict it."""
    _, firsts, owners = np.unique(records.individuals, return_index=True, return_inverse=True)
    adjusted = gf.adjust(records.y, owners, records.weights, fixed_design(records), records.covariates[:, :0])
    means, precisions = adjusted.means(owners, records.weights, len(firsts))
    own = gf.Records(records.n_samples, records.individuals[firsts], means, precisions, records.covariates[firsts, :0])
    return np.asarray(AnimalModel(kinship, own).residuals()[2][owners])


def with_interaction(trial: TrialFit) -> AnimalModel:
    """The model in which the markers have further effects in each environment."""
    model, records, table = trial
    spreads = None
    if table is not None and records.environments is not None:
        codes = np.unique(records.environments, return_inverse=True)[1]
        spreads = 1 / table["weight"].to_numpy()[codes]
    return AnimalModel(model.kinship, records, model.shared, spreads=spreads)


def _variances(model: AnimalModel, given: gf.Records, weighted: gf.Records) -> pa.Table | None:
    """Each environment's residual variance and weight, or None if weighting changed no record."""
    if not model.fit or given.environments is None or np.array_equal(given.weights, weighted.weights):
        return None
    names, firsts, counts = np.unique(given.environments, return_index=True, return_counts=True)
    factors = (weighted.weights / given.weights)[firsts]
    variances = model.fit.variances[-1] * model.mean_weight / factors
    return pa.table({"environment": names, "records": counts, "residual_variance": variances, "weight": factors})


def variance_outputs(table: pa.Table | None) -> Iterator[gf.Output]:
    """The note and the table of `TrialFit.variances`, which may have a column `trait` too."""
    if table is None:
        return
    rows = table.sort_by("residual_variance").to_pylist()
    for trait in sorted({row.get("trait", "") for row in rows}):
        own = [row for row in rows if row.get("trait", "") == trait]
        lowest, highest = (f"{row['residual_variance']:.3g} in {row['environment']}" for row in (own[0], own[-1]))
        subject = f"Records of {trait}" if trait else "Records"
        yield gf.Note(f"{subject} are weighted by their environment's residual variance, from {lowest} to {highest}.")
    caption = (
        "The variance of a record of weight 1, including any genotype by environment. Estimates from few records are "
        "drawn toward the others. 'weight' is how much the environment's records count."
    )
    yield gf.Table("environments", "Residual variance of each environment", table, caption)
