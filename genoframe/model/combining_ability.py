"""General and specific combining abilities (Griffing 1956), from a model's predictions for all crosses of the lines.

If all crosses join two sets of lines, those are the sides, whichever parent is written first. Otherwise a line is on
the side where it is written more often; if no more than three quarters of the crosses then join the sides, it is a
diallel. Selfs and crosses within a side have no part in a line's ability. A line that is in no cross joins the side
that its genotypes are nearer to. Of over 20,000 possible crosses, only those of the best lines are ranked.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import lsmr

from ..base.arrays import Array, blocks, centred, column_means
from ..base.threads import one_blas_thread
from ..data.dataset import Dataset
from ..study.hybrids import hybrids_of, listed_crosses
from .answers import answer_data
from .model import Model

MOST_CROSSES = 20_000
"""Beyond this, abilities rest on a sample of each line's crosses, and only those of the best lines are ranked."""
LEAST_BETWEEN = 0.75
"""A design has two sides if over this share of its crosses join them. In a diallel, about half would."""
FEWEST_CYCLES = 6
"""Crosses at random make a cycle even half the time, so this many that are all even show two sides."""


class CombiningAbility(NamedTuple):
    lines: pa.Table
    """Each line's side, its number of tested crosses and its `gca`, the highest first."""
    crosses: pa.Table
    """Each cross's prediction, `gca` of each parent and `sca`, the highest prediction first."""
    n_possible: int


def combining_ability(
    model: Model, lines: Dataset, parents: Sequence[str], tested: pa.Table
) -> CombiningAbility | None:
    """`tested` has the parents of the training hybrids. None if the outcome has no one number to rank by."""
    if (key := model.outcome.ranked_by) is None:
        return None
    lines = lines.take(np.argsort(lines.sample_ids))
    ids, listed = np.array(lines.sample_ids), listed_crosses(lines, parents)
    listed = np.unique(listed[(listed >= 0).all(axis=1)], axis=0)
    trained = np.searchsorted(ids, np.array([tested[name].to_pylist() for name in parents]).T)
    females, males = _sides(lines, listed)
    n_possible = len(females) * len(males)
    possible = _all_pairs(females, males) if n_possible <= MOST_CROSSES else _some_pairs(females, males)
    pairs = _distinct(possible, listed)
    table = _predicted(model, lines, pairs, parents)
    # A self, or a cross within one side, has less heterosis, and would count against the few lines that have one.
    is_usual = np.isin(_cross_codes(pairs), _cross_codes(possible)) & (pairs[:, 0] != pairs[:, 1])
    level, general = _general_abilities(pairs[is_usual], table[key].to_numpy()[is_usual], len(ids))
    if n_possible > MOST_CROSSES:
        best = _best_lines(females, males, general)
        wanted = _distinct(_all_pairs(*best), listed)
        is_kept = np.isin(_cross_codes(pairs), _cross_codes(wanted))
        new = wanted[~np.isin(_cross_codes(wanted), _cross_codes(pairs))]
        tables = [table.filter(is_kept)]
        if len(new):
            tables.append(_predicted(model, lines, new, parents))
        pairs = np.r_[pairs[is_kept], new]
        table = pa.concat_tables(tables, promote_options="default")
    is_tested = np.isin(_cross_codes(pairs), _cross_codes(trained))
    columns = {"sample_id": table["sample_id"], parents[0]: ids[pairs[:, 0]], parents[1]: ids[pairs[:, 1]]}
    columns |= {"tested": is_tested, "tested_parents": np.isin(pairs, trained).sum(axis=1), key: table[key]}
    columns |= {f"gca_{name}": general[side] for name, side in zip(parents, pairs.T, strict=True)}
    specific = table[key].to_numpy() - level - general[pairs].sum(axis=1)
    # An additive model leaves nothing but rounding.
    specific[np.abs(specific) < 1e-6 * np.nanmax(np.abs(general), initial=0)] = 0
    columns["sca"] = pa.array(specific, from_pandas=True)
    columns |= {name: table[name] for name in table.column_names if name not in columns}
    roles = np.isin(np.arange(len(ids)), females) + 2 * np.isin(np.arange(len(ids)), males)
    of_lines = {
        "line": ids,
        "side": np.array(["", *parents, "both"])[roles],
        "tested_crosses": np.bincount(_links(trained).ravel(), minlength=len(ids)),
        "gca": pa.array(general, from_pandas=True),
    }
    return CombiningAbility(
        pa.table(of_lines).sort_by([("gca", "descending"), ("line", "ascending")]),
        pa.table(columns).sort_by([(key, "descending"), ("sample_id", "ascending")]),
        n_possible,
    )


def _best_lines(females: Array, males: Array, general: Array) -> list[Array]:
    """Each side's lines of highest general combining ability, as many as make up to `MOST_CROSSES` crosses."""
    smaller_side = min(len(females), len(males))
    fewer = min(smaller_side, int(MOST_CROSSES**0.5))
    best = []
    for side in (females, males):
        count = fewer if len(side) == smaller_side else MOST_CROSSES // fewer
        best.append(side[np.argsort(-general[side], kind="stable")[:count]])
    return best


