"""Recodes another file's genotypes to count a model's alleles."""

import numpy as np
import pyarrow as pa

import genoframe as gf

from .frequencies import SURE, Frequencies, mirrored
from .variants import VariantMatch


def _ploidy(features: pa.Table) -> gf.Array:
    """Each marker's ploidy, or NaN where the file did not state it."""
    if "ploidy" not in features.column_names:
        return np.full(len(features), np.nan)
    return np.asarray(features["ploidy"].cast(pa.float64()))


def _is_diploid(data: gf.Dataset) -> bool:
    """The formats that name both alleles and state no ploidy hold diploids. A bare table of numbers may hold any."""
    columns = data.features.column_names
    return data.matrix.holds_calls and "other_allele" in columns and "ploidy" not in columns


def recode(data: gf.Dataset, features: pa.Table, match: VariantMatch, usual: Frequencies | None) -> gf.Matched:
    """The values of the wanted SNPs, counting the wanted alleles. `usual` are the frequencies of those alleles."""
    present, notes, causes = match.columns >= 0, list(match.notes), [match.conflict]
    X = data.matrix[:, np.maximum(match.columns, 0)]
    if data.kind != "genotypes" and present.any():
        part = gf.Dataset(X[:, present], data.samples, features.filter(present), "genotypes")
        if part.matrix.holds_calls:
            X = np.zeros(X.shape, np.int8)
            X[:, present] = part.X
    offered, wanted = _ploidy(data.features)[np.maximum(match.columns, 0)], _ploidy(features)
    if (present & (wanted > 2)).any() and _is_diploid(data):
        raise gf.GenoframeError(
            f"The data are diploid calls, but the markers that they must match have the ploidy {np.nanmax(wanted):g}. "
            "Call the genotypes with that ploidy."
        )
    differs = present & (np.abs(offered - wanted) > 0)
    if differs.any():
        X = gf.as_floats(X) * np.where(differs, wanted / offered, 1).astype(np.float32)
        notes.append(f"Scaled the dosages of {gf.counted(int(differs.sum()), 'SNP')} that have another ploidy.")
    # The sum of both alleles' values. What a file states comes before what the training values suggest.
    stated = np.where(np.isnan(wanted), offered, wanted)
    total = np.nan_to_num(stated, nan=2 if usual is None else usual.low + usual.high)
    if not np.isin(total, (1, 2)).all():
        X = gf.as_floats(X)
    total = total.astype(X.dtype)

    def recoded(X: gf.Array, swapped: gf.Array) -> gf.Array:
        """Count the other allele in the `swapped` columns, and make the absent ones missing, in place."""
        if not swapped.any() and present.all():
            return X
        for block in gf.blocks(*X.shape):
            values = X[block]
            np.subtract(total, values, out=values, where=swapped & ~gf.is_missing(values))
            values[:, ~present] = gf.MISSING_CALL if gf.is_genotypes(X) else np.nan
        return X

    X = recoded(X, match.swapped)
    if match.swapped.any():
        notes.append(f"Recoded {gf.counted(int(match.swapped.sum()), 'SNP')} for which the other allele is counted.")
    for doubtful, noun, expected in (
        (match.ambiguous, "A/T or C/G SNP", match.flipped_share),
        (match.unstated, "marker", 0.0),
    ):
        if not doubtful.any():
            continue
        # For each column, the probability that the data counts the other allele.
        swap = np.zeros(len(present))
        swap[doubtful] = expected if usual is None else mirrored(usual, X, doubtful, expected)
        unclear = (swap > 1 - SURE) & (swap < SURE)
        present &= ~unclear
        X = recoded(X, swap >= SURE)
        count = gf.counted(int(doubtful.sum()), noun)
        if swap.max() > 1 - SURE:
            note = (
                f"The alleles' names cannot show which allele is counted at {count}. Judging by the other SNPs and the "
                f"training frequencies, {np.sum(swap >= SURE):,} count the other allele, and were recoded."
            )
            if unclear.any():
                note += f" For {unclear.sum():,} it is unclear, and they are treated as absent."
                note += " To use them, name their alleles or align them to the training data's."
                causes.append(note)
            notes.append(note)
        elif noun != "marker" or "allele" in features.column_names + data.features.column_names:
            notes.append(
                f"Took {count} to count the same allele in both data sets, which the alleles' names cannot show."
            )
    return gf.Matched(X, present, tuple(notes), " ".join(filter(None, causes)))
