"""Simulated designs of breeders: noisy sites, several traits, progeny tests and hybrids."""

from types import SimpleNamespace

import numpy as np
from breeding import genetic_values

import genoframe as gf


def lines(count, n_snps, rng, prefix="L"):
    X = (2 * rng.binomial(1, rng.uniform(0.2, 0.8, n_snps), (count, n_snps))).astype(np.int8)
    return X, np.array([f"{prefix}{row:03}" for row in range(count)])


def dataset(X, ids, records):
    return gf.read(gf.Dataset(X, ids, [f"m{column:03}" for column in range(X.shape[1])]), records=records)


def sites(spreads, count=120, n_snps=40, is_replicated=True, interaction=0.0, seed=0):
    """Each line in every site, or in just one. `spreads` are the sites' residual standard deviations."""
    rng = np.random.default_rng(seed)
    X, ids = lines(count, n_snps, rng)
    value, spreads = genetic_values(X, rng), np.array(spreads)
    line = np.tile(np.arange(count), len(spreads)) if is_replicated else np.arange(count)
    site = np.arange(len(line)) * len(spreads) // len(line)
    local = interaction * np.array([genetic_values(X, rng) for _ in spreads])[site, line]
    y = 50 + 3 * site + value[line] + local + spreads[site] * rng.normal(size=len(line))
    records = {"line": ids[line], "site": [f"S{code:02}" for code in site], "y": y}
    return SimpleNamespace(X=X, ids=ids, value=value, records=records, data=dataset(X, ids, records))


def two_traits(count=100, n_snps=60, n_sites=4, seed=0):
    """With genetic, permanent and residual correlations of 0.6, 0 and -0.5."""
    rng = np.random.default_rng(seed)
    X, ids = lines(count, n_snps, rng)
    first, other = genetic_values(X, rng), genetic_values(X, rng)
    lasting = np.c_[first, 0.6 * first + 0.8 * other] + 0.7 * rng.normal(size=(count, 2))
    line, site = np.tile(np.arange(count), n_sites), np.arange(n_sites).repeat(count)
    y = site[:, None] + lasting[line] + rng.normal(size=(len(line), 2)) @ np.linalg.cholesky([[2, -1], [-1, 2]]).T
    records = {"line": ids[line], "site": [f"S{code}" for code in site], "a": y[:, 0], "b": y[:, 1]}
    return SimpleNamespace(X=X, ids=ids, records=records, data=dataset(X, ids, records))


def daughters(n_proven=30, n_young=10, size=10, n_snps=50, seed=0):
    """Genotyped bulls, of which the proven have `size` ungenotyped daughters with a record each."""
    rng = np.random.default_rng(seed)
    X = rng.binomial(2, 0.5, (n_proven + n_young, n_snps)).astype(np.int8)
    ids, value = np.array([f"B{row:02}" for row in range(len(X))]), genetic_values(X, rng)
    sire = np.arange(n_proven).repeat(size)
    cows, herd = [f"C{row:03}" for row in range(len(sire))], rng.integers(5, size=len(sire))
    y = 30 + herd + value[sire] / 2 + 1.2 * rng.normal(size=len(sire))
    records = {"cow": cows, "herd": [f"H{code}" for code in herd], "y": y}
    pedigree = {"id": cows, "sire": ids[sire], "dam": ["0"] * len(cows)}
    return SimpleNamespace(
        X=X, ids=ids, value=value, sire=sire, records=records, pedigree=pedigree, data=dataset(X, ids, records)
    )


def factorial(n_females=20, n_males=15, n_snps=60, share=0.5, dominance=0.6, seed=0):
    """A part of the crosses between two groups of inbred lines. `truth` has the values of all, females in rows."""
    rng = np.random.default_rng(seed)
    (females, female_ids), (males, male_ids) = lines(n_females, n_snps, rng, "F"), lines(n_males, n_snps, rng, "M")
    crosses = ((females[:, None] + males) // 2).reshape(-1, n_snps)
    heterozygous = (crosses == 1) @ rng.normal(1, 1, n_snps)
    truth = genetic_values(crosses, rng) + dominance * (heterozygous - heterozygous.mean()) / heterozygous.std()
    tested = np.flatnonzero(rng.random(len(crosses)) < share)
    records = {
        "female": female_ids[tested // n_males],
        "male": male_ids[tested % n_males],
        "y": 10 + truth[tested] + 0.4 * rng.normal(size=len(tested)),
    }
    X, ids = np.r_[females, males], np.r_[female_ids, male_ids]
    return SimpleNamespace(
        X=X,
        ids=ids,
        crosses=crosses,
        tested=tested,
        truth=truth.reshape(n_females, n_males),
        records=records,
        data=dataset(X, ids, records),
    )
