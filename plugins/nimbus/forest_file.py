"""Nimbus's random_forest.yml: a list of trees.

A node is a leaf (a number or a class label), or maps a SNP's number, from 1, to three items: the nodes for genotypes 0,
1 and 2. Since Nimbus 2.3 the middle item is the word `zero` or `two`, and names the homozygote that 1 goes with.
Forests written here end in a comment, which Nimbus ignores, that describes the training genotypes.

A forest may have two billion characters, and trees of 2,000 levels.
"""

from __future__ import annotations

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml

import genoframe as gf

from .number_formats import number_text
from .reading import fault, read_text, yaml_events
from .samples import as_number

SIDES = {"zero": 0, "two": 2}
MOST_CHARACTERS = 2_000_000_000
MOST_LEVELS = 2000
ALL_DECIMALS = 400  # More than any float has, so that nothing is rounded.
COMMENT = "\n# genoframe training genotypes: "


@dataclass(frozen=True)
class StoredForest:
    """A forest as Nimbus stores it, with the nodes numbered through all its trees."""

    roots: gf.Array
    snps: gf.Array
    """For each node, its SNP from 0, or -1 in a leaf."""
    children: gf.Array
    """Shape (n_nodes, 3): the next node for each genotype."""
    values: gf.Array
    """For each leaf node, its number or its position in `classes`."""
    classes: list[str]
    training_means: gf.Array | None = None
    """Each SNP's mean genotype over the `n_training` individuals."""
    n_training: int = 0

    def leaves(self, X: gf.Array) -> gf.Array:
        """Shape (n_samples, n_trees): the value of the leaf that each sample reaches."""
        # All pairs of a sample and a tree step down together. `walking` holds those that are not yet in a leaf.
        nodes = np.tile(self.roots, len(X))
        walking = np.flatnonzero(self.snps[nodes] >= 0)
        while len(walking):
            at = nodes[walking]
            genotypes = X[walking // len(self.roots), self.snps[at]]
            nodes[walking] = self.children[at, genotypes]
            walking = walking[self.snps[nodes[walking]] >= 0]
        return np.asarray(self.values[nodes].reshape(len(X), -1))

    def lines(self) -> Iterator[str]:
        """The YAML of a forest with two-way splits."""
        snps, children, values = self.snps.tolist(), self.children.tolist(), self.values.tolist()
        labels = [yaml.safe_dump(label, default_style="'", allow_unicode=True).strip() for label in self.classes]
        yield "---"
        pending: list[tuple[int | str, str]] = [(root, "") for root in self.roots[::-1].tolist()]
        while pending:
            node, indent = pending.pop()
            if isinstance(node, str):
                yield f"{indent}- {node}"
            elif snps[node] < 0:
                leaf = labels[int(values[node])] if labels else number_text(values[node], ALL_DECIMALS)
                yield f"{indent}- {leaf}"
            else:
                yield f"{indent}- {snps[node] + 1}:"
                zero, one, two = children[node]
                middle = "zero" if one == zero else "two"
                # The stack gives them back in the order of the genotypes.
                pending += [(item, indent + "  ") for item in (two, middle, zero)]
        if self.training_means is not None:
            yield COMMENT[1:] + json.dumps({"individuals": self.n_training, "means": self.training_means.tolist()})


def from_trees(trees: Mapping[str, gf.Array], leaf_values: gf.Array, classes: list[str], X: gf.Array) -> StoredForest:
    """Convert the `trees_` of a forest grown on `X`. `leaf_values` has a number or class for each of its leaves."""
    is_leaf = trees["features"] < 0
    values = np.zeros(len(is_leaf))
    values[is_leaf] = leaf_values[trees["children"][is_leaf]]
    # A split's right child follows its left one, and takes the genotypes above the threshold.
    children = trees["children"][:, None] + (np.arange(3) > trees["thresholds"][:, None])
    return StoredForest(trees["roots"], trees["features"], children, values, classes, X.mean(axis=0).round(2), len(X))


def read_forest(path: Path, classes: list[str]) -> StoredForest:
    """Read a forest of either generation, and check its leaves against the configured classes."""
    text = read_text(path, MOST_CHARACTERS)
    roots, snps, items, leaves = _parse(text, path, classes)
    children = np.zeros((len(snps), 3), np.int64)
    children[snps >= 0] = np.reshape(items, (-1, 3))
    middles = {node: leaves.get(three[1]) for node, three in zip(np.flatnonzero(snps >= 0), items, strict=True)}
    # In a three-way forest, `zero` and `two` may be classes.
    is_two_way = all(word in SIDES for word in middles.values())
    for node, word in middles.items():
        if word in SIDES and (is_two_way or word not in classes):
            del leaves[children[node, 1]]
            children[node, 1] = children[node, SIDES[word]]
    values = np.full(len(snps), np.nan)
    values[list(leaves)] = _leaf_values(list(leaves.values()), classes, path)
    return StoredForest(np.array(roots), snps, children, values, classes, *_training_genotypes(text, path))


def _parse(text: str, path: Path, classes: list[str]) -> tuple[list[int], gf.Array, list[list[int]], dict[int, Any]]:
    """The roots, each node's SNP, the three items of each split, and each leaf's label or number."""
    roots: list[int] = []
    snps: list[int] = []
    items: list[list[int]] = []
    leaves: dict[int, Any] = {}
    events = yaml_events(text, path, most_depth=2 * MOST_LEVELS + 1)
    if not isinstance(next(events, None), yaml.SequenceStartEvent):
        raise gf.GenoframeError(f"{path} is not a list of trees. Name a random_forest.yml as input.forest.")
    open_lists = [roots]
    for event in events:
        if isinstance(event, yaml.SequenceEndEvent):
            closed = open_lists.pop()
            if open_lists and not (len(closed) == 3 and isinstance(next(events), yaml.MappingEndEvent)):
                raise fault(path, event, "The node that ends here is not one SNP with three items. Use a whole copy")
            continue
        open_lists[-1].append(len(snps))
        if isinstance(event, yaml.ScalarEvent):
            # Nimbus quotes the labels that look like numbers.
            number = math.nan if event.style else as_number(event.value)
            leaves[len(snps)] = event.value if math.isnan(number) or event.value in classes else number
            snps.append(-1)
            continue
        key = getattr(next(events), "value", "") if isinstance(event, yaml.MappingStartEvent) else ""
        if not (key.isdecimal() and len(key) < 10 and int(key) and isinstance(next(events), yaml.SequenceStartEvent)):
            raise fault(path, event, "This is neither a leaf nor a SNP's number with a list. Use a whole copy")
        snps.append(int(key) - 1)
        items.append([])
        open_lists.append(items[-1])
    if not roots:
        raise gf.GenoframeError(f"{path} holds no tree. Grow the forest again.")
    return roots, np.array(snps), items, leaves


def _leaf_values(leaves: list[Any], classes: list[str], path: Path) -> list[float]:
    """The leaves' numbers, or their positions in `classes`. Leaves of the wrong kind are an error."""
    labels = sorted({leaf for leaf in leaves if isinstance(leaf, str)})
    if not classes and labels:
        raise gf.GenoframeError(f"The leaves of {path} are classes ({gf.listing(labels)}). List them as input.classes.")
    if not classes:
        return leaves
    if any(isinstance(leaf, float) for leaf in leaves):
        raise gf.GenoframeError(f"The leaves of {path} are numbers, not classes. Remove input.classes.")
    if unknown := [label for label in labels if label not in classes]:
        raise gf.GenoframeError(
            f"{path} votes for {gf.listing(unknown)}, which input.classes lacks. List the classes used in training."
        )
    return [classes.index(leaf) for leaf in leaves]


def _training_genotypes(text: str, path: Path) -> tuple[gf.Array | None, int]:
    """The SNPs' mean genotypes and the number of individuals in the forest's last comment, or None and 0."""
    start = text.rfind(COMMENT)
    if start < 0:
        return None, 0
    try:
        record = json.loads(text[start + len(COMMENT) :].partition("\n")[0])
        return np.array([float(mean) for mean in record["means"]]), max(1, int(record["individuals"]))
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
        raise gf.GenoframeError(f"The comment at the end of {path} is damaged. Remove that line.") from error
