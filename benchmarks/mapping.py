"""`gf.map_trait`: its scan beside GEMMA's and PLINK 2's, its error rate, and its credible sets beside susieR's."""

import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import common
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from bed_reader import to_bed
from scipy.special import expit
from scipy.stats import chi2

import genoframe as gf

SUSIE = """
library(susieR)
traits <- as.matrix(read.table('traits.txt'))
X <- matrix(readBin('X.bin', 'double', file.size('X.bin') / 8), nrow(traits))
for (column in seq_len(ncol(traits))) {
  seconds <- system.time(fit <- suppressMessages(susie(X, traits[, column], L = 10)))
  sets <- vapply(fit$sets$cs, paste, '', collapse = ' ')
  cat(paste(c(seconds[[1]] + seconds[[2]], sets), collapse = ','), '\\n', sep = '', file = 'sets.txt', append = TRUE)
}
"""
N_LOCI, LOCUS_SHARES = 5, (0.01, 0.05)
"""The causal SNPs of a simulated trait, and the least and the most of its variance that each explains."""


def with_columns(data: gf.Dataset, **columns: np.ndarray) -> gf.Dataset:
    return gf.Dataset(data.X, {"sample_id": data.sample_ids, **columns}, data.features)


def barley(folder: Path) -> gf.Dataset:
    files = folder / "genotypes/barley"
    return gf.read(files / "markers.csv", genetic_map=files / "map.csv", orientation="samples-in-rows")


def on_chromosomes(data: gf.Dataset, count: int) -> gf.Dataset:
    """The SNPs of the last few chromosomes before X, which are the short ones."""
    names = [name for name in dict.fromkeys(data.features["chromosome"].to_pylist()) if name.isdigit()][-count:]
    return data.take(features=np.isin(data.features["chromosome"].to_pylist(), names))


def compared(name: str, ours: pa.Table, theirs: pa.Table, keys: tuple[str, str, str], effect: str) -> list[object]:
    """`keys` are their columns of ids, effects and p-values."""
    both = ours.join(theirs.select(keys).rename_columns(["feature_id", "beta", "p"]), "feature_id", join_type="inner")
    both = both.filter(pc.is_valid(both["p"]))
    own, other = (-np.log10(np.asarray(both[column], float)) for column in ("p_value", "p"))
    effects = np.corrcoef(np.asarray(both[effect], float), np.asarray(both["beta"], float))[0, 1]
    gaps, r = np.abs(own - other), np.corrcoef(own, other)[0, 1]
    return [name, len(both), f"{r:.5f}", f"{effects:.5f}", np.median(gaps), gaps.max(), own.max(), other.max()]


