"""Families of public cohorts that share their features and a class label."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import genoframe as gf

FEWEST_SAMPLES = 19
Labeller = Callable[[dict[str, Any]], Any]


def dead_by(months: int) -> Labeller:
    """Those censored earlier have no label."""

    def label(sample: dict[str, Any]) -> str | None:
        if sample["time"] is None:
            return None
        if sample["time"] >= months:
            return "late"
        return "early" if sample["event"] else None

    return label


class Family(NamedTuple):
    """`source` is a folder with a file for each cohort, or one file that the column `split` divides."""

    source: str
    label: Labeller = lambda sample: sample["label"]
    split: str = "study"


# The method of adapting was chosen with these in view.
CHOSEN_ON = {
    "breast": Family("cohorts/breast"),
    "tb": Family("cohorts/tb"),
    "bladder": Family("cohorts/bladder"),
    "crohn": Family("assays/crohn_16s"),
    "grade": Family("cohorts/breast", lambda sample: sample["grade"] and sample["grade"] == 3),
    "inv16": Family("cohorts/aml", lambda sample: sample["label"] == "inv(16)"),
    "sex": Family("cohorts/tb", lambda sample: sample["sex"]),
    "lymphoma": Family("cohorts/dlbcl", dead_by(24)),
}
# These informed no choice. Keep it so.
HELD_BACK = {
    "ovhist": Family("cohorts/ovhist"),
    "aml": Family("cohorts/aml"),
    "prostate": Family("expression/singh_prostate_shifted.parquet", split="split"),
    "relapse": Family("cohorts/breast", dead_by(36)),
    "lung": Family("cohorts/luad", dead_by(36)),
    "coeliac": Family("assays/coeliac_stool"),
    "metabolome": Family("assays/crc_metabolome"),
    "mirna": Family("multi/brca_mixomics/mirna.parquet", split="_split"),
    "proteome": Family("multi/labour_onset/proteome.parquet", lambda row: row["trait_days_to_labour"] > -35, "_split"),
}


def family(folder: Path, name: str) -> dict[str, gf.Dataset]:
    """Its cohorts' labelled samples, on the features that all of them share, with the columns `label` and `study`."""
    source, label, split = (CHOSEN_ON | HELD_BACK)[name]
    if (path := folder / source).is_dir():
        pooled = gf.concat({file.stem: gf.read(file) for file in sorted(path.iterdir())})
    elif (sheet := path.with_name("samples.tsv")).exists():
        pooled = gf.read(path, samples=sheet)
    else:
        pooled = gf.read(path, target="label")
    samples, cohorts = pooled.samples.to_pylist(), {}
    for study in sorted({sample[split] for sample in samples}):
        rows = [row for row, sample in enumerate(samples) if sample[split] == study and label(sample) is not None]
        if len(rows) >= FEWEST_SAMPLES:
            columns = {
                "sample_id": [samples[row]["sample_id"] for row in rows],
                "label": [str(label(samples[row])) for row in rows],
                "study": [study] * len(rows),
            }
            cohorts[study] = gf.Dataset(np.asarray(pooled.X[rows]), columns, pooled.features, assay=pooled.assay)
    return cohorts
