"""Limits on size, checked before memory is set aside.

They keep a damaged file from using up the memory:

- 5 million samples, 50 million features, and 20 billion values that fit the memory of the machine, container or job;
- 64 million characters in a line, and 200,000 files in a folder;
- for gzipped text or a workbook, 8 MB plus 250 times the packed size (500 times for VCF, over its first 64 MB);
- around a worksheet's content, 100 million cells, and no more than a million plus 100 for each value;
- for repeated text in Parquet or Arrow, 256 MB or 250 times the file's size, whichever is more.
"""

import os
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from ..base.errors import GenoframeError

MAX_SAMPLES = 5_000_000
MAX_FEATURES = 50_000_000
MAX_VALUES = 20_000_000_000
MAX_LINE = 64_000_000
"""The most characters that a line of a text file may have."""
MAX_EXPANSION = 250
"""How many times its size compressed data may unpack to."""
FREE_EXPANSION = 8_000_000
"""The bytes that any file may unpack to, or take in memory, with no check."""
FREE_TEXT = 256_000_000
"""The bytes of text that any table's dictionary columns may stand for."""
OWN_CGROUPS, CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def memory_limit() -> float:
    """The bytes that this process may use: the least of the machine's, its container's and its SLURM job's."""
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else float("inf")
    megabytes = _slurm_number("MEM_PER_NODE") or _slurm_number("MEM_PER_CPU") * _slurm_number("CPUS_ON_NODE")
    # 0 means that there is no limit.
    return min(filter(None, [physical, *_cgroup_limits(), megabytes << 20]))


def _cgroup_limits() -> list[int]:
    """The memory limits, in bytes, of this process's control groups and of all those above them."""
    if not OWN_CGROUPS.exists():
        return []
    limits = []
    for line in OWN_CGROUPS.read_text().splitlines():
        _, controllers, place = line.split(":", 2)
        if controllers not in ("", "memory"):
            continue
        # Version 1 of cgroups names its controllers, and version 2 does not.
        name = "memory.limit_in_bytes" if controllers else "memory.max"
        own = Path(place.lstrip("/"))
        for group in (own, *own.parents):
            # A group with no limit has no such file, or the word "max" in it.
            with suppress(OSError, ValueError):
                limits.append(int((CGROUP_ROOT / controllers / group / name).read_text()))
    return limits


def _slurm_number(name: str) -> int:
    """The value of one of SLURM's environment variables, or 0 if it is not set to a whole number."""
    value = os.environ.get(f"SLURM_{name}", "")
    return int(value) if value.isdecimal() else 0


def check_size(n_samples: int, n_features: int, item_size: float) -> None:
    """Check the size that a file claims, before memory is allocated for it.

    Parameters
    ----------
    n_samples : int
        The number of samples.
    n_features : int
        The number of features.
    item_size : float
        The bytes that each value will take, such as 4 for float32 or 0.25 for packed calls.

    Raises
    ------
    GenoframeError
        If the matrix is over a limit, or larger than the memory of the machine, the container or the SLURM job.
    """
    shape = f"{n_samples:,} x {n_features:,} values"
    if n_samples > MAX_SAMPLES or n_features > MAX_FEATURES or n_samples * n_features > MAX_VALUES:
        raise GenoframeError(
            f"It claims {shape}, over the limit of {MAX_SAMPLES:,} samples, {MAX_FEATURES:,} features and "
            f"{MAX_VALUES:,} values. If the file is not damaged, keep a part of it."
        )
    needed = n_samples * n_features * item_size
    if needed <= FREE_EXPANSION:
        return
    memory = memory_limit()
    if needed > memory:
        raise GenoframeError(
            f"Its {shape} need {needed / 1e9:,.1f} GB, over the limit of {memory / 1e9:,.1f} GB of memory that this "
            "machine, container or job has. Keep a part of the file, or ask for more memory."
        )


def check_table_size(n_rows: int, n_columns: int, item_size: int) -> None:
    """As `check_size`, for a table that may lie either way round. Its shorter side counts as the samples.

    Parameters
    ----------
    n_rows : int
        The number of rows.
    n_columns : int
        The number of columns.
    item_size : int
        The bytes that each value will take.

    Raises
    ------
    GenoframeError
        If the matrix is over a limit, or larger than the memory of the machine, the container or the SLURM job.
    """
    check_size(min(n_rows, n_columns), max(n_rows, n_columns), item_size)


def check_expansion(packed: int, unpacked: int, times: int = MAX_EXPANSION) -> None:
    """Refuse compressed data that grows far more than measurements do.

    Parameters
    ----------
    packed : int
        The compressed bytes read so far.
    unpacked : int
        The bytes that they gave.
    times : int, default 250
        The largest ratio allowed, beyond the first 8 MB.

    Raises
    ------
    GenoframeError
        If the data has grown by more.
    """
    if unpacked > FREE_EXPANSION + times * packed:
        raise GenoframeError(
            f"It unpacks to more than {times} times its size, which is the limit. "
            "If the file is not damaged, unpack it or save it as plain text first."
        )


def check_text_size(table: pa.Table, packed: int) -> None:
    """As `check_expansion`, for the text that a table's dictionary columns stand for.

    Parameters
    ----------
    table : pyarrow.Table
        A table whose text is still dictionary-encoded.
    packed : int
        The size of its file, in bytes.

    Raises
    ------
    GenoframeError
        If the text would take over 256 MB, and over 250 times the file's size.
    """
    size = 0
    for j, kind in enumerate(table.schema.types):
        if pa.types.is_dictionary(kind) and kind.value_type in (pa.string(), pa.large_string()):
            for chunk in table.column(j).chunks:
                size += pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices)).as_py() or 0
    if size > FREE_TEXT:
        check_expansion(packed, size)
