from ..base.arrays import Array

def unpack(packed: Array, rows: Array, columns: Array, is_run: bool, out: Array) -> None:
    """Some samples and SNPs as int8, with either axis contiguous. `is_run` says that the rows follow one another."""

def select(packed: Array, rows: Array, columns: Array, is_run: bool, out: Array) -> None:
    """The same, packed again, and padded with heterozygotes."""

def pack(calls: Array, out: Array) -> None:
    """Samples by SNPs, with either axis contiguous, into a padded row for each SNP."""

def count_codes(packed: Array, counts: Array) -> None:
    """For each padded row, the calls of no copy, of two copies, and missing."""

def add_moments(values: Array, moments: Array) -> None:
    """The rows of `moments` are an origin, and the count, sum, squares, least and greatest, which it updates."""
