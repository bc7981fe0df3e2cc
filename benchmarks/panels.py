"""`genomic` against BGLR's BayesB, on every trait of three panels, in the same five folds."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import common
import numpy as np
import pyarrow.parquet as pq
from trials import BAYES_B

import genoframe as gf

SWEEPS = {"barley": 6000, "rice": 3000, "salmon": 1500}
RECIPES = ("genomic", "gblup")


def traits_of(folder: Path, panel: str) -> Iterator[tuple[str, gf.Dataset]]:
    """For each trait, the samples that have it, with the columns `y` and `fold`."""
    table = pq.read_table(folder / f"genotypes/panels/{panel}.parquet").sort_by("sample_id")
    markers = [name for name in table.column_names[1:] if not name.startswith(("trait_", "_"))]
    X = np.column_stack([table[name].to_numpy() for name in markers]).astype(np.float32)
    for trait in (name for name in table.column_names if name.startswith("trait_")):
        y = table[trait].to_numpy().astype(float)
        rows = np.flatnonzero(~np.isnan(y))
        folds = 1 + np.random.default_rng(0).permutation(len(rows)) % 5
        samples = {"sample_id": table["sample_id"].take(rows), "y": y[rows], "fold": folds}
        yield trait, gf.Dataset(X[rows], samples, markers, "genotypes")


def mean_r(predicted: gf.Array, data: gf.Dataset) -> float:
    """The mean of the folds' correlations, which no method's intercept affects."""
    y, folds = data.column("y").to_numpy(), data.column("fold").to_numpy()
    tested = [folds == fold for fold in np.unique(folds) if np.ptp(y[folds == fold])]
    return float(np.mean([np.corrcoef(predicted[rows], y[rows])[0, 1] for rows in tested]))


def ours(recipe: str, data: gf.Dataset) -> float:
    """Trained on all of the other folds, as BayesB is, with no repeated sample withheld."""
    X, y, folds = data.X, data.column("y").to_numpy(), data.column("fold").to_numpy()
    predicted = np.empty(len(y))
    for fold in np.unique(folds):
        steps = gf.recipe(recipe).flattened(gf.NUMBER)
        predicted[folds == fold] = steps.fit(X[folds != fold], y[folds != fold]).predict(X[folds == fold])
    return mean_r(predicted, data)


def bayes_b(data: gf.Dataset, sweeps: int) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        gf.centred(data.X, gf.column_means(data.X)).astype(float).tofile(Path(scratch, "X.bin"))
        np.savetxt(Path(scratch, "y.txt"), data.column("y"))
        np.savetxt(Path(scratch, "folds.txt"), data.column("fold"))
        if not common.run_r(BAYES_B.replace("SWEEPS", str(sweeps)), scratch):
            return np.nan
        return mean_r(np.loadtxt(Path(scratch, "out.txt"))[1:], data)


def main() -> None:
    folder, rows = common.parser(__doc__).parse_args().data, []
    for panel, sweeps in SWEEPS.items():
        scores = [
            [*(ours(recipe, data) for recipe in RECIPES), bayes_b(data, sweeps)] for _, data in traits_of(folder, panel)
        ]
        rows.append([panel, len(scores), *np.mean(scores, axis=0)])
    rows.append(["mean of the panels", "", *np.mean([row[2:] for row in rows], axis=0)])
    common.print_table("r in five folds, averaged over the traits", ["panel", "traits", *RECIPES, "BayesB"], rows)


if __name__ == "__main__":
    main()
