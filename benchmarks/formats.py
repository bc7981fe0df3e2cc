"""Each large format beside its own library or pandas, which leave the checks and the joins undone."""

import argparse
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import bgen
import cyvcf2
import numpy as np
import pandas as pd
import pgenlib
import rdata
import scipy.io
import scipy.sparse
from common import best_seconds, print_table

import genoframe as gf

Case = tuple[str, Path, str, Callable[[], object]]


def table(path: Path, frame: pd.DataFrame, above: str = "", **options: object) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(above + frame.to_csv(sep="\t", index=False, **options))
    return path


def with_pandas(path: Path, **options: object) -> pd.DataFrame:
    return pd.read_csv(path, **{"sep": "\t", "low_memory": False, **options})


def expression(folder: Path, rng: np.random.Generator, n: int) -> Iterator[Case]:
    ids = np.array([f"ENST{j:011}" for j in range(1000 * n)])
    samples = [f"S{i}" for i in range(n)]
    for name in samples[: n // 5]:
        values = {
            column: rng.gamma(1, 99, len(ids)).round(3) for column in ("Length", "EffectiveLength", "TPM", "NumReads")
        }
        table(folder / "salmon" / name / "quant.sf", pd.DataFrame({"Name": ids, **values}))
    files = list(folder.glob("salmon/*/quant.sf"))
    yield (
        "salmon",
        folder / "salmon",
        "pandas",
        lambda: pd.concat([with_pandas(file, index_col=0).NumReads for file in files], axis=1),
    )

    ids, X = ids[: 100 * n], rng.gamma(1, 99, (100 * n, n)).round(3)
    frame = pd.DataFrame(X, pd.Index(ids, name="gene"), pd.Index(samples, name="sample"))
    long = table(folder / "long.tsv", frame.stack().rename("value").reset_index())
    yield "long table", long, "pandas", lambda: with_pandas(long).pivot(index="sample", columns="gene", values="value")
    groups = table(folder / "groups.txt", frame.add_prefix("LFQ intensity ").rename_axis("Protein IDs").reset_index())
    yield "MaxQuant", groups, "pandas", lambda: with_pandas(groups)
    soft = table(folder / "GDS1.soft", frame.add_prefix("GSM").reset_index(), "^DATASET = GDS1\n!dataset_table_begin\n")
    soft.write_text(soft.read_text() + "!dataset_table_end\n")
    yield "SOFT", soft, "pandas", lambda: with_pandas(soft, skiprows=2)
    rdata.write_rds(rds := folder / "a.rds", frame.reset_index())
    yield ".rds", rds, "rdata", lambda: rdata.read_rds(rds)

    scipy.io.mmwrite(mtx := folder / "matrix.mtx", scipy.sparse.random(len(ids), 20 * n, 0.05, rng=rng))
    (folder / "genes.tsv").write_text("\n".join(ids))
    (folder / "barcodes.tsv").write_text("\n".join(f"c{i}" for i in range(20 * n)))
    yield "Matrix Market", mtx, "scipy", lambda: scipy.io.mmread(mtx).toarray()


def genotypes(folder: Path, rng: np.random.Generator, n: int) -> Iterator[Case]:
    X = rng.integers(0, 3, (100 * n, 5 * n))
    snps, samples = [f"AX-{j}" for j in range(len(X))], [f"S{i}" for i in range(X.shape[1])]
    calls = pd.DataFrame(np.array(["AA", "AB", "BB"], object)[X], columns=samples)
    facts = dict.fromkeys(["alleles", "chrom", "pos", "strand", *"abcdef"], 1) | {"alleles": "A/B"}
    hapmap = table(folder / "a.hmp.txt", pd.concat([pd.DataFrame({"rs#": snps, **facts}), calls], axis=1))
    yield "HapMap", hapmap, "pandas", lambda: with_pandas(hapmap)
    axiom = table(folder / "axiom.txt", pd.concat([pd.DataFrame({"probeset_id": snps}), calls], axis=1))
    yield "Axiom", axiom, "pandas", lambda: with_pandas(axiom)
    long = {"SNP Name": np.tile(snps, n), "Sample ID": np.repeat(samples[:n], len(X))}
    long |= {f"Allele{side + 1} - AB": np.where(X[:, :n].T.ravel() > side, "B", "A") for side in (0, 1)}
    report = table(folder / "report.txt", pd.DataFrame(long), "[Header]\n[Data]\n")
    yield "FinalReport", report, "pandas", lambda: with_pandas(report, skiprows=2)
    packed = table(
        folder / "snp.dat",
        pd.DataFrame([samples, [bytes(row).decode() for row in (X.T + 48).astype("u1")]]).T,
        header=False,
    )
    yield (
        "BLUPF90",
        packed,
        "pandas",
        lambda: np.array(
            [np.frombuffer(row.encode(), "u1") - 48 for row in with_pandas(packed, header=None, dtype=str)[1]]
        ),
    )

    def plink(name: str, n_samples: int, *options: str) -> Path:
        command = [
            "plink2",
            "--dummy",
            str(n_samples),
            str(len(X)),
            "0.01",
            "acgt",
            *options,
            "--out",
            folder / Path(name).stem,
        ]
        subprocess.run(command, check=True, capture_output=True)
        return folder / name

    tped = plink("t.tped", 5 * n, "--export", "tped")
    yield ".tped", tped, "pandas", lambda: with_pandas(tped, header=None, sep=r"\s+")
    pgen = plink("p.pgen", 50 * n, "--make-pgen")

    def with_pgenlib() -> None:
        with_pandas(pgen.with_suffix(".psam")), with_pandas(pgen.with_suffix(".pvar"), comment="#", header=None)
        pgenlib.PgenReader(bytes(pgen)).read_range(0, len(X), np.empty((len(X), 50 * n), "i1"))

    yield (
        ".pgen",
        pgen,
        "pgenlib",
        with_pgenlib,
    )
    chances = plink("b.bgen", 10 * n, "dosage-freq=0.5", "--export", "bgen-1.2", "bits=8")
    yield (
        "BGEN",
        chances,
        "bgen",
        lambda: np.array([one.alt_dosage for one in bgen.BgenReader(str(chances), delay_parsing=True)]),
    )
    vcf = plink("v.vcf", 5 * n, "dosage-freq=0.5", "--export", "vcf", "vcf-dosage=DS-only")
    yield "VCF dosages", vcf, "cyvcf2", lambda: np.array([one.format("DS") for one in cyvcf2.VCF(str(vcf))])


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("data", nargs="?", help="not used: the inputs are simulated, some by plink2")
    arguments.add_argument("--quick", action="store_true", help="small inputs, to check that it runs")
    n, rows = 20 if arguments.parse_args().quick else 200, []
    with tempfile.TemporaryDirectory() as folder:
        for cases in (expression, genotypes):
            for name, path, peer, read in cases(Path(folder), np.random.default_rng(0), n):
                ours, theirs = best_seconds(lambda path=path: gf.read(path), 2), best_seconds(read, 2)
                shape = "{:,} x {:,}".format(*gf.read(path).X.shape)
                rows.append([name, shape, ours, peer, theirs, f"{ours / theirs:.2f}"])
    print_table("Seconds to read", ["format", "samples x features", "genoframe", "peer", "its time", "ratio"], rows)


if __name__ == "__main__":
    main()
