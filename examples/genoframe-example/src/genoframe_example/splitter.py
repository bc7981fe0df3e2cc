"""A splitter: a function that gives the training and the test samples of each split."""

import numpy as np

import genoframe as gf


def neighbours(labels: list[str | None], column: str) -> gf.Splits:
    """Holds out each value of the split column, such as a field's rows, and trains on all but it and its neighbours."""
    places = np.unique([label or "" for label in labels], return_inverse=True)[1]
    splits = [(np.flatnonzero(abs(places - held) > 1), np.flatnonzero(places == held)) for held in np.unique(places)]
    return gf.Splits(splits, f"holding out each '{column}', with a gap on either side")
