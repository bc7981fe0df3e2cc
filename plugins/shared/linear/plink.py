"""A linear model as a file for `plink --score`.

Column 3 is the effect per allele, and column 4 the same, scaled for the average that PLINK reports. `--no-sex` and
`--chr-set` make PLINK count every chromosome alike. PLINK fills missing calls from the scored file's frequencies, where
we use the training means. No file is written if two weighted variants share an id.
"""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import genoframe as gf

# Every numbered chromosome is taken for an autosome and X is counted as the file has it, as we do, in any species.
COMMAND = (
    "plink --score plink_weights.txt 1 2 4 header --no-sex --chr-set 95 --allow-extra-chr --double-id "
    "--set-missing-var-ids @:#"
)


def _are_words(texts: pa.ChunkedArray) -> gf.Array:
    """Whether each text is safe as one field: PLINK splits at white space, and a spreadsheet runs a leading "="."""
    return ~np.asarray(pc.match_substring_regex(texts, r"^$|[\s\v\pZ\x1c-\x1f\x85]|^[=+@-].").fill_null(True), bool)


def is_word(*texts: str | None) -> bool:
    """Whether all the texts are safe as one field each."""
    return bool(_are_words(pa.array(texts, pa.string())).all())


def plink_weights(features: pa.Table | None, weights: gf.Array, means: gf.Array, result: str) -> Iterator[gf.Output]:
    """The file, if the counted alleles are known and PLINK can apply it; or else a note that says why not."""
    if features is None or "allele" not in features.column_names or not weights.any() or means.max() > 2:
        return
    # Among several assays, the weights are of scaled values, and need not be of SNPs.
    if gf.assay_columns(features):
        return
    used = np.flatnonzero(weights)
    ids, alleles = (features[name].take(used).cast(pa.string()) for name in ("feature_id", "allele"))
    if "source_id" in features.column_names:
        sources = features["source_id"].take(used).cast(pa.string()).fill_null("")
        ids = pc.if_else(pc.equal(sources, ""), ids, sources)
    is_unfit = ~(_are_words(ids) & _are_words(alleles))
    if is_unfit.any():
        unfit = ids.filter(is_unfit).to_pylist()
        yield gf.Note(
            f"No weights for PLINK were written: the id or allele of {gf.listing(unfit)} is empty, holds white space, "
            "or starts with =, +, - or @. Correct it in the data, and train again."
        )
        return
    if len(ids.unique()) < len(ids):
        shared = [name for name, count in Counter(ids.to_pylist()).items() if count > 1]
        yield gf.Note(
            f"No weights for PLINK were written, since several variants or alleles share the id {gf.listing(shared)}. "
            "Split the multi-allelic records and give each an id (bcftools norm -m-, and annotate --set-id), "
            "and train on that."
        )
        return
    # PLINK 1.9 and 2 agree on how to ask for the average over alleles, but not for the sum.
    table = pa.table([ids, alleles, weights[used], 2 * len(used) * weights[used]], list("abcd"))
    line = "{}\t{}\t{:.12g}\t{:.12g}\n".format
    lines = ("".join(map(line, *batch.to_pydict().values())) for batch in table.to_batches(10_000))
    title = f"Weights for PLINK 1.9 or 2, which give the {result}: {COMMAND}"
    yield gf.File(
        "plink_weights.txt", title, "".join(["SNP\tA1\tWEIGHT\tWEIGHT_FOR_AVERAGE\n", *lines]), holds_weights=True
    )
