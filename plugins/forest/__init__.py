"""Random forests that count genotypes instead of sorting them."""

import genoframe as gf

CITATION = (
    "Breiman L (2001). Random forests. Machine Learning 45:5-32. Gonzalez-Recio O, Forni S (2011). "
    "Genome-wide prediction of discrete traits using Bayesian regressions and machine learning. Genetics "
    "Selection Evolution 43:7."
)


@gf.hookimpl
def genoframe_components() -> list[gf.Component]:
    return [
        gf.Component(
            "classifier",
            "forest-classifier",
            "Random forest for classification, built for genotypes",
            "genoframe_plugins.forest.estimators:ForestClassifier",
            CITATION,
        ),
        gf.Component(
            "regressor",
            "forest-regressor",
            "Random forest for regression, built for genotypes",
            "genoframe_plugins.forest.estimators:ForestRegressor",
            CITATION,
        ),
        gf.Component(
            "predictor",
            "survival-forest",
            "Random forest that splits by log-rank scores",
            "genoframe_plugins.forest.survival:SurvivalForest",
        ),
    ]
