"""A report section: a function that names the results it wants."""

import pyarrow as pa

import genoframe as gf


def fold_scores(evaluation: gf.Evaluation) -> gf.Section:
    """The headline metric in each fold of the first repeat."""
    first, metric = evaluation.rounds[0], evaluation.headline
    folds = [first.take(first.folds == number) for number in sorted(set(first.folds))]
    table = pa.table(
        {"samples": [len(fold.rows) for fold in folds], metric.name: [metric.measure([fold]) for fold in folds]}
    )
    return gf.Section("Fold by fold", [gf.Table("fold_scores", "", table, "Small folds vary much by luck alone.")])
