"""The default recipe for expression data."""

from __future__ import annotations

from typing import Annotated

import genoframe as gf

from .options import MAX_GENES, GeneSets, enrichment_steps

CANDIDATES = 4000
MOST_REFERENCES = 5
_LIST = "Give ids or symbols separated by commas, or a file of them."


def signature(
    max_genes: Annotated[int, MAX_GENES] = 30,
    panel: Annotated[bool, "Train a model that needs only its signature genes, for a targeted assay."] = False,
    metagenes: Annotated[bool, "Also choose among metagenes; their genes count toward --max-genes."] = False,
    gene_sets: GeneSets = None,
    in_total: Annotated[bool, "Apply --max-genes to all classes together, not to each."] = False,
    reference_genes: Annotated[str | None, f"Reference genes to normalise by; implies --panel. {_LIST}"] = None,
    force_genes: Annotated[str | None, f"Genes that the signature must include. {_LIST}"] = None,
    exclude_genes: Annotated[str | None, f"Genes that the signature must not include. {_LIST}"] = None,
    only_genes: Annotated[str | None, f"The only genes that may be chosen. {_LIST}"] = None,
) -> gf.Pipeline:
    """The default for expression data: a short list of genes with a linear score.

    The steps are `auto-normalize`, `impute` and `variance-filter`, which keeps 4,000 candidates, or ten times
    `max_genes` if that is more. Then come `stepwise-lda` for classification (inside `oaa` for more than two classes),
    `scale` and `lasso` for regression, or `stepwise-cox` for survival.

    A list of genes holds ids or symbols. It can be a Python list, a text with commas, a table or the path of a file.
    Of a table, only the column that names the data's features is read.

    Parameters
    ----------
    max_genes : int, default 30
        The most genes or probes in the signature, including reference genes. With more than two classes, the limit is
        per class unless `in_total` is set.
    panel : bool, default False
        Trains a model that needs only its signature genes, for a targeted assay. A quarter of `max_genes`, and at most
        five, are then reference genes.
    metagenes : bool, default False
        Also offers the metagenes of `treelets`, whose genes count towards `max_genes`. It has no effect in regression.
    gene_sets : path or mapping, optional
        A GMT file, or a mapping of names to genes, to test for over-representation in the signature.
    in_total : bool, default False
        Applies `max_genes` to all classes together.
    reference_genes : str, path or list of str, optional
        The genes to normalise by. This implies `panel`.
    force_genes : str, path or list of str, optional
        Genes that the signature must include.
    exclude_genes : str, path or list of str, optional
        Genes that it must not include.
    only_genes : str, path or list of str, optional
        The only genes that may be chosen.

    Returns
    -------
    Pipeline
        The unfitted steps, for `gf.train`, `gf.evaluate`, `gf.analyze` or `gf.compare`.

    Raises
    ------
    GenoframeError
        If a list cannot be read, the lists contradict each other, or they need more than `max_genes`.

    Examples
    --------
    >>> model = gf.train(gf.recipe("signature", max_genes=5), gf.read(gf.DEMO_DATA), "label")
    >>> len(model.signature), "ABL1" in model.signature["symbol"].to_pylist()
    (5, True)
    """
    gf.check_number("max_genes", max_genes, 1, whole=True)
    # The command's help loads this module, and must stay quick.
    from ..shared.gene_lists import likely_genes, read_genes

    references, force, exclude, only = (
        None if given is None else read_genes(given)
        for given in (reference_genes, force_genes, exclude_genes, only_genes)
    )
    n_references = None
    if references:
        n_references = len(likely_genes(references))
    elif panel:
        n_references = min(MOST_REFERENCES, max_genes // 4)
    needed = (n_references or 0) + max(1, len(likely_genes(force)))
    if max_genes < needed:
        raise gf.GenoframeError(
            f"--max-genes is {max_genes}, but the signature needs at least {needed} genes, counting the reference "
            "genes and any forced ones. Raise --max-genes."
        )
    clash = sorted(set(likely_genes(references)) & {*likely_genes(force), *likely_genes(exclude)})
    if clash:
        raise gf.GenoframeError(
            f"'{clash[0]}' is a reference gene, so it cannot also be forced or excluded. Keep it in one list only."
        )
    if force and in_total:
        raise gf.GenoframeError(
            "--force-genes cannot be combined with --in-total, because forced genes join the list of every class. "
            "Leave out one of the two."
        )
    max_genes -= n_references or 0
    tree = [gf.create("treelets")] if metagenes else []
    two_classes = gf.create("stepwise-lda", max_genes=max_genes)
    lists = {"only": only, "force": force}
    for_panel = {"reference_genes": references, "exclude": exclude, **lists} if n_references is not None else {}
    many_classes = gf.create("oaa", estimator=two_classes, max_genes=max_genes if in_total else None)
    return gf.Pipeline(
        [
            *enrichment_steps(gene_sets),
            gf.create("auto-normalize", n_references=n_references, **for_panel),
            gf.create("impute"),
            gf.create(
                "variance-filter",
                max_features=max(CANDIDATES, 10 * max_genes),
                exclude=[*(exclude or ()), *(references or ())] or None,
                caps_markers=False,
                **lists,
            ),
            gf.ByOutcome(
                classes=gf.Pipeline([*tree, two_classes]),
                many_classes=gf.Pipeline([*tree, many_classes]),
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
