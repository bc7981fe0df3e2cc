"""Whole commands and large genotype sets, beside an earlier release in the same run."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import runs
from common import best_seconds, print_table, run_r
from threadpoolctl import threadpool_limits

import genoframe as gf
from genoframe_plugins.shared.linear.relationship import relationships

FIT = (
    "import sys, genoframe as gf; print(gf.train('gblup', gf.read(*sys.argv[1:]), "
    "'y').pipeline.steps_[-1].heritability_)"
)


def run(release: Path | None, folder: Path, *arguments: object) -> tuple[float, float]:
    """Seconds, and the highest sum of the resident gigabytes of the process and its workers."""
    python = release.resolve() / ".venv/bin/python" if release else sys.executable
    began, peak = time.perf_counter(), 0
    with (folder / "errors.txt").open("w") as errors:
        process = psutil.Popen([python, *map(str, arguments)], cwd=folder, stdout=subprocess.DEVNULL, stderr=errors)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(one.memory_info().rss for one in (process, *process.children(recursive=True))))
        with suppress(psutil.TimeoutExpired):
            process.wait(0.25)
    if process.returncode:
        raise SystemExit(f"{arguments} failed: {(folder / 'errors.txt').read_text()}")
    return time.perf_counter() - began, peak / 1e9


def write_table(path: Path, n_samples: int, n_features: int) -> None:
    rng = np.random.default_rng(0)
    X = rng.normal(8, 2, n_features).astype(np.float32) + rng.standard_normal((n_samples, n_features), np.float32)
    X[::2, :50] += 1
    data = gf.Dataset(
        X, {"sample_id": [f"s{row}" for row in range(n_samples)], "y": ["case", "control"] * (n_samples // 2)}
    )
    # A plain table, which any release reads.
    pq.write_table(
        pa.table(
            {
                "sample_id": data.sample_ids,
                "y": data.column("y"),
                **dict(zip(data.feature_ids, X.T.copy(), strict=True)),
            }
        ),
        path,
    )


def write_bed(stem: Path, n_samples: int, n_snps: int) -> None:
    """Unrelated samples with 0.5% of the calls missing, and a trait of heritability 0.5 from one SNP in 50."""
    rng, genetic, quads = (
        np.random.default_rng(0),
        np.zeros(n_samples),
        np.arange(256)[:, None] >> np.arange(0, 8, 2) & 3,
    )
    with stem.with_suffix(".bed").open("wb") as file:
        file.write(b"\x6c\x1b\x01")
        for snps in gf.blocks(n_snps, 1, 50):
            share = rng.uniform(0.05, 0.5)
            chances = np.array([0.995 * share**2, 0.005, 1.99 * share * (1 - share), 0.995 * (1 - share) ** 2])
            table = np.searchsorted(
                chances[quads].prod(axis=1).cumsum(), (np.arange(1 << 16) + rng.random()) / (1 << 16)
            )
            rows = table.astype(np.uint8)[
                rng.integers(1 << 16, size=(snps.stop - snps.start, n_samples // 4), dtype=np.uint16)
            ]
            genetic += rng.normal() * np.array([2, 2 * share, 1, 0])[quads[rows[0]].ravel()]
            file.write(rows.tobytes())
    y = (genetic - genetic.mean()) / genetic.std() + rng.normal(size=n_samples)
    stem.with_suffix(".fam").write_text("".join(f"s{row} s{row} 0 0 0 -9\n" for row in range(n_samples)))
    stem.with_suffix(".bim").write_text(
        "".join(f"{1 + j * 20 // n_snps} rs{j} 0 {1000 * j + 1} A C\n" for j in range(n_snps))
    )
    stem.with_suffix(".csv").write_text(
        "sample_id,y\n" + "".join(f"s{row},{value:.5f}\n" for row, value in enumerate(y))
    )


def commands(name: str, folder: Path) -> list[tuple[object, ...]]:
    """Writes the input. The last command is the one to time."""
    program, out = ("-m", "genoframe"), ("--target", "y", "--out", "out")
    if name in ("train", "compare"):
        write_table(folder / "x.parquet", *{"train": (450, 48_000), "compare": (400, 4000)}[name])
        return [
            (*program, "convert", "x.parquet", "out/x.parquet"),
            (*program, name, "out/x.parquet", "--target", "y", "--out", "out/run"),
        ]
    if name == "permutations":
        return [(*program, "train", gf.DEMO_DATA, "--target", "label", "--permutations", 499, "--out", "out")]
    if name == "predict":
        write_table(folder / "x.parquet", 100, 5000)
        pq.write_table(
            pq.read_table(folder / "x.parquet")[:1].set_column(0, "sample_id", [["new"]]), folder / "one.parquet"
        )
        return [
            (*program, "train", "x.parquet", "--repeats", 1, *out),
            (*program, "predict", "out/model.gfm", "one.parquet", "--out", "new.tsv"),
        ]
    write_bed(folder / "x", *{"genotypes": (3000, 50_000), "wide": (10_000, 500_000), "tall": (100_000, 50_000)}[name])
    return [
        (*program, "train", "x.bed", "--samples", "x.csv", *out)
        if name == "genotypes"
        else ("-c", FIT, "x.bed", "x.csv")
    ]


def relationship_matrix(folder: Path) -> None:
    write_bed(folder / "x", 3000, 50_000)
    matrix = gf.read(folder / "x.bed").matrix
    Z = gf.centred(matrix.to_array(), means := gf.column_means(matrix), np.float32)
    # Ours is first, because the threads of BLAS go on spinning after a product.
    ours = best_seconds(lambda: relationships(matrix, means, -1, None), 3)
    with threadpool_limits(os.cpu_count()):
        theirs = best_seconds(lambda: Z @ Z.T, 3)
    print_table(
        "The relationships of 3,000 x 50,000, 0.5% missing",
        ["genoframe, s", "float32 BLAS, s", "times faster"],
        [[ours, theirs, theirs / ours]],
    )


GLMNET = """
suppressMessages(library(glmnet))
X <- matrix(readBin("x.bin", "double", 450 * 48000), 450); y <- rep(1:0, 225); fold <- rep(1:5, each = 90)
fit <- function(k) cv.glmnet(X[fold != k, ], y[fold != k], family = "binomial", nfolds = 5)
writeLines(format(system.time(parallel::mclapply(0:5, fit, mc.cores = 2))[[3]]), "seconds")
"""
BGLR = """
suppressMessages(library(BGLR))
Z <- matrix(readBin("x.bin", "double", 3000 * 50000), 3000); y <- read.csv("x.csv")$y
fit <- function() BGLR(y, ETA = list(list(K = tcrossprod(Z) / mean(rowSums(Z^2)), model = "RKHS")), verbose = FALSE)
writeLines(format(system.time(fit())[[3]]), "seconds")
"""


def peers(folder: Path) -> None:
    """Ours are whole processes. R is timed once it has the matrix in memory."""
    rows = []

    def beside_r(work: str, ours: float, peer: str, script: str, X: gf.Array) -> None:
        X.T.astype(float).tofile(folder / "x.bin")
        if run_r(script, folder, 1 if "mclapply" in script else 2):
            rows.append([work, ours, peer, float((folder / "seconds").read_text())])

    (folder / "out").mkdir()
    ours = [run(None, folder, *line, *("--repeats", 1) * ("train" in line))[0] for line in commands("train", folder)]
    X = gf.read(folder / "out/x.parquet").X
    beside_r("`train --repeats 1`, 450 x 48,000", ours[-1], "nested `cv.glmnet`", GLMNET, X)

    write_bed(folder / "x", 3000, 50_000)
    work, (seconds, _) = "GBLUP, 3,000 x 50,000", run(None, folder, "-c", FIT, "x.bed", "x.csv")
    X = gf.read(folder / "x.bed").X
    beside_r(work, seconds, "BGLR, 1,500 sweeps", BGLR, gf.centred(X, gf.column_means(X)))
    if shutil.which("gemma"):
        values = [line.split(",")[1] for line in (folder / "x.csv").read_text().splitlines()[1:]]
        (folder / "x.fam").write_text("".join(f"s{row} s{row} 0 0 0 {y}\n" for row, y in enumerate(values)))
        gemma = partial(
            subprocess.run, ["gemma", "-bfile", "x", "-bslmm", "2"], cwd=folder, check=True, capture_output=True
        )
        rows.append([work, seconds, "GEMMA, `-bslmm 2`", best_seconds(gemma, 1)])
    header = ["work", "seconds", "peer", "its seconds", "times faster"]
    print_table("Beside other programs, on two cores", header, [[*row, row[3] / row[1]] for row in rows])


def each_run(folder: Path, data: Path | None, kinds: list[str] | None) -> None:
    """Seconds from the shell and from Python, for each kind of run in runs.py."""
    inputs = {"usual": runs.simulated(folder, 1), "10 times": runs.simulated(folder, 10)}
    inputs |= {"public": runs.public(folder, data.resolve())} if data else {}
    # This imports the libraries.
    gf.analyze("signature", gf.read(gf.DEMO_DATA), "label")
    rows: dict[str, list[str]] = {}
    for size, found in inputs.items():
        for kind, one in found:
            if kind in (kinds or [kind]):
                shutil.rmtree(folder / "out", ignore_errors=True)
                seconds = run(None, folder, "-m", "genoframe", *one.arguments())[0], one.seconds_from_python()
                rows.setdefault(kind, [kind]).extend(f"{value:.1f}" for value in seconds)
                print(kind, size, *rows[kind][-2:], file=sys.stderr)
    header = [f"{size}: {place}" for size in inputs for place in ("shell", "Python")]
    print_table("Seconds for each kind of run", ["run", *header], rows.values())


def main() -> None:
    works = ["train", "permutations", "genotypes", "compare", "predict", "relationships", "peers", "wide", "tall"]
    works.append("runs")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="the folder of public data sets, for `runs`")
    parser.add_argument("--release", type=Path, help="a checkout of the release to compare with, with its .venv")
    parser.add_argument("--kinds", nargs="+", help="the rows of `runs` to time; by default all")
    parser.add_argument("--only", nargs="+", choices=works, default=works)
    arguments, rows = parser.parse_args(), []
    tables = {"relationships": relationship_matrix, "peers": peers}
    tables["runs"] = partial(each_run, data=arguments.data, kinds=arguments.kinds)
    for name in arguments.only:
        with tempfile.TemporaryDirectory() as scratch:
            if name in tables:
                tables[name](Path(scratch))
                continue
            *before, timed = commands(name, Path(scratch))
            found = []
            for release in [None, *[arguments.release] * bool(arguments.release)]:
                shutil.rmtree(Path(scratch, "out"), ignore_errors=True)
                Path(scratch, "out").mkdir()
                for command in before:
                    run(release, Path(scratch), *command)
                found += min(
                    run(release, Path(scratch), *timed) for _ in range({"predict": 5, "train": 3}.get(name, 1))
                )
            rows.append([name, *found, *([found[2] / found[0]] if len(found) > 2 else [""] * 3)])
            print(*rows[-1], file=sys.stderr)
    if rows:
        print_table(
            "Whole commands", ["work", "seconds", "GB", "release, seconds", "release, GB", "times faster"], rows
        )


if __name__ == "__main__":
    main()
