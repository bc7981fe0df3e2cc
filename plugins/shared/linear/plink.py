"""A linear model as a file for `plink --score`."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

import genoframe as gf

# Every numbered chromosome is taken for an autosome and X is counted as the file has it, as we do, in any species.
COMMAND = (
    "plink --score plink_weights.txt 1 2 4 header --no-sex --chr-set 95 --allow-extra-chr --double-id "
    "--set-missing-var-ids @:#"
)


def is_word(*texts: str | None) -> bool:
    """Whether each text is safe as one field: PLINK splits at white space, and a spreadsheet runs a leading "="."""
    return all(text and text.split() == [text] and (len(text) == 1 or text[0] not in "=+-@") for text in texts)


def plink_weights(features: pa.Table | None, weights: gf.Array, means: gf.Array, result: str) -> Iterator[gf.Output]:
    """The file, if the counted alleles are known and PLINK can apply it; or else a note that says why not."""
    if features is None or "allele" not in features.column_names or not weights.any() or means.max() > 2:
        return
    # Among several assays, the weights are of scaled values, and need not be of SNPs.
    if gf.assay_columns(features):
        return
    used = np.flatnonzero(weights)
    ids, alleles = (features[name].take(used).to_pylist() for name in ("feature_id", "allele"))
    if "source_id" in features.column_names:
        ids = [source or name for source, name in zip(features["source_id"].take(used).to_pylist(), ids, strict=True)]
    if unfit := [name for name, allele in zip(ids, alleles, strict=True) if not is_word(name, allele)]:
        yield gf.Note(
            f"No weights for PLINK were written: the id or allele of {gf.listing(unfit)} is empty, holds white space, "
            "or starts with =, +, - or @. Correct it in the data, and train again."
        )
        return
    if shared := [name for name, count in Counter(ids).items() if count > 1]:
        yield gf.Note(
            f"No weights for PLINK were written, since several variants or alleles share the id {gf.listing(shared)}. "
            "Split the multi-allelic records and give each an id (bcftools norm -m-, and annotate --set-id), "
            "and train on that."
        )
        return
    # PLINK 1.9 and 2 agree on how to ask for the average over alleles, but not for the sum.
    columns = weights[used].tolist(), (2 * len(used) * weights[used]).tolist()
    lines = map("{}\t{}\t{:.12g}\t{:.12g}\n".format, ids, alleles, *columns)
    title = f"Weights for PLINK 1.9 or 2, which give the {result}: {COMMAND}"
    yield gf.File("plink_weights.txt", title, "".join(["SNP\tA1\tWEIGHT\tWEIGHT_FOR_AVERAGE\n", *lines]))
