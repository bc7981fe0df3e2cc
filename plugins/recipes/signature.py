"""The default recipe for expression data."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import genoframe as gf

CANDIDATES = 4000
MOST_REFERENCES = 5


def signature(
    max_genes: Annotated[int, "The most genes or probes in the signature; with more than two classes, per class."] = 30,
    panel: Annotated[bool, "Train a model that needs only its signature genes, for a targeted assay."] = False,
    metagenes: Annotated[bool, "Also choose among metagenes; their genes count toward --max-genes."] = False,
    gene_sets: Annotated[Path | None, "A GMT file of gene sets."] = None,
) -> gf.Pipeline:
    """Normalise, keep the most variable genes, and fit a short linear score."""
    gf.check_number("max_genes", max_genes, 1, whole=True)
    n_references = min(MOST_REFERENCES, max_genes // 4) if panel else None
    max_genes -= n_references or 0
    tree = [gf.create("treelets")] if metagenes else []
    two_classes = gf.create("stepwise-lda", max_genes=max_genes)
    return gf.Pipeline(
        [
            *([] if gene_sets is None else [gf.create("enrichment", gene_sets=gene_sets)]),
            gf.create("auto-normalize", n_references=n_references),
            gf.create("impute"),
            gf.create("variance-filter", max_features=max(CANDIDATES, 10 * max_genes)),
            gf.ByOutcome(
                classes=gf.Pipeline([*tree, two_classes]),
                many_classes=gf.Pipeline([*tree, gf.create("oaa", estimator=two_classes)]),
                number=gf.Pipeline([gf.create("scale"), gf.create("lasso", max_features=max_genes)]),
                others={"survival": gf.Pipeline([*tree, gf.create("stepwise-cox", max_genes=max_genes)])},
            ),
        ]
    )


RECIPES = [
    gf.Component(
        "recipe",
        "signature",
        "A short gene list with calibrated probabilities",
        f"{__name__}:signature",
        compared_on=("expression",),
        default_on=("expression",),
    )
]
