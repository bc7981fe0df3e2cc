"""The time and memory of `genoframe train`, with its defaults, on a simulated EPIC array in a Parquet file."""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
from common import print_table
from scipy.special import expit


def write_study(folder: Path, n_samples: int, n_probes: int, missing: float) -> None:
    """Betas with a row per CpG, in no order, and a sample sheet. Fifty CpGs differ between the classes."""
    rng, labels = np.random.default_rng(0), np.arange(n_samples) % 2
    levels = rng.choice([-3, 0, 2], n_probes, p=[0.35, 0.2, 0.45]).astype(np.float32)
    spreads, effects = rng.gamma(4, 0.08, n_probes).astype(np.float32), np.zeros(n_probes, np.float32)
    effects[np.flatnonzero((levels == 0) & (spreads > 0.6))[:50]] = 0.4
    columns = {"ID_REF": [f"cg{number:08}" for number in rng.permutation(n_probes)]}
    for row, label in enumerate(labels.tolist()):
        betas = expit(levels + label * effects + spreads * rng.standard_normal(n_probes, np.float32))
        betas[rng.integers(n_probes, size=int(missing * n_probes))] = np.nan
        columns[f"S{row:04}"] = betas
    pq.write_table(pa.table(columns), folder / "betas.parquet", use_dictionary=False)
    rows = (f"S{row:04},{'case' if label else 'control'}\n" for row, label in enumerate(labels))
    (folder / "sheet.csv").write_text("sample_id,label\n" + "".join(rows))


def measured(command: list[str], folder: Path) -> tuple[float, float]:
    """Its seconds, and the peak in bytes over it and all its children. Pages that they share count once."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(one.memory_full_info().pss for one in family))
        time.sleep(0.1)
    if process.returncode:
        sys.exit("Training failed.")
    return time.perf_counter() - start, peak


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=500)
    parser.add_argument("--probes", type=int, default=850_000)
    parser.add_argument("--missing", type=float, default=0.001, help="the share of values that are missing")
    arguments, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as name:
        write_study(Path(name), arguments.samples, arguments.probes, arguments.missing)
        train = ["train", "betas.parquet", "--samples", "sheet.csv", "--target", "label", "--out", "run", *options]
        seconds, peak = measured([sys.executable, "-m", "genoframe", *train], Path(name))
    size = 4 * arguments.samples * arguments.probes
    row = [f"{arguments.samples:,} x {arguments.probes:,}", f"{seconds:.0f}", f"{peak / 1e9:.2f}", f"{peak / size:.2f}"]
    print_table("Training on methylation", ["samples x CpGs", "seconds", "peak GB", "times the float32 matrix"], [row])
