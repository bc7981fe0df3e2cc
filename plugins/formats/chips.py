"""What genotyping laboratories send: Illumina's FinalReport, and Axiom's table of calls."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import islice, product, takewhile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import genoframe as gf
from genoframe.io import Levels, Reading, labels, plain, spread, stripped

from .layout import Body, find_body
from .letter_calls import NO_CALL, Pair, count_alleles, count_parent, read_codes, spelled_pairs, with_alleles
from .matrices import column_blocks, read_grid, read_sheet
from .plink_tables import variants
from .ploidy import scaled, with_ploidy
from .text import Line, cells_in, line_source

_SAMPLES = ("Sample ID", "Sample Name", "Sample Index")
_CODINGS = ("AB", "Forward", "Plus", "Top", "Design")
_AXIOM_FACTS = (
    *("affy_snp_id", "Chr_id", "Chromosome", "dbSNP_RS_ID", "Allele_A", "CR", "Start", "Flank", "Strand"),
    *("ConversionType", "BestProbeset", "BestandRecommended", "FLD", "MinorAlleleFrequency"),
)
_CALL_CODE = re.compile(r"#%call-code-\d+=(\w+):(-?\d+)")
_USUAL_CALL_CODES = {0: "AA", 1: "AB", 2: "BB"}
_MOST_LETTERS = 16  # So that a pair of alleles fits in a byte.


def read_final_report(
    path: Path, as_table: bool = False, named: Collection[str] = (), layer: str | None = None
) -> Reading | pa.Table:
    """Read the genotypes of an Illumina FinalReport.

    The report may have a row for each sample and SNP, be a matrix of SNPs by samples, or be GenomeStudio's full data
    table. In the AB coding B is counted, and otherwise the later allele in the alphabet.

    Parameters
    ----------
    path : Path
        The report.
    as_table : bool, default False
        Whether to return the section `[Data]` as a table (Illumina's sample sheets have one too), as `gf.read_table`
        asks.
    named : collection of str, optional
        With `as_table`, the columns that stay text.
    layer : {"AB", "Forward", "Plus", "Top", "Design"}, optional
        The coding of the alleles. By default it is the first of these that the report has.

    Returns
    -------
    Reading or pyarrow.Table
        The calls, with chromosomes and positions if the report has them.
    """
    lines = line_source(path)
    top = list(islice(lines(), 100))
    body = find_body(lines, header_row=next((number + 1 for number, text in top if "[Data]" in text), 1))
    if as_table:
        return read_sheet(body, named, None)
    if body.column("SNP Name") is None or body.column(*_SAMPLES) is None:
        if layer is not None:
            raise gf.GenoframeError("It has its calls in one coding only. Leave out --layer.")
        # GenomeStudio's full table has scores and intensities beside each sample's calls.
        columns = [j for j, name in enumerate(body.names) if name.endswith(".GType")] or range(1, len(body.names))
        codes, spellings, facts = read_codes(body, columns)
        X, alleles = count_alleles(codes, spelled_pairs(spellings), body.notes)
        samples = pa.table({"sample_id": [body.names[j].removesuffix(".GType") for j in columns]})
        marker_column = body.column("Name", "SNP Name") or 0
        features = _marker_table(path, body, facts[marker_column], marker_column)
    else:
        offered = [coding for coding in _CODINGS if body.column(f"Allele1 - {coding}") is not None]
        if layer is not None and layer not in offered:
            raise gf.GenoframeError(f"It has no alleles '{layer}'. {gf.suggest(layer, offered)}")
        coding = layer or next(iter(offered), "AB")
        if layer is None and len(offered) > 1:
            body.notes.append(f"Read the alleles {coding}, and not {gf.listing(offered[1:])} (--layer).")
            gf.decide("layer", coding, body.notes[-1], "layer")
        wanted = [body.required("SNP Name"), body.required(*_SAMPLES)]
        wanted += [body.required(f"Allele{side} - {coding}") for side in (1, 2)]
        wanted.append(body.required("Sample Name", *_SAMPLES))
        markers, samples, codes, pairs = _spread_calls(column_blocks(body, wanted))
        X, alleles = count_alleles(codes, pairs, body.notes)
        features = _marker_table(path, body, markers, wanted[0])
        _check_counts([text for _, text in top], X.shape, body.notes)
    count_parent(X, alleles)
    return Reading(X.T, samples, with_alleles(features, alleles), "genotypes", body.notes)


def _spread_calls(blocks: Iterator[list[pa.Array]]) -> tuple[pa.Array, pa.Table, gf.Array, list[Pair]]:
    """Turn the rows of a long report into a matrix of markers by samples.

    Each block has the columns of markers, samples, first alleles, second alleles and the samples' names. Returns the
    markers' ids, the sample table, and the codes and pairs that `count_alleles` takes.
    """
    markers, samples, letters = Levels(), Levels(), Levels()
    aliases: list[str] = []
    # The code 0 is kept for no allele, which is what a sample gets at a marker for which it has no row.
    letters.codes(pa.array([""]))
    parts = []
    for marker, sample, *pair, alias in blocks:
        first, second = (letters.codes(cells) for cells in pair)
        if len(letters.known) > _MOST_LETTERS:
            raise gf.GenoframeError(
                f"Its alleles are not single letters: {gf.listing(letters.known[-3:].to_pylist())}."
            )
        pair_codes = (first * _MOST_LETTERS + second).astype(np.uint8)
        parts.append((markers.codes(marker), samples.codes(sample), pair_codes))
        new_samples = samples.known[len(aliases) :]
        if len(new_samples):
            aliases += alias.take(pc.index_in(new_samples, sample)).to_pylist()
    if not parts:
        raise gf.GenoframeError("It has a header but no calls. If it is cut short, copy or export it again.")
    at_marker, at_sample, calls = map(np.concatenate, zip(*parts, strict=True))
    sample_ids, marker_ids = stripped(samples.known), stripped(markers.known)
    names = [None if name in "-0N" else name for name in stripped(letters.known).to_pylist()]
    names += [None] * (_MOST_LETTERS - len(names))
    pairs = list(product(names, names))
    table = {"sample_id": sample_ids}
    if aliases != samples.known.to_pylist():
        table["Sample Name"] = labels(pa.array(aliases))
    codes = spread(at_sample, at_marker, calls, (sample_ids, marker_ids), 0).T
    return marker_ids, pa.table(table), codes, pairs


def _marker_table(path: Path, body: Body, markers: pa.Array, column: int) -> pa.Table:
    """The feature table of the `markers`, whose ids are in `column`, with their places if the report has them."""
    chromosome, position = body.column("Chr"), body.column("Position")
    if chromosome is None or position is None:
        return pa.table({"feature_id": markers})
    parts = []
    for block in column_blocks(body, [column, chromosome, position]):
        parts.append(pa.table(list(map(stripped, block)), ["id", "chromosome", "position"]))
        table = pa.concat_tables(parts).combine_chunks()
        rows = pc.index_in(markers, table["id"])
        # Every sample repeats the places, so reading can stop once each marker has been seen.
        if not rows.null_count:
            break
        parts = [table.take(rows.drop_null())]
    return variants(path, *(column.combine_chunks() for column in table.take(rows).columns))


def _check_counts(top: list[str], shape: tuple[int, ...], notes: list[str]) -> None:
    """Add a note if the header's "Num SNPs" or "Num Samples" is more than the report holds."""
    for line in map(plain, top):
        for noun, n_read in zip(("SNPs", "Samples"), shape, strict=True):
            stated = line.removeprefix(f"num{noun.lower()}")
            if stated != line and stated.isdecimal() and int(stated) > n_read:
                notes.append(f"Its header counts {int(stated):,} {noun}, but it holds {n_read:,}. It may be cut short.")


def read_axiom(path: Path) -> Reading:
    """Read a table of genotype calls from Axiom Analysis Suite or the Array Power Tools.

    Probe sets are in rows and samples in columns. A call is AA, AB or BB, a haploid A or B, a pair of bases, or a
    number. The header's lines `#%call-code` say which call each number is; without them it counts the B alleles, and a
    negative one is a no-call. `ZeroCN` and calls with a third allele are missing.

    B is counted, and is named by its base if the file has the column `Allele_B`. Of calls written as bases, the later
    in the alphabet is counted.

    Parameters
    ----------
    path : Path
        The text file, whose first column is `probeset_id`.

    Returns
    -------
    Reading
        The calls, with chromosomes and positions if the file has them.
    """
    lines = line_source(path)
    body = find_body(lines)
    if body.column("probeset_id") or ".CEL" in body.names[0].upper():
        raise gf.GenoframeError(
            "Its first column is not probeset_id. Put that column first, or export the calls again."
        )
    columns = _axiom_sample_columns(body)
    if not columns:
        raise gf.GenoframeError("It has no samples. Export the calls from Axiom Analysis Suite as text.")
    first = cells_in(next(body.rows(), (0, ""))[1], body.delimiter)[columns[0] : columns[-1] + 1]
    if any(cell.strip().lstrip("-")[:1].isdecimal() for cell in first):
        grid = read_grid(body, measured=columns)
        codes, spellings = _named_calls(gf.as_floats(grid.values[:, columns]), lines())
        facts, is_ab = grid.columns, True
    else:
        codes, spellings, facts = read_codes(body, columns)
        letters = {letter for text in spellings if text.strip().upper() not in NO_CALL for letter in text.strip()}
        # AA is a call in both codings, but only the AB coding writes NoCall.
        is_ab = "B" in letters or (letters <= {"A"} and "NoCall" in spellings)
    if is_ab:
        X, ploidies = _copies_of_b(codes, spellings, body.notes)
        alleles = np.empty((2, len(X)), object)
        for side, letter in enumerate("BA"):
            named = body.column(f"Allele_{letter}")
            alleles[side] = letter if named is None else labels(facts[named]).to_pylist()
    else:
        X, alleles = count_alleles(codes, spelled_pairs(spellings), body.notes)
        ploidies = np.full(len(X), 2)
    chromosome, position = body.column("Chr_id", "Chromosome"), body.column("Start", "Physical Position")
    features = pa.table({"feature_id": stripped(facts[0])})
    if chromosome is not None and position is not None:
        features = variants(path, stripped(facts[0]), labels(facts[chromosome]), facts[position])
    samples = pa.table({"sample_id": [body.names[j].removesuffix("_call_code") for j in columns]})
    return Reading(X.T, samples, with_ploidy(with_alleles(features, alleles), ploidies, X), "genotypes", body.notes)


def _axiom_sample_columns(body: Body) -> list[int]:
    """The columns of calls, which lie between the probe sets' ids and the annotations that follow the samples."""
    annotated = [j for j in map(body.column, _AXIOM_FACTS) if j is not None and j > 1]
    end = min(annotated, default=len(body.names))
    annotations = set(map(plain, _AXIOM_FACTS))
    columns = [
        j for j in range(1, end) if plain(body.names[j]) not in annotations and "confidence" not in body.names[j]
    ]
    cel_files = [j for j in columns if ".CEL" in body.names[j].upper()]
    return cel_files or columns


def _named_calls(values: gf.Array, lines: Iterator[Line]) -> tuple[gf.Array, list[str]]:
    """Turn Axiom's numeric calls into positions in a list of names such as AB. Returns both."""
    header = takewhile(lambda line: "probesetid" not in plain(line[1][:20]), lines)
    definitions = filter(None, (_CALL_CODE.search(text) for _, text in header))
    stated = {int(match[2]): match[1] for match in definitions}
    names = stated or _USUAL_CALL_CODES
    # The last position is for no-calls, which are empty or negative.
    codes = np.full(values.shape, len(names), np.min_scalar_type(len(names)))
    highest = np.fmax.reduce(values, axis=None)
    for position, number in enumerate(names):
        if number <= highest:
            codes[values == number] = position
    strays = values[(codes == len(names)) & (values >= 0)]
    if len(strays):
        raise gf.GenoframeError(
            f"Its values are not calls: it has {strays[0]:g}, which no line #%call-code defines. Give the file of "
            "calls with its header; for a plain table, --format csv."
        )
    return codes, [*names.values(), "NoCall"]


def _copies_of_b(codes: gf.Array, spellings: Sequence[str], notes: list[str]) -> tuple[gf.Array, gf.Array]:
    """The copies of the allele B, and each probe set's ploidy.

    `codes` has the shape (n_probe_sets, n_samples), and holds positions in `spellings`.
    """
    # A call has a letter for each copy. Alleles after A and B go on through the alphabet.
    calls = [re.sub("[/:|_ ]", "", text.strip().upper()) for text in spellings]
    copies = np.full(len(calls), np.nan)
    call_ploidies = np.zeros(len(calls), np.uint8)
    is_third = np.zeros(len(calls), bool)
    for position, (call, spelling) in enumerate(zip(calls, spellings, strict=True)):
        if re.fullmatch("[AB]+", call):
            copies[position], call_ploidies[position] = call.count("B"), len(call)
        elif re.fullmatch("[A-H]{3,}", call) and call not in NO_CALL:
            is_third[position] = True
        else:
            # A word that is no call at all is an error there.
            is_third[position] = all(spelled_pairs([spelling])[0])
    n_third = int(is_third[codes].any(axis=1).sum()) if is_third.any() else 0
    if n_third:
        notes.append(f"At {gf.counted(n_third, 'probe set')}, calls with an allele other than A and B are missing.")
    if call_ploidies.max() > 2:
        ploidies = np.maximum(call_ploidies[codes].max(axis=1), 2)
        if ploidies.max() > 2:
            return scaled(copies[codes], call_ploidies[codes], ploidies[:, None]), ploidies
    table = np.nan_to_num(scaled(copies, call_ploidies, 2), nan=gf.MISSING_CALL).astype(np.int8)
    return table[codes], np.full(len(codes), 2)
