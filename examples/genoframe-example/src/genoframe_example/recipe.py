"""A recipe: a function whose keywords become command-line options."""

from typing import Annotated

import genoframe as gf


def pairs(n_changes: Annotated[int, "How many genes or gene pairs to keep for each comparison."] = 10) -> gf.Pipeline:
    two_classes = gf.Pipeline([gf.create("fold-change", max_features=n_changes), gf.create("nearest-median")])
    in_order = gf.create("ordinal", estimator=two_classes)
    return gf.Pipeline(
        [
            gf.create("minor-allele"),
            gf.create("auto-normalize"),
            gf.create("impute"),
            gf.create("gene-pairs"),
            gf.ByOutcome(
                classes=two_classes, many_classes=gf.create("oaa", estimator=two_classes), others={"ordered": in_order}
            ),
        ]
    )
