"""One recipe for each textbook learner, and their ensembles."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, Any

import genoframe as gf

MostVariable = Annotated[int | None, "Keep only this many of the most variable genes. Genotypes are all kept."]
Members = Annotated[str | Sequence[str], "The recipes in the ensemble, separated by commas."]

BOOK = "Akalin A (2020). Computational Genomics with R, chapter 5. Chapman and Hall/CRC."
FOR_SURVIVAL = {"elastic-net": "penalized-cox", "boosting": "survival-boosting"}
BOOK_MEMBERS = "knn,elastic-net,forest"


def _preparation(most_variable: int | None) -> list[Any]:
    """The steps that open every textbook recipe: recoding, normalisation and the filter of variable genes."""
    return [
        gf.create("minor-allele"),
        gf.create("auto-normalize"),
        gf.create("variable-genes", max_features=most_variable),
    ]


def _learner(name: str, **parameters: Any) -> gf.ByOutcome:
    """The learner `name`, in the form that each kind of outcome needs."""
    others = {"survival": gf.create(FOR_SURVIVAL[name], **parameters)} if name in FOR_SURVIVAL else None
    return gf.ByOutcome(
        classes=gf.create(name, **parameters), number=gf.create(f"{name}-regressor", **parameters), others=others
    )


def _on_scaled(name: str, most_variable: int | None, repeats: int = 10, **parameters: Any) -> gf.Pipeline:
    """A pipeline that fits the learner `name` to imputed and standardised features."""
    steps = [*_preparation(most_variable), gf.create("impute"), gf.create("scale"), _learner(name, **parameters)]
    return gf.Pipeline(steps, repeats=repeats)


def knn(most_variable: MostVariable = 1000) -> gf.Pipeline:
    """k nearest neighbours on the most variable genes, for classification or regression.

    The steps are `minor-allele`, `auto-normalize`, `variable-genes`, `impute`, `scale` and `knn` (`knn-regressor` for
    regression).

    Parameters
    ----------
    most_variable : int or None, default 1000
        How many of the most variable genes are kept. None keeps all. SNPs are never limited.

    Returns
    -------
    Pipeline
        The unfitted steps, for `gf.train`, `gf.evaluate`, `gf.analyze` or `gf.compare`.

    Examples
    --------
    >>> from genoframe.testing import simulate_expression
    >>> data = simulate_expression()
    >>> model = gf.train(gf.recipe("knn", most_variable=5), data.where(split="train"), "label")
    >>> model.score(data.where(split="test")).metrics["auc"] > 0.8
    True
    """
    return _on_scaled("knn", most_variable)


def elastic_net(
    most_variable: MostVariable = None,
    l1_ratio: Annotated[float, "The lasso's share of the elastic-net penalty, above 0 and at most 1."] = 0.5,
) -> gf.Pipeline:
    """The elastic net, for classification, regression or survival.

    The steps are `minor-allele`, `auto-normalize`, `variable-genes`, `impute`, `scale` and `elastic-net`
    (`elastic-net-regressor` for regression). For survival, the last is `penalized-cox`.

    Parameters
    ----------
    most_variable : int, optional
        How many of the most variable genes are kept. By default, all are. SNPs are never limited.
    l1_ratio : float, default 0.5
        The lasso's share of the penalty, above 0 and at most 1.

    Returns
    -------
    Pipeline
        The unfitted steps, for `gf.train`, `gf.evaluate`, `gf.analyze` or `gf.compare`.

    Examples
    --------
    >>> from genoframe.testing import simulate_expression
    >>> data = simulate_expression()
    >>> model = gf.train(gf.recipe("elastic-net"), data.where(split="train"), "label")
    >>> model.score(data.where(split="test")).metrics["auc"] > 0.8
    True
    """
    return _on_scaled("elastic-net", most_variable, l1_ratio=l1_ratio)


def linear_svm(most_variable: MostVariable = None) -> gf.Pipeline:
    """A linear support vector machine, for classification or regression.

    The steps are `minor-allele`, `auto-normalize`, `variable-genes`, `impute`, `scale` and `linear-svm`
    (`linear-svm-regressor` for regression).

    Parameters
    ----------
    most_variable : int, optional
        How many of the most variable genes are kept. By default, all are. SNPs are never limited.

    Returns
    -------
    Pipeline
        The unfitted steps, for `gf.train`, `gf.evaluate`, `gf.analyze` or `gf.compare`.

    Examples
    --------
    >>> from genoframe.testing import simulate_expression
    >>> data = simulate_expression()
    >>> model = gf.train(gf.recipe("linear-svm"), data.where(split="train"), "label")
    >>> model.score(data.where(split="test")).metrics["auc"] > 0.8
    True
    """
    return _on_scaled("linear-svm", most_variable)


def radial_svm(most_variable: MostVariable = 1000) -> gf.Pipeline:
    """A support vector machine with a Gaussian kernel, for classification or regression.

    The steps are `minor-allele`, `auto-normalize`, `variable-genes`, `impute`, `scale` and `radial-svm`
    (`radial-svm-regressor` for regression).

    Parameters
    ----------
    most_variable : int or None, default 1000
        How many of the most variable genes are kept. None keeps all. SNPs are never limited.

    Returns
    -------
    Pipeline
        The unfitted steps, for `gf.train`, `gf.evaluate`, `gf.analyze` or `gf.compare`.

    Examples
    --------
    >>> from genoframe.testing import simulate_expression
    >>> data = simulate_expression()
    >>> model = gf.train(gf.recipe("radial-svm"), data.where(split="train"), "label")
    >>> model.score(data.where(split="test")).metrics["auc"] > 0.8
    True
    """
    return _on_scaled("radial-svm", most_variable)


def _entries(given: object) -> list[str]:
    """The entries of a list, or of a text with commas, as the command line gives it."""
    parts = given if isinstance(given, list | tuple) and given else str(given).split(",")
    return [str(part).strip() for part in parts]


def neural_net(
    most_variable: MostVariable = 1000,
    hidden_layers: Annotated[
        str | Sequence[int], "The units in each hidden layer of the neural net, such as 16,8."
    ] = "8",
) -> gf.Pipeline:
    """A neural network on the most variable genes, for classification or regression.

    The steps are `minor-allele`, `auto-normalize`, `variable-genes`, `impute`, `scale` and `neural-net`
    (`neural-net-regressor` for regression).

    Parameters
    ----------
    most_variable : int or None, default 1000
        How many of the most variable genes are kept. None keeps all. SNPs are never limited.
    hidden_layers : str or sequence of int, default "8"
        The number of units in each hidden layer, as in `(16, 8)` or `"16,8"`.

    Returns
    -------
    Pipeline
        The unfitted steps, for `gf.train`, `gf.evaluate`, `gf.analyze` or `gf.compare`.

    Examples
    --------
    >>> from genoframe.testing import simulate_expression
    >>> data = simulate_expression()
    >>> model = gf.train(gf.recipe("neural-net", hidden_layers="4"), data.where(split="train"), "label")
    >>> model.score(data.where(split="test")).metrics["auc"] > 0.8
    True
    """
    sizes = _entries(hidden_layers)
    if not all(size.isdecimal() and int(size) for size in sizes):
        raise gf.GenoframeError(
            f"'{hidden_layers}' does not describe hidden layers. Give the units in each, such as 8 or 16,8."
        )
    return _on_scaled("neural-net", most_variable, repeats=3, hidden_layers=[int(size) for size in sizes])


def boosting(most_variable: MostVariable = 1000) -> gf.Pipeline:
    """Gradient-boosted trees on the most variable genes, for classification, regression or survival.

    The steps are `minor-allele`, `auto-normalize`, `variable-genes`, and `boosting`, `boosting-regressor` or
    `survival-boosting`.

    Parameters
    ----------
    most_variable : int or None, default 1000
        How many of the most variable genes are kept. None keeps all. SNPs are never limited.

    Returns
    -------
    Pipeline
        The unfitted steps, for `gf.train`, `gf.evaluate`, `gf.analyze` or `gf.compare`.

    Raises
    ------
    GenoframeError
        If XGBoost, from the extra `genoframe[xgboost]`, is not installed.

    Examples
    --------
    >>> from genoframe.testing import simulate_expression
    >>> data = simulate_expression()
    >>> model = gf.train(gf.recipe("boosting"), data.where(split="train"), "label")
    >>> model.score(data.where(split="test")).metrics["auc"] > 0.8
    True
    """
    gf.import_extra("xgboost", "xgboost", "The recipe 'boosting'")
    return gf.Pipeline([*_preparation(most_variable), _learner("boosting")], repeats=3)


def shrunken_centroids(most_variable: MostVariable = None) -> gf.Pipeline:
    """Nearest shrunken centroids (PAM), for classification.

    The steps are `minor-allele`, `auto-normalize`, `variable-genes`, `impute` and `shrunken-centroids`.

    Parameters
    ----------
    most_variable : int, optional
        How many of the most variable genes are kept. By default, all are. SNPs are never limited.

    Returns
    -------
    Pipeline
        The unfitted steps, for `gf.train`, `gf.evaluate`, `gf.analyze` or `gf.compare`.

    Examples
    --------
    >>> from genoframe.testing import simulate_expression
    >>> data = simulate_expression()
    >>> model = gf.train(gf.recipe("shrunken-centroids"), data.where(split="train"), "label")
    >>> model.score(data.where(split="test")).metrics["auc"] > 0.8
    True
    """
    return gf.Pipeline([*_preparation(most_variable), gf.create("impute"), gf.create("shrunken-centroids")])


def _members(members: str | Sequence[str]) -> list[gf.Pipeline]:
    """A new pipeline for each recipe that is named."""
    return [gf.recipe(name) for name in _entries(members)]


def vote(members: Members = BOOK_MEMBERS) -> gf.Pipeline:
    """A majority vote of other recipes or, for regression, the mean of their predictions.

    Parameters
    ----------
    members : str or sequence of str, default "knn,elastic-net,forest"
        The names of the recipes, separated by commas. Each runs with its default options.

    Returns
    -------
    Pipeline
        The unfitted steps, for `gf.train`, `gf.evaluate`, `gf.analyze` or `gf.compare`.

    Examples
    --------
    >>> from genoframe.testing import simulate_expression
    >>> data = simulate_expression()
    >>> recipe = gf.recipe("vote", members="knn,linear-svm,shrunken-centroids")
    >>> model = gf.train(recipe, data.where(split="train"), "label")
    >>> model.score(data.where(split="test")).metrics["auc"] > 0.8
    True
    """
    classes = gf.create("vote", estimators=_members(members))
    number = gf.create("mean", estimators=_members(members))
    return gf.Pipeline([gf.create("minor-allele"), gf.ByOutcome(classes=classes, number=number)], repeats=3)


def stack(members: Members = BOOK_MEMBERS) -> gf.Pipeline:
    """A weighted mean of other recipes, with weights learnt on inner folds, for classification or regression.

    Parameters
    ----------
    members : str or sequence of str, default "knn,elastic-net,forest"
        The names of the recipes, separated by commas. Each runs with its default options.

    Returns
    -------
    Pipeline
        The unfitted steps, for `gf.train`, `gf.evaluate`, `gf.analyze` or `gf.compare`.

    Examples
    --------
    >>> from genoframe.testing import simulate_expression
    >>> data = simulate_expression()
    >>> model = gf.train(gf.recipe("stack", members="signature,shrunken-centroids"), data.where(split="train"), "label")
    >>> model.score(data.where(split="test")).metrics["auc"] > 0.8
    True
    """
    classes = gf.create("stack", estimators=_members(members))
    number = gf.create("stack", estimators=_members(members))
    return gf.Pipeline([gf.create("minor-allele"), gf.ByOutcome(classes=classes, number=number)], repeats=1)


# The others are costly or need an extra, so `compare` runs them only when they are named.
COMPARED_ON = {
    "knn": ("expression",),
    "elastic-net": ("expression", "genotypes"),
    "linear-svm": ("expression",),
    "radial-svm": ("expression", "genotypes"),
    "shrunken-centroids": ("expression",),
}

RECIPES = [
    gf.Component(
        "recipe", name, summary, f"{__name__}:{name.replace('-', '_')}", citation, compared_on=COMPARED_ON.get(name, ())
    )
    for name, summary, citation in [
        ("knn", "Nearest neighbours on the most variable genes", BOOK),
        ("elastic-net", "Elastic net on all features", BOOK),
        ("linear-svm", "Linear support vector machine on all features", ""),
        ("radial-svm", "Radial support vector machine on the most variable genes", BOOK),
        ("boosting", "Gradient-boosted trees on the most variable genes (needs XGBoost)", BOOK),
        ("neural-net", "Neural network on the most variable genes", BOOK),
        ("shrunken-centroids", "Nearest shrunken centroids on all features", ""),
        ("vote", "Majority vote of other recipes", BOOK),
        ("stack", "A weighted mean of other recipes, learnt on inner folds", ""),
    ]
]
