"""Which options each decision rests on. A plan's decision is made afresh once one of those has changed."""

from collections.abc import Collection

from ..io.options import FOR_EACH_SHEET

_SHEETS = ("samples", "records")
_TABLE = ("format", "worksheet", "layer", "encoding", "delimiter", "header_row")
_SHEET_TABLES = (*_SHEETS, "samples_worksheet", "samples_encoding", "samples_delimiter", "samples_header_row")
_OUTCOME = ("data", *_SHEETS, "where", "target", "outcome", "event", "recode")
_SPLITS = ("group", "cohort", "within", "forward", "new_environments", "split_column", "splitter")
_ON_OUTCOME_AND = {
    "factors": ("covariates",),
    "drop_outliers": ("covariates",),
    "environment": ("covariates", "random"),
    "keep_together": (*_SPLITS, "batch", "covariates"),
    "pedigree_columns": ("pedigree",),
}
_ON_FILES = {
    "encoding": ("format",),
    "files_are": ("data", *_SHEETS),
    "worksheet": ("format",),
    "layer": ("format",),
    "missing": _SHEETS,
    "id_matching": _SHEETS,
    "samples_worksheet": _SHEETS,
    "samples_decimal": (*_SHEET_TABLES, "decimal"),
    "symbol_column": ("annotation",),
    "map_columns": ("genetic_map",),
    "gene_column": ("tx2gene",),
}
_ON_FILES = dict.fromkeys(FOR_EACH_SHEET, _SHEET_TABLES) | _ON_FILES
_ON_FILES |= dict.fromkeys(("delimiter", "header_row", "decimal", "orientation", "id_column", "long_columns"), _TABLE)
_ON_FILES |= dict.fromkeys(("sample_columns", "feature_columns", "leave_out", "repeated_features"), _TABLE)
PREMISES = tuple(
    dict.fromkeys(name for names in (_OUTCOME, *_ON_OUTCOME_AND.values(), *_ON_FILES.values()) for name in names)
)
"""Every option that some decision rests on."""


def is_stale(option: str, is_of_file: bool, changed: Collection[str]) -> bool:
    """Whether the decision that `option` states rests on one of the `changed` options."""
    premises = _ON_FILES.get(option, ()) if is_of_file else (*_OUTCOME, *_ON_OUTCOME_AND.get(option, ()))
    return any(name in changed for name in premises)
