"""BLUPF90's marker files."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
import pyarrow as pa

import genoframe as gf
from genoframe.io import Reading

from .growing_matrix import GrowingMatrix
from .text import read_lines

_DIGITS = "0123456789"
_NO_CALLS = (5, 9)  # BLUPF90's, and AlphaImpute's.


def read_blupf90(path: Path, missing: Collection[str] = ()) -> Reading:
    """Read a BLUPF90 marker file.

    A line has an animal's id, and then one digit for each SNP, with 5 or 9 for a missing call; or four characters for
    each, such as `0.50`, for dosages. In a file with no 1, the digits 3 and 4 are the two phases of a heterozygote, as
    QMSim writes them. The file names no markers, so they are numbered, and another file must list the same ones in the
    same order.

    Parameters
    ----------
    path : Path
        The marker file.
    missing : collection of str, optional
        Further digits, from 3 up, that stand for a missing call.

    Returns
    -------
    Reading
        The calls or dosages.
    """
    no_calls = [*_NO_CALLS, *(digit for digit in range(3, 10) if str(digit) in missing)]
    # Each digit is translated to the byte that holds its call as an int8.
    calls = [gf.MISSING_CALL % 256 if digit in no_calls else digit for digit in range(10)]
    translation = bytes.maketrans(_DIGITS.encode(), bytes(calls))
    ids, matrix, length = [], None, 0
    for number, text in read_lines(path):
        fields = text.replace(",", " ").replace('"', "").split()
        if not fields:
            continue
        is_header = number == 1 and fields[-1][0].isalpha()
        if is_header:
            continue
        packed = fields[-1].encode()
        length = length or len(packed)
        if len(fields) != 2 or len(packed) != length or packed.translate(None, b"0123456789."):
            raise gf.GenoframeError(
                f"Line {number:,} is not an id and {length:,} digits, as in a BLUPF90 marker file. Correct it, or if "
                "the file is cut short, copy it again."
            )
        if b"." in packed:
            row = np.frombuffer(packed, "S4").astype(np.float32)
            row[np.isin(row, no_calls)] = np.nan
        else:
            row = np.frombuffer(packed.translate(translation), np.int8)
        matrix = matrix or GrowingMatrix(len(row))
        matrix.append(row[None])
        ids.append(fields[0])
    if matrix is None:
        raise gf.GenoframeError("The file is empty. Copy or export it again.")
    n_markers = matrix.values.shape[1]
    # With their number in the name, the markers of two chips do not match by their order.
    n_digits = len(str(n_markers))
    features = pa.table({"feature_id": [f"snp_{j + 1:0{n_digits}}_of_{n_markers}" for j in range(n_markers)]})
    notes = ["The file names no markers, so they are numbered: another file must list them in the same order."]
    if np.fmax.reduce(matrix.values, axis=None) > 2:
        _merge_phases(matrix.values)
        notes.append("It has no 1, so 3 and 4 were read as phased heterozygotes, as QMSim writes them.")
    return Reading(matrix.values, pa.table({"sample_id": ids}), features, "genotypes", notes)


def _merge_phases(X: gf.Array) -> None:
    """Replace 3 and 4 by 1, in place, unless they may mean something else."""
    nonzero_calls: set[float] = set()
    for block in gf.blocks(*X.shape):
        nonzero_calls.update(np.unique(X[block][X[block] > 0]).tolist())
    if nonzero_calls - {2} != {3, 4}:
        strays = gf.listing(f"{value:g}" for value in sorted(nonzero_calls) if value > 2)
        raise gf.GenoframeError(
            f"It has {strays} among its calls, where BLUPF90 has only 0, 1, 2 and 5. Such a digit may be a phased "
            "heterozygote (3 and 4 in FImpute), a polyploid's dosage or a missing call. Replace heterozygotes by 1, "
            "give dosages as a table, or name a missing call with --missing."
        )
    for block in gf.blocks(*X.shape):
        X[block][X[block] > 2] = 1
