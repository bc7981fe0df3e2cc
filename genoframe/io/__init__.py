"""Parsing users' files, and storing a Dataset's parts.

The names that `genoframe` itself does not export are for the authors of readers; see docs/plugins.md.
"""

from ..matrix.calls import stated_ploidy
from ..matrix.packed import STREAMED_BYTES, Source
from .cells import labels, parse_numbers, stripped, typed
from .checksums import verify_checksum
from .companions import companion
from .files import blaming, choose_reader, run_reader, stated_encoding
from .frames import as_arrow, from_anndata
from .grids import with_standard_names
from .ids import largest
from .limits import MAX_LINE, check_expansion, check_size, check_table_size, check_text_size
from .long_tables import Levels, spread, value_column
from .names import chromosome_keys, describes_features, is_id_name, plain, sample_name, set_apart
from .reader_results import BY_POSITION, Grid, Reading
from .sniffing import GZIP_START, first_bytes, first_match
from .storage import is_stored_dataset, load_dataset
from .tables import read_table

__all__ = [
    "BY_POSITION",
    "GZIP_START",
    "MAX_LINE",
    "STREAMED_BYTES",
    "Grid",
    "Levels",
    "Reading",
    "Source",
    "as_arrow",
    "blaming",
    "check_expansion",
    "check_size",
    "check_table_size",
    "check_text_size",
    "choose_reader",
    "chromosome_keys",
    "companion",
    "describes_features",
    "first_bytes",
    "first_match",
    "from_anndata",
    "is_id_name",
    "is_stored_dataset",
    "labels",
    "largest",
    "load_dataset",
    "parse_numbers",
    "plain",
    "read_table",
    "run_reader",
    "sample_name",
    "set_apart",
    "spread",
    "stated_encoding",
    "stated_ploidy",
    "stripped",
    "typed",
    "value_column",
    "verify_checksum",
    "with_standard_names",
]
