"""The default recipe for expression data."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Annotated, Any

import genoframe as gf

CANDIDATES = 4000
MOST_REFERENCES = 5
_LIST = "Ids or symbols, with commas, or a file of them."


def _genes(given: Any) -> list[str] | None:
    if given is None:
        return None
    # The command's help loads this module, and must stay quick.
    from genoframe.io import is_id_name

    from ..formats.text import read_lines

    if not isinstance(given, str | Path):
        return list(dict.fromkeys(map(str, given)))
    text = str(given)
    if os.path.isfile(text):
        text = "\n".join(line for _, line in read_lines(Path(text)))
    elif isinstance(given, Path) or text.lower().endswith((".txt", ".csv", ".tsv")):
        raise gf.GenoframeError(f"There is no file {text}. Check the path.")
    if not (names := [name for name in dict.fromkeys(re.split(r'[\s,;"]+', text)) if name]):
        raise gf.GenoframeError(f"The list of genes '{given}' is empty.")
    # A heading is no gene.
    return names[1:] if len(names) > 1 and is_id_name(names[0]) else names


def signature(
    max_genes: Annotated[int, "The most genes or probes in the signature; with more than two classes, per class."] = 30,
    panel: Annotated[bool, "Train a model that needs only its signature genes, for a targeted assay."] = False,
    metagenes: Annotated[bool, "Also choose among metagenes; their genes count toward --max-genes."] = False,
    gene_sets: Annotated[Path | None, "A GMT file of gene sets."] = None,
    in_total: Annotated[bool, "Count --max-genes over all classes together."] = False,
    reference_genes: Annotated[str | None, f"Normalise by these, in a --panel. {_LIST}"] = None,
    force_genes: Annotated[str | None, f"The signature must hold these. {_LIST}"] = None,
    exclude_genes: Annotated[str | None, f"Never use these. {_LIST}"] = None,
    only_genes: Annotated[str | None, f"Choose only among these. {_LIST}"] = None,
) -> gf.Pipeline:
    """Normalise, keep the most variable genes, and fit a short linear score."""
    gf.check_number("max_genes", max_genes, 1, whole=True)
    references, force, exclude, only = map(_genes, (reference_genes, force_genes, exclude_genes, only_genes))
    n_references = len(references) if references else min(MOST_REFERENCES, max_genes // 4) if panel else None
    if max_genes - (n_references or 0) < max(1, len(force or ())):
        raise gf.GenoframeError(
            f"{max_genes} genes leave no room for the reference genes and the others. Raise --max-genes."
        )
    if clash := [name for name in references or () if name in [*(force or ()), *(exclude or ())]]:
        raise gf.GenoframeError(f"'{clash[0]}' is a reference gene, so it cannot also be forced or excluded.")
    if force and in_total:
        raise gf.GenoframeError("Forced genes join each class's list, so they cannot go with --in-total.")
    max_genes -= n_references or 0
    tree = [gf.create("treelets")] if metagenes else []
    two_classes, lists = gf.create("stepwise-lda", max_genes=max_genes), {"only": only, "force": force}
    for_panel = {"reference_genes": references, "exclude": exclude, **lists} if n_references is not None else {}
    many_classes = gf.create("oaa", estimator=two_classes, max_genes=max_genes if in_total else None)
    return gf.Pipeline(
        [
            *([] if gene_sets is None else [gf.create("enrichment", gene_sets=gene_sets)]),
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
