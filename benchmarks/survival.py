"""Survival: accuracy within and between cohorts, and speed, beside glmnet and ranger.

It needs Rscript with the packages survival, glmnet and ranger. The peers get our folds and our normalised values.
"""

import subprocess
import tempfile
import time
from itertools import permutations
from pathlib import Path

import numpy as np
from common import best_seconds, parser, print_table

import genoframe as gf
from genoframe_plugins.shared.survival.likelihood import OUTCOME
from genoframe_plugins.survival.metrics import C_INDEX

RUN = {"target": "time", "event": "event", "n_jobs": 1}
FAMILIES = ("breast", "ovarian", "luad", "dlbcl")
PEERS = {
    "glmnet elastic net": "f <- cv.glmnet(x, y, family = 'cox', alpha = 0.5, nfolds = FOLDS); "
    "predict(f, new, s = f$lambda[max(2, which.min(f$cvm))])",
    # On the principal axes of the scaled genes, ridge has the same solution and takes a fraction of the time.
    "glmnet ridge": "x <- scale(x[, ok <- apply(x, 2, sd) > 0]); axes <- svd(x)$v[, -nrow(x)]; "
    "new <- scale(new[, ok], attr(x, 'scaled:center'), attr(x, 'scaled:scale')) %*% axes; "
    "f <- cv.glmnet(x %*% axes, y, family = 'cox', alpha = 0, nfolds = FOLDS, standardize = FALSE); "
    "predict(f, new, s = f$lambda[max(2, which.min(f$cvm))])",
    "ranger": "rowSums(predict(ranger(x = x, y = y, num.threads = 1, verbose = FALSE), new, num.threads = 1)$chf)",
}
SCRIPT = """
suppressMessages({library(survival); library(glmnet); library(ranger)})
set.seed(0)
shape <- scan("shape", quiet = TRUE)
all <- matrix(readBin("x", "double", prod(shape[1:2]), 4), shape[1], byrow = TRUE)
colnames(all) <- paste0("g", seq_len(ncol(all)))
x <- all[1:shape[3], ]; new <- all[-(1:shape[3]), ]
y <- with(read.table("y"), Surv(V2 + 1e-6, V1))
FOLDS <- shape[4]
seconds <- system.time(scores <- suppressWarnings({ %s }))[3]
cat(seconds, scores)
"""


def in_r(peer: str, train: gf.Array, y: gf.Array, test: gf.Array, folds: int = 5) -> tuple[float, gf.Array]:
    """The seconds that the peer itself takes, and its scores."""
    with tempfile.TemporaryDirectory() as folder:
        np.r_[train, test].astype("f4").tofile(Path(folder, "x"))
        np.savetxt(Path(folder, "y"), np.c_[y["event"], y["time"]])
        np.savetxt(Path(folder, "shape"), [len(train) + len(test), train.shape[1], len(train), folds])
        Path(folder, "peer.R").write_text(SCRIPT % PEERS[peer])
        found = np.array(subprocess.check_output(["Rscript", "peer.R"], cwd=folder).split(), float)
    return found[0], found[1:]


def harrell(y: gf.Array, scores: gf.Array) -> float:
    return float(C_INDEX.function(y, gf.Prediction(scores), np.ones((1, len(y))))[0])


def cohorts(folder: Path) -> dict[str, gf.Dataset]:
    found = {}
    for path in sorted(folder.glob("cohorts/*/*.parquet")):
        if "time" in (data := gf.read(path)).samples.column_names:
            known = np.isfinite(gf.column_numbers(data.samples, "time") + gf.column_numbers(data.samples, "event"))
            found[f"{path.parent.name}/{path.stem}"] = data.take(known)
    return found


def within(folder: Path, recipes: list[str], peers: list[str], repeats: int) -> None:
    """The mean of the folds' own C, so that no method's scale matters."""
    rows = []
    for name, data in cohorts(folder).items():
        if data.column("event").to_numpy().sum() < 30:
            continue
        runs = [gf.evaluate(recipe, data, **RUN, repeats=repeats, group="sample_id") for recipe in recipes]
        study, found = runs[0].study, []
        for fold, (train, test) in enumerate(runs[0].design.splits):
            scores = [run.results[fold].prediction.scores for run in runs]
            sides = study.values(train), study.values(test)
            for step in map(gf.create, ("auto-normalize", "impute", "variance-filter") if peers else ()):
                sides = step.fit_transform(sides[0]), step.transform(sides[1])
            scores += [in_r(peer, sides[0], study.y[train], sides[1])[1] for peer in peers]
            found.append([harrell(study.y[test], one) for one in scores])
        rows.append([name, int(study.y["event"].sum()), runs[0].metrics["c_index"], *np.mean(found, axis=0).tolist()])
        print(*rows[-1], flush=True)
    rows.append(["mean", "", *np.mean([row[2:] for row in rows], axis=0).tolist()])
    print_table(
        f"Harrell's C in {repeats} x 5 folds", ["cohort", "events", f"{recipes[0]}, pooled", *recipes, *peers], rows
    )


