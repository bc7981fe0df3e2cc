"""The pipelines of Bosio's thesis: metagenes, and then a floating search or a thinned ensemble."""

from __future__ import annotations

from typing import Annotated, Any

import genoframe as gf

from .options import GeneSets, enrichment_steps

THESIS = (
    "Bosio M (2014). Hierarchical information representation and efficient classification of gene expression "
    "microarray data. PhD thesis, Universitat Politècnica de Catalunya."
)

Similarity = Annotated[str, "The similarity by which genes are merged into metagenes: correlation or euclidean."]
Size = Annotated[int, "The most features that the floating search selects; a metagene counts as one."]
Criterion = Annotated[str, "The floating search's score: lexicographic, exponential, linear or shrunken."]
Coder = Annotated[str, "How more than two classes are split into two-class problems: oaa-paa, oaa, oao or ecoc."]


def bosio_iffs(
    search_size: Size = 5,
    criterion: Criterion = "lexicographic",
    similarity: Similarity = "correlation",
    coder: Coder = "oaa-paa",
    gene_sets: GeneSets = None,
) -> gf.Pipeline:
    """Metagenes, a floating search for a few genes or metagenes, and LDA on those.

    The steps are `minor-allele`, `auto-normalize`, `impute`, `variance-filter` (which drops constant features),
    `treelets`, `iffs` and `lda`. For survival, Cox regression takes the place of LDA.

    Parameters
    ----------
    search_size : int, default 5
        The most features that the search selects. A metagene counts as one, however many genes it has.
    criterion : {"lexicographic", "exponential", "linear", "shrunken"}, default "lexicographic"
        The score of the search, as in `iffs`.
    similarity : {"correlation", "euclidean"}, default "correlation"
        The similarity by which `treelets` merges features.
    coder : {"oaa-paa", "oaa", "oao", "ecoc"}, default "oaa-paa"
        How more than two classes are split into two-class problems.
    gene_sets : path or mapping, optional
        A GMT file, or a mapping of names to genes, to test for over-representation in the signature.

    Returns
    -------
    Pipeline
        The unfitted steps, for `gf.train`, `gf.evaluate`, `gf.analyze` or `gf.compare`.

    Examples
    --------
    >>> from genoframe.testing import simulate_expression
    >>> data = simulate_expression()
    >>> model = gf.train(gf.recipe("bosio-iffs", search_size=2), data.where(split="train"), "label")
    >>> model.score(data.where(split="test")).metrics["auc"] > 0.8
    True
    """
    tree = gf.create("treelets", similarity=similarity)
    return _pipeline(tree, _search(search_size, criterion), coder, gene_sets)


def bosio_thinning(
    rule: Annotated[str, "The rule for which samples guide ensemble thinning: kuncheva or aid."] = "kuncheva",
    similarity: Similarity = "correlation",
    coder: Coder = "oaa-paa",
    gene_sets: GeneSets = None,
) -> gf.Pipeline:
    """Metagenes, and a vote of single-feature classifiers that is thinned to the best few.

    The steps are those of `bosio-iffs`, with `thinning` in the place of `iffs` and `lda`. It is for classification.

    Parameters
    ----------
    rule : {"kuncheva", "aid"}, default "kuncheva"
        Which samples guide the removal of classifiers, as in `thinning`.
    similarity : {"correlation", "euclidean"}, default "correlation"
        The similarity by which `treelets` merges features.
    coder : {"oaa-paa", "oaa", "oao", "ecoc"}, default "oaa-paa"
        How more than two classes are split into two-class problems.
    gene_sets : path or mapping, optional
        A GMT file, or a mapping of names to genes, to test for over-representation in the signature.

    Returns
    -------
    Pipeline
        The unfitted steps, for `gf.train`, `gf.evaluate`, `gf.analyze` or `gf.compare`.

    Examples
    --------
    >>> from genoframe.testing import simulate_expression
    >>> data = simulate_expression()
    >>> model = gf.train(gf.recipe("bosio-thinning"), data.where(split="train"), "label")
    >>> model.score(data.where(split="test")).metrics["auc"] > 0.8
    True
    """
    return _pipeline(gf.create("treelets", similarity=similarity), gf.create("thinning", rule=rule), coder, gene_sets)


