"""Genomic prediction's speed: small panels beside BGLR's BayesB, and two whole commands beside an earlier release."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import common
import numpy as np
from panels import traits_of
from speed import run, write_bed

import genoframe as gf

BAYES_B = """
X <- t(matrix(readBin('X.bin', 'double', file.size('X.bin') / 8), ncol = length(y <- scan('y.txt'))))
library(BGLR)
fit <- function() BGLR(y, ETA = list(list(X = X, model = 'BayesB')), nIter = 1500, burnIn = 500, verbose = FALSE)
writeLines(format(system.time(fit())[[3]]), 'seconds')
"""
COMMANDS = {
    "default": ((3200, 48_000), ()),
    "wide": ((6000, 600_000), ("--recipe", "gblup", "--folds", 0)),
}


def small_panels(folder: Path) -> Iterator[tuple[str, gf.Dataset]]:
    """Each with no map, and with one trait as `y`."""
    for panel in ("barley", "rice", "salmon"):
        yield panel, next(traits_of(folder, panel))[1]
    wheat = common.wheat(folder)
    samples = {"sample_id": wheat.sample_ids, "y": wheat.column("yield_env1")}
    yield "wheat", gf.Dataset(wheat.X, samples, wheat.feature_ids, "genotypes")

    drops = gf.read(folder / "genotypes/drops/drops.bed", records=folder / "genotypes/drops/records.csv")
    means = drops.records.group_by("sample_id").aggregate([("grain.yield", "mean")]).to_pydict()
    yields = dict(zip(means["sample_id"], means["grain.yield_mean"], strict=True))
    samples = {"sample_id": drops.sample_ids, "y": [yields[name] for name in drops.sample_ids]}
    yield "DROPS", gf.Dataset(drops.X, samples, drops.feature_ids, "genotypes")


def beside_bayes_b(name: str, data: gf.Dataset, scratch: Path) -> list[object]:
    """Both start from the matrix in memory, with their code loaded. BayesB can use only one core."""

    def ours(n_jobs: int) -> float:
        return common.best_seconds(lambda: gf.train("genomic", data, "y", n_jobs=n_jobs).save(scratch / "model.gfm"))

    seconds, on_one_core = ours(-1), ours(1)
    gf.centred(data.X, gf.column_means(data.X)).tofile(scratch / "X.bin")
    np.savetxt(scratch / "y.txt", data.column("y"))
    theirs = float((scratch / "seconds").read_text()) if common.run_r(BAYES_B, scratch) else np.nan
    return [name, "{:,} x {:,}".format(*data.X.shape), seconds, on_one_core, theirs, theirs / seconds]


def beside_release(name: str, release: Path | None, inputs: Path, scratch: Path) -> list[object]:
    shape, options = COMMANDS[name]
    # The sheet is written last, so it shows that the set is whole.
    if not (inputs / f"{name}.csv").exists():
        inputs.mkdir(parents=True, exist_ok=True)
        write_bed(inputs / name, *shape)
    files = inputs / f"{name}.bed", "--samples", inputs / f"{name}.csv"
    found: list[float] = []
    for program in (None, release) if release else (None,):
        shutil.rmtree(scratch / "out", ignore_errors=True)
        found += run(program, scratch, "-m", "genoframe", "train", *files, "--target", "y", "--out", "out", *options)
    work = " ".join(map(str, ["train", *options]))
    return [f"`{work}`", "{:,} x {:,}".format(*shape), *found, *([found[2] / found[0]] if release else [""] * 3)]


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=["panels", *COMMANDS], default=["panels", *COMMANDS])
    parser.add_argument("--release", type=Path, help="a checkout of the release to compare with, with its .venv")
    parser.add_argument("--inputs", type=Path, help="a folder in which to keep the simulated genotypes between runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if "panels" in arguments.only:
            common.print_table(
                "`genomic` with no map, trained and saved, beside BayesB at 1,500 sweeps",
                ["panel", "size", "seconds", "on one core", "BayesB, seconds", "times faster"],
                [beside_bayes_b(name, data, scratch) for name, data in small_panels(arguments.data)],
            )
        release, inputs = arguments.release and arguments.release.resolve(), (arguments.inputs or scratch).resolve()
        if rows := [beside_release(name, release, inputs, scratch) for name in COMMANDS if name in arguments.only]:
            header = ["work", "size", "seconds", "GB", "release, seconds", "release, GB", "times faster"]
            common.print_table("Whole commands", header, rows)


if __name__ == "__main__":
    main()
