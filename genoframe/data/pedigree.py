"""Who descends from whom, and the relationships that follow from that."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np
from scipy import sparse

from ..base.arrays import Array, blocks
from ..base.errors import GenoframeError
from ..io.ids import positions


@dataclass(frozen=True)
class Pedigree:
    """A pedigree, and products with A, its numerator relationship matrix, which is never formed in full.

    Make one with `Pedigree.of`.

    Parameters
    ----------
    ids : list of str
        The individuals, with parents before their offspring.
    parents : ndarray of int, shape (n_individuals, 2)
        The positions in `ids` of each sire and dam, or -1 if unknown.
    generations : list of slice
        The positions of each generation, from the founders on.

    Examples
    --------
    >>> pedigree = gf.Pedigree.of({"calf": ("bull", "cow"), "heifer": ("bull", None)})
    >>> pedigree.relationships(pedigree.positions(["calf", "heifer"])).tolist()
    [[1.0, 0.25], [0.25, 1.0]]
    """

    ids: list[str]
    parents: Array
    generations: list[slice]

    @classmethod
    def of(cls, parents: Mapping[str, tuple[str | None, str | None]], others: Iterable[str] = ()) -> Pedigree:
        """Make a pedigree from each individual's parents.

        Parameters
        ----------
        parents : mapping of str to tuple
            Each individual's sire and dam, with None for an unknown one. A parent with no entry is a founder.
        others : iterable of str, optional
            Further individuals to include. Those with no entry in `parents` are founders.

        Returns
        -------
        Pedigree
            The individuals by generation, and by id within a generation.

        Raises
        ------
        GenoframeError
            If an individual is its own ancestor.
        """
        graph: dict[str, list[str]] = {name: [] for name in others}
        graph |= {name: list(filter(None, pair)) for name, pair in parents.items()}
        sorter = TopologicalSorter(graph)
        try:
            sorter.prepare()
        except CycleError as error:
            loop = error.args[1]
            raise GenoframeError(
                f"The pedigree has a loop, in which {loop[0]} is its own ancestor: {' > '.join(loop[:30])}, "
                "each a parent of the next. Correct one of those links."
            ) from None
        ids: list[str] = []
        generations = []
        while ready := sorted(sorter.get_ready()):
            generations.append(slice(len(ids), len(ids) + len(ready)))
            ids += ready
            sorter.done(*ready)
        pairs = [parent for name in ids for parent in parents.get(name, (None, None))]
        return cls(ids, positions(pairs, ids).reshape(-1, 2), generations)

    def positions(self, ids: Iterable[str]) -> Array:
        """Find individuals in the pedigree.

        Parameters
        ----------
        ids : iterable of str
            The individuals to look for.

        Returns
        -------
        ndarray of int
            The position of each in `self.ids`, or -1 if it is not there.
        """
        return positions(list(ids), self.ids)

    @cached_property
    def _descent(self) -> list[tuple[slice, Any, Array]]:
        """For each generation after the founders: its rows, a matrix with 1/2 for each parent, and those parents."""
        steps = []
        for rows in self.generations[1:]:
            children, sides = np.nonzero(self.parents[rows] >= 0)
            parents, places = np.unique(self.parents[rows][children, sides], return_inverse=True)
            steps.append((rows, sparse.csr_array((np.full(len(children), 0.5), (children, places))), parents))
        return steps

    def _times(self, values: Array, variances: Array, n_steps: int | None = None) -> Array:
        """Overwrite `values` with A times them, by Colleau's (2002) method, in the founders and `n_steps` generations.

        A is T D T', where D has the Mendelian sampling `variances` and T passes halves down the generations.
        """
        for rows, halves, parents in self._descent[:n_steps][::-1]:
            values[parents] += halves.T @ values[rows]
        values *= variances[:, None]
        for rows, halves, parents in self._descent[:n_steps]:
            values[rows] += halves @ values[parents]
        return values

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        """The diagonal of A, and each individual's Mendelian sampling variance."""
        # An unknown parent is at -1, where it finds the extra 0.
        diagonal = np.append(np.ones(len(self.ids)), 0)
        variances = np.ones(len(self.ids))
        for done, rows in enumerate(self.generations[1:]):
            pairs = self.parents[rows]
            variances[rows] = 1 - diagonal[pairs].sum(axis=1) / 4
            # A child's inbreeding is half the relationship of its parents, which is in the sire's column of A.
            children = np.flatnonzero((pairs >= 0).all(axis=1))
            sires, places = np.unique(pairs[children, 0], return_inverse=True)
            for block in blocks(len(sires), rows.start):
                units = np.zeros((rows.start, len(sires[block])))
                units[sires[block], np.arange(units.shape[1])] = 1
                related = self._times(units, variances[: rows.start], done)
                in_block = (places >= block.start) & (places < block.stop)
                dams = pairs[children[in_block], 1]
                diagonal[rows.start + children[in_block]] += related[dams, places[in_block] - block.start] / 2
        return diagonal[:-1], variances

    @property
    def diagonal(self) -> Array:
        """The diagonal of A: one plus each individual's coefficient of inbreeding."""
        return self._moments[0]

    def times(self, columns: Array, values: Array) -> Array:
        """Multiply some columns of A by a matrix, in time proportional to the size of the pedigree.

        Parameters
        ----------
        columns : ndarray of int, shape (m,)
            The positions of distinct individuals.
        values : ndarray of shape (m, k)
            A row for each of them.

        Returns
        -------
        ndarray of shape (n_individuals, k)
            `A[:, columns] @ values`.
        """
        padded = np.zeros((len(self.ids), values.shape[1]))
        padded[columns] = values
        return self._times(padded, self._moments[1])

    def relationships(self, members: Array) -> Array:
        """Work out the additive relationships among some individuals.

        Parameters
        ----------
        members : ndarray of int, shape (m,)
            The positions of distinct individuals.

        Returns
        -------
        ndarray of shape (m, m)
            Their rows and columns of A.
        """
        parts = (members[block] for block in blocks(len(members), len(self.ids)))
        return np.hstack([self.times(part, np.eye(len(part)))[members] for part in parts])
