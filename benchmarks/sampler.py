"""Block regression: whole fits beside BGLR's BayesC and a release; a sweep; more SNPs; and two threads.

The time of a sweep is the difference between a long fit and a short one, for both programs, so that neither pays for
setting up. BGLR runs if Rscript with that package is on PATH.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import common
import numpy as np
import pyarrow as pa
import recipes
from threadpoolctl import threadpool_limits

import genoframe as gf

BAYES_C = """
y <- scan("y.txt", quiet = TRUE)
X <- matrix(as.double(readBin("X.bin", "integer", file.size("X.bin"), size = 1)), length(y))
seconds <- function(n) min(replicate(3, system.time(
    BGLR::BGLR(y, ETA = list(list(X = X, model = "BayesC")), nIter = n, burnIn = 0, verbose = FALSE))[["elapsed"]]))
n <- as.integer(commandArgs(TRUE))
cat(sapply(n, seconds))
"""
SHORT = {"burn_in": 100, "n_iter": 500}
TRAIN = f"""
import sys, time, genoframe as gf
data, train = gf.read(sys.argv[1]), gf.train
steps = gf.recipe("block-regression")
if sys.argv[3] == "short":
    sampler = gf.create("block-regression", n_chains=1, **{SHORT})
    steps = gf.Pipeline([gf.create("genotype-filter"), sampler])
