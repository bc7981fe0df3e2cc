"""What learning components do with their parameters and with the arrays that come beside `X`."""

from math import inf, isfinite
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets

from ..base.arrays import Array
from ..base.errors import GenoframeError, counted
from ..stats.splits import Split, kfold


def check_number(
    name: str, value: Any, low: float = 0, high: float = inf, *, whole: bool = False, above: bool = False
) -> Any:
    """A parameter as a finite Python number from `low` (or `above` it) to `high`."""
    if isinstance(value, Integral if whole else Real) and not isinstance(value, bool):
        plain = int(value) if isinstance(value, Integral) and whole else float(value)
        if isfinite(plain) and low <= plain <= high and not (above and plain == low):
            return plain
    bounds = f"{'above' if above else 'of at least'} {low:g}" + (f" and at most {high:.10g}" if high < inf else "")
    raise GenoframeError(f"{name} must be a {'whole ' * whole}number {bounds}, not {value!r}.")


def class_codes(y: Array, *, allow_one: bool = False) -> tuple[Array, Array]:
    """The sorted labels, and each sample's position among them."""
    # Whole numbers are always labels; scikit-learn would warn of many small classes.
    if y.dtype.kind not in "biu":
        check_classification_targets(y)
    classes, codes = np.unique(y, return_inverse=True)
    if len(classes) < 2 and not allow_one:
        raise GenoframeError("The training samples with a sample_weight above 0 are all of one class; two are needed.")
    return classes, codes


def per_sample(name: str, values: Any, n_samples: int) -> Array:
    array = np.asarray(values)
    if array.shape != (n_samples,):
        raise GenoframeError(f"{name} has shape {array.shape}. Give one value for each of the {n_samples} samples.")
    return array


def sample_weights(given: Any, n_samples: int) -> Array:
    """One weight per sample, all 1 if none are given."""
    weights = np.ones(n_samples) if given is None else per_sample("sample_weight", given, n_samples).astype(float)
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise GenoframeError("Every sample_weight must be finite and not negative, and not all may be zero.")
    return weights


def covariate_matrix(given: Any, n_samples: int, means: Array | None = None, *, gaps: bool = False) -> Array:
    """Covariates as floats, with no columns if none are given.

    For new samples, pass the training `means`: they stand in if none are given, and say how many there must be.
    """
    if given is None:
        return np.empty((n_samples, 0)) if means is None else np.tile(means, (n_samples, 1))
    matrix = np.asarray(given, float)
    if (
        matrix.ndim not in (1, 2)
        or len(matrix) != n_samples
        or not (np.isfinite(matrix) | gaps & np.isnan(matrix)).all()
    ):
        raise GenoframeError(f"covariates must hold one row of finite numbers for each of the {n_samples} samples.")
    matrix = matrix[:, None] if matrix.ndim == 1 else matrix
    if means is not None and matrix.shape[1] != len(means):
        raise GenoframeError(
            f"The model was fitted with {counted(len(means), 'covariate')}, but is given {matrix.shape[1]}. "
            "Give the same ones."
        )
    return matrix


def draw_seed(random_state: Any) -> int:
    """One integer from anything that scikit-learn takes as a random state. NumPy's global state is left alone."""
    source = np.random.RandomState() if random_state is None else check_random_state(random_state)
    return int(source.randint(2**31 - 1))


def inner_folds(y: Array, groups: Any, cv: int, seed: int) -> list[Split]:
    """`kfold`, such that every training side holds every class. Floats in `y` are a number.

    A group that the training side cannot do without is never held out, so tiny data may give no fold at all.
    """
    units = np.arange(len(y)) if groups is None else per_sample("groups", groups, len(y))
    splits = []
    for train, test in kfold(y, groups, check_number("cv", cv, whole=True), seed):
        if y.dtype.kind not in "fV":
            needed = np.isin(units[test], units[~np.isin(y, y[train])])
            train, test = np.sort(np.r_[train, test[needed]]), test[~needed]
        if len(test) and len(train) > 1:
            splits.append((train, test))
    return splits
