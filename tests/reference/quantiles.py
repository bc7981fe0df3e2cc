import numpy as np


def normalised(X, reference=None):
    reference = np.sort(X).mean(axis=0) if reference is None else reference
    return [[reference[0] if v == row.min() else reference[np.sort(row) == v].mean() for v in row] for row in X]
