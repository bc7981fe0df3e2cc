"""An example plugin. genoframe imports this module at every start, so it only lists the components."""

import genoframe as gf


@gf.hookimpl
def genoframe_components() -> list[gf.Component]:
    plain = [
        ("enhancer", "gene-pairs", "Adds differences between variable genes", "enhancer:GenePairs"),
        ("selector", "fold-change", "Keeps the features whose class means differ most", "selector:FoldChange"),
        ("classifier", "nearest-median", "Calls the class of the nearest median", "classifier:NearestMedian"),
        ("coder", "ordinal", "Ordered classes as a series of two-class problems", "coder:Ordinal"),
        ("recipe", "pairs", "A few genes and gene pairs, by fold change", "recipe:pairs"),
        ("command", "top-genes", "Print the heaviest features of a model", "command:top_genes"),
        ("metric", "concordance", "The share of pairs in the right order", "metric:CONCORDANCE"),
        ("splitter", "neighbours", "Holds out each value of a column, with a gap", "splitter:neighbours"),
        ("section", "fold-scores", "The score in each fold", "section:fold_scores"),
    ]
    levels = ("levels", "The classes from lowest to highest, with commas between.")
    return [
        *(gf.Component(kind, name, summary, f"genoframe_example.{path}") for kind, name, summary, path in plain),
        gf.Component("reader", "json", "Samples as JSON", "genoframe_example.reader:read_json", suffixes=(".json",)),
        gf.Component("outcome", "ordered", "Ordered classes", "genoframe_example.outcome:Ordered", options=(levels,)),
    ]