def bosio_knowledge(
    gene_sets: GeneSets = None,
    measure: Annotated[str, "The measure of shared gene sets: goodall, smirnov, noisy-or or anderberg."] = "goodall",
    combine: Annotated[str, "How --measure is combined with the correlation: pdf or average."] = "pdf",
    search_size: Size = 5,
    criterion: Criterion = "lexicographic",
    coder: Coder = "oaa-paa",
) -> gf.Pipeline:
    """The recipe `bosio-iffs`, on a tree in which genes that share gene sets merge sooner.

    Parameters
    ----------
    gene_sets : path or mapping
        A GMT file, or a mapping of names to genes. It is required. The sets guide the tree, and are also tested for
        over-representation in the signature.
    measure : {"goodall", "smirnov", "noisy-or", "anderberg"}, default "goodall"
        How shared membership of the sets is scored, as in `treelets`.
    combine : {"pdf", "average"}, default "pdf"
        How that score is combined with the correlation, as in `treelets`.
    search_size : int, default 5
        The most features that the search selects. A metagene counts as one, however many genes it has.
    criterion : {"lexicographic", "exponential", "linear", "shrunken"}, default "lexicographic"
        The score of the search, as in `iffs`.
    coder : {"oaa-paa", "oaa", "oao", "ecoc"}, default "oaa-paa"
        How more than two classes are split into two-class problems.

    Returns
    -------
    Pipeline
        The unfitted steps, for `gf.train`, `gf.evaluate`, `gf.analyze` or `gf.compare`.

    Raises
    ------
    GenoframeError
        If no gene sets are given.

    Examples
    --------
    >>> from genoframe.testing import simulate_expression
    >>> data = simulate_expression()
    >>> sets = {"up": ["GENE0", "GENE2", "GENE4"], "down": ["GENE1", "GENE3"]}
    >>> model = gf.train(gf.recipe("bosio-knowledge", gene_sets=sets), data.where(split="train"), "label")
    >>> model.score(data.where(split="test")).metrics["auc"] > 0.8
    True
    """
    if gene_sets is None:
        raise gf.GenoframeError(
            "The recipe 'bosio-knowledge' needs gene sets. Give a GMT file with --gene-sets (in Python, gene_sets=), "
            "or use 'bosio-iffs', which is the same without them."
        )
    tree = gf.create("treelets", gene_sets=gene_sets, measure=measure, combine=combine)
    return _pipeline(tree, _search(search_size, criterion), coder, tree.gene_sets)


def _search(size: int, criterion: str) -> gf.Pipeline:
    """A floating search for up to `size` features, and LDA on those."""
    return gf.Pipeline([gf.create("iffs", max_features=size, criterion=criterion), gf.create("lda")])


def _pipeline(tree: Any, two_classes: Any, coder: str, gene_sets: Any) -> gf.Pipeline:
    """Preprocessing, the tree and the classifier. The tree comes before the coder, so that all problems share it."""
    gf.check_choice("coder named", coder, [record.name for record in gf.current_registry().components("coder")])
    survival = None
    if isinstance(two_classes, gf.Pipeline):
        # The search sees early events and the other samples as two classes. Cox regression is fitted to what it finds.
        survival = gf.Pipeline([two_classes.steps[0], gf.create("scale"), gf.create("cox", ridge=1.0)])
    steps = [
        *enrichment_steps(gene_sets),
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
        ("bosio-thinning", "Metagenes, and a thinned vote of single-feature classifiers"),
        ("bosio-knowledge", "bosio-iffs with metagenes that follow gene sets; needs --gene-sets"),
    )
]
