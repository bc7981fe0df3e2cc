"""The estimator that adds metagenes to the genes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np
import pyarrow as pa
from sklearn.utils.validation import check_is_fitted

import genoframe as gf

from . import _walk
from .gene_sets import UsesGeneSets
from .knowledge import COMBINATIONS, MEASURES, Guide
from .merges import grow
from .tree import DRAWN_LEAVES, Tree

SIMILARITIES = ("correlation", "euclidean")
DRAWN_METAGENES = 6
LISTED_METAGENES = 500
LISTED_MEMBERS = 100_000
TREE_COLUMNS = ("height", "n_members", "members")


class Treelets(UsesGeneSets):
    """Adds metagenes to the genes: the nodes of a binary tree that is grown by merging similar features.

    The two most similar features are replaced by their first principal component, until one is left. `transform`
    returns the p input columns followed by the p - 1 metagenes. The outcome is never used. `members`, `to_newick` and
    `to_linkage` describe the fitted tree.

    Parameters
    ----------
    similarity : {"correlation", "euclidean"}, default "correlation"
        Whether features are merged by the highest Pearson correlation or the smallest Euclidean distance.
    gene_sets : path, mapping or pyarrow.Table, optional
        A GMT file, a mapping from each set's name to its gene symbols, or a table with the columns `name` and
        `members`. Genes that share sets then merge sooner. It needs the similarity `"correlation"`.
    measure : {"goodall", "smirnov", "noisy-or", "anderberg"}, default "goodall"
        How shared membership of the gene sets is scored.
    combine : {"pdf", "average"}, default "pdf"
        How the measure and the correlation are mapped onto [0, 1] before they are averaged: by their distribution
        functions over pairs of genes, or by their ranges.
    n_jobs : int, optional
        The number of threads: None is one, and -1 is all cores. Results do not depend on it.

    Attributes
    ----------
    children_ : ndarray of shape (p - 1, 2)
        Merge t joins the nodes `children_[t]` into node p + t, named `metagene_<p + t>`. Nodes below p are the genes.
    weights_ : ndarray of shape (p - 1, 2)
        The weights of the two children in each merge.
    similarities_ : ndarray of shape (p - 1,)
        The similarity of the two children in each merge.
    n_sets_, n_covered_ : int
        How many gene sets guided the tree, and how many features are in at least one of them.

    Examples
    --------
    >>> X = [[1.0, 9.0, 1.1], [2.0, 4.0, 2.1], [3.0, 7.0, 2.9], [4.0, 5.0, 4.2]]
    >>> tree = gf.create("treelets").fit(X)
    >>> tree.transform(X).shape
    (4, 5)
    >>> sorted(tree.children_[0].tolist())  # the most correlated pair
    [0, 2]
    """

    label_free = True

    def __init__(
        self,
        similarity: str = "correlation",
        gene_sets: Any = None,
        measure: str = "goodall",
        combine: str = "pdf",
        n_jobs: int | None = None,
    ) -> None:
        self.similarity = similarity
        self._keep_gene_sets(gene_sets)
        self.measure = measure
        self.combine = combine
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, features: pa.Table | None = None, progress: gf.Progress | None = None) -> Self:
        for name, known in (("similarity", SIMILARITIES), ("measure", MEASURES), ("combine", COMBINATIONS)):
            gf.check_choice(name, getattr(self, name), known)
        euclidean = self.similarity == "euclidean"
        if euclidean and self.gene_sets is not None:
            raise gf.GenoframeError(
                "treelets: gene sets cannot be combined with the similarity 'euclidean'. Use 'correlation'."
            )
        X = self.training_input(X)
        guide = None
        if self.gene_sets is not None:
            guide = Guide(self.gene_sets, self._features(features), self.measure, self.combine)
        self.n_covered_, self.n_sets_ = (guide.n_covered, guide.n_sets) if guide else (0, 0)
        self.children_, self.weights_, self.similarities_ = grow(X, euclidean, guide, self.n_jobs, progress)
        return self

    def transform(self, X: Any) -> gf.Array:
        X = self.new_input(X)
        out = np.empty((len(X), 2 * X.shape[1] - 1), X.dtype)
        gf.thread_map(
            lambda rows: _walk.expand(X[rows], self.children_, self.weights_, out[rows]),
            gf.blocks(len(X), out.shape[1], 1 << 24),
            self.n_jobs,
        )
        return out

    def trace(self, weights: gf.Array) -> gf.Array:
        """Weights on genes and metagenes, shape (k, 2p - 1), as weights on the genes."""
        rows = np.array(weights, float, order="C", ndmin=2)
        if rows.shape[1] != 2 * self.n_features_in_ - 1:
            raise gf.GenoframeError(
                f"Give a weight for each of the tree's {2 * self.n_features_in_ - 1:,} nodes, not {rows.shape[1]:,}."
            )
        _walk.push_down(rows, self.children_, self.weights_)
        return rows[:, : self.n_features_in_]

    def describe(self, features: pa.Table) -> pa.Table:
        """The genes' rows and then the metagenes', with `height`, `n_members` and `members` (positions of genes)."""
        tree = self._tree()
        genes = features.drop_columns([name for name in TREE_COLUMNS if name in features.column_names])
        ids = pa.array(self._metagene_ids(), genes["feature_id"].type)
        table = pa.concat_tables([genes, pa.table({"feature_id": ids})], promote_options="default")
        members = pa.ListViewArray.from_arrays(tree.starts, tree.sizes, tree.order)
        for name, column in zip(TREE_COLUMNS, (pa.array(tree.heights), pa.array(tree.sizes), members), strict=True):
            table = table.append_column(name, column)
        return table

    def get_feature_names_out(self, input_features: Any = None) -> gf.Array:
        given = None if input_features is None else pa.table({"feature_id": list(input_features)})
        return np.array(self._names(given), object)

    def members(self, metagene: int | str, features: pa.Table | None = None) -> pa.Table:
        """The genes of a metagene, with their weights in it.

        Parameters
        ----------
        metagene : int or str
            A node's number, or its id, such as `"metagene_7"`.
        features : pyarrow.Table, optional
            The table of the input features, which gives their ids and symbols.

        Returns
        -------
        pyarrow.Table
            `feature_id`, `symbol` if there is one, and `weight`, from the largest absolute weight down.

        Raises
        ------
        GenoframeError
            If the tree has no such node.
        """
        tree = self._tree()
        number = str(metagene).removeprefix("metagene_")
        if not number.isdecimal() or int(number) >= len(tree.sizes):
            raise gf.GenoframeError(f"The tree has no node '{metagene}'. Its nodes are 0 to {len(tree.sizes) - 1}.")
        return _member_table(tree, int(number), self._features(features))

    def to_newick(self, features: pa.Table | None = None) -> str:
        """The tree in the Newick format.

        Parameters
        ----------
        features : pyarrow.Table, optional
            The table of the input features, which gives their ids.

        Returns
        -------
        str
            The tree. A branch's length is the difference in height between its ends, counted in merges.
        """
        return self._tree().newick(self._names(features))

    def to_linkage(self) -> gf.Array:
        """The tree as a linkage matrix for `scipy.cluster.hierarchy`.

        Returns
        -------
        ndarray of shape (p - 1, 4)
            A row for each merge. Its distance is the merge's number, from 1.
        """
        return self._tree().linkage()

    def outputs(self, features: pa.Table | None = None, used: gf.Array | None = None) -> Iterator[gf.Output]:
        tree = self._tree()
        features = self._features(features)
        if self.gene_sets is not None:
            yield gf.Note(
                f"The tree was guided by {gf.counted(self.n_sets_, 'gene set')}, covering {self.n_covered_:,} of its "
                f"{tree.n_genes:,} features ({self.n_covered_ / tree.n_genes:.0%}).",
                warning=self.n_covered_ < 0.05 * tree.n_genes,
            )
        if used is not None and used[tree.n_genes :].any():
            yield from self._metagene_outputs(tree, np.flatnonzero(used[tree.n_genes :]) + tree.n_genes, features)
        yield gf.File("metagene_tree.nwk", "The metagene tree (Newick)", tree.newick(self._names(features)))

    def _metagene_outputs(self, tree: Tree, nodes: gf.Array, features: pa.Table) -> Iterator[gf.Output]:
        """A table of the genes in the metagenes `nodes`, and figures of the largest metagenes that it lists."""
        # A dense predictor uses every metagene, and all their members could be p squared rows.
        nodes = nodes[np.argsort(tree.sizes[nodes], kind="stable")]
        n_that_fit = int(np.searchsorted(tree.sizes[nodes].cumsum(), LISTED_MEMBERS, side="right"))
        n_listed = max(1, min(LISTED_METAGENES, n_that_fit))
        tables = []
        for node in nodes[:n_listed]:
            table = _member_table(tree, node, features)
            tables.append(table.add_column(0, "metagene", pa.repeat(f"metagene_{node}", len(table))))
        caption = "A metagene is the sum of its genes' values times these weights."
        if n_listed < len(nodes):
            caption += f" These are the {n_listed:,} smallest of the {len(nodes):,} metagenes in use."
        yield gf.Table("metagenes", "Genes of the metagenes in use", pa.concat_tables(tables), caption)
        names = self._names(features)
        if "symbol" in features.column_names:
            for gene, symbol in enumerate(features["symbol"].to_pylist()):
                if symbol:
                    names[gene] = f"{symbol[:30]} ({names[gene]})"
        for node in nodes[:n_listed][::-1][:DRAWN_METAGENES]:
            yield _subtree_figure(tree, int(node), names)

    def _tree(self) -> Tree:
        check_is_fitted(self)
        return Tree(self.children_, self.weights_)

    def _features(self, features: pa.Table | None) -> pa.Table:
        """The table of the input features: the one given, or else one of their names in `fit` or of default ids."""
        if features is None and hasattr(self, "feature_names_in_"):
            return pa.table({"feature_id": list(self.feature_names_in_)})
        return gf.feature_table(features, self.n_features_in_)

    def _metagene_ids(self) -> list[str]:
        return [f"metagene_{node}" for node in range(self.n_features_in_, 2 * self.n_features_in_ - 1)]

    def _names(self, features: pa.Table | None) -> list[str]:
        """The ids of all nodes: the genes, and then the metagenes."""
        return [*self._features(features)["feature_id"].to_pylist(), *self._metagene_ids()]

    def set_state(self, state: Mapping[str, Any]) -> None:
        super().set_state(state)
        if not state:
            return
        n_genes = self.n_features_in_
        children = np.asarray(self.children_)
        # Every node but the root must be merged once, and only after it was formed.
        if not (
            children.shape == np.shape(self.weights_) == (n_genes - 1, 2)
            and np.array_equal(np.sort(children, axis=None), np.arange(2 * n_genes - 2))
            and (children < np.arange(n_genes, 2 * n_genes - 1)[:, None]).all()
        ):
            raise gf.GenoframeError("The model's metagene tree is damaged. Copy the file again, or train it again.")
        self.children_ = np.ascontiguousarray(children, np.int32)
        self.weights_ = np.ascontiguousarray(self.weights_, float)


def _member_table(tree: Tree, node: int, features: pa.Table) -> pa.Table:
    """The genes of a node with their weights in it, from the largest absolute weight down."""
    genes, weights = tree.members(node)
    order = np.argsort(-np.abs(weights), kind="stable")
    shown = features.select([name for name in ("feature_id", "symbol") if name in features.column_names])
    return shown.take(genes[order]).append_column("weight", pa.array(weights[order]))


def _subtree_figure(tree: Tree, node: int, names: list[str]) -> gf.Figure:
    return gf.Figure(
        names[node],
        f"Metagene {node}: {tree.sizes[node]:,} genes",
        lambda figure: tree.draw(figure.add_subplot(), node, names),
        "The merges that formed this metagene, with the weight of each branch in it.",
        (7.0, 0.6 + 0.22 * min(int(tree.sizes[node]), DRAWN_LEAVES)),
    )