def agreement(folder: Path, seed: int, design: str) -> None:
    """Traits of the mice, on three chromosomes, each left out in turn; and a rare disease of the unrelated.

    Families get no effect here, since neither peer has one. The scan has one for structure, and they do not.
    """
    data = common.mice(folder)
    tested = on_chromosomes(data, 3)
    is_tested = np.isin(data.feature_ids, tested.feature_ids)
    X, rng, rows = np.asarray(data.X), np.random.default_rng(seed), []
    mapper, is_male = (
        gf.current_registry().get("mixed-model", "mapper").load(),
        np.asarray(data.column("GENDER")) == "M",
    )
    chromosomes = np.array(data.features["chromosome"].to_pylist())
    with tempfile.TemporaryDirectory() as scratch:

        def run(command: str) -> None:
            subprocess.run(command.split(), cwd=scratch, check=True, capture_output=True)

        def write(name: str, values: np.ndarray, ids: list[str], y: np.ndarray) -> None:
            to_bed(Path(scratch, f"{name}.bed"), values, {"pheno": y.astype(str), "sid": ids})

        np.savetxt(Path(scratch, "sex.txt"), np.c_[np.ones(len(X)), is_male], "%d")
        ids = np.array(data.feature_ids)

        def gemma(y: np.ndarray, known: np.ndarray) -> pa.Table:
            parts = []
            for name in dict.fromkeys(chromosomes[is_tested]):
                for label, snps in (("rest", known & (chromosomes != name)), ("own", chromosomes == name)):
                    write(label, X[:, snps], ids[snps], y)
                run("gemma -bfile rest -gk 1")
                run("gemma -bfile own -lmm 1 -k output/result.cXX.txt -c sex.txt")
                parts.append(gf.read_table(Path(scratch, "output/result.assoc.txt")).select(["rs", "beta", "p_wald"]))
            return pa.concat_tables(parts)

        def scan(genotypes: gf.Dataset, y: np.ndarray) -> pa.Table:
            with gf.one_blas_thread():
                return mapper(genotypes.X, y, genotypes.features, is_male[:, None].astype(float), blocks=False).scan

        keys, everywhere = ("rs", "beta", "p_wald"), np.ones(len(ids), bool)
        if shutil.which("gemma") and design in "simulated":
            y = simulated(gf.centred(X, gf.column_means(X)), 0.3, np.random.default_rng([seed, 1]))[0]
            name = "GEMMA; a simulated trait with no family environment"
            rows.append(compared(name, scan(data, y), gemma(y, everywhere), keys, "effect"))
        if shutil.which("gemma") and design in "body length":
            y = np.asarray(data.column("Obesity.BodyLength"), float)
            for name, genotypes, known in (
                ("the whole genome", data, everywhere),
                ("three chromosomes", tested, is_tested),
            ):
                name = f"GEMMA; body length, with relationships from {name}"
                rows.append(compared(name, scan(genotypes, y), gemma(y, known), keys, "effect"))
        if shutil.which("plink2"):
            unrelated = unrelated_people(rng, 3000, 2000, (0.02, 0.5))
            X = np.asarray(unrelated.X)
            is_case = rng.random(len(X)) < expit(-3.8 + X[:, [100, 900]] @ [0.8, -0.8])
            write("people", X, unrelated.feature_ids, 1 + is_case)
            run("plink2 --bfile people --glm allow-no-covars firth omit-ref --threads 1 --out firth")
            theirs = gf.read_table(next(Path(scratch).glob("firth.*.firth")))
            theirs = theirs.append_column("beta", pc.ln(theirs["OR"]))
            ours = gf.map_trait(with_columns(unrelated, y=is_case.astype(int)), "y", blocks=False, n_jobs=1).scan
            name = f"PLINK 2, Firth; {is_case.sum()} cases in 3,000"
            rows.append(compared(name, ours, theirs, ("ID", "beta", "P"), "log_odds_ratio"))
    header = ["peer", "SNPs", "r of log10 p", "r of effects", "median gap", "largest gap", "top -log10 p", "the peer's"]
    common.print_table("The scan beside other programs", header, rows)