start = time.perf_counter()
fitted = train(steps, data, sys.argv[2], n_jobs=int(sys.argv[4])).pipeline.steps_[-1]
print(time.perf_counter() - start, fitted.n_sweeps_, int(fitted.converged_), len(fitted.blocks_))
"""
TRAIT = "Obesity.BodyLength"
NO_BGLR = "BGLR is left out: Rscript is not on PATH, or cannot run it."


def bglr_seconds(X: gf.Array, y: gf.Array, *lengths: int) -> list[float] | None:
    """Of whole fits with those numbers of sweeps."""
    if not shutil.which("Rscript"):
        return None
    with tempfile.TemporaryDirectory() as folder:
        X.T.tofile(Path(folder, "X.bin"))
        np.savetxt(Path(folder, "y.txt"), y)
        Path(folder, "run.R").write_text(BAYES_C)
        command = ["Rscript", "run.R", *map(str, lengths)]
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    return None if done.returncode else [float(word) for word in done.stdout.split()]


def train(release: Path | None, limit: float, study: Path, trait: str, length: str, n_jobs: int) -> list[float]:
    """In a new process: the seconds, the sweeps kept, whether it converged, and the blocks. Empty if too slow."""
    python = str(release.resolve() / ".venv/bin/python") if release else sys.executable
    command = [python, "-c", TRAIN, str(study), trait, length, str(n_jobs)]
    environment = os.environ | dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"), str(n_jobs))
    try:
        output = subprocess.check_output(command, cwd=study.parent, env=environment, timeout=limit, text=True)
    except subprocess.TimeoutExpired:
        return []
    return [float(word) for word in output.split()]


def short_run(data: gf.Dataset, arguments: argparse.Namespace) -> None:
    """The best of three, on one thread."""
    seconds = {}
    with tempfile.TemporaryDirectory() as folder:
        data.save(study := Path(folder, "mice.parquet"))
        for name, release in versions(arguments).items():
            runs = [train(release, arguments.limit, study, TRAIT, "short", 1) for _ in range(3)]
            seconds[name] = min((run[0] for run in runs if run), default=np.inf)
        rows = [[name, one] for name, one in seconds.items()]
    y = data.column(TRAIT).to_numpy()
    rows.append(["its estimator alone", common.best_seconds(partial(fit, data.X, y, data.features, **SHORT))])
    if theirs := bglr_seconds(data.X, y, sum(SHORT.values())):
        rows = [[name, one, f"{theirs[0] / one:.1f}"] for name, one in [*rows, ["BGLR, BayesC", *theirs]]]
    else:
        print(NO_BGLR)
    title = f"600 sweeps of one chain with set-up, {len(y):,} x {data.X.shape[1]:,}"
    common.print_table(title, ["program", "seconds", *["times BGLR's speed"] * bool(theirs)], rows)


def many_loci(arguments: argparse.Namespace) -> None:
    """The default recipe on two threads, until it converges."""
    rows, factor = [], 1 if arguments.quick else 10
    with tempfile.TemporaryDirectory() as folder:
        recipes.write("genotypes", factor, Path(folder))
        for name, release in versions(arguments).items():
            if found := train(release, arguments.limit, Path(folder, "study.parquet"), "y", "default", 2):
                rows.append([name, f"{found[0]:.1f}", f"{found[1]:,.0f}", bool(found[2]), int(found[3])])
            else:
                rows.append([name, f"over {arguments.limit:.0f}", "", "", ""])
    size = " x ".join(f"{factor * length:,}" for length in recipes.SIZES["genotypes"])
    common.print_table(f"A hundred loci, {size}", ["program", "seconds", "sweeps kept", "converged", "blocks"], rows)


def versions(arguments: argparse.Namespace) -> dict[str, Path | None]:
    return {"gf.train": None} | ({"gf.train of the release": arguments.release} if arguments.release else {})


def fit(X: gf.Array, y: gf.Array, features: pa.Table, **parameters: int) -> None:
    gf.create("block-regression", **{"n_chains": 1, "random_state": 0, **parameters}).fit(X, y, features=features)


def sweep_seconds(X: gf.Array, y: gf.Array, features: pa.Table, n_sweeps: int) -> float:
    short, long = (
        common.best_seconds(partial(fit, X, y, features, burn_in=n_sweeps // 4, n_iter=n_iter))
        for n_iter in (10, 10 + n_sweeps)
    )
    return (long - short) / n_sweeps


def longer_genome(data: gf.Dataset, copies: int) -> tuple[gf.Array, pa.Table]:
    """The genome, then copies of it on new chromosomes with the mice shuffled, so that they carry no signal."""
    rng = np.random.default_rng(0)
    X = np.hstack([data.X, *(rng.permutation(data.X) for _ in range(copies - 1))])
    names = data.features["chromosome"].to_pylist()
    chromosomes = [f"{copy}_{name}" for copy in range(copies) for name in names]
    features = gf.numbered_features(X.shape[1]).append_column("chromosome", [chromosomes])
    return X, features.append_column("cm", [np.tile(data.features["cm"].to_numpy(), copies)])


def one_sweep(data: gf.Dataset, y: gf.Array, n_sweeps: int) -> None:
    ours = sweep_seconds(data.X, y, data.features, n_sweeps)
    rows = [["block-regression", 1000 * ours, "1"]]
    if seconds := bglr_seconds(data.X, y, 10, 10 + n_sweeps // 8):
        theirs = (seconds[1] - seconds[0]) / (n_sweeps // 8)
        rows.append(["BGLR, BayesC", 1000 * theirs, f"{theirs / ours:.1f}"])
    else:
        print(NO_BGLR)
    common.print_table(f"One sweep of one chain, {len(y):,} x {data.X.shape[1]:,}", ["program", "ms", "ratio"], rows)


def more_snps(data: gf.Dataset, y: gf.Array, n_sweeps: int) -> None:
    rows = []
    for copies in (1, 2, 4, 8):
        X, features = longer_genome(data, copies)
        seconds = sweep_seconds(X, y, features, n_sweeps // 4)
        tracemalloc.start()
        fit(X, y, features, burn_in=0, n_iter=n_sweeps // 4)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        rows.append([f"{X.shape[1]:,}", 1000 * seconds, f"{1e9 * seconds / X.shape[1]:.0f}", f"{peak / 1e6:.0f}"])
    common.print_table("More SNPs", ["SNPs", "ms per sweep", "ns per SNP", "MB beyond the matrix"], rows)


def two_threads(data: gf.Dataset, y: gf.Array, n_sweeps: int) -> None:
    whole_fit = partial(fit, data.X, y, data.features, n_chains=4, burn_in=n_sweeps // 2, n_iter=2 * n_sweeps)
    one, two = (common.best_seconds(partial(whole_fit, n_jobs=n_jobs), 2) for n_jobs in (1, 2))
    common.print_table(
        f"A whole fit: four chains of {n_sweeps // 2:,} + {2 * n_sweeps:,} sweeps",
        ["one thread, s", "two threads, s", "ratio"],
        [[one, two, f"{one / two:.2f}"]],
    )


def main() -> None:
    of_sweeps = {"sweep": one_sweep, "snps": more_snps, "threads": two_threads}
    parser, works = common.parser(__doc__), ["mice", "loci", *of_sweeps]
    parser.add_argument("--only", nargs="+", choices=works, default=works)
    parser.add_argument("--release", type=Path, help="a checkout of the release to compare with, with its .venv")
    parser.add_argument("--limit", type=float, default=300, help="the seconds after which a fit is given up")
    parser.add_argument("--quick", action="store_true", help="a tenth of the SNPs and sweeps")
    arguments = parser.parse_args()
    data, n_sweeps = common.mice(arguments.data), 2000
    if arguments.quick:
        data, n_sweeps = data.take(features=np.arange(data.X.shape[1] // 10)), 200
    for name in arguments.only:
        if name == "mice":
            short_run(data, arguments)
        elif name == "loci":
            many_loci(arguments)
        else:
            of_sweeps[name](data, data.column(TRAIT).to_numpy(), n_sweeps)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