def between(folder: Path, peers: list[str]) -> None:
    """Every ordered pair of a family's cohorts, on their common genes. Ours is adapted; the peers get z-scores."""
    rows, everything = [], cohorts(folder)
    for family in FAMILIES:
        found = []
        for first, second in permutations([data for name, data in everything.items() if name.startswith(family)], 2):
            first, second = gf.common_with(first, second), gf.common_with(second, first)
            model = gf.train("signature", first, **RUN)
            check = gf.validate(model, second)
            sides = [
                gf.create("impute").fit_transform(gf.create("scale").fit_transform(model.match(one).X))
                for one in (first, second)
            ]
            y, new = (model.outcome.encode(one.samples)[0] for one in (first, second))
            ours = [one.metrics["c_index"] for one in (check, check.adapted or check)]
            ridge = gf.validate(gf.train("ridge", first, **RUN), second)
            theirs = [harrell(new, in_r(peer, sides[0], y, sides[1])[1]) for peer in peers]
            found.append([*ours, (ridge.adapted or ridge).metrics["c_index"], *theirs])
        rows.append([family, len(found), *np.mean(found, axis=0).tolist()])
    rows.append(["mean", "", *np.mean([row[2:] for row in rows], axis=0).tolist()])
    print_table(
        "Harrell's C from one cohort to another",
        ["family", "pairs", "signature, locked", "signature, adapted", "ridge, adapted", *peers],
        rows,
    )


def speed() -> None:
    rng = np.random.default_rng(0)
    modules = rng.normal(size=(300, 50))
    X = (8 + 0.6 * modules[:, np.arange(20_000) % 50] * rng.random(20_000) + rng.normal(size=(300, 20_000))).astype(
        "f4"
    )
    times, ends = rng.exponential(np.exp(-0.6 * modules[:, 0] - 0.4 * X[:, 1] + 3)), rng.uniform(0.2, 3, 300)
    y = np.array(list(zip(times <= ends, np.minimum(times, ends), strict=True)), OUTCOME)
    data = gf.Dataset(
        X, {"sample_id": [f"s{row:03}" for row in range(300)], "time": y["time"].copy(), "event": y["event"].copy()}
    )
    splits, rows = gf.kfold(y["event"]), []
    theirs = sum(in_r("glmnet elastic net", X[train], y[train], X[test])[0] for train, test in splits)
    for recipe in ("signature", "elastic-net"):
        ours = best_seconds(lambda recipe=recipe: gf.evaluate(recipe, data, **RUN, repeats=1).intervals, 2)
        rows.append([f"nested validation of {recipe}; cv.glmnet", ours, theirs, f"{theirs / ours:.0f}"])
    train, test = splits[0]
    start = time.perf_counter()
    gf.create("survival-forest", importance=False, min_samples_split=2).fit(X[train], y[train]).predict(X[test])
    ours, theirs = time.perf_counter() - start, in_r("ranger", X[train], y[train], X[test])[0]
    rows.append(["500 trees; ranger", ours, theirs, f"{theirs / ours:.0f}"])
    print_table(
        "300 x 20,000 on one core, with five outer and five inner folds",
        ["work; peer", "ours (s)", "peer (s)", "times"],
        rows,
    )


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--only", choices=["within", "between", "speed"])
    arguments.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    arguments.add_argument("--recipes", nargs="+", default=["signature", "elastic-net", "ridge", "forest"])
    arguments.add_argument("--repeats", type=int, default=3)
    given = arguments.parse_args()
    if given.only in (None, "within"):
        within(given.data, given.recipes, given.peers, given.repeats)
    if given.only in (None, "between"):
        between(given.data, [peer for peer in given.peers if peer.startswith("glmnet")])
    if given.only in (None, "speed"):
        speed()
