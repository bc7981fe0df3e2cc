"""Parsing users' files, and storing a Dataset's parts.

The names that `genoframe` itself does not export are for the authors of readers; see docs/formats.md.
"""

from .cells import labels, parse_numbers, stripped, typed
from .checksums import verify_checksum
from .files import GZIP_START, blaming
from .frames import from_anndata
from .grids import with_standard_names
from .limits import MAX_LINE, check_expansion, check_size, check_table_size
from .names import is_id_name, set_apart
from .records import BY_POSITION, Grid, Reading
from .storage import is_stored_dataset, load_dataset
from .tables import read_table

__all__ = [
    "BY_POSITION",
    "GZIP_START",
    "MAX_LINE",
    "Grid",
    "Reading",
    "blaming",
    "check_expansion",
    "check_size",
    "check_table_size",
    "from_anndata",
    "is_id_name",
    "is_stored_dataset",
    "labels",
    "load_dataset",
    "parse_numbers",
    "read_table",
    "set_apart",
    "stripped",
    "typed",
    "verify_checksum",
    "with_standard_names",
]
