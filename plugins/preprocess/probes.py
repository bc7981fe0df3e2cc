"""Which of an array's probes a targeted assay could measure."""

import re

import numpy as np
import pyarrow as pa

import genoframe as gf

from .base import variances

CONTROLS = (
    r"(?i)^(AFFX|ERCC-|SIRV|(NEG|POS)_[A-H]\b|GE_Bright|DarkCorner|NegativeControl|\([+-]\)|ETG\d+_|DCP_\d|RC\d+_|3xSLv"
    r"|(control|spike|blank|empty|neg(ative)?|pos(itive)?)([ _-]?(in|control|ctrl|probe))?([ _.-]?\d*$|[ _-]))"
)


def assayable(logs: gf.Array, features: pa.Table, permitted: gf.Array) -> gf.Array:
    """A mask of the most variable `permitted` probe of each gene, leaving out control probes.

    If most probes have a symbol, those without one are left out too: they name no gene to design an assay for.
    """
    ids = features["feature_id"].to_pylist()
    symbols = features["symbol"].to_pylist() if "symbol" in features.column_names else [None] * len(ids)
    needs_symbol = 2 * symbols.count(None) < len(ids)
    is_control = re.compile(CONTROLS).match
    kept = np.zeros(len(ids), bool)
    taken: set[str] = set()
    spreads = variances(logs - gf.column_means(logs.T)[:, None])
    for column in np.argsort(-spreads.astype(np.float32), kind="stable").tolist():
        name, symbol = ids[column], symbols[column]
        genes = (symbol or re.sub(r"__\d+$", "", name)).upper().split(" /// ")
        if (
            permitted[column]
            and (symbol or not needs_symbol)
            and not is_control(name)
            and not is_control(symbol or "")
            and taken.isdisjoint(genes)
        ):
            kept[column] = True
            taken.update(genes)
    return kept if kept.any() else permitted.copy()
