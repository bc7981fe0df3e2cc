"""Quantifiers' output, which has a file for each sample.

A folder is searched three levels down for the files of one program. Counts are read, or TPM from StringTie. Where there
are files of genes beside files of transcripts, the genes are read, or with `--tx2gene` the transcripts. Of STAR's three
columns, a strand is read if it has over four times the other's reads; all files must agree. An RCC file gives its
endogenous and housekeeping genes, and a PlexSet lane gives eight samples.
"""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import genoframe as gf
from genoframe.io import Reading, blaming, check_size, first_bytes, first_match, run_reader, sample_name

from . import METAPHLAN_PROFILE, PER_SAMPLE
from .layout import find_body, headless_body
from .matrices import numbers_in, read_columns
from .metaphlan import read_profiles
from .nanostring import read_rcc
from .repeats import numbered_repeats
from .text import line_source

_DEFAULT_COLUMNS = {
    "salmon": "NumReads",
    "kallisto": "est_counts",
    "RSEM": "expected_count",
    "GDC": "unstranded",
    "StringTie": "TPM",
}
_STRANDS = ("unstranded", "forward", "reverse")
_STAR_TOTALS = ("N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous")
_IN_A_FOLDER = {
    "MetaPhlAn": METAPHLAN_PROFILE,
    "featureCounts": rb"(#.*\n)*Geneid\tChr\tStart\tEnd\tStrand\tLength\t[^\t\n]+\n",
    "two-column": rb"(#.*\n)*((gene|probe|ensembl|feature|symbol|id_ref|transcript)[\w .]{0,12})?[\t,;][^\t,;\n]+\n"
    rb"([^\t,;\n]+[\t,;][-\d.,eE+]+\n){30}",
}
"""How the files begin that count as one sample's only in a folder, since another reader takes them singly."""
_NOT_SAMPLES = frozenset(("aux_info", "logs", "libParams", "__MACOSX"))
_MOST_FILES = 200_000
_DEPTH = 3
_STRANDED_RATIO = 4
"""A library is stranded if one strand has over this many times the reads of the other."""


def read_per_sample(path: Path, layer: str | None = None, decimal: str | None = None, transcripts: bool = False) -> Any:
    """Read the output of a quantifier that writes a file for each sample: one such file, or a folder of them.

    The programs are salmon, kallisto, RSEM, STAR, HTSeq, StringTie, the GDC's pipeline and NanoString (RCC). A folder
    may instead hold MetaPhlAn's profiles, featureCounts' files, tables of a gene and a value, or one 10x matrix. A
    sample is named by its file, or by its folder if the files are all called alike. All files must list the same
    features, except that a clade which a profile lacks is 0. A quantifier's rows for one gene are summed.

    Parameters
    ----------
    path : Path
        A file, or a folder, which is searched three levels down.
    layer : str, optional
        The column to read, such as "TPM", or for STAR "unstranded", "forward" or "reverse". By default counts are read
        (TPM from StringTie), and STAR's strand is detected.
    decimal : {".", ","}, optional
        The decimal mark. By default it is detected.
    transcripts : bool, default False
        Whether to read the files of transcripts where files of genes lie beside them, as `tx2gene` asks.

    Returns
    -------
    Reading
        The values, with a sample for each file, or eight for a PlexSet lane.
    """
    matrices = sorted(path.glob("*matrix.mtx*")) if path.is_dir() else []
    if matrices:
        if len(matrices) > 1:
            raise gf.GenoframeError(
                f"It holds several matrices: {gf.listing(file.name for file in matrices)}. Give one."
            )
        return run_reader(matrices[0], "mtx", layer=layer)
    if path.is_dir():
        program, files = _find_files(path, transcripts)
    elif found := _detect_program(path):
        program, files = found, [path]
    else:
        raise gf.GenoframeError(
            f"It is not the output of {gf.listing(PER_SAMPLE, 10)}. If it is a table, give --format csv."
        )
    if layer is not None and program == "NanoString":
        raise gf.GenoframeError("An RCC file has one kind of value. Leave out --layer.")
    for file in files:
        gf.note_input(file)
    if program == "MetaPhlAn":
        return read_profiles(path, files, _sample_names(path, files), layer, decimal)

    def read(file: Path, name: str) -> Reading:
        with blaming(file.relative_to(path) if path.is_dir() else None):
            if program == "NanoString":
                return read_rcc(file, name, decimal)
            return _read_counts(file, name, program, layer, decimal)

    with ThreadPoolExecutor(min(pa.cpu_count(), 4)) as pool:
        context, names = copy_context(), _sample_names(path, files)
        parts = pool.map(lambda file, name: context.copy().run(read, file, name), files, names)
        return _merge_samples(parts, [file.relative_to(path) for file in files], program, layer)


