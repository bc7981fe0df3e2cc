"""The default recipe beside scikit-learn models on all genes: the same splits, and every step inside the folds."""

import warnings
from argparse import Namespace
from typing import Any

import numpy as np
from common import MULTICLASS_SETS, TWO_CLASS_SETS, expression_set, parser, print_table
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import ElasticNetCV, LogisticRegression, lars_path
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.class_weight import compute_sample_weight

import genoframe as gf

SUBSAMPLE_SIZE = 35
INNER = StratifiedKFold(3, shuffle=True, random_state=0)


class Peer(ClassifierMixin, BaseEstimator):
    """A scikit-learn model, tuned on three inner folds. Classes weigh the same, as they do in `signature`."""

    def __init__(self, name: str) -> None:
        self.name = name

    def fit(self, X: Any, y: Any) -> "Peer":
        self.classes_ = np.unique(y)
        with warnings.catch_warnings():
            # Some classes are smaller than the number of inner folds.
            warnings.simplefilter("ignore")
            if self.name == "elastic net":
                # Least squares on each class's indicator: the logistic solver, saga, takes minutes per fold here.
                splits = list(INNER.split(X, y))
                self.nets_ = [
                    ElasticNetCV(l1_ratio=0.5, alphas=8, eps=0.02, cv=splits, tol=1e-2).fit(
                        X, y == label, sample_weight=compute_sample_weight("balanced", y)
                    )
                    for label in self.classes_[1 if len(self.classes_) == 2 else 0 :]
                ]
            else:
                self.search_ = GridSearchCV(*self._grid(X.shape[1]), cv=INNER, scoring="matthews_corrcoef").fit(X, y)
        return self

    def _grid(self, n_columns: int) -> tuple[Any, dict[str, Any]]:
        if self.name == "random forest":
            forest = RandomForestClassifier(200, class_weight="balanced", random_state=0)
            return forest, {"max_features": ["sqrt", min(1.0, 3 / np.sqrt(n_columns))]}
        if self.name == "linear SVM":
            return SVC(kernel="linear", class_weight="balanced"), {"C": [1, 1e-2, 1e-3, 1e-4]}
        return LogisticRegression(class_weight="balanced", max_iter=1000), {"C": [1, 1e-1, 1e-2, 1e-3, 1e-4]}

    def predict(self, X: Any) -> Any:
        if self.name != "elastic net":
            return self.search_.predict(X)
        scores = np.transpose([net.predict(X) for net in self.nets_])
        return self.classes_[(scores[:, 0] > 0.5).astype(int) if scores.shape[1] == 1 else scores.argmax(axis=1)]


class LassoOfSize(ClassifierMixin, BaseEstimator):
    """For each class's indicator, the last point of the lasso path with no more than its part of `size` genes."""

    def __init__(self, size: float) -> None:
        self.size = size

    def fit(self, X: Any, y: Any) -> "LassoOfSize":
        self.classes_ = np.unique(y)
        labels = self.classes_[1 if len(self.classes_) == 2 else 0 :]
        limit, rows = max(1, round(self.size / len(labels))), []
        for label in labels:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                path = lars_path(
                    X.astype(float), (y == label) - np.mean(y == label), method="lasso", max_iter=3 * limit
                )[2]
            rows.append(path[:, np.flatnonzero(np.count_nonzero(path, axis=0) <= limit)[-1]])
        self.coef_ = np.array(rows)
        return self

    def predict(self, X: Any) -> Any:
        scores = X @ self.coef_.T
        return self.classes_[(scores[:, 0] > 0).astype(int) if scores.shape[1] == 1 else scores.argmax(axis=1)]


def on_all_genes(*steps: Any) -> gf.Pipeline:
    return gf.Pipeline([gf.create("auto-normalize"), gf.create("impute"), StandardScaler(), *steps], calibrate=False)


# Keeping every principal component only rotates the genes: a ridge or an SVM is the same model, found sooner.
PEERS = {
    "ridge logistic": on_all_genes(PCA(svd_solver="full"), Peer("ridge logistic")),
    "elastic net": on_all_genes(Peer("elastic net")),
    "linear SVM": on_all_genes(PCA(svd_solver="full"), Peer("linear SVM")),
    "random forest": on_all_genes(Peer("random forest")),
}
HEADER = ["data", "`signature`", *PEERS, "genes", "stability", "lasso's stability"]


def evaluate(pipeline: gf.Pipeline | str, data: gf.Dataset, given: Namespace) -> gf.Evaluation:
    return gf.evaluate(pipeline, data, "label", repeats=given.repeats, n_jobs=given.jobs)


