"""A finished metagene tree: its members, its exports and its pictures."""

from __future__ import annotations

import heapq
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

import genoframe as gf

from . import _walk

if TYPE_CHECKING:
    from matplotlib.axes import Axes

DRAWN_LEAVES = 24


class Tree:
    """Merge t joins the nodes `children[t]`, with `weights[t]`, into node `n_genes + t`."""

    def __init__(self, children: gf.Array, weights: gf.Array) -> None:
        self.children, self.weights = children, weights
        self.n_genes = len(children) + 1
        self.heights, self.sizes, self.starts = _walk.lay_out(children)
        self.order = np.empty(self.n_genes, np.int32)
        self.order[self.starts[: self.n_genes]] = np.arange(self.n_genes)

    def loadings(self, node: int) -> gf.Array:
        """A node's weight on every node."""
        row = np.zeros((1, len(self.sizes)))
        row[0, node] = 1
        _walk.push_down(row, self.children, self.weights)
        return row.ravel()

    def members(self, node: int) -> tuple[gf.Array, gf.Array]:
        """The genes under a node, and their weights in it."""
        genes = np.sort(self.order[self.starts[node] : self.starts[node] + self.sizes[node]])
        return genes, self.loadings(node)[genes]

    def newick(self, names: Sequence[str]) -> str:
        """The tree as text, with `names` for all nodes, and differences of height as branch lengths."""
        heights, children = self.heights.tolist(), self.children.tolist()
        parts: list[str] = []
        # A stack of texts and of nodes with what follows them, since a tree can be too deep for recursion.
        pending: list[str | tuple[int, str]] = [(len(heights) - 1, ";\n")]
        while pending:
            item = pending.pop()
            if isinstance(item, str):
                parts.append(item)
                continue
            node, ending = item
            label = _quoted(names[node]) + ending
            if node < self.n_genes:
                parts.append(label)
                continue
            left, right = ((child, f":{heights[node] - heights[child]}") for child in children[node - self.n_genes])
            pending += [")" + label, right, ",", left, "("]
        return "".join(parts)

    def linkage(self) -> gf.Array:
        """SciPy's form. Similarity may rise from one merge to the next, so the merge's number stands for distance."""
        return np.column_stack([self.children, np.arange(1.0, self.n_genes), self.sizes[self.n_genes :]])

    def draw(self, axes: Axes, root: int, names: Sequence[str]) -> None:
        """The top of a node's subtree. The heaviest branches are opened first, and the rest shown as metagenes."""
        loadings = self.loadings(root)
        opened: list[int] = []
        closed = [(-1.0, root)]
        while closed and len(opened) < DRAWN_LEAVES - 1:
            _, node = heapq.heappop(closed)
            opened.append(node)
            for child in self.children[node - self.n_genes]:
                if child >= self.n_genes:
                    heapq.heappush(closed, (-abs(loadings[child]), int(child)))
        merges = self.children[np.array(opened) - self.n_genes]
        leaves = sorted(set(merges.ravel().tolist()) - set(opened), key=lambda leaf: self.starts[leaf])
        places = {leaf: (0.0, float(row)) for row, leaf in enumerate(leaves)}
        for node in sorted(opened):
            (x0, y0), (x1, y1) = (places[child] for child in self.children[node - self.n_genes])
            x = max(x0, x1) + 1
            places[node] = (x, (y0 + y1) / 2)
            axes.plot([x0, x, x, x1], [y0, y0, y1, y1], color="C0", linewidth=1)
        labels = []
        for leaf in leaves:
            size = f" ({self.sizes[leaf]:,} genes)" if leaf >= self.n_genes else ""
            labels.append(f"{loadings[leaf]:+.2f}  {names[leaf]}{size}")
        axes.set_yticks(range(len(leaves)), labels, parse_math=False)
        axes.set(xticks=[], xlim=(places[root][0] * 1.05, 0), ylim=(len(leaves) - 0.5, -0.5), frame_on=False)
        axes.yaxis.tick_right()
        axes.tick_params(length=0)
        axes.grid(False)


def _quoted(name: str) -> str:
    """A name as Newick needs it: in quotes, unless it holds only letters, digits, dots and hyphens."""
    # Outside quotes, Newick reads an underscore as a space.
    return name if re.fullmatch(r"[A-Za-z0-9.-]+", name) else "'" + name.replace("'", "''") + "'"
