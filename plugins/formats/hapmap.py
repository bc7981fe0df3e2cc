"""HapMap's tables of letter calls."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import genoframe as gf
from genoframe.io import Reading

from .layout import find_body
from .letter_calls import count_alleles, read_codes, recount, spelled_pairs, with_alleles
from .plink_tables import variants
from .text import line_source

N_LEADING = 11


def read_hapmap(path: Path) -> Reading:
    """Read HapMap genotypes (.hmp.txt), as TASSEL and GAPIT write them.

    A row has eleven columns about a marker, and then a call for each sample, as two letters or one IUPAC code. The
    second allele of the column `alleles` is counted.

    Parameters
    ----------
    path : Path
        The file, which may be gzipped.

    Returns
    -------
    Reading
        The calls, with chromosomes, positions and alleles.
    """
    body = find_body(line_source(path))
    if len(body.names) <= N_LEADING or body.column("alleles", "allele") != 1:
        raise gf.GenoframeError("A HapMap file has 11 columns from rs# to QCcode, and then the lines. Export it again.")
    codes, spellings, facts = read_codes(body, range(N_LEADING, len(body.names)))
    # A dash is a deletion where the marker lists one, and else a missing call.
    is_indel = np.asarray(pc.match_substring_regex(facts[1], r"[-+]/|/[-+]"))
    if is_indel.any():
        codes = codes + (is_indel * len(spellings)).astype(np.uint16)[:, None]
    # The codes of such markers were shifted into the second half of this list.
    pairs = [
        *spelled_pairs(spellings, has_indels=False, is_iupac=True),
        *spelled_pairs(spellings, has_indels=True, is_iupac=True),
    ]
    X, alleles = count_alleles(codes, pairs, body.notes)
    listed = [cell.split("/") for cell in facts[1].to_pylist()]
    for marker, stated in enumerate(listed):
        counted, other = alleles[:, marker]
        # A file of few lines may show one allele only.
        if counted is None and len(stated) == 2 and other in stated:
            alleles[0, marker] = stated[1] if stated[0] == other else stated[0]
    first_listed = np.array([stated[0] for stated in listed], object)
    recount(X, alleles, alleles[0] == first_listed)
    features = with_alleles(variants(path, facts[0], facts[2], facts[3]), alleles)
    is_marker = np.asarray(features["feature_id"].is_valid()) | alleles[1].astype(bool)
    if not is_marker.all():
        X, features = X[is_marker], features.filter(is_marker)
    return Reading(X.T, pa.table({"sample_id": body.names[N_LEADING:]}), features, "genotypes", body.notes)
