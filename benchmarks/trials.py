"""Breeders' data: plots against line means, `genomic` against BayesB, false blocks, and a thinner chip."""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import common
import numpy as np

import genoframe as gf

BAYES_B = """
X <- t(matrix(readBin('X.bin', 'double', file.size('X.bin') / 8), ncol = length(y <- scan('y.txt'))))
folds <- scan('folds.txt'); predicted <- y; set.seed(0)
seconds <- system.time(for (fold in unique(folds)) {
    train <- folds != fold
    fit <- BGLR::BGLR(y[train], ETA = list(list(X = X[train, ], model = 'BayesB')),
        nIter = SWEEPS, burnIn = SWEEPS / 3, verbose = FALSE)
    predicted[!train] <- X[!train, ] %*% fit$ETA[[1]]$b
})[3]
write(c(seconds / max(folds), predicted), 'out.txt', 1)
"""


def line_means(soy: gf.Dataset, trait: str) -> gf.Dataset:
    """As a user would make them: each plot less its environment's mean, averaged by line."""
    plots = soy.records.select(["sample_id", "environ", trait]).drop_null()
    y, places = plots[trait].to_numpy(), np.unique(plots["environ"], return_inverse=True)[1]
    ids, lines = np.unique(plots["sample_id"], return_inverse=True)
    means = np.bincount(lines, y - (np.bincount(places, y) / np.bincount(places))[places]) / np.bincount(lines)
    return gf.read(soy.with_tables({}), {"sample_id": ids, trait: means})


def within(predicted: gf.Array, observed: gf.Array, cells: gf.Array) -> float:
    codes = np.unique(cells, return_inverse=True)[1]
    return np.corrcoef([one - (np.bincount(codes, one) / np.bincount(codes))[codes] for one in (predicted, observed)])[
        0, 1
    ]


def plots(folder: Path) -> None:
    files, soy = folder / "genotypes/soy", common.soy(folder)
    options = f"--records {files / 'plots.csv'} --target yield --environment environ --within family"
    with tempfile.TemporaryDirectory() as out:
        start = time.perf_counter()
        command = [sys.executable, "-m", "genoframe", "train", str(files / "soy.bed"), *options.split(), "--out", out]
        subprocess.run(command, check=True, capture_output=True)
        print(f"\ntrain on the plots of yield: {time.perf_counter() - start:.0f} s")
    rows = []
    for trait in ("yield", "protein", "oil", "height"):
        runs = (
            gf.evaluate("genomic", soy, trait, environment="environ", within="family"),
            gf.evaluate("genomic", line_means(soy, trait), trait, within="family"),
        )
        rows.append([trait, runs[0].metrics["r"], *(run.metrics["r_within"] for run in runs)])
    common.print_table(
        "SoyNAM, on the same splits", ["trait", "r overall", "r within, from plots", "from line means"], rows
    )


def bayes_b(folder: Path) -> None:
    data, rows = line_means(common.soy(folder), "protein"), []
    data = data.take(np.argsort(data.sample_ids))
    y, families = data.column("protein").to_numpy(), data.column("family").to_numpy()
    for recipe in ("genomic", "gblup"):
        found = gf.evaluate(recipe, data, "protein", within="family", repeats=1, n_jobs=1)
        table = found.predictions.sort_by("sample_id")
        folds = table["fold"].to_numpy()
        rows.append([recipe, within(table["prediction"].to_numpy(), y, 10 * families + folds), found.seconds])
    with tempfile.TemporaryDirectory() as scratch:
        gf.centred(data.X, gf.column_means(data.X)).tofile(Path(scratch, "X.bin"))
        np.savetxt(Path(scratch, "y.txt"), y)
        np.savetxt(Path(scratch, "folds.txt"), folds)
        for sweeps in (1500, 6000):
            if common.run_r(BAYES_B.replace("SWEEPS", str(sweeps)), scratch):
                seconds, *predicted = np.loadtxt(Path(scratch, "out.txt"))
                rows.append(
                    [f"BayesB, {sweeps:,} sweeps", within(np.array(predicted), y, 10 * families + folds), seconds]
                )
    common.print_table("Soy protein, five folds, one thread", ["method", "r within families", "seconds a fit"], rows)


def false_blocks(folder: Path, runs: int) -> None:
    rows = []
    for name, data, column in (("soy", common.soy(folder), "family"), ("mice", common.mice(folder), "fullsib_family")):
        codes, found = np.unique(data.column(column), return_inverse=True)[1], []
        for seed in range(runs):
            rng, start = np.random.default_rng([seed, len(codes)]), time.perf_counter()
            y = rng.normal(size=codes.max() + 1)[codes] + rng.normal(size=len(codes))
            step = gf.train(
                "block-regression", gf.Dataset(data.X, {"sample_id": data.sample_ids, "y": y}, data.features), "y"
            ).pipeline.steps_[-1]
            best = max((block["probability"] for block in step.blocks_.to_pylist()), default=0)
            p_values = step.scan_["p_values"]
            found.append(
                [best >= 0.9, step.converged_, np.nanmin(p_values) < 0.05 / len(p_values), time.perf_counter() - start]
            )
        rows.append([name, runs, *np.sum(found, axis=0)[:3].astype(int), np.mean(found, axis=0)[3]])
    header = ["genotypes", "runs", "with a block of 0.9", "converged", "with a SNP under Bonferroni", "seconds"]
    common.print_table("Traits of half family environment and half noise, with no family column", header, rows)


def thin_chips(folder: Path) -> None:
    rows, rng = [], np.random.default_rng(0)
    for name, data, trait in (
        ("mice", common.mice(folder), "Obesity.BodyLength"),
        ("wheat, no map", common.wheat(folder), "yield_env1"),
    ):
        is_new = np.arange(len(data.X)) % 5 == 0
        for recipe in ("genomic", "gblup"):
            model, new = gf.train(recipe, data.take(~is_new), trait), data.take(is_new)
            full = model.predict(new)
            for share in (0.5, 0.1):
                thin = model.predict(new.take(features=rng.random(data.X.shape[1]) < share))
                pair = thin["prediction"], full["prediction"]
                reliabilities = (np.mean(one["reliability"]) for one in (full, thin))
                rows.append(
                    [name, recipe, f"{share:.0%}", np.corrcoef(*pair)[0, 1], np.polyfit(*pair, 1)[0], *reliabilities]
                )
    header = ["data", "recipe", "SNPs kept", "r with the full", "slope of full on thin", "reliability, full", "thin"]
    common.print_table("New samples on a thinner chip", header, rows)


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--only", choices=["plots", "bayesb", "blocks", "chips"])
    parser.add_argument("--runs", type=int, default=20, help="for each set of genotypes, for false blocks")
    arguments = parser.parse_args()
    parts = {
        "plots": plots,
        "bayesb": bayes_b,
        "blocks": partial(false_blocks, runs=arguments.runs),
        "chips": thin_chips,
    }
    for name in [arguments.only] if arguments.only else parts:
        parts[name](arguments.data)


if __name__ == "__main__":
    main()
