"""The mixed model beside independent programs: lme4, rrBLUP and BGLR in R, and GEMMA."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import common
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from bed_reader import to_bed

import genoframe as gf

GBLUP = gf.Pipeline([gf.create("gblup")])
READ = "G <- as.matrix(read.table('G.txt')); d <- read.delim('records.tsv'); n <- nrow(G)"
# lme4 fits a relationship matrix once its design is multiplied by the Cholesky factor.
LME4 = f"""{READ}; library(lme4)
d$g <- d$own <- factor(d$row); root <- chol(G + diag(1e-8, n)); parts <- lFormula(FORMULA, d, weights = w,
    control = lmerControl(check.nobs.vs.nlev = 'ignore', check.nobs.vs.nRE = 'ignore'))
terms <- parts$reTrms; k <- which(names(terms$cnms) == 'g')
terms$Ztlist[[k]] <- as(root %*% terms$Ztlist[[k]], 'CsparseMatrix'); parts$reTrms$Zt <- do.call(rbind, terms$Ztlist)
deviance <- do.call(mkLmerDevfun, parts)
fit <- mkMerMod(environment(deviance), optimizeLmer(deviance), parts$reTrms, parts$fr)
found <- as.data.frame(VarCorr(fit))
write(found$vcov[na.omit(match(c('g', 'own', 'field', 'Residual'), found$grp))], 'variances.txt', 1)
write(t(root) %*% ranef(fit, condVar = FALSE)$g[, 1], 'values.txt', 1)"""
RRBLUP = f"""{READ}; root <- sqrt(d$w)
fit <- rrBLUP::mixed.solve(root * d$y, diag(root), G, matrix(root))
write(c(fit$Vu, fit$Ve), 'variances.txt', 1); write(fit$u, 'values.txt', 1)"""
BGLR = f"""{READ}; set.seed(0)
fit <- BGLR::Multitrait(as.matrix(d[, c('a', 'b')]), list(list(K = G, model = 'RKHS')),
    nIter = 6000, burnIn = 1000, verbose = FALSE)
