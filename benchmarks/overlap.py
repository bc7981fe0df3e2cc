"""Whether a model tells its training people from strangers, on real cohorts.

    python benchmarks/overlap.py DATA_FOLDER [PATTERN ...]

Each cohort is halved at random, and one half stands for the training set. The other half are strangers under the same
ids. The training half is measured again by adding noise of half each feature's standard deviation. It is then given
as z-scores under its old ids; under new ids; and, a fifth of it, among the strangers. The peer is the hashes alone.
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np

import genoframe as gf
from genoframe.matrix.dense import DenseMatrix
from genoframe.model.recognition import choose_bands, hashes_of, recognised
from genoframe.model.resemblance import Resemblance

WIDTHS = (None, 800, 200, 50)
NOISE = 0.5


def measured_again(X, rng):
    """On the scale of `X`, and as z-scores."""
    is_linear = np.nanmin(X) >= 0 and np.nanmax(X) > 100
    logs = np.log2(X + 1) if is_linear else X
    logs = logs + rng.normal(0, NOISE, X.shape) * np.nanstd(logs, axis=0)
    standard = (logs - np.nanmean(logs, axis=0)) / (np.nanstd(logs, axis=0) + 1e-9)
    return np.maximum(2**logs - 1, 0) if is_linear else logs, standard


def judged(known, X, ids):
    """Whether `validate` would stop, and whom it would leave out."""
    matches = known.matches(X)
    rest = ~matches.same
    stops = matches.overlaps(np.ones(len(X), bool))
    return stops or known.has_same_ids(X[rest], list(ids[rest]), np.zeros(rest.sum())), matches.same


def trial(X, rng):
    order = rng.permutation(len(X))[: min(len(X) // 2 * 2, 400)]
    trained, strangers = X[order[::2]], X[order[1::2]]
    count, matrix, heaviest = len(trained), DenseMatrix(trained), rng.permutation(X.shape[1])
    ids, others = (np.array([f"{letter}{row}" for row in range(count)]) for letter in "ST")
    known = Resemblance.of(matrix, list(ids), np.zeros(count), np.arange(count), heaviest, True)
    again, standard = measured_again(trained, rng)
    bands, few = choose_bands(matrix, False, heaviest), count // 5
    stops, left_out = judged(known, strangers, ids)
    mixed = np.r_[again[:few], strangers]
    mixed_stops, found = judged(known, mixed, np.r_[others[:few], ids])
    return {
        "cohorts": 1,
        "strangers": count,
        "strangers: cohorts stopped": stops,
        "strangers: left out": left_out.sum(),
        "same ids: cohorts stopped": judged(known, standard, ids)[0],
        "new ids: cohorts stopped": judged(known, standard, others)[0],
        "hashes alone: share found, summed": recognised(DenseMatrix(again), bands, hashes_of(matrix, bands)).mean(),
        "mixed: training people": few,
        "mixed: left out or stopped": few if mixed_stops else found[:few].sum(),
        "mixed: those, or named in a warning": few if mixed_stops else known.matches(mixed).alike[:few].sum(),
        "mixed: strangers left out": 0 if mixed_stops else found[few:].sum(),
    }


def main(folder, *patterns):
    files = sorted(file for pattern in patterns or ["cohorts/*/*.parquet"] for file in Path(folder).glob(pattern))
    totals, rng = {width: Counter() for width in WIDTHS}, np.random.default_rng(0)
    for file in files:
        X = np.asarray(gf.read(file).X, float)
        for width in WIDTHS if len(X) >= 24 else ():
            columns = np.sort(rng.permutation(X.shape[1])[:width])
            found = trial(X[:, columns], rng)
            totals[width].update({name: float(value) for name, value in found.items()})
            if found["strangers: cohorts stopped"] or found["strangers: left out"]:
                print(f"False alarm in {file.name}, with {len(columns)} features", file=sys.stderr)
    print(f"{'features':36}" + "".join(f"{width or 'all':>7}" for width in WIDTHS))
    for name in totals[None]:
        print(f"{name:36}" + "".join(f"{totals[width][name]:7.0f}" for width in WIDTHS))


if __name__ == "__main__":
    main(*sys.argv[1:])