def scores(data: gf.Dataset, given: Namespace) -> list[float]:
    ours = evaluate("signature", data, given)
    lasso = evaluate(on_all_genes(LassoOfSize(ours.stability.mean_size)), data, given)
    mcc = [ours.metrics["mcc"], *(evaluate(peer, data, given).metrics["mcc"] for peer in PEERS.values())]
    return [*mcc, ours.stability.mean_size, ours.stability.index, lasso.stability.index]


def subsample(data: gf.Dataset, seed: int) -> gf.Dataset:
    labels = np.array(data.samples["label"].to_pylist())
    return data.take(gf.holdout(labels, test_size=SUBSAMPLE_SIZE / len(labels), seed=seed)[1])


def show(title: str, rows: dict[str, Any]) -> None:
    rows["**mean**"] = np.mean(list(rows.values()), axis=0)
    print_table(title, HEADER, [[name, *row[:5], f"{row[5]:.0f}", *row[6:]] for name, row in rows.items()])


def two_class_sets(given: Namespace) -> dict[str, gf.Dataset]:
    return {name: expression_set(given.data, name) for name in TWO_CLASS_SETS}


def two(given: Namespace) -> None:
    show("Two classes: MCC", {name: scores(data, given) for name, data in two_class_sets(given).items()})


def small(given: Namespace) -> None:
    rows = {
        name: np.mean([scores(subsample(data, seed), given) for seed in range(given.subsamples)], axis=0)
        for name, data in two_class_sets(given).items()
    }
    show(f"{SUBSAMPLE_SIZE} samples: MCC, the mean of {given.subsamples} subsamples", rows)


def several(given: Namespace) -> None:
    show("Several classes: MCC", {name: scores(expression_set(given.data, name), given) for name in MULTICLASS_SETS})


def more(given: Namespace) -> None:
    """The tasks of several classes and five others, without peers."""
    cohorts, multi = given.data / "cohorts", given.data / "multi" / "brca_mixomics"
    tasks = {
        "dyrskjot_bladder": (expression_set(given.data, "dyrskjot_bladder"), "label"),
        "endometrial proteome": (gf.read(next(cohorts.glob("single/cptac_*"))), "label"),
        "breast subtype, Hu": (gf.read(next(cohorts.glob("breast/hu_*"))), "subtype"),
        "ovarian histology": (gf.read(next(cohorts.glob("ovarian/karlan_*"))), "histology"),
        "breast subtype, miRNA": (gf.read(multi / "mirna.parquet", samples=multi / "samples.tsv"), "label"),
    }
    rows = {name: (expression_set(given.data, name), "label") for name in MULTICLASS_SETS} | tasks
    found = {
        name: gf.evaluate("signature", data, target, repeats=given.repeats, n_jobs=given.jobs).metrics
        for name, (data, target) in rows.items()
    }
    table = [[name, metrics["mcc"], metrics["brier"]] for name, metrics in found.items()]
    print_table("`signature` with several classes", ["data", "MCC", "Brier score"], table)


def metagenes(given: Namespace) -> None:
    rows = []
    for name, offered in (("`signature`", False), ("with `--metagenes`", True)):
        found = [
            evaluate(gf.recipe("signature", metagenes=offered), data, given) for data in two_class_sets(given).values()
        ]
        rows.append(
            [name, *np.mean([(one.metrics["mcc"], one.metrics["brier"], one.stability.index) for one in found], 0)]
        )
    print_table("Means over the two-class sets", ["recipe", "MCC", "Brier score", "stability"], rows)


def cohorts(given: Namespace) -> None:
    counts = evaluate("signature", expression_set(given.data, "montpick_sex_rnaseq"), given)
    rows = [["montpick_sex_rnaseq, raw counts, cross-validated", counts.metrics["mcc"]]]
    for name in ("singh_prostate_shifted", "golub_leukemia"):
        data = gf.read(given.data / "expression" / f"{name}.parquet", target="label")
        model = gf.train("signature", data.where(split="train"), "label")
        rows.append([f"{name}, its test cohort", model.score(data.where(split="test")).metrics["mcc"]])
    print_table("`signature` on counts and on second cohorts", ["data", "MCC"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (two, small, several, more, metagenes, cohorts)}
    options = parser(__doc__)
    options.add_argument("--only", nargs="+", choices=parts, default=list(parts), help="the tables to make")
    options.add_argument("--repeats", type=int, default=5)
    options.add_argument("--subsamples", type=int, default=2)
    options.add_argument("--jobs", type=int, default=-1)
    arguments = options.parse_args()
    for chosen in arguments.only:
        parts[chosen](arguments)