write(c(fit$ETA[[1]]$Cov$Omega[-2], fit$resCov$R[-2]), 'variances.txt', 1); write(fit$ETA[[1]]$u, 'values.txt', 1)"""


def compared(title: str, variances: gf.Array, values: gf.Array, script: str, X: gf.Array, records: dict) -> list[list]:
    Z = gf.centred(X, gf.column_means(X))
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder, "G.txt"), Z @ Z.T / (Z**2).sum() * len(Z))
        gf.write_table(
            pa.table({name: pa.array(one, from_pandas=True) for name, one in records.items()}),
            Path(folder, "records.tsv"),
        )
        if not common.run_r(script, folder):
            return []
        theirs, their_values = (np.loadtxt(Path(folder, name)) for name in ("variances.txt", "values.txt"))
    texts = (", ".join(f"{value:.4g}" for value in side) for side in (variances, theirs))
    return [[title, *texts, f"{np.corrcoef(values, their_values)[0, 1]:.6f}"]]


def variances_of(model: gf.Model) -> gf.Array:
    return model.pipeline.steps_[-1].variance_components_["variance"].to_numpy()


def values_of(model: gf.Model, data: gf.Dataset, *names: str) -> gf.Array:
    details = model.pipeline.steps_[-1].predict_details(data.X[:, np.argsort(data.feature_ids)])
    return np.concatenate([details[name] for name in names or ["breeding_value"]])


def with_r(soy: gf.Dataset, wheat: gf.Dataset) -> None:
    rng, rows = np.random.default_rng(0), []
    y, weights = wheat.column("yield_env1").to_numpy(), rng.uniform(0.2, 5, len(wheat.X))
    data = gf.Dataset(wheat.X, {"sample_id": wheat.sample_ids, "y": y, "w": weights}, wheat.features)
    model, table = gf.train(GBLUP, data, "y", weight="w"), {"row": np.arange(len(y)), "y": y, "w": weights}
    for peer, script in (("rrBLUP", RRBLUP), ("lme4", LME4.replace("FORMULA", "y ~ (1 | g)"))):
        rows += compared(f"wheat, weights; {peer}", variances_of(model), values_of(model, data), script, data.X, table)

    data = soy.where(family=[2, 6, 11])
    plots = data.records.filter(pc.field("yield").is_valid() & pc.field("sample_id").isin(data.sample_ids))
    plots = plots.append_column("w", [rng.uniform(0.5, 2, len(plots))])
    data = data.with_tables({"records": plots})
    model = gf.train(GBLUP, data, "yield", environment="environ", random="environ:set", weight="w")
    table = {name: plots[name].to_numpy() for name in ("environ", "set", "w")} | {"y": plots["yield"].to_numpy()}
    table |= {
        "row": np.asarray(pc.index_in(plots["sample_id"], data.samples["sample_id"])),
        "field": table["environ"] + table["set"],
    }
    script = LME4.replace("FORMULA", "y ~ environ + (1 | g) + (1 | own) + (1 | field)")
    rows += compared(
        f"soy, {len(plots):,} weighted plots; lme4", variances_of(model), values_of(model, data), script, data.X, table
    )

    table = {
        "a": wheat.column("yield_env2").to_numpy(),
        "b": np.where(rng.random(len(y)) < 0.3, np.nan, wheat.column("yield_env5")),
    }
    data = gf.Dataset(wheat.X, {"sample_id": wheat.sample_ids, **table}, wheat.features)
    model = gf.train(gf.Pipeline([gf.create("multi-trait-gblup")]), data, ["a", "b"])
    values = values_of(model, data, "breeding_value_a", "breeding_value_b")
    rows += compared("wheat, two traits, 30% of one missing; BGLR", covariances_of(model), values, BGLR, data.X, table)
    common.print_table("Variances, and r of the breeding values", ["data; peer", "ours", "theirs", "r"], rows)


def covariances_of(model: gf.Model) -> gf.Array:
    step = model.pipeline.steps_[-1]
    return np.r_[step.genetic_covariance_[np.triu_indices(2)], step.residual_covariance_[np.triu_indices(2)]]


def with_gemma(mice: gf.Dataset) -> None:
    if not shutil.which("gemma"):
        print("\nGEMMA is left out: it is not on PATH.")
        return
    traits = ["Obesity.BodyLength", "Obesity.BMI"]
    with tempfile.TemporaryDirectory() as folder:
        to_bed(Path(folder, "mice.bed"), mice.X, {"sid": mice.feature_ids})
        columns = zip(mice.sample_ids, *(mice.column(name).to_pylist() for name in traits), strict=True)
        Path(folder, "mice.fam").write_text("".join(f"{name} {name} 0 0 0 {a} {b}\n" for name, a, b in columns))
        np.savetxt(Path(folder, "sex.txt"), np.c_[np.ones(len(mice.X)), pc.equal(mice.column("GENDER"), "M")], "%d")
        Path(folder, "one.txt").write_text(mice.feature_ids[0])

        def gemma(options: str) -> None:
            subprocess.run(f"gemma -bfile mice {options}".split(), cwd=folder, check=True, capture_output=True)

        gemma("-gk 1")
        gemma("-lmm 1 -k output/result.cXX.txt -c sex.txt -n 1 2 -snps one.txt")
        log, scale = (
            Path(folder, "output/result.log.txt").read_text(),
            np.loadtxt(Path(folder, "output/result.cXX.txt")).diagonal().mean(),
        )
    ours = covariances_of(gf.train("gblup", mice, traits, covariates="GENDER"))
    found = [
        np.array(re.search(rf"REMLE estimate for {name} in the null model:([^#]*)", log)[1].split(), float)
        for name in ("Vg", "Ve")
    ]
    sides = {
        "ours": ours,
        "GEMMA": np.concatenate([one[[0, -2, -1]] * factor for one, factor in zip(found, (scale, 1), strict=True)]),
    }
    rows = [[name, *(f"{value:.5g}" for value in values)] for name, values in sides.items()]
    common.print_table(
        "Body length and BMI", ["", "genetic", "covariance", "genetic", "residual", "covariance", "residual"], rows
    )


def main() -> None:
    folder = common.parser(__doc__).parse_args().data
    with_r(common.soy(folder), common.wheat(folder))
    with_gemma(common.mice(folder))


if __name__ == "__main__":
    main()
