"""Selection of the most variable features."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pyarrow as pa

import genoframe as gf

from ..shared.gene_lists import GeneList, gene_names
from .base import variances
from .lists import allowed, best_probes

_LISTS = ("only", "exclude", "force")


def _largest(values: gf.Array, count: int | None) -> gf.Array:
    """The positions of the `count` largest values, in no order. Of equals, the first are taken."""
    if count is None or count >= len(values):
        return np.arange(len(values))
    # Sorting the values is many times as fast as a stable sort of their positions.
    least = np.sort(values)[-count]
    return np.asarray(np.r_[np.flatnonzero(values > least), np.flatnonzero(values == least)][:count])


class VarianceFilter(gf.Selector):
    """Drops constant features, and keeps the most variable of the others.

    Parameters
    ----------
    max_features : int, optional
        How many features are kept, apart from forced ones. By default, all that vary. Each of several assays keeps
        this many.
    only, exclude : list of str, optional
        The ids or symbols of the only genes that may be kept, and of those that must be dropped. In a list of up to 20
        names, an unknown name is an error.
    force : list of str, optional
        Genes whose most variable probe is always kept. They are marked in the feature table's column `forced`, so that
        a stepwise predictor takes them first.
    caps_markers : bool, default True
        Whether `max_features` also applies to genotypes and dosages, whose variance says only how common the alleles
        are.

    Attributes
    ----------
    support_ : ndarray of bool, shape (n_features,)
        Which features are kept.
    forced_ : ndarray of int
        The positions of the forced features.
    lists_ : dict of str to list of str
        The names in each of `only`, `exclude` and `force` that was given.

    Examples
    --------
    >>> X = [[1.0, 10.0, 5.0], [2.0, 30.0, 5.0], [3.0, 20.0, 5.0]]
    >>> gf.create("variance-filter", max_features=1).fit(X).support_.tolist()
    [False, True, False]
    """

    label_free = True
    takes_genotypes = True
    takes_gaps = True
    takes_matrix = True
    state_version = 3

    def __init__(
        self,
        max_features: int | None = None,
        only: GeneList | None = None,
        exclude: GeneList | None = None,
        force: GeneList | None = None,
        caps_markers: bool = True,
    ) -> None:
        self.max_features = max_features
        self.only = only
        self.exclude = exclude
        self.force = force
        self.caps_markers = caps_markers

    @classmethod
    def upgrade_state(cls, version: int, parameters: dict[str, Any], state: dict[str, Any] | None) -> None:
        """Version 1 forced nothing, and before version 3 a list was never a table."""
        if state is None:
            return
        if version < 2:
            state["forced_"] = np.empty(0, np.intp)
        state["lists_"] = {key: list(parameters[key]) for key in _LISTS if parameters.get(key) is not None}

    def fit(self, X: Any, y: Any = None, features: Any = None) -> Self:
        if self.max_features is not None:
            gf.check_number("max_features", self.max_features, 1, whole=True)
        X = self.training_input(X)
        # Rounding lets equal variances tie, whatever order they were summed in.
        spread = variances(X).astype(np.float32)
        self.forced_ = np.empty(0, np.intp)
        self.lists_: dict[str, list[str]] = {}
        if self.only is not None or self.exclude or self.force:
            features = gf.feature_table(features, len(spread))
            given = zip(_LISTS, (self.only, self.exclude, self.force), strict=True)
            self.lists_ = {key: gene_names(features, genes) for key, genes in given if genes is not None}
            only, exclude, force = map(self.lists_.get, _LISTS)
            self.forced_ = best_probes(features, force, spread)
            clash = self.forced_[~allowed(features, None, exclude)[self.forced_]]
            if len(clash):
                name = features["feature_id"][int(clash[0])]
                raise gf.GenoframeError(f"'{name}' is both forced and excluded. Remove it from one of the two lists.")
            spread = np.where(allowed(features, only, exclude), spread, -1)
        self.support_ = np.zeros(len(spread), bool)
        for columns, limit in self._limits(X, features):
            ranked = columns[_largest(spread[columns], limit)]
            self.support_[ranked[spread[ranked] > 0]] = True
        self.support_[spread.argmax()] = self.support_[self.forced_] = True
        return self

    def _limits(self, X: Any, features: Any) -> Iterator[tuple[gf.Array, int | None]]:
        """The columns of each assay, and how many of them may be kept."""
        width, limit = X.shape[1], self.max_features
        assays = {}
        if features is not None:
            features = gf.feature_table(features, width)
            assays = gf.assay_columns(features)
        for columns in assays.values():
            are_markers = features["assay_type"][columns[0]].as_py() == "genotypes"
            yield columns, None if are_markers and not self.caps_markers else limit
        if not assays:
            is_free = (limit or width) >= width or (not self.caps_markers and gf.are_markers(X))
            yield np.arange(width), None if is_free else limit

    def describe(self, features: pa.Table) -> pa.Table:
        if len(self.forced_):
            features = features.append_column("forced", pa.array(np.isin(np.arange(len(features)), self.forced_)))
        return features.filter(self.support_)

    def remarks(self) -> dict[int, str]:
        return dict.fromkeys(self.forced_.tolist(), "forced in")

    def method(self) -> gf.Method:
        kept = int(self.support_.sum())
        ranked = f"the {kept:,} most variable" if kept == self.max_features else f"{kept:,} non-constant"
        text = f"The model was offered {ranked} features"
        only, exclude, force = map(self.lists_.get, _LISTS)
        text += f", from a list of {len(only):,} given beforehand" if only else ""
        text += f", without {gf.listing(exclude, 20)}" if exclude else ""
        forced = f" The signature had to include {gf.listing(force, 50)}." if force else ""
        return gf.Method(f"{text}.{forced}")


class VariableGenes(gf.Selector):
    """Keeps the most variable genes, but every SNP that varies.

    The variance of a SNP says only how common its alleles are, so a limit would drop genotypes or dosages almost at
    random.

    Parameters
    ----------
    max_features : int or None, default 1000
        How many genes are kept. None keeps all that vary.

    Attributes
    ----------
    support_ : ndarray of bool, shape (n_features,)
        Which features are kept.

    Examples
    --------
    >>> from genoframe.testing import simulate_expression
    >>> data = simulate_expression()
    >>> gf.create("variable-genes", max_features=5).fit(data.X).get_support(indices=True).tolist()
    [0, 1, 2, 3, 4]
    """

    label_free = True
    takes_genotypes = True
    takes_gaps = True

    def __init__(self, max_features: int | None = 1000) -> None:
        self.max_features = max_features

    def fit(self, X: Any, y: Any = None) -> Self:
        selector = VarianceFilter(self.max_features, caps_markers=False)
        self.support_ = selector.fit(self.training_input(X)).support_
        return self

    def method(self) -> gf.Method:
        kept = int(self.support_.sum())
        return gf.Method("" if self.support_.all() else f"The {kept:,} most variable features were kept.")
