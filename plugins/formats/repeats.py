"""Ids that are repeated within one sample's table."""

from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc


def numbered_repeats(ids: pa.Array) -> pa.Array:
    """Distinct keys by which to line up two tables: an id's later rows get a line break and their number after it.

    Which repeat meets which does not matter, since all of a sample's are merged afterwards.
    """
    if pc.count_distinct(ids).as_py() == len(ids):
        return ids
    seen, keys = Counter[str](), []
    for name in ids.to_pylist():
        keys.append(f"{name}\n{seen[name]}" if seen[name] else name)
        seen[name] += 1
    return pa.array(keys)
