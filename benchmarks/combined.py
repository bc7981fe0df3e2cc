"""Several assays in one model, beside the best single assay and mixOmics' block sparse PLS.

Every method is trained on the same folds, and is scored on the held-out samples that have all the assays. The score
is the AUC (one class against the rest, averaged), r, or Harrell's C.
"""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from common import parser, print_table, run_r

import genoframe as gf

DRUGS = ("methotrexate", "rdea119", "pd_0325901", "ci_1040", "azd6244", "nilotinib", "axitinib")
TASKS: list[tuple[str, str, dict[str, str]]] = [
    ("brca_mixomics", "label", {}),
    ("covid_overmyer", "label", {}),
    ("covid_overmyer", "trait_hospital_free_days", {}),
    ("cptac_colon", "label", {}),
    ("cptac_colon", "_msi", {}),
    ("gut_crc", "label", {}),
    ("labour_onset", "trait_days_to_labour", {"group": "_subject"}),
    ("tcga_adrenocortical", "time", {"event": "event"}),
    *(("gdsc_drugs", f"trait_{drug}", {}) for drug in DRUGS),
]
METHODS = ("together", "best in hindsight", "picked by inner folds", "mean single", "block sparse PLS")
BLOCK_PLS = """
suppressMessages(library(mixOmics))
for (fold in list.dirs(".", recursive = FALSE)) {
  read <- function(side) {
    files <- list.files(fold, paste0("^", side, "-"), full.names = TRUE)
    setNames(lapply(files, function(file) as.matrix(read.delim(file, row.names = 1))), seq_along(files))
  }
  X <- read("train"); new <- read("test"); y <- read.delim(file.path(fold, "y.tsv"))$y
  names(X) <- names(new) <- paste0("assay", seq_along(X))
  keep <- lapply(X, function(x) rep(min(ncol(x), ceiling(15 / length(X))), 2))
  design <- 0.1 * (1 - diag(length(X)))
  # block.splsda is this model of the classes' indicators.
  Y <- if (is.numeric(y)) matrix(y, dimnames = list(NULL, "y")) else model.matrix(~ 0 + y)
  rownames(Y) <- rownames(X[[1]])
  fit <- block.spls(X, Y, ncomp = 2, keepX = keep, design = design, mode = "regression")
  scores <- predict(fit, new)$WeightedPredict[, , 2]
  write.table(scores, file.path(fold, "scores.txt"), row.names = FALSE, col.names = FALSE)
}
"""


def among(data: gf.Dataset, ids: Any) -> gf.Dataset:
    return data.take(np.isin(data.sample_ids, ids))


def scores_of(model: gf.Model, data: gf.Dataset) -> gf.Array:
    """In the order of the ids. A no-call has the mean score."""
    answers = model.answer(data.take(np.argsort(data.sample_ids)))
    scores = np.array(answers.prediction.scores)
    scores[~answers.called] = scores[answers.called].mean(axis=0)
    return scores


def write_for_r(folder: Path, model: gf.Model, sides: dict[str, gf.Dataset], y: gf.Array) -> None:
    """The values as genoframe prepares them, so that the two differ only in how they select and join."""
    folder.mkdir()
    gf.write_table(pa.table({"y": y if y.dtype.kind == "f" else [f"class{code}" for code in y]}), folder / "y.tsv")
    prepared = {
        side: np.nan_to_num(model.pipeline.prepared(model.match(data).X, features=model.features))
        for side, data in sides.items()
    }
    for name, columns in gf.assay_columns(model.features).items():
        spreads = prepared["train"][:, columns].std(axis=0)
        columns = columns[np.argsort(-spreads)[: min(4000, np.count_nonzero(spreads > 1e-6))]]
        for side, data in sides.items():
            table = gf.Dataset(prepared[side][:, columns], data.sample_ids, assay="generic").to_arrow()
            gf.write_table(table, folder / f"{side}-{name}.tsv")


def one_task(folder: Path, target: str, run: dict[str, str], seed: int) -> list[float]:
    files = sorted(folder.glob("*.parquet"))
    parts = {file.stem: gf.read(file, samples=folder / "samples.tsv", target=target) for file in files}
    both = gf.combine(parts)
    both = both.take(np.argsort(both.sample_ids))
    outcome = gf.train("signature", both, target, **run, n_jobs=1).outcome
    y, is_known = outcome.encode(both.samples)
    both, y = both.take(is_known), y[is_known]
    ids = np.array(both.sample_ids)
    is_complete = np.all([np.isin(ids, part.sample_ids) for part in parts.values()], axis=0)
    groups = np.array(both.column(run["group"])) if "group" in run else None
    splits = gf.kfold(outcome.strata(y), groups, 5, seed)
    scores: dict[str, list[gf.Array]] = {name: [] for name in (*parts, "together", "picked")}
    tested = [test[is_complete[test]] for _, test in splits]
    with tempfile.TemporaryDirectory() as scratch:
        for number, ((train, _), test) in enumerate(zip(splits, tested, strict=True)):
            inner = {}
            for name, part in parts.items():
                own = among(part, ids[train])
                scores[name].append(scores_of(gf.train("signature", own, target, **run), among(part, ids[test])))
                found = gf.evaluate("signature", own, target, **run, repeats=1, permutations=0, n_jobs=1)
                inner[name] = found.metrics.get(found.headline.name, -1)
            scores["picked"].append(scores[max(inner, key=inner.__getitem__)][-1])
            model = gf.train("signature", both.take(train), target, **run)
            scores["together"].append(scores_of(model, both.take(test)))
            if not y.dtype.names:
                complete = train[is_complete[train]]
                sides = {"train": both.take(complete), "test": both.take(test)}
                write_for_r(Path(scratch, str(number)), model, sides, y[complete])
        if not y.dtype.names and run_r(BLOCK_PLS, scratch):
            found_by_r = [np.loadtxt(Path(scratch, str(number), "scores.txt")) for number in range(len(splits))]
            scores["pls"] = [one[:, 1] if len(outcome.labels) == 2 else one for one in found_by_r]

    def measure(name: str) -> float:
        if name not in scores:
            return np.nan
        # Each fold is scored by itself, since the folds' models have scales of their own.
        folds = [
            gf.HeldOut(test, y[test], gf.Prediction(own), np.ones(len(test)), np.zeros(len(test), int))
            for test, own in zip(tested, scores[name], strict=True)
        ]
        return float(np.nanmean([outcome.metrics[0].measure([fold]) for fold in folds]))

    singles = [measure(name) for name in parts]
    return [measure("together"), max(singles), measure("picked"), float(np.mean(singles)), measure("pls")]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--seed", type=int, default=0)
    given = arguments.parse_args()
    found = np.array([one_task(given.data / "multi" / study, *task, given.seed) for study, *task in TASKS])
    studies = np.array([study for study, _, _ in TASKS])
    by_study = np.array([found[studies == study].mean(axis=0) for study in dict.fromkeys(studies)])
    rows = [[study, target, *values.tolist()] for (study, target, _), values in zip(TASKS, found, strict=True)]
    rows.append(["mean of the tasks", "", *found.mean(axis=0).tolist()])
    rows.append(["mean of the studies", "", *by_study.mean(axis=0).tolist()])
    rows.append(["the same, without survival", "", *by_study[~np.isnan(by_study[:, -1])].mean(axis=0).tolist()])
    print_table("Several assays", ["study", "outcome", *METHODS], rows)


if __name__ == "__main__":
    main()
