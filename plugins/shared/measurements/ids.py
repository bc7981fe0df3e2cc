"""Evidence from the form of features' ids, and the base of assays whose features are not genes."""

import pyarrow as pa
import pyarrow.compute as pc

import genoframe as gf

from .assay import Measurements

MOST_IDS = 1000


def named_like(data: gf.Dataset, pattern: str, form: str, column: str = "feature_id") -> str:
    """A clause of evidence if most cells of a column of the feature table match a regular expression; else ""."""
    if column not in data.features.column_names or not data.shape[1]:
        return ""
    cells = data.features[column][:: 1 + data.shape[1] // MOST_IDS].cast(pa.string())
    matching = cells.filter(pc.match_substring_regex(cells, pattern))
    if 2 * len(matching) <= len(cells):
        return ""
    example = matching[0].as_py()
    example = example if len(example) <= 40 else f"{example[:18]}...{example[-18:]}"
    return f"the features are named by {form}, such as '{example}'"


class MatchedById(Measurements):
    """Measurements for which a gene symbol does not say which feature is meant."""

    remedy = gf.Assay.remedy

    def match(self, data: gf.Dataset, features: pa.Table) -> gf.Matched:
        return gf.Assay.match(self, data, features)

    def common(self, data: gf.Dataset, other: gf.Dataset) -> gf.Dataset:
        return gf.Assay.common(self, data, other)
