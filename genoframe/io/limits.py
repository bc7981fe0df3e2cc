"""Limits on size, checked before memory is set aside."""

import os

from ..base.errors import GenoframeError

MAX_SAMPLES = 5_000_000
MAX_FEATURES = 50_000_000
MAX_VALUES = 20_000_000_000
MAX_LINE = 64_000_000
MAX_EXPANSION = 250
FREE_EXPANSION = 8_000_000


def check_size(n_samples: int, n_features: int, item_size: int) -> None:
    """Refuse a matrix that is over the limits, or larger than this machine's memory."""
    shape = f"{n_samples:,} x {n_features:,} values"
    if n_samples > MAX_SAMPLES or n_features > MAX_FEATURES or n_samples * n_features > MAX_VALUES:
        raise GenoframeError(
            f"It claims {shape}, over the limit of {MAX_SAMPLES:,} samples, {MAX_FEATURES:,} features and "
            f"{MAX_VALUES:,} values. If the file is sound, keep a part of it."
        )
    needed = n_samples * n_features * item_size
    if hasattr(os, "sysconf") and needed > (memory := os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")):
        raise GenoframeError(
            f"Its {shape} need {needed / 1e9:,.1f} GB, over the limit of this machine's {memory / 1e9:,.1f} GB of "
            "memory. Keep a part of the file, or use a larger machine."
        )


def check_table_size(n_rows: int, n_columns: int, item_size: int) -> None:
    """As `check_size`, for a table that may lie either way round."""
    check_size(min(n_rows, n_columns), max(n_rows, n_columns), item_size)


def check_expansion(packed: int, unpacked: int, times: int = MAX_EXPANSION) -> None:
    """Refuse compressed data that grows far more than measurements do."""
    if unpacked > FREE_EXPANSION + times * packed:
        raise GenoframeError(
            f"It unpacks to more than {times} times its size, which is the limit. "
            "If the file is sound, unpack it or save it as plain text first."
        )
