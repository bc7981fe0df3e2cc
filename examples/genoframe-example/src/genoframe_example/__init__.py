"""An example plugin. genoframe imports this module at every start, so it only lists the components."""

import genoframe as gf


@gf.hookimpl
def genoframe_components() -> list[gf.Component]:
    """List the plugin's components, without importing their code.

    Returns
    -------
    list of gf.Component
        The kind, name, summary and import path of each.
    """
    rows = [
        ("assay", "cytometry", "Percentages of cell populations", "assay:Cytometry"),
        ("preprocessor", "arcsine", "The arcsine of the root of a percentage", "assay:Arcsine"),
        ("enhancer", "gene-pairs", "Adds differences between variable genes", "enhancer:GenePairs"),
        ("selector", "fold-change", "Keeps the features whose class means differ most", "selector:FoldChange"),
        ("classifier", "nearest-median", "Predicts the class with the nearest median", "classifier:NearestMedian"),
        ("coder", "ordinal", "Ordered classes as a series of two-class problems", "coder:Ordinal"),
        ("recipe", "pairs", "A few genes and gene pairs, chosen by fold change", "recipe:pairs"),
        ("command", "top-genes", "Print the most important features of a model", "command:top_genes"),
        ("metric", "concordance", "The share of sample pairs ranked in the right order", "metric:CONCORDANCE"),
        ("splitter", "neighbours", "Holds out each value of a column, with a buffer zone", "splitter:neighbours"),
        ("section", "fold-scores", "The score in each fold", "section:fold_scores"),
    ]
    levels = ("levels", "The classes from lowest to highest, separated by commas.")
    return [
        *(gf.Component(kind, name, summary, f"genoframe_example.{path}") for kind, name, summary, path in rows),
        gf.Component("reader", "json", "Samples as JSON", "genoframe_example.reader:read_json", suffixes=(".json",)),
        gf.Component("outcome", "ordered", "Ordered classes", "genoframe_example.outcome:Ordered", options=(levels,)),
    ]
