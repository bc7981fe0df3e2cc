"""Microbiomes with a study held out: the default recipe beside a lasso and a random forest on log abundances."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from common import parser, print_table
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import RepeatedStratifiedKFold

import genoframe as gf

FAMILIES = ("crohn_16s", "coeliac_stool")
METHODS = ("default", "default, adapted", "lasso", "random forest")


def are_cases(data: gf.Dataset) -> Any:
    return np.array(data.samples["label"].to_pylist()) != "control"


def log_abundances(data: gf.Dataset) -> Any:
    return np.log10(data.X / data.X.sum(axis=1, keepdims=True) + 1e-5)


def risks(model: gf.Model, new: gf.Dataset) -> Any:
    """A no-call counts as a probability of one half."""
    return 1 - model.predict(new)["probability_control"].fill_null(0.5).to_numpy()


def aucs(training: gf.Dataset, new: gf.Dataset, cohort: str | None) -> list[float]:
    """One for each of the methods."""
    recipe = gf.current_registry().default_recipe(training.kind, training.assay)
    default = gf.train(recipe, training, "label", cohort=cohort, n_jobs=1)
    scores = [risks(default, new), risks(default.adapt(new), new)]

    X, y, new_X = log_abundances(training), are_cases(training), log_abundances(new)
    # As in SIAMCAT, the first decile of the standard deviations is added to each.
    means, spreads = X.mean(axis=0), X.std(axis=0)
    spreads += np.quantile(spreads[spreads > 1e-6], 0.1)
    lasso = LogisticRegressionCV(
        Cs=np.logspace(-2.5, 0, 8), penalty="l1", solver="liblinear", scoring="roc_auc", tol=1e-3, random_state=0
    )
    with warnings.catch_warnings(action="ignore"):
        scores.append(lasso.fit((X - means) / spreads, y).decision_function((new_X - means) / spreads))
    scores.append(RandomForestClassifier(500, random_state=0).fit(X, y).predict_proba(new_X)[:, 1])
    return [float(roc_auc_score(are_cases(new), one)) for one in scores]


def held_out_studies(folder: Path) -> Iterator[list[Any]]:
    pooled = gf.concat({path.stem: gf.read(path) for path in sorted(folder.iterdir())})
    studies = np.array(pooled.samples["study"].to_pylist())
    for study in np.unique(studies):
        yield [study, *aucs(pooled.take(studies != study), pooled.take(studies == study), "study")]


def cross_validated(data: gf.Dataset) -> list[float]:
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=3, random_state=0).split(data.X, are_cases(data))
    return list(np.mean([aucs(data.take(train), data.take(test), None) for train, test in folds], axis=0))


if __name__ == "__main__":
    root = parser(__doc__).parse_args().data
    for family in FAMILIES:
        rows = list(held_out_studies(root / "assays" / family))
        means = np.mean([row[1:] for row in rows], axis=0)
        print_table(f"AUC in {family}", ["held out", *METHODS], [*rows, ["mean", *means]])
    genera = gf.read(root / "multi/gut_crc/genera.parquet", samples=root / "multi/gut_crc/samples.tsv")
    print_table("AUC in one study, by 3 x 5 folds", ["study", *METHODS], [["gut_crc", *cross_validated(genera)]])
