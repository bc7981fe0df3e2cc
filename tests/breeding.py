"""Simulated populations and trials."""

from types import SimpleNamespace

import numpy as np
import pyarrow as pa

import genoframe as gf


def herd(generations=4, size=60, n_snps=300, n_sires=6, seed=0):
    """Overlapping families on five chromosomes. `parents` holds positions, with -1 for founders'."""
    rng, places = np.random.default_rng(seed), np.arange(n_snps)
    switch = np.where(places % (n_snps // 5), 5 / n_snps, 0.5)
    strands = list(np.cumsum(rng.random((size, 2, n_snps)) < 0.15, axis=2) % 2)
    parents = [(-1, -1)] * size
    for start in range(0, (generations - 1) * size, size):
        dams = rng.choice(np.arange(n_sires, size), size // 4, replace=False)
        mates = rng.integers(n_sires, size=len(dams))
        for pair in start + np.c_[mates, dams][rng.integers(len(dams), size=size)]:
            parents.append(tuple(pair))
            gametes = [strands[one][np.cumsum(rng.random(n_snps) < switch) % 2, places] for one in pair]
            strands.append(np.array(gametes))
    X = np.sum(strands, axis=1).astype(np.int8)
    ids = np.array([f"a{row:04}" for row in range(len(X))])
    sires, dams = np.where(np.array(parents) < 0, "0", ids[np.array(parents)]).T
    features = {
        "feature_id": [f"snp{place:04}" for place in places],
        "chromosome": (1 + places // (n_snps // 5)).astype(str),
        "position": 1 + 100_000 * places,
        "allele": ["A"] * n_snps,
        "other_allele": ["G"] * n_snps,
    }
    return SimpleNamespace(
        X=X,
        ids=ids,
        parents=parents,
        pedigree=pa.table({"animal": ids, "sire": sires, "dam": dams}),
        features=pa.table(features),
        year=2010 + np.arange(len(X)) // size,
        family=np.char.add(sires, dams),
        value=genetic_values(X, rng),
    )


def genetic_values(X, rng):
    values = X @ rng.normal(size=X.shape[1])
    return (values - values.mean()) / values.std()


def trial(animals, n_sites=4, share=0.8, interaction=0.5, seed=0):
    """Plots of the `animals` at sites whose means differ widely. `truth` is each plot's genetic value there."""
    rng = np.random.default_rng(seed)
    line, site = np.nonzero(rng.random((len(animals.X), n_sites)) < share)
    local = np.array([genetic_values(animals.X, rng) for _ in range(n_sites)]).T
    truth, weights = animals.value[line] + interaction * local[line, site], rng.uniform(0.3, 3, len(line))
    block, age = rng.integers(6, size=len(line)), rng.normal(size=len(line))
    others = 0.6 * rng.normal(size=len(animals.X))[line] + 0.7 * rng.normal(size=(n_sites, 6))[site, block] + age
    return {
        "line": animals.ids[line],
        "site": np.char.add("site", site.astype(str)),
        "block": block,
        "age": age,
        "w": weights,
        "family": animals.family[line],
        "year": animals.year[line] + site // 2,
        "y": 50 + 5 * site + truth + others + rng.normal(size=len(line)) / np.sqrt(weights),
        "truth": truth,
    }


def genotyped(animals, rows=slice(None), **columns):
    table = {"sample_id": animals.ids, **columns}
    return gf.Dataset(animals.X[rows], {name: values[rows] for name, values in table.items()}, animals.features)


def output(model, name):
    (found,) = (one for one in model.outputs() if getattr(one, "name", "") == name)
    return found.table
