"""Genomic prediction: accuracy on wheat and mice, and agreement with PLINK's scores."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import common
import numpy as np

import genoframe as gf

YIELDS = ("yield_env1", "yield_env2", "yield_env4", "yield_env5")
MOUSE_TRAITS = ("Obesity.BodyLength", "Obesity.BMI", "Biochem.HDL")


def accuracy(title: str, data: gf.Dataset, traits: tuple[str, ...], recipes: list[str], **settings: object) -> None:
    rows = []
    for recipe in recipes:
        scores = [gf.evaluate(gf.recipe(recipe), data, trait, **settings).metrics["r"] for trait in traits]
        rows.append([recipe, *scores, float(np.mean(scores))])
    common.print_table(title, ["recipe", *traits, "mean"], rows)


def pooled(wheat: gf.Dataset, traits: tuple[str, ...]) -> None:
    """As papers give it: no repeated line is withheld from training, and no fold's level is taken off."""
    folds, rows = wheat.column("fold").to_numpy(), []
    for recipe in ("genomic", "gblup"):
        scores = []
        for trait in traits:
            predicted = np.empty(len(folds))
            for tested in (folds == fold for fold in np.unique(folds)):
                model = gf.train(recipe, wheat.take(~tested), trait)
                predicted[tested] = model.predict(wheat.take(tested))["prediction"]
            scores.append(np.corrcoef(predicted, wheat.column(trait))[0, 1])
        rows.append([recipe, *scores, float(np.mean(scores))])
    common.print_table("Wheat: the plain correlation, pooled over the ten folds", ["recipe", *traits, "mean"], rows)


def plink_agreement(folder: Path, mice: gf.Dataset) -> None:
    if not (plink := shutil.which("plink1.9") or shutil.which("plink")):
        print("\nThe comparison with PLINK is left out: it is not on PATH.")
        return
    model = gf.train(gf.recipe("gblup"), mice, target=MOUSE_TRAITS[0])
    (weights,) = (output for output in model.outputs() if getattr(output, "name", "") == "plink_weights.txt")
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, weights.name).write_text(weights.text)
        files = (folder / "genotypes/mice/mice").resolve()
        command = [plink, "--bfile", str(files), "--score", weights.name, "header", "sum", "--no-sex"]
        subprocess.run(command, cwd=scratch, check=True, capture_output=True)
        lines = [line.split() for line in Path(scratch, "plink.profile").read_text().splitlines()[1:]]
    theirs = {fields[1]: float(fields[-1]) for fields in lines}
    ours = model.predict(mice).to_pylist()
    gaps = [row["prediction"] - theirs[row["sample_id"]] for row in ours]
    common.print_table(
        "GBLUP's predictions less PLINK's scores, on the mice",
        ["mice", "range of the predictions", "range of the differences"],
        [[len(gaps), float(np.ptp([row["prediction"] for row in ours])), f"{np.ptp(gaps):.1e}"]],
    )


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--quick", action="store_true", help="one trait of each species")
    parser.add_argument("--jobs", type=int, default=-1)
    arguments = parser.parse_args()
    traits, mice = slice(1 if arguments.quick else None), common.mice(arguments.data)
    accuracy(
        "Wheat: r of the held-out predictions, on the data set's own ten folds",
        common.wheat(arguments.data),
        YIELDS[traits],
        ["genomic", "gblup", "ridge"],
        split_column="fold",
        n_jobs=arguments.jobs,
    )
    pooled(common.wheat(arguments.data), YIELDS[traits])
    accuracy(
        "Mice: r in five folds of whole families, with sex as a covariate",
        mice,
        MOUSE_TRAITS[traits],
        ["genomic", "gblup"],
        group="fullsib_family",
        covariates=["GENDER"],
        repeats=1,
        n_jobs=arguments.jobs,
    )
    plink_agreement(arguments.data, mice)


if __name__ == "__main__":
    main()
