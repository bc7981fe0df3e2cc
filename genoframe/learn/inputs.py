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
    """Check that a parameter is a finite number within bounds.

    Parameters
    ----------
    name : str
        The parameter's name, for the message.
    value : object
        The value that was given. A bool is refused.
    low : float, default=0
        The least value allowed.
    high : float, default=inf
        The greatest value allowed.
    whole : bool, default=False
        Whether it must be of an integer type.
    above : bool, default=False
        Whether `low` itself is refused.

    Returns
    -------
    int or float
        The value, as a Python int if `whole` and otherwise as a float.

    Raises
    ------
    GenoframeError
        If it breaks a rule. The message states the rules.

    Examples
    --------
    >>> gf.check_number("n_trees", 0, low=1, whole=True)
    Traceback (most recent call last):
    genoframe.base.errors.GenoframeError: n_trees must be a whole number of at least 1, not 0.
    """
    if isinstance(value, Integral if whole else Real) and not isinstance(value, bool):
        plain = int(value) if isinstance(value, Integral) and whole else float(value)
        if isfinite(plain) and low <= plain <= high and not (above and plain == low):
            return plain
    bounds = f"{'above' if above else 'of at least'} {low:g}" + (f" and at most {high:.10g}" if high < inf else "")
    raise GenoframeError(f"{name} must be a {'whole number' if whole else 'number'} {bounds}, not {value!r}.")


def class_codes(y: Array, *, allow_one: bool = False) -> tuple[Array, Array]:
    """Code class labels as 0, 1 and so on.

    Parameters
    ----------
    y : ndarray of shape (n_samples,)
        The labels.
    allow_one : bool, default=False
        Whether to accept samples that are all of one class.

    Returns
    -------
    classes : ndarray of shape (n_classes,)
        The sorted labels.
    codes : ndarray of int of shape (n_samples,)
        Each sample's position in `classes`.

    Raises
    ------
    ValueError
        If `y` is continuous, or (as a `GenoframeError`) if there is only one class.
    """
    # Whole numbers are always labels; scikit-learn would warn of many small classes.
    if y.dtype.kind not in "biu":
        check_classification_targets(y)
    classes, codes = np.unique(y, return_inverse=True)
    if len(classes) < 2 and not allow_one:
        raise GenoframeError("The training samples with a sample_weight above 0 are all of one class; two are needed.")
    return classes, codes


def per_sample(name: str, values: Any, n_samples: int) -> Array:
    """Check that a keyword has one value for each sample.

    Parameters
    ----------
    name : str
        The keyword, such as "groups", for the message.
    values : array-like
        What was given.
    n_samples : int
        The number of samples.

    Returns
    -------
    ndarray of shape (n_samples,)
        The values as an array.

    Raises
    ------
    GenoframeError
        If they have another shape.
    """
    array = np.asarray(values)
    if array.shape != (n_samples,):
        raise GenoframeError(f"{name} has shape {array.shape}. Give one value for each of the {n_samples} samples.")
    return array


def sample_weights(given: Any, n_samples: int) -> Array:
    """Check the keyword `sample_weight`.

    Parameters
    ----------
    given : array-like of shape (n_samples,) or None
        What `fit` was given.
    n_samples : int
        The number of samples.

    Returns
    -------
    ndarray of shape (n_samples,)
        The weights as new floats, not rescaled. All are 1 if none were given.

    Raises
    ------
    GenoframeError
        If the shape is wrong, a weight is negative or not finite, or all are 0.
    """
    weights = np.ones(n_samples) if given is None else per_sample("sample_weight", given, n_samples).astype(float)
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise GenoframeError("Every sample_weight must be finite and not negative, and not all may be zero.")
    return weights


def covariate_matrix(given: Any, n_samples: int, means: Array | None = None, *, gaps: bool = False) -> Array:
    """Check the keyword `covariates`, in `fit` or for new samples.

    Parameters
    ----------
    given : array-like of shape (n_samples,) or (n_samples, n_covariates), or None
        What the method was given.
    n_samples : int
        The number of samples.
    means : ndarray of shape (n_covariates,), optional
        For new samples, the training means. They fix the number of covariates, and are used if none are given.
    gaps : bool, default=False
        Whether to allow missing values (NaN).

    Returns
    -------
    ndarray of shape (n_samples, n_covariates)
        Floats. There are no columns if both `given` and `means` are None.

    Raises
    ------
    GenoframeError
        If the shape is wrong, or a value is infinite or (without `gaps`) missing.
    """
    if given is None:
        return np.empty((n_samples, 0)) if means is None else np.tile(means, (n_samples, 1))
    matrix = np.asarray(given, float)
    is_valid = ~np.isinf(matrix) if gaps else np.isfinite(matrix)
    if matrix.ndim not in (1, 2) or len(matrix) != n_samples or not is_valid.all():
        raise GenoframeError(f"covariates must hold one row of finite numbers for each of the {n_samples} samples.")
    matrix = matrix[:, None] if matrix.ndim == 1 else matrix
    if means is not None and matrix.shape[1] != len(means):
        raise GenoframeError(
            f"The model was fitted with {counted(len(means), 'covariate')}, but is given {matrix.shape[1]}. "
            "Give the same ones."
        )
    return matrix


def draw_seed(random_state: Any) -> int:
    """Draw one integer seed from a `random_state` parameter.

    Parameters
    ----------
    random_state : int, numpy.random.RandomState or None
        An int always gives the same seed. None gives a fresh one, and leaves NumPy's global state alone.

    Returns
    -------
    int
        A seed that is at least 0 and below `2**31 - 1`.
    """
    source = np.random.RandomState() if random_state is None else check_random_state(random_state)
    return int(source.randint(2**31 - 1))


def inner_folds(y: Array, groups: Any, cv: int, seed: int) -> list[Split]:
    """Make folds for tuning inside `fit`: those of `kfold`, adjusted so that every training set has every class.

    A sample or group that the training set cannot do without is never held out, so tiny data may give no fold.

    Parameters
    ----------
    y : ndarray of shape (n_samples,)
        The outcome. Floats mean regression, and are not stratified.
    groups : array-like of shape (n_samples,) or None
        Each sample's group, as `fit` was given it. No group is split.
    cv : int
        The most folds to make.
    seed : int
        The seed of the shuffle.

    Returns
    -------
    list of Split
        For each fold, the positions of the training samples and of the test samples.

    Examples
    --------
    >>> import numpy as np
    >>> folds = gf.inner_folds(np.array([0, 0, 0, 0, 1]), None, cv=2, seed=0)
    >>> [4 in train for train, test in folds]
    [True, True]
    """
    units = np.arange(len(y)) if groups is None else per_sample("groups", groups, len(y))
    splits = []
    for train, test in kfold(y, groups, check_number("cv", cv, whole=True), seed):
        if y.dtype.kind not in "fV":
            # A group stays in training if it has a class that training would otherwise lack.
            is_of_lacking_class = ~np.isin(y, y[train])
            needed = np.isin(units[test], units[is_of_lacking_class])
            train, test = np.sort(np.r_[train, test[needed]]), test[~needed]
        if len(test) and len(train) > 1:
            splits.append((train, test))
    return splits