def _detect_program(file: Path) -> str | None:
    """The program that wrote a file, judged by its first lines, or None."""
    return first_match((PER_SAMPLE | _IN_A_FOLDER).items(), first_bytes(file))


def _walk(folder: Path, depth: int) -> Iterator[Path]:
    """The files in a folder and `depth` levels below it, without hidden ones and the programs' logs."""
    for path in sorted(folder.iterdir()):
        if not path.name.startswith(".") and path.name not in _NOT_SAMPLES:
            if path.is_file():
                yield path
            elif path.is_dir() and depth:
                yield from _walk(path, depth - 1)


def _find_files(folder: Path, transcripts: bool) -> tuple[str, list[Path]]:
    """The one program whose output a folder holds, and its file for each sample."""
    kinds: dict[str | None, list[Path]] = {}
    for count, file in enumerate(_walk(folder, _DEPTH)):
        if count > _MOST_FILES:
            raise gf.GenoframeError(
                f"It holds over {_MOST_FILES:,} files, which is the limit. Give a folder within it."
            )
        with blaming(file.relative_to(folder)):
            kinds.setdefault(_detect_program(file), []).append(file)
    programs = [name for name in (*PER_SAMPLE, "MetaPhlAn") if name in kinds and name != "HTSeq"]
    if len(programs) > 1:
        raise gf.GenoframeError(
            f"It holds the output of {gf.listing(programs)}. Give a folder with that of one program."
        )
    if not programs:
        # Many a stray table looks like a gene and a value, so these kinds count only if no program's output is there.
        programs = sorted(filter(None, kinds), key=lambda name: -len(kinds[name]))
    if not programs:
        raise gf.GenoframeError(
            f"It is a folder with no output of {gf.listing([*PER_SAMPLE, 'MetaPhlAn'], 10)}. Check the path, or give "
            "the data file."
        )
    if programs[0] in ("HTSeq", "two-column"):
        files = sorted(kinds.pop("HTSeq", []) + kinds.pop("two-column", []))
    else:
        files = kinds.pop(programs[0])
    files = _of_one_level(files, folder, transcripts)
    # A damaged file is not recognised, and its sample would otherwise be left out in silence.
    endings = {file.name.removeprefix(sample_name(file.name)) for file in files} - {"", ".txt", ".tsv", ".csv", ".tab"}
    odd = [file for file in chain(*kinds.values()) if file.name.removeprefix(sample_name(file.name)) in endings]
    empty = [file for file in kinds.get(None, ()) if file.suffix == files[0].suffix and not file.stat().st_size]
    if odd := odd or empty:
        raise gf.GenoframeError(
            f"{odd[0].relative_to(folder)} is named like the other files of {programs[0]}, but is empty or has other "
            "columns. Make it again, or remove it."
        )
    return programs[0], files


def _of_one_level(files: list[Path], folder: Path, transcripts: bool) -> list[Path]:
    """The files of genes or of transcripts, where salmon or RSEM wrote both. Every sample must have its file."""
    of_genes: dict[Path, list[Path]] = {}
    others: dict[Path, list[Path]] = {}
    for file in files:
        sample = file.parent / re.sub(r"(genes\.)?sf(\.gz)?$|(genes|isoforms)\.results(\.gz)?$", "", file.name)
        level = of_genes if re.search(r"genes\.(sf|results)", file.name) else others
        level.setdefault(sample, []).append(file)
    if not of_genes or not others:
        return files
    wanted, unwanted = (others, of_genes) if transcripts else (of_genes, others)
    if lacking := sorted(unwanted.keys() - wanted.keys()):
        remedy = "leave out --tx2gene to read the genes" if transcripts else "give --tx2gene to read the transcripts"
        raise gf.GenoframeError(
            f"{unwanted[lacking[0]][0].relative_to(folder)} has no file of {'transcripts' if transcripts else 'genes'} "
            f"beside it, as other samples have. Make that file, or {remedy}."
        )
    return list(chain(*wanted.values()))


def _sample_names(root: Path, files: list[Path]) -> list[str]:
    """A distinct name for each file: its own, or else that of a folder above it, or else its whole path."""
    choices = [[sample_name(file.name) for file in files]]
    ancestors = [file.absolute().parents for file in files]
    for level in range(_DEPTH):
        choices.append([folders[min(level, len(folders) - 1)].name for folders in ancestors])
    distinct = (names for names in choices if all(names) and len(set(names)) == len(names))
    return next(distinct, None) or [file.relative_to(root).as_posix() for file in files]


