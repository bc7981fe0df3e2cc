"""An R/qtl2 control file, with the genotypes, phenotypes, covariates and genetic map that it names."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import yaml

import genoframe as gf
from genoframe.io import Reading, blaming, companion, stripped, typed

from .layout import Body, find_body
from .letter_calls import read_codes
from .matrices import read_columns
from .missing import as_missing
from .text import line_source, read_lines

_USUAL_GENOTYPES = {"A": 1, "H": 2, "B": 3, "D": 4, "C": 5}
_INBRED = ("riself", "risib", "dh", "haploid")


def read_cross(path: Path) -> Reading:
    """Read an R/qtl2 cross of two founders, from its control file.

    The genotypes, phenotypes, covariates and genetic map that it names must be in its folder. The second founder's
    allele is counted. Dominant calls are missing, and so, as in R/qtl2, are calls that the control file does not list.

    Parameters
    ----------
    path : Path
        The control file, in YAML or JSON.

    Returns
    -------
    Reading
        The calls, with the phenotypes and covariates as sample columns, and the map's centimorgans.
    """
    # Read as text, so that a code such as N or NO is not taken for false.
    control = yaml.load("\n".join(text.expandtabs() for _, text in read_lines(path)), yaml.BaseLoader)
    if not isinstance(control, dict) or "geno" not in control:
        raise gf.GenoframeError("It is no R/qtl2 control file, which has 'geno'. Give the data file.")
    na_strings = control.get("na.strings", ["-", "NA"])
    absent = {"", *_as_list(na_strings)}
    copies = _copies(control) | dict.fromkeys(absent, gf.MISSING_CALL)
    parts = []
    markers: list[str] = []
    unlisted = Counter[str]()
    for body in _bodies(path, control, "geno"):
        if not all(body.names[1:]):
            # Otherwise the true header would pass for a row of unlisted calls.
            raise gf.GenoframeError(
                "Its genotypes have a column with no name. Start any line above their header with #."
            )
        codes, spellings, first = read_codes(body, range(1, len(body.names)))
        for position, text in enumerate(spellings):
            if text.strip() not in copies:
                unlisted[text.strip()] += int(np.count_nonzero(codes == position))
        X = np.array([copies.get(text.strip(), gf.MISSING_CALL) for text in spellings], np.int8)[codes]
        rows, columns = first[0].to_pylist(), body.names[1:]
        if _is_transposed(control, "geno"):
            X, rows, columns = X.T, columns, rows
        parts.append((rows, X))
        markers += columns
    ids, X = _side_by_side(parts)
    notes = []
    if unlisted:
        problem = f"'genotypes' do not list {gf.listing(sorted(unlisted))}"
        if (X == gf.MISSING_CALL).all():
            raise gf.GenoframeError(f"Its {problem}, which leaves no call. Add them there.")
        notes.append(f"Read {gf.counted(unlisted.total(), 'call')} as missing, as R/qtl2 does: the {problem}.")
    samples = {**_annotations(path, control, "covar", ids, absent), **_annotations(path, control, "pheno", ids, absent)}
    places = list(_annotations(path, control, "gmap", markers, absent).values())
    features = {"feature_id": markers}
    if places:
        features["chromosome"] = places[0].cast(pa.string())
        features["cm"] = places[1].cast(pa.float64())
    return Reading(X, pa.table(samples | {"sample_id": ids}), pa.table(features), "genotypes", notes)


def _as_list(value: str | list[str]) -> list[str]:
    """A setting of the control file that may be one text or a list of them, as a list."""
    return [value] if isinstance(value, str) else value


def _copies(control: dict[str, Any]) -> dict[str, int]:
    """For each call that the control file lists, the copies of the second allele."""
    numbers = {call: int(number) for call, number in control.get("genotypes", _USUAL_GENOTYPES).items()}
    # In inbred lines 2 is the second homozygote, unless 3 is listed for that. Codes above 3 are dominant markers.
    by_number = {1: 0, 2: 1, 3: 2}
    if control.get("crosstype") in _INBRED and 3 not in numbers.values():
        by_number[2] = 2
    return {call: by_number.get(number, gf.MISSING_CALL) for call, number in numbers.items()}


def _side_by_side(parts: list[tuple[list[str], gf.Array]]) -> tuple[list[str], gf.Array]:
    """Join the calls of several files by the individuals' ids. One that a file lacks has no calls there."""
    ids = list(dict.fromkeys(name for rows, _ in parts for name in rows))
    places, blocks = {name: i for i, name in enumerate(ids)}, []
    for rows, X in parts:
        if repeats := [name for name, count in Counter(rows).items() if count > 1]:
            raise gf.GenoframeError(f"Its genotypes repeat the ids {gf.listing(repeats)}. Give each an id of its own.")
        blocks.append(np.full((len(ids), X.shape[1]), gf.MISSING_CALL, np.int8))
        blocks[-1][[places[name] for name in rows]] = X
    return ids, np.hstack(blocks)


def _is_transposed(control: dict[str, Any], key: str) -> bool:
    return str(control.get(f"{key}_transposed")).lower() in ("true", "yes")


def _bodies(path: Path, control: dict[str, Any], key: str) -> list[Body]:
    """The tables of the files that the control file lists under `key`. They must lie within its folder."""
    bodies = []
    for name in _as_list(control.get(key, [])):
        file = companion(path, name)
        if not file or not file.resolve().is_relative_to(path.parent.resolve()):
            raise gf.GenoframeError(f"It needs {name} beside it. Copy all the files of the cross.")
        with blaming(name):
            lines = line_source(file)
            comment = control.get("comment.char") or "#"
            header = next((number for number, text in lines() if not text.startswith(comment)), 1)
            bodies.append(find_body(lines, control.get("sep"), header))
    return bodies


def _annotations(path: Path, control: dict[str, Any], key: str, ids: Any, absent: set[str]) -> dict[str, pa.Array]:
    """The columns of the files under `key`, in the order of `ids`."""
    facts: dict[str, pa.Array] = {}
    for body in _bodies(path, control, key):
        names, columns = body.names, list(map(stripped, read_columns(body)))
        if _is_transposed(control, key):
            lines = list(zip(*(column.to_pylist() for column in columns), strict=True))
            columns = [pa.array(line[1:]) for line in (names, *lines)]
            names = ["", *(line[0] for line in lines)]
        rows = pc.index_in(pa.array(ids), columns[0])
        for name, cells in zip(names[1:], columns[1:], strict=True):
            cells = as_missing(cells, *absent).take(rows)
            facts[name] = pc.coalesce(facts[name], cells) if name in facts else cells
    return {name: typed(cells) for name, cells in facts.items()}
