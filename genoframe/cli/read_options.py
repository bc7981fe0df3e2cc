"""The options that every command which reads data shares."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..base.errors import GenoframeError
from ..study.settings import split_names
from .files import source

if TYPE_CHECKING:
    from ..data.dataset import Dataset


FILE_LISTS = ("samples", "records", "annotation")
FILES = ("bim", "fam", "genetic_map", "tx2gene")
NAME_LISTS = ("missing", "feature_columns", "sample_columns", "leave_out", "long_columns", "map_columns")
"""The options whose values may be joined by commas."""


def _option(text: str, metavar: str, *flags: str) -> Any:
    return typer.Option(*flags, help=text, metavar=metavar, rich_help_panel="Reading", show_default=False)


@dataclass(frozen=True)
class ReadOptions:
    samples: Annotated[
        list[str] | None,
        _option("A sample sheet, joined by id. Repeat it for more, or for one to each data file.", "SHEET"),
    ] = None
    records: Annotated[
        list[str] | None, _option("A sheet with several rows for a sample, such as the plots of a trial.", "SHEET")
    ] = None
    bim: Annotated[
        str | None,
        _option("PLINK's file of variants, if not beside the data.", "FILE", "--bim", "--pvar", "--map"),
    ] = None
    fam: Annotated[
        str | None, _option("PLINK's file of individuals, if not beside the data.", "FILE", "--fam", "--psam")
    ] = None
    where: Annotated[
        list[str] | None,
        _option(
            "Keep only these samples or records. Repeat it for more values of a column, or more columns.",
            "COLUMN=VALUE",
        ),
    ] = None
    kind: Annotated[str | None, _option("expression or genotypes, if the values mislead.", "KIND")] = None
    assay: Annotated[
        str | None, _option("What was measured, if it is not recognised; or one name for each file.", "NAME,...")
    ] = None
    files_are: Annotated[str | None, _option("assays or cohorts, if several data files mislead.", "WHAT")] = None
    rank: Annotated[str | None, _option("The taxonomic rank of a microbiome, such as genus.", "RANK")] = None
    annotation: Annotated[
        list[str] | None, _option("A table of probes and gene symbols. Repeat it for each platform.", "FILE")
    ] = None
    genetic_map: Annotated[str | None, _option("A map of the markers, in centimorgans or base pairs.", "FILE")] = None
    orientation: Annotated[str | None, _option("samples-in-rows or samples-in-columns.", "WAY")] = None
    sample_columns: Annotated[
        list[str] | None, _option("Columns or rows of the data that are not measurements.", "NAME,...")
    ] = None
    id_column: Annotated[str | None, _option("The data's column of ids.", "COLUMN")] = None
    sheet_id: Annotated[
        list[str] | None, _option("The sheets' column of ids. Repeat it for one to each sheet.", "COLUMN")
    ] = None
    format: Annotated[str | None, _option("The data's reader, if the file's name misleads.", "READER")] = None
    worksheet: Annotated[str | None, _option("The worksheet that holds the data.", "NAME")] = None
    samples_worksheet: Annotated[list[str] | None, _option("The worksheet that holds the sample sheet.", "NAME")] = None
    layer: Annotated[
        str | None, _option("Which values to read, of a file that has several: raw, TPM, DS...", "NAME")
    ] = None
    decimal: Annotated[str | None, _option("The decimal mark, . or , where 1,234 could be either.", "MARK")] = None
    missing: Annotated[
        list[str] | None,
        _option("A code for missing, everywhere or in one column. 'none' guesses no code.", "[COLUMN=]CODE"),
    ] = None
    feature_columns: Annotated[
        list[str] | None, _option("Columns or rows that are measurements, whatever they look like.", "NAME,...")
    ] = None
    min_depth: Annotated[int | None, _option("In a VCF file, calls from fewer reads are missing.", "N")] = None
    symbol_column: Annotated[str | None, _option("The annotation's column of gene symbols.", "COLUMN")] = None
    tx2gene: Annotated[str | None, _option("A table of transcripts and their genes, to sum them by.", "FILE")] = None
    delimiter: Annotated[str | None, _option("The data's delimiter: a character, tab or space.", "MARK")] = None
    header_row: Annotated[int | None, _option("The line of the data's header, from 1.", "N")] = None
    encoding: Annotated[str | None, _option("The data's encoding, such as shift_jis.", "NAME")] = None
    samples_delimiter: Annotated[list[str] | None, _option("The sample sheet's delimiter.", "MARK")] = None
    samples_header_row: Annotated[list[int] | None, _option("The line of the sample sheet's header.", "N")] = None
    samples_encoding: Annotated[list[str] | None, _option("The sample sheet's encoding.", "NAME")] = None
    samples_decimal: Annotated[list[str] | None, _option("The sample sheet's decimal mark, if it differs.", "MARK")] = (
        None
    )
    leave_out: Annotated[list[str] | None, _option("Rows or columns of the data to drop.", "NAME,...")] = None
    long_columns: Annotated[
        list[str] | None, _option("A long table's columns; the last may be left out.", "SAMPLE,FEATURE,VALUE")
    ] = None
    repeated_features: Annotated[str | None, _option("Merge features of one id by their sum or largest.", "WAY")] = None
    id_matching: Annotated[str | None, _option("exact, or loose to try other spellings of ids.", "WAY")] = None
    map_columns: Annotated[
        list[str] | None, _option("The map's marker, chromosome, position and cm.", "ROLE=COLUMN,...")
    ] = None
    gene_column: Annotated[str | None, _option("The column of --tx2gene to sum by.", "COLUMN")] = None

    @property
    def paths(self) -> list[str]:
        """The input files that these options name."""
        lists = (name for option in FILE_LISTS for name in getattr(self, option) or ())
        return [*lists, *filter(None, (getattr(self, option) for option in FILES))]

    def keywords(self) -> dict[str, Any]:
        """These options as the library takes them: lists split at commas, and - as standard input."""
        keywords = dict(vars(self))
        keywords |= {name: split_names(keywords[name]) for name in NAME_LISTS}
        keywords |= {option: list(map(source, keywords[option] or ())) for option in FILE_LISTS}
        return keywords | {option: source(keywords[option]) for option in FILES}

    def read(self, path: Any, **more: Any) -> "Dataset":
        """Read the data and keep the chosen samples. `more` are further keywords of `gf.read`."""
        from ..study.sources import read_chosen

        return read_chosen(source(path), self.keywords(), **more)

    def read_cohorts(self, paths: Sequence[str], are_hybrids: bool = False, **more: Any) -> dict[str, "Dataset"]:
        """Each cohort by a short name of its own. `more` are those of `reading_for`."""
        from ..io.options import sharing_options
        from ..study.sources import read_for_model, with_crosses_as_records

        options = with_crosses_as_records(self.keywords()) if are_hybrids else self.keywords()
        with sharing_options(lambda _: len(paths)):
            return read_for_model([*map(source, paths)], options, **more)

    def read_cohort(self, paths: Sequence[str], **more: Any) -> "Dataset":
        """One file, or the files of several assays of the same samples."""
        first, *others = self.read_cohorts(paths, **more).values()
        if others:
            raise GenoframeError(
                "Give one data file, unless the model is of several assays and the files share their samples. "
                "For several cohorts, run the command on each."
            )
        return first
