"""The random forest, for either kind of data and of outcome."""

from __future__ import annotations

from typing import Annotated

import genoframe as gf


def forest(
    trees: Annotated[int, "Number of trees in the forest."] = 500,
    mtry: Annotated[int | None, "Features that each node of a tree tries. By default, chosen for the data."] = None,
) -> gf.Pipeline:
    """Expression is normalised, and the features per node are tuned out of bag. Genotypes go in as they are."""
    settings = {"n_estimators": trees, "max_features": "tune" if mtry is None else mtry}
    predictor = gf.ByOutcome(
        classes=gf.create("forest-classifier", **settings),
        number=gf.create("forest-regressor", **settings),
        others={"survival": gf.create("survival-forest", n_estimators=trees, max_features=mtry or "sqrt")},
    )
    return gf.Pipeline([gf.create("auto-normalize"), predictor], repeats=3)


RECIPES = [
    gf.Component(
        "recipe",
        "forest",
        "Random forest on all SNPs or genes, with permutation importance",
        "genoframe_plugins.recipes.forest:forest",
        compared_on=("expression", "genotypes"),
    )
]