def _sides(lines: Dataset, listed: Array) -> tuple[Array, Array]:
    """The lines that can be the first parent, and the second.

    In a diallel, all can be both. Otherwise a line that is in no cross joins the side that its genotypes are nearer to.
    """
    everyone, crosses = np.arange(lines.shape[0]), listed[listed[:, 0] != listed[:, 1]]
    if (is_first := _first_side(crosses, len(everyone))) is None:
        return everyone, everyone
    crossed = np.unique(crosses)
    sides = crossed[is_first[crossed]], crossed[~is_first[crossed]]
    others = np.setdiff1d(everyone, crossed)
    if not len(others):
        return sides
    distances = np.zeros((2, len(everyone)))
    for columns in blocks(lines.shape[1], len(everyone)):
        X = lines.matrix.take(columns=columns).to_array()
        X = centred(X, column_means(X))
        distances += [((X - X[side].mean(axis=0)) ** 2).sum(axis=1) for side in sides]
    nearer = distances.round(6).argmin(axis=0)[others]
    return np.union1d(sides[0], others[nearer == 0]), np.union1d(sides[1], others[nearer == 1])


def _first_side(crosses: Array, count: int) -> Array | None:
    """A mask of the lines on the side of the first column. None for a diallel, which has no sides."""
    links = _links(crosses)
    if not len(links):
        return None
    leaning = np.bincount(crosses[:, 0], minlength=count) - np.bincount(crosses[:, 1], minlength=count)
    # Either line may have been the seed parent. With two copies of every line, and each cross joining unlike copies,
    # a line's copies stay apart only if the crosses are all between two sides.
    ends = np.concatenate([np.add(links, [0, count]), np.add(links, [count, 0])])
    graph = sparse.csr_array((np.ones(len(ends)), tuple(ends.T)), (2 * count, 2 * count))
    own, opposite = connected_components(graph, directed=False)[1].reshape(2, count)
    n_cycles = len(links) - count + len(np.unique(np.minimum(own, opposite)))
    if (own != opposite).all() and n_cycles >= FEWEST_CYCLES:
        totals = np.bincount(own, leaning, 2 * count)
        return np.asarray(np.where(totals[own] == 0, own < opposite, totals[own] > 0))
    is_first = leaning > 0
    return is_first if np.mean(is_first[links[:, 0]] != is_first[links[:, 1]]) > LEAST_BETWEEN else None


def _links(pairs: Array) -> Array:
    """The pairs of different lines, each once whichever way it was crossed."""
    return np.unique(np.sort(pairs[pairs[:, 0] != pairs[:, 1]], axis=1), axis=0)


def _all_pairs(females: Array, males: Array) -> Array:
    return np.column_stack([females.repeat(len(males)), np.tile(males, len(females))])


def _some_pairs(females: Array, males: Array) -> Array:
    """Each line of the larger side with equally many of the other, which are dealt out in turn."""
    if len(females) < len(males):
        return _some_pairs(males, females)[:, ::-1]
    count, rng = int(np.clip(MOST_CROSSES // len(females), 2, len(males))), np.random.default_rng(0)
    return np.concatenate(
        [np.c_[females, rng.permutation(np.resize(rng.permutation(males), len(females)))] for _ in range(count)]
    )


def _cross_codes(pairs: Array) -> Array:
    """One number for a cross and its reciprocal, whose genotypes are the same."""
    return np.asarray(pairs.min(axis=1).astype(np.int64) << 32 | pairs.max(axis=1))


def _distinct(pairs: Array, listed: Array) -> Array:
    """The `listed` crosses as the user wrote them, and the others once each, without selfs."""
    both = np.concatenate([listed, pairs[pairs[:, 0] != pairs[:, 1]]])
    return np.asarray(both[np.unique(_cross_codes(both), return_index=True)[1]])


def _predicted(model: Model, lines: Dataset, pairs: Array, parents: Sequence[str]) -> pa.Table:
    """The model's predictions for the hybrids of these pairs, with any covariates at their averages."""
    tables = []
    for rows in blocks(len(pairs), lines.shape[1], 1 << 25):
        hybrids = hybrids_of(lines, pairs[rows], parents)
        tables.append(answer_data(model.fit, hybrids, model.match(hybrids), is_neutral=True).table)
    return pa.concat_tables(tables, promote_options="default")


def _general_abilities(pairs: Array, values: Array, count: int) -> tuple[float, Array]:
    """The mean, and the effects of the lines by least squares. Those of two separate sides sum to the same."""
    known = ~np.isnan(values)
    pairs, values = pairs[known], values[known]
    design = sparse.csr_array(
        (np.ones(pairs.size), (np.arange(len(pairs)).repeat(2), pairs.ravel())), (len(pairs), count)
    )
    level = float(values.mean())
    with one_blas_thread():
        effects = lsmr(design, values - level, atol=1e-12, btol=1e-12, maxiter=1000)[0]
    return level, np.where(np.isin(np.arange(count), pairs), effects, np.nan)
