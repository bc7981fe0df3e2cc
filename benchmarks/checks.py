"""The checks before fitting: false alarms on clean simulations, what they say of real studies, and their cost.

python benchmarks/checks.py DATA [--runs 100]
"""

import argparse
import time
import tracemalloc
from collections import Counter
from pathlib import Path

import numpy as np

import genoframe as gf
from genoframe.study.preparation import prepare


def clean_study(kind: str, seed: int) -> gf.Dataset:
    """Independent samples with a real signal in a few features, an unrelated batch and an unrelated covariate."""
    rng = np.random.default_rng(seed)
    n_samples, n_features = int(rng.integers(30, 150)), int(rng.choice([60, 300, 1500]))
    signal = rng.normal(size=n_samples)
    modules = rng.normal(size=(n_samples, 10)) @ (
        rng.normal(size=(10, n_features)) * (rng.random((10, n_features)) < 0.2)
    )
    X = 0.5 * modules + rng.normal(size=(n_samples, n_features))
    X[:, :10] += rng.uniform(0, 1) * signal[:, None]
    X = 0.6 * X + rng.normal(0, 1.5, n_features) + rng.normal(0, 0.2, (n_samples, 1))
    if kind == "counts":
        X = rng.poisson(np.exp(X + 2)).astype(float)
    elif kind == "genotypes":
        X = rng.binomial(2, rng.uniform(0.1, 0.9, n_features), X.shape).astype(np.int8)
        signal += X[:, :10].sum(axis=1)
    else:
        X = np.where(rng.random(X.shape) < (0.03 if kind == "gaps" else 0), np.nan, X + 8)
    y = np.exp(signal / 2) if seed % 3 == 0 else (signal > np.quantile(signal, rng.uniform(0.5, 0.8))).astype(int)
    samples = {"sample_id": [f"s{row:03}" for row in range(n_samples)], "y": y, "batch": rng.integers(0, 3, n_samples)}
    return gf.Dataset(X, samples)


def false_alarms(n_runs: int) -> None:
    for kind in ("logs", "gaps", "counts", "genotypes"):
        alarms = []
        for seed in range(n_runs):
            recipe = "gblup" if kind == "genotypes" else "signature"
            summary = gf.analyze(recipe, clean_study(kind, seed), "y", repeats=1, n_jobs=1).summary()
            alarms += summary["warnings"][:1] or [summary["verdict"]["headline"]] * (
                summary["verdict"]["status"] == "confounded"
            )
        print(f"{kind}: {len(alarms)} of {n_runs}", *(alarm[:90] for alarm in alarms), sep="\n    ")


def unused_columns(n_runs: int) -> None:
    """120 samples and 12 columns: ten of noise, one that follows the outcome, and one that may cause the signal."""
    for is_confounded in (False, True):
        statuses = []
        for seed in range(n_runs):
            rng, y = np.random.default_rng((seed, 1)), np.arange(120) % 2 == 0
            columns = {f"c{number}": rng.choice(list("abc"), 120) for number in range(10)}
            columns |= {"treated": y ^ (rng.random(120) < 0.1), "x": y ^ (rng.random(120) < 0.2)}
            X = rng.normal(8, 1.5, 300) + rng.normal(0, 1, (120, 300))
            X[:, :20] += 0.8 * (columns["x"] if is_confounded else y)[:, None]
            data = gf.Dataset(X, {"sample_id": [f"s{row}" for row in range(120)], "y": y, **columns})
            statuses.append(gf.analyze("signature", data, "y", repeats=1, n_jobs=1).summary()["verdict"]["status"])
        print("a column's effect:" if is_confounded else "a true effect:", dict(Counter(statuses)))


def real_studies(folder: Path) -> None:
    for path in sorted([*folder.glob("expression/*.parquet"), *folder.glob("cohorts/*/*.parquet")]):
        data = gf.read(path, target="label")
        has_labels = "label" in data.samples.column_names and data.column("label").null_count < len(data.X)
        target = "label" if has_labels else "event"
        study = prepare([gf.recipe("signature")], data, gf.Settings.of(target=target))
        if any(note.warning for note in study.notes) or any(one.is_suspect for one in study.confounders):
            summary = gf.analyze("signature", data, target, repeats=2, n_jobs=1).summary()
            print(path.stem, summary["verdict"]["status"], *summary["warnings"], sep="\n    ")


def cost() -> None:
    for n_samples in (10_000, 30_000, 100_000):
        rng, unit = np.random.default_rng(0), np.arange(n_samples) // 2
        X = (rng.normal(8, 1, (n_samples // 2, 60))[unit] + rng.normal(0, 0.1, (n_samples, 60))).astype(np.float32)
        data = gf.Dataset(X, {"sample_id": [f"s{row:06}" for row in range(n_samples)], "y": unit % 2})
        start = time.perf_counter()
        groups = prepare([gf.recipe("signature")], data, gf.Settings.of(target="y")).roles.units
        seconds = time.perf_counter() - start
        tracemalloc.start()
        prepare([gf.recipe("signature")], data, gf.Settings.of(target="y"))
        megabytes = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        print(
            f"{n_samples:,} x 60: {seconds:.1f} s, {megabytes:.0f} MB, {np.mean(groups[::2] == groups[1::2]):.1%} of "
            "pairs found"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--runs", type=int, default=100)
    arguments = parser.parse_args()
    cost()
    false_alarms(arguments.runs)
    unused_columns(arguments.runs)
    real_studies(arguments.data)
