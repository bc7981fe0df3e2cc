"""The command line."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

import genoframe as gf

from .config import FOREST_FILE, Config, read_config
from .forest_file import StoredForest, read_forest
from .results import (
    ERRORS_FILE,
    IMPORTANCES_FILE,
    TESTING_FILE,
    TRAINING_FILE,
    Results,
    compare_frequencies,
    predict,
    train,
)
from .samples import Samples, read_samples


def nimbus(
    config: Annotated[Path | None, typer.Argument(help="Nimbus's configuration. By default, config.yml.")] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the output files.")] = Path(),
    seed: Annotated[
        int, typer.Option(metavar="N", min=0, max=2**32 - 1, help="The same seed gives the same forest.")
    ] = 0,
    jobs: Annotated[int, typer.Option(metavar="N", help="Threads; -1 is all cores.")] = -1,
    check_frequencies: Annotated[
        bool, typer.Option(help="Compare the testing file's allele frequencies with those in training.")
    ] = True,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Print no notes.")] = False,
) -> None:
    """Run a Nimbus configuration: grow a random forest on SNPs, or predict from a stored one."""
    settings = read_config(config)
    results = Results(notes=list(settings.notes))
    stored_path = settings.forest
    # Nimbus's examples name the forest that the same run is about to write.
    if settings.training and stored_path and stored_path.resolve() == (out / FOREST_FILE).resolve():
        if stored_path.exists():
            raise gf.GenoframeError(
                f"Training would overwrite {stored_path}, which is named as input.forest. Remove input.training to "
                "predict with it, or input.forest to grow a new one."
            )
        stored_path = None
    for name in _output_names(settings):
        gf.refuse_to_replace(out / name, [settings.path, settings.training, settings.testing, stored_path])

    # Everything is read before anything is grown, so that a mistake shows at once.
    forest = read_forest(stored_path, settings.classes) if stored_path else None
    n_snps, counted_by = settings.n_snps, "forest.SNP_total_count"
    training = read_samples(settings.training, n_snps, counted_by, settings.classes) if settings.training else None
    if training and not n_snps:
        n_snps, counted_by = training.X.shape[1], str(settings.training)
    testing = read_samples(settings.testing, n_snps, counted_by) if settings.testing else None
    if forest and testing:
        _check_width(settings, forest, testing)

    if training:
        grown = train(settings, training, results, seed, jobs)
        if forest:
            results.notes.append(f"The testing predictions come from {stored_path}, not from the forest just grown.")
        forest = forest or grown
    if settings.testing and testing and forest:
        if check_frequencies:
            results.notes += compare_frequencies(forest, testing.X, settings.testing)
        results.files[TESTING_FILE] = predict(forest, testing)
        results.summary.append(f"Predicted {gf.counted(len(testing.ids), 'individual')} of {settings.testing}.")

    writers = {name: partial(_write_lines, lines) for name, lines in results.files.items()}
    gf.write_together(out, writers, (IMPORTANCES_FILE, TESTING_FILE) if training else ())
    if not quiet:
        for note in results.notes:
            typer.echo(f"Note: {note}", err=True)
    typer.echo("\n".join([*results.summary, *(f"Wrote {out / name}" for name in results.files)]))


def _output_names(settings: Config) -> list[str]:
    """The names of the files that a run with these settings writes."""
    names = [TESTING_FILE] if settings.testing else []
    if settings.training:
        names += [FOREST_FILE, ERRORS_FILE, TRAINING_FILE]
        if settings.importances:
            names.append(IMPORTANCES_FILE)
    return names


def _check_width(settings: Config, forest: StoredForest, testing: Samples) -> None:
    """Raise an error if the testing file's number of SNPs does not suit the stored forest."""
    n_snps = testing.X.shape[1]
    highest = int(forest.snps.max()) + 1
    if forest.training_means is not None and len(forest.training_means) != n_snps:
        demand = f"was grown on {len(forest.training_means)}"
    elif highest > n_snps:
        demand = f"reads SNP {highest}"
    else:
        return
    raise gf.GenoframeError(
        f"{settings.testing} has {gf.counted(n_snps, 'SNP')}, but {settings.forest} {demand}. "
        "Give the SNPs of the training file."
    )


def _write_lines(lines: Iterable[str], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as stream:
        stream.writelines(f"{line}\n" for line in lines)
