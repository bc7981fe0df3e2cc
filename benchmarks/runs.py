"""Each kind of run, from the shell and from Python: simulated, with ten times the samples, and on public data.

`speed.py --only runs` prints the table. From the shell, a run includes starting Python and writing the report. From
Python, it is the reading and the one call, in a process that has already imported the libraries.
"""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy.special import expit

import genoframe as gf
from genoframe.testing import simulate_genotypes

WIDTHS = {"expression": 20_000, "methylation": 30_000, "proteomics": 5000, "metabolomics": 800, "microbiome": 600}
"""The number of features of each simulated assay."""
USUAL_SAMPLES, USUAL_ANIMALS = 100, 300


class Run(NamedTuple):
    """A command, its files, and its options as Python's keywords."""

    command: str
    files: list[Path]
    options: dict[str, Any]

    def arguments(self) -> list[object]:
        values = {name: ",".join(one) if isinstance(one, tuple) else one for name, one in self.options.items()}
        flags = [part for name, value in values.items() for part in (f"--{name}", value)]
        out = ["out.toml", "--force"] if self.command == "plan" else ["out"]
        return [self.command, *self.files, *flags, "--out", *out]

    def seconds_from_python(self) -> float:
        options, began = dict(self.options), time.perf_counter()
        if self.command == "plan":
            gf.plan(*self.files, **options)
        elif self.command == "validate":
            gf.validate(gf.load(self.files[0]), gf.read(self.files[1]), **options).summary()
        else:
            reading = {name: options.pop(name) for name in ("samples", "records", "assay") if name in options}
            parts = {file.stem: gf.read(file, **reading) for file in self.files}
            data = gf.combine(parts) if len(parts) > 1 else parts[self.files[0].stem]
            if self.command == "map":
                gf.map_trait(data, **options)
            else:
                gf.analyze(gf.current_registry().default_recipe(data.kind, data.assay), data, **options)
        return time.perf_counter() - began


def _measured(folder: Path, assay: str, n_samples: int, name: str = "") -> Path:
    """A stored Dataset of two classes, which differ in 20 features."""
    width = WIDTHS[assay]
    levels, rng = np.random.default_rng(0).normal(0, 2, width), np.random.default_rng([*f"{assay}{name}".encode()])
    logs = levels.astype(np.float32) + rng.standard_normal((n_samples, width), np.float32)
    logs[::2, :20] += 1
    if assay == "methylation":
        values = expit(1.5 * logs)
    elif assay == "microbiome":
        values = rng.poisson(np.exp(1.3 * logs - 2)).astype(np.float32)
    elif assay == "expression":
        values = 8 + logs
    else:
        values = np.where(logs > -2.5, 2 ** (20 + logs), np.nan)
    samples = {"sample_id": [f"{name}s{row}" for row in range(n_samples)], "y": ["case", "control"] * (n_samples // 2)}
    features = [f"{assay}_{column}" for column in range(width)]
    gf.Dataset(values, samples, features, assay=assay).save(path := folder / f"{name}{assay}.parquet")
    return path


def _model(data: Path, target: str, folder: Path) -> Path:
    gf.train("signature", gf.read(data), target).save(path := folder / "model.gfm")
    return path


def _crosses(folder: Path, n_crosses: int) -> Run:
    """A third of the crosses between two pools of inbred lines."""
    rng, size = np.random.default_rng(0), int(np.sqrt(3 * n_crosses))
    lines = 2 * (rng.random((2 * size, 5000)) < rng.uniform(0.1, 0.9, 5000)).astype(np.int8)
    ids, values = np.array([f"L{row}" for row in range(2 * size)]), lines[:, ::50] @ rng.normal(0, 0.07, 100)
    females, males = np.divmod(rng.choice(size**2, n_crosses, replace=False), size) + np.array([[0], [size]])
    y = values[females] + values[males] + rng.normal(size=n_crosses)
    gf.Dataset(lines, ids.tolist()).save(folder / "lines.parquet")
    gf.write_table(pa.table({"female": ids[females], "male": ids[males], "y": y}), folder / "crosses.tsv")
    options = {"records": folder / "crosses.tsv", "target": "y", "parents": ("female", "male")}
    return Run("train", [folder / "lines.parquet"], options)


def simulated(folder: Path, times: int) -> Iterator[tuple[str, Run]]:
    """Writes the files of each run, with that many `times` the usual samples."""
    files, y = {assay: _measured(folder, assay, times * USUAL_SAMPLES) for assay in WIDTHS}, {"target": "y"}
    yield "plan", Run("plan", [files["expression"]], y)
    for assay, file in files.items():
        yield assay, Run("train", [file], y)
    yield "several assays", Run("train", [files["expression"], files["proteomics"]], y)
    # The verdict's own test stops at 49 shuffles, if not sooner.
    yield "permutation test", Run("train", [files["expression"]], y | {"permutations": 49})
    new = _measured(folder, "expression", times * USUAL_SAMPLES, "new")
    yield "validate", Run("validate", [_model(files["expression"], "y", folder), new], y)
    simulate_genotypes(times * USUAL_ANIMALS, 5000).save(folder / "herd.parquet")
    yield "map", Run("map", [folder / "herd.parquet"], {"target": "value"})
    yield "hybrids", _crosses(folder, times * USUAL_ANIMALS)


def public(folder: Path, data: Path) -> Iterator[tuple[str, Run]]:
    """The same runs on the public data sets."""
    label, breast, covid = {"target": "label"}, data / "cohorts/breast", data / "multi/covid_overmyer"
    single, sheet = data / "cohorts/single", {"samples": covid / "samples.tsv"}
    yield "plan", Run("plan", [breast / "tcga_rnaseq.parquet"], label)
    yield "expression", Run("train", [breast / "tcga_rnaseq.parquet"], label)
    yield "methylation", Run("train", [single / "christensen_methylation.parquet"], label | {"assay": "methylation"})
    yield "proteomics", Run("train", [single / "cptac_endometrial_proteome.parquet"], label | {"assay": "proteomics"})
    metabolites = data / "assays/crc_metabolome/yachida_2019.parquet"
    yield "metabolomics", Run("train", [metabolites], label | {"assay": "metabolomics"})
    yield "microbiome", Run("train", [data / "assays/crohn_16s/risk_biopsy.parquet"], label)
    yield "several assays", Run("train", [covid / "proteome.parquet", covid / "metabolome.parquet"], label | sheet)
    yield "permutation test", Run("train", [data / "expression/subramanian_p53.parquet"], label | {"permutations": 49})
    model = _model(breast / "hu_gse1992.parquet", "label", folder)
    yield "validate", Run("validate", [model, breast / "sorlie_gse4335.parquet"], label)
    mice, hybrids = data / "genotypes/mice", data / "genotypes/hybrids"
    yield "map", Run("map", [mice / "mice.bed"], {"samples": mice / "mice.pheno.tsv", "target": "Obesity.BMI"})
    options = {"records": hybrids / "hybrids.csv", "target": "GY", "parents": ("dent", "flint")}
    yield "hybrids", Run("train", [hybrids / "parents.csv.gz"], options)
