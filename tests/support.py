"""Simulated populations, and running the command line."""

import subprocess
import sys
from types import ModuleType, SimpleNamespace

import numpy as np

import genoframe as gf


def population(n_samples, effect, seed, n_features=150, share=0.5, number=False):
    """Correlated modules of genes, of which twelve follow the outcome. Any seed draws from the same population."""
    rng = np.random.default_rng(seed)
    y = rng.normal(size=n_samples) / 2 if number else (np.arange(n_samples) < share * n_samples) * 1.0
    modules = rng.normal(size=(n_samples, 10))[:, np.arange(n_features) % 10]
    X = 8 + 0.5 * modules + 0.87 * rng.normal(size=(n_samples, n_features))
    X[:, :12] += effect * y[:, None] * np.linspace(1.3, 0.4, 12)
    ids = [f"s{index:05}" for index in range(n_samples)]
    return gf.Dataset(X, {"sample_id": ids, "label": y if number else np.where(y, "case", "control")})


def with_columns(data, X=None, **columns):
    return gf.Dataset(data.X if X is None else X, data.samples.to_pydict() | columns, data.features, data.kind)


def register(registry, kind, name, code, **fields):
    """Offer an object of the calling test as a component of the distribution "acme"."""
    module = sys.modules.setdefault("acme", ModuleType("acme"))
    setattr(module, attribute := getattr(code, "__name__", name), code)
    record = gf.Component(kind, name, "A test's", f"acme:{attribute}", **fields)
    registry.register(SimpleNamespace(genoframe_components=gf.hookimpl(lambda: [record])), "acme")


def command(*arguments):
    return [sys.executable, "-m", "genoframe", *map(str, arguments)]


def run_process(*arguments, **options):
    return subprocess.run(command(*arguments), capture_output=True, text=True, timeout=600, **options)


def siblings(n_families, size, n_snps, seed=0):
    """Full sibs at unlinked SNPs, and each one's family. The allele frequencies do not depend on the seed."""
    rng, family = np.random.default_rng(seed), np.repeat(np.arange(n_families), size)
    parents = rng.random((n_families, 2, 2, n_snps)) < np.linspace(0.1, 0.9, n_snps)
    picks = (
        np.take_along_axis(parents[family, side], rng.integers(0, 2, (len(family), 1, n_snps)), 1) for side in (0, 1)
    )
    return sum(pick[:, 0].astype(np.int8) for pick in picks), family


def dataset(X, features=None, **columns):
    return gf.Dataset(X, {"sample_id": [f"s{row:05}" for row in range(len(X))], **columns}, features)


def judged(data, recipe="signature", target="y", **settings):
    """The summary of a quick run."""
    return gf.analyze(recipe, data, target, **{"repeats": 1, "n_jobs": 1} | settings).summary()


def said(summary):
    return " ".join([summary["verdict"]["headline"], *summary["verdict"]["sentences"]])


def followed(n_samples, effect, seed, n_features=150, follow_up=3.0, shape=1.0):
    """`population` with Weibull times whose log hazard is `effect` times its standardised signal."""
    data, rng = population(n_samples, 2, seed, n_features, number=True), np.random.default_rng((seed, 1))
    times = rng.exponential(np.exp(-2 * effect * data.column("label").to_numpy())) ** (1 / shape)
    ends = rng.uniform(0.1, 1, n_samples) * follow_up
    return dataset(data.X, time=np.minimum(times, ends), event=(times <= ends).astype(int))