def unrelated_people(rng: np.random.Generator, n_samples: int, n_snps: int, limits: tuple[float, float]) -> gf.Dataset:
    X = rng.binomial(2, rng.uniform(*limits, n_snps), (n_samples, n_snps)).astype(np.int8)
    places = np.arange(n_snps)
    features = {"feature_id": np.char.add("rs", places.astype(str)), "position": 100_000 * (1 + places)}
    features["chromosome"] = (1 + places * 2 // n_snps).astype(str)
    return gf.Dataset(X, {"sample_id": [f"p{row:05}" for row in range(n_samples)]}, pa.table(features))


def admixed_people(rng: np.random.Generator, n_samples: int, n_snps: int) -> tuple[gf.Dataset, np.ndarray]:
    """Mixtures of two populations with an Fst of 0.15, and each one's share of the first."""
    plain, ancestry = unrelated_people(rng, n_samples, n_snps, (0.2, 0.8)), rng.random(n_samples)
    ancestral = np.asarray(plain.X).mean(axis=0) / 2
    frequencies = rng.beta(ancestral * 0.85 / 0.15, (1 - ancestral) * 0.85 / 0.15, (2, n_snps))
    X = rng.binomial(2, np.c_[ancestry, 1 - ancestry] @ frequencies).astype(np.int8)
    return gf.Dataset(X, {"sample_id": plain.sample_ids}, plain.features), ancestry


def null_designs(folder: Path, rng: np.random.Generator) -> dict[str, tuple[gf.Dataset, Callable[[], dict]]]:
    """Genotypes, and a function that draws the columns of a trait on which no SNP has an effect."""
    people, cross = unrelated_people(rng, 600, 2000, (0.011, 0.05)), barley(folder)
    whole = common.soy(folder)
    whole = whole.take(np.sort(rng.choice(whole.shape[0], 500, replace=False)))
    soy = on_chromosomes(whole, 4)
    labels = np.array([name.split("-")[1][:2] for name in soy.sample_ids])
    families = np.unique(labels, return_inverse=True)[1]

    sparse = whole.take(features=np.arange(0, whole.shape[1], 50))
    unmapped = gf.Dataset(soy.X, {"sample_id": soy.sample_ids}, soy.features.select(["feature_id"]))
    mixed, ancestry = admixed_people(rng, 500, 200)

    def shared() -> np.ndarray:
        return rng.normal(size=families.max() + 1)[families]

    def unnamed() -> dict:
        return {"y": shared() + rng.normal(size=500)}

    return {
        "12 cases in 600, rare alleles": (people, lambda: {"y": (rng.permutation(600) < 12).astype(int)}),
        "log-normal trait, rare alleles": (people, lambda: {"y": rng.lognormal(size=600)}),
        "soy families, named": (soy, lambda: {"y": shared() + rng.normal(size=500), "family": labels}),
        "soy families, not named": (soy, unnamed),
        "soy families, rare disease": (soy, lambda: {"y": (rng.random(500) < expit(shared() - 3)).astype(int)}),
        "barley cross": (cross, lambda: {"y": rng.normal(size=cross.shape[0])}),
        "soy families, not named, whole genome": (whole, unnamed),
        "soy families, not named, two chromosomes": (on_chromosomes(whole, 2), unnamed),
        "soy families, not named, one chromosome": (on_chromosomes(whole, 1), unnamed),
        "soy families, not named, few markers": (sparse, unnamed),
        "soy families, not named, no map": (unmapped, unnamed),
        "a cline of ancestry": (mixed, lambda: {"y": 2 * ancestry + rng.normal(size=500)}),
    }


def error_rates(folder: Path, seed: int, runs: int, design: str) -> None:
    """Every tenth trait is mapped in full. The others get the same scan, with the families that those runs found."""
    rows = []
    for name, (data, draw) in null_designs(folder, np.random.default_rng(seed)).items():
        if design not in name:
            continue
        passed, inflations, with_loci = 0, [], []
        for run in range(runs):
            columns = draw()
            if run % 10 == 0:
                found = gf.map_trait(with_columns(data, **columns), "y", blocks=False, n_jobs=1)
                p_values, roles = np.asarray(found.scan["p_value"], float), found.study.roles
                X = np.asarray(data.X)[roles.rows][:, np.isin(data.feature_ids, found.scan["feature_id"].to_pylist())]
                features = data.features.filter(pc.is_in(data.features["feature_id"], found.scan["feature_id"]))
                with_loci.append(len(found.loci) > 0)
            else:
                step = gf.create("gblup", scan=True, reliability=False)
                step.fit(X, columns["y"][roles.rows], roles.groups, features=features, families=roles.families)
                p_values = step.scan_["p_values"]
            passed += np.nanmin(p_values) < 0.05 / np.isfinite(p_values).sum()
            inflations.append(chi2.isf(np.nanmedian(p_values), 1) / chi2.median(1))
        size = "{:,} x {:,}".format(*X.shape)
        rows.append([name, size, runs, passed, np.mean(inflations), f"{sum(with_loci)} of {len(with_loci)}"])
    header = ["design", "size", "traits", "with a SNP under Bonferroni", "mean inflation", "with a locus"]
    common.print_table("Traits on which no SNP has an effect", header, rows)


def simulated(Z: np.ndarray, polygenic: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A trait of variance near 1, and its causal SNPs, which are drawn anywhere among the common ones."""
    spreads = Z.std(axis=0)
    causal = rng.choice(np.flatnonzero(spreads > 0.3), N_LOCI, replace=False)
    shares, background = rng.uniform(*LOCUS_SHARES, N_LOCI), Z @ rng.normal(size=Z.shape[1])
    y = Z[:, causal] @ (rng.choice([-1, 1], N_LOCI) * np.sqrt(shares) / spreads[causal])
    y += background * np.sqrt(polygenic) / background.std()
    return y + rng.normal(size=len(Z)) * np.sqrt(1 - shares.sum() - polygenic), causal


def scored(sets: list[list[np.ndarray]], causal: list[np.ndarray], others: list[list[np.ndarray]]) -> list[object]:
    """Coverage, power and size; the last size is over the causal SNPs that the `others` have found too."""

    def sizes(found: list[list[np.ndarray]]) -> np.ndarray:
        pairs = zip(found, causal, strict=True)
        return np.array(
            [min((len(one) for one in own if snp in one), default=0) for own, snps in pairs for snp in snps]
        )

    holds = [np.isin(snps, one).any() for own, snps in zip(sets, causal, strict=True) for one in own]
    lengths, own = [len(one) for found in sets for one in found], sizes(sets)
    shared = own[(own > 0) & (sizes(others) > 0)].mean()
    return [
        len(holds),
        np.mean(holds),
        np.mean(own > 0),
        f"{np.median(lengths):g}",
        f"{np.mean(lengths):.1f}",
        f"{shared:.1f}",
    ]


def credible_sets(folder: Path, seed: int, runs: int, genotypes: str, with_peer: bool, shares: list[float]) -> None:
    data, rows = {"mice": common.mice, "soy": common.soy}[genotypes](folder), []
    Z, columns = gf.centred(data.X, gf.column_means(data.X)), {name: j for j, name in enumerate(data.feature_ids)}
    for polygenic in shares:
        rng = np.random.default_rng([seed, int(100 * polygenic)])
        traits, causal = map(list, zip(*(simulated(Z, polygenic, rng) for _ in range(runs)), strict=True))
        start = time.process_time()
        maps = [gf.map_trait(with_columns(data, y=y), "y", n_jobs=1).loci for y in traits]
        seconds = (time.process_time() - start) / runs
        ours = [
            [np.array([columns[name] for name in one.split()]) for one in loci["credible_set"].to_pylist()]
            for loci in maps
        ]
        theirs, their_seconds = susie(Z, traits) if with_peer else ([], 0.0)
        rows.append([polygenic, "map_trait, with scan and blocks", *scored(ours, causal, theirs or ours), seconds])
        if theirs:
            rows.append([polygenic, "susieR", *scored(theirs, causal, ours), their_seconds])
    header = ["polygenic share", "method", "sets", "coverage", "power", "median size", "mean size"]
    header += ["mean size where both find it", "CPU seconds a trait"]
    common.print_table(f"Credible sets for {runs} traits of the {genotypes}, each with {N_LOCI} loci", header, rows)


def susie(Z: np.ndarray, traits: list[np.ndarray]) -> tuple[list[list[np.ndarray]], float]:
    with tempfile.TemporaryDirectory() as scratch:
        Z.T.tofile(Path(scratch, "X.bin"))
        np.savetxt(Path(scratch, "traits.txt"), np.transpose(traits))
        if not common.run_r(SUSIE, scratch):
            return [], 0.0
        lines = [line.split(",") for line in Path(scratch, "sets.txt").read_text().splitlines()]
    sets = [[np.array(one.split(), int) - 1 for one in line[1:]] for line in lines]
    return sets, float(np.mean([float(line[0]) for line in lines]))


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--only", choices=["agreement", "nulls", "sets"])
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--nulls", type=int, default=100, help="null traits for each design")
    parser.add_argument(
        "--design", default="", help="only the null designs, or the traits for GEMMA, whose names hold this"
    )
    parser.add_argument("--traits", type=int, default=15, help="traits with loci, for each polygenic share")
    parser.add_argument("--polygenic", type=float, nargs="+", default=[0.0, 0.3], help="shares of the variance")
    parser.add_argument("--genotypes", choices=["mice", "soy"], default="mice", help="for the credible sets")
    parser.add_argument("--no-susie", action="store_true")
    given = parser.parse_args()
    if given.only in (None, "agreement"):
        agreement(given.data, given.seed, given.design)
    if given.only in (None, "nulls"):
        error_rates(given.data, given.seed, given.nulls, given.design)
    if given.only in (None, "sets"):
        credible_sets(given.data, given.seed, given.traits, given.genotypes, not given.no_susie, given.polygenic)


if __name__ == "__main__":
    main()
