"""The options that recipes of several modules take. Each has one help text on the command line, whichever uses it."""

from pathlib import Path
from typing import Annotated, Any

import genoframe as gf

GeneSets = Annotated[Path | None, "A GMT file of gene sets, for enrichment tests and for bosio-knowledge's tree."]
MAX_GENES = "The most genes, probes or SNPs in the model. With more than two classes, the limit is per class."


def enrichment_steps(gene_sets: Any) -> list[Any]:
    """The steps that open a recipe for the option `gene_sets`: `enrichment`, or none if no sets are given."""
    return [] if gene_sets is None else [gf.create("enrichment", gene_sets=gene_sets)]
