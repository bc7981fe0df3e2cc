"""The pipelines of Bosio's thesis: metagenes, and then a floating search or a thinned ensemble."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import genoframe as gf

THESIS = (
    "Bosio M (2014). Hierarchical information representation and efficient classification of gene expression "
    "microarray data. PhD thesis, Universitat Politècnica de Catalunya."
)

GeneSets = Annotated[Path | None, "A GMT file of gene sets."]
Similarity = Annotated[str, "How metagenes are merged: correlation or euclidean."]
Size = Annotated[int, "The most features that the search takes; a metagene counts as one."]
Criterion = Annotated[str, "The score of the search: lexicographic, exponential, linear or shrunken."]
Coder = Annotated[str, "How more than two classes are split into two-class problems: oaa-paa, oaa, oao or ecoc."]


def bosio_iffs(
    search_size: Size = 5,
    criterion: Criterion = "lexicographic",
    similarity: Similarity = "correlation",
    coder: Coder = "oaa-paa",
    gene_sets: GeneSets = None,
) -> gf.Pipeline:
    tree = gf.create("treelets", similarity=similarity)
    return _around(tree, _search(search_size, criterion), coder, gene_sets)


def bosio_thinning(
    rule: Annotated[str, "Which samples guide the thinning: kuncheva or aid."] = "kuncheva",
    similarity: Similarity = "correlation",
    coder: Coder = "oaa-paa",
    gene_sets: GeneSets = None,
) -> gf.Pipeline:
    return _around(gf.create("treelets", similarity=similarity), gf.create("thinning", rule=rule), coder, gene_sets)


def bosio_knowledge(
    gene_sets: GeneSets = None,
    measure: Annotated[str, "The measure of shared gene sets: goodall, smirnov, noisy-or or anderberg."] = "goodall",
    combine: Annotated[str, "How that measure is joined to the correlation: pdf or average."] = "pdf",
    search_size: Size = 5,
    criterion: Criterion = "lexicographic",
    coder: Coder = "oaa-paa",
) -> gf.Pipeline:
    if gene_sets is None:
        raise gf.GenoframeError(
            "The recipe 'bosio-knowledge' needs gene sets. Give a GMT file with --gene-sets (in Python, gene_sets=), "
            "or use 'bosio-iffs', which is the same without them."
        )
    tree = gf.create("treelets", gene_sets=gene_sets, measure=measure, combine=combine)
    return _around(tree, _search(search_size, criterion), coder, tree.gene_sets)


def _search(size: int, criterion: str) -> gf.Pipeline:
    return gf.Pipeline([gf.create("iffs", max_features=size, criterion=criterion), gf.create("lda")])


def _around(tree: Any, two_classes: Any, coder: str, gene_sets: Any) -> gf.Pipeline:
    """The tree stands before the coder, so that all its problems share one."""
    gf.check_choice("coder named", coder, [record.name for record in gf.current_registry().components("coder")])
    # The search sees early events and the other samples as two classes, and Cox regression weighs what it finds.
    is_search = isinstance(two_classes, gf.Pipeline)
    survival = (
        gf.Pipeline([two_classes.steps[0], gf.create("scale"), gf.create("cox", ridge=1.0)]) if is_search else None
    )
    steps = [
        *([] if gene_sets is None else [gf.create("enrichment", gene_sets=gene_sets)]),
        gf.create("minor-allele"),
        gf.create("auto-normalize"),
        gf.create("impute"),
        gf.create("variance-filter"),
        tree,
        gf.ByOutcome(
            classes=two_classes, many_classes=gf.create(coder, estimator=two_classes), others={"survival": survival}
        ),
    ]
    return gf.Pipeline(steps, repeats=3)


RECIPES = [
    gf.Component("recipe", name, summary, f"{__name__}:{name.replace('-', '_')}", THESIS)
    for name, summary in (
        ("bosio-iffs", "Metagenes, a floating search for a few of them, and LDA"),
        ("bosio-thinning", "Metagenes, and a thinned vote of single-feature experts"),
        ("bosio-knowledge", "bosio-iffs with metagenes that follow gene sets; needs --gene-sets"),
    )
]