def _read_counts(file: Path, name: str, program: str, layer: str | None, decimal: str | None) -> Reading:
    """Read one sample's file. The Reading's one note is the name of the column that was read."""
    lines = line_source(file)
    if program in ("HTSeq", "two-column"):
        # A folder may mix these two, which differ in having a header.
        program = _detect_program(file) or program
    body = headless_body(lines) if program in ("STAR", "HTSeq") else find_body(lines)
    if program == "STAR":
        body.names[1:4] = _STRANDS
    if layer is not None and body.column(layer) is None:
        raise gf.GenoframeError(f"It has no column '{layer}'. {gf.suggest(layer, filter(None, body.names[1:]))}")
    chosen = layer or _DEFAULT_COLUMNS.get(program)
    if chosen:
        wanted = [body.required(chosen)]
    elif program == "STAR":
        wanted = [1, 2, 3]
    else:
        wanted = [len(body.names) - 1]
    # RSEM lists transcripts in the files that have IsoPct, beside their genes.
    transcripts = [] if body.column("IsoPct") is None else ["transcript_id"]
    id_column = body.column(*transcripts, "Name", "target_id", "gene_id") or 0
    symbol = 1 if program == "HTSeq" and len(body.names) > 2 else body.column("gene_name")
    ids, symbols, *cells = read_columns(body, [id_column, symbol or id_column, *wanted])
    ids = pc.utf8_trim_whitespace(ids)
    # HTSeq's totals start with two underscores.
    is_gene = ~np.asarray(pc.or_(pc.starts_with(ids, "__"), pc.is_in(ids, pa.array(["", *_STAR_TOTALS]))))
    values = np.array([numbers_in(body, j, column, decimal) for j, column in zip(wanted, cells, strict=True)])
    values = values[:, is_gene]
    best = 0
    if len(wanted) > 1:
        strand_totals = np.nansum(values[1:], axis=1)
        if strand_totals.max() > _STRANDED_RATIO * strand_totals.min():
            best = 1 + int(strand_totals.argmax())
    features = {"feature_id": ids}
    if symbol:
        features["symbol"] = pc.utf8_trim_whitespace(symbols)
    column = body.names[wanted[best]] if chosen or program == "STAR" else "the counts"
    return Reading(values[[best]], pa.table({"sample_id": [name]}), pa.table(features).filter(is_gene), notes=[column])


def _summed(part: Reading) -> Reading:
    """One sample with a value for each id. StringTie writes a row for each locus of a gene."""
    ids = part.features["feature_id"].combine_chunks().dictionary_encode()
    if len(ids.dictionary) == len(ids):
        return part
    places = np.asarray(ids.indices)
    part.X = np.array([np.bincount(places, row) for row in part.X], part.X.dtype)
    part.features = part.features.take(np.unique(places, return_index=True)[1])
    return part


def _merge_samples(parts: Iterator[Reading], files: list[Path], program: str, layer: str | None) -> Reading:
    """One Reading of all the files' Readings, with the features in the first file's order."""
    # Counts and TPM add up. A bare table does not say what its values are, so its repeats are left to the core.
    are_additive = program != "two-column"
    first = next(parts)
    listed = first.features["feature_id"]
    check_size(len(files) * len(first.X), len(listed), 4)
    distinct, counts = pc.value_counts(listed).flatten()
    repeats = distinct.filter(pc.greater(counts, 1)).to_pylist()
    if repeats and are_additive:
        first = _summed(first)
    ids = first.features["feature_id"]
    rows, samples = [], []
    columns: set[str] = set()
    for file, part in zip(files, chain([first], parts), strict=True):
        if not part.features["feature_id"].equals(ids):
            part = _summed(part) if are_additive else part
            own = part.features["feature_id"]
            order = pc.index_in(numbered_repeats(ids), numbered_repeats(own))
            if order.null_count or len(own) != len(ids):
                raise gf.GenoframeError(
                    f"{file} lists {len(own):,} features, which are not the same as the {len(ids):,} of {files[0]}. "
                    "One file is cut short, or was made with another index or panel. Make it again."
                )
            part.X = part.X[:, np.asarray(order)]
        rows.append(part.X)
        samples.append(part.samples)
        columns.update(part.notes)
    if len(columns) > 1:
        raise gf.GenoframeError(
            f"Its files differ in their strand: {gf.listing(sorted(columns))}. Choose one for all with --layer."
        )
    choice = " (--layer)" if program in (*_DEFAULT_COLUMNS, "STAR") else ""
    notes = [f"Read {first.notes[0]} from {gf.counted(len(files), f'{program} file')}{choice}."]
    if choice and layer is None:
        gf.decide("layer", first.notes[0], notes[0], "layer")
    if repeats and are_additive:
        notes.append(f"Summed the rows of {gf.counted(len(repeats), 'repeated id')}: {gf.listing(repeats)}.")
    sheet = pa.concat_tables(samples, promote_options="permissive")
    return Reading(np.concatenate(rows), sheet, first.features, "expression", notes)
