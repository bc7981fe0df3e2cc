"""Hashes by which a model knows a sample that it has learned from, without holding its id or its values.

A band is a set of features, each of which gives a sample a symbol. A band's symbols hold `BAND_BITS` of information or
more, and its hash only 32, so thousands of plausible samples share each hash. Where rounding or an absent feature
leaves a few symbols in doubt, every reading of them is tried.

Expression is still known after logarithms, scaling, rounding or the loss of some features, and genotypes after
recoding. A model of under six features, or about 35 SNPs, has no band.
"""

import hashlib
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from ..base.arrays import Array, as_floats, is_missing
from ..base.columns import folded
from ..matrix.dense import DenseMatrix
from ..matrix.protocol import Matrix
from ..study.study import Study
from .resemblance import Resemblance

BAND_BITS, HASH_BITS = 44, 32
MOST_BANDS = 24
MOST_DOUBTS = 6
GRID_FEATURES, FEWEST_GRID_FEATURES = 12, 6
SPARSE = 0.05
"""Features are sparse if more than this share of the samples have their lowest value."""
Band: TypeAlias = tuple[str, Array, Array]
"""Its type, its columns, and its parameters. The types are "calls", "pairs" and "grid"."""


def _factors(count: int) -> Array:
    """Fixed pseudo-random 64-bit numbers, by which a band's symbols are multiplied and summed into its hash."""
    return np.frombuffer(hashlib.shake_128(b"genoframe").digest(8 * count), "<u8")


def _symbols(band: Band, X: Array) -> tuple[Array, Array, Array]:
    """For each sample: its symbols, the amounts by which each might instead be higher, and how likely that is."""
    kind, columns, parameters = band
    values = as_floats(X[:, columns.ravel()]).astype(float)
    if kind == "pairs":
        differences = np.subtract(*np.hsplit(values, 2))
        return differences > 0, np.ones(differences.shape), ~(np.abs(differences) > 0) * 1.0
    if kind == "grid":
        # An irrational offset keeps round numbers off the lines of the grid.
        places = np.nan_to_num(values) / parameters + 0.5**0.5
        return np.floor(places), np.sign(places % 1 - 0.5), np.abs(places % 1 - 0.5)
    # Each bit of a call is a symbol, so that an absent one can be anything.
    calls = np.rint(np.nan_to_num(values - parameters)).astype(int)
    bits = np.hstack([calls >> shift & 1 for shift in range(2)]) + 0.0
    return bits, np.ones(bits.shape), np.tile(np.isnan(values), 2) * 1.0


def _hashes(band: Band, number: int, X: Array, doubts: int = 0) -> tuple[Array, Array]:
    """Each sample's hash under every reading of its most doubtful symbols, and whether the band can tell it."""
    symbols, changes, likelihoods = _symbols(band, X)
    factors = _factors(symbols.shape[1] + number)[number:]
    sums = symbols.astype(np.int64).view(np.uint64) @ factors
    slots = np.argsort(-likelihoods, axis=1, kind="stable")[:, :doubts]
    doubtful = np.take_along_axis(changes * (likelihoods > 0), slots, axis=1)
    moves = doubtful.astype(np.int64).view(np.uint64) * factors[slots]
    # A column for each subset of the doubtful symbols, from the bits of its number.
    n_slots = slots.shape[1]
    readings = ((np.arange(2**n_slots) >> np.arange(n_slots)[:, None]) & 1).astype(np.uint64)
    kind, columns, _ = band
    if kind == "grid":
        is_usable = ~is_missing(X[:, columns.ravel()]).any(axis=1)
    else:
        is_usable = (likelihoods > 0).mean(axis=1) < 0.4
    hashes = (sums[:, None] + moves @ readings) >> np.uint64(32)
    return hashes.astype(np.uint32), np.asarray(is_usable)


def _bits(symbols: Array) -> Array:
    """For each column, minus the log of the chance that two samples agree on it."""
    agreement = sum((symbols == value).mean(axis=0) ** 2 for value in np.unique(symbols))
    return np.asarray(-np.log2(agreement))


def _dealt(items: Array, bits: Array) -> list[Array]:
    """The more informative items, dealt out in turn to as many bands as they can fill."""
    best = np.sort(np.argsort(-bits, kind="stable")[: 80 * MOST_BANDS])
    best = best[bits[best] > 0.05]
    count = min(MOST_BANDS, int(bits[best].sum() // BAND_BITS))
    hands = [np.random.default_rng(0).permutation(best[start::count]) for start in range(count)]
    return [items[..., hand[: np.searchsorted(bits[hand].cumsum(), BAND_BITS) + 1]] for hand in hands]


def choose_bands(matrix: Matrix, has_whole_values: bool, heaviest: Array) -> list[Band]:
    """Bands that tell the training samples apart. `heaviest` are the features that any file for the model has."""
    rows = np.arange(0, matrix.shape[0], 1 + matrix.shape[0] // 200)
    step = 1 + matrix.shape[1] // 4000
    columns = np.union1d(np.arange(0, matrix.shape[1], step), heaviest[:GRID_FEATURES])
    X = as_floats(matrix.take(rows, columns).to_array())
    known = np.flatnonzero(np.isnan(X).mean(axis=0) < 0.3)
    bands: list[Band]
    if has_whole_values:
        low = np.array(min(0.0, np.floor(np.nanmin(X))))
        bits = _bits(np.rint(np.nan_to_num(X[:, known])))
        bands = [("calls", hand, low) for hand in _dealt(known, bits)]
    else:
        # The order of two features of similar mean intensity survives logarithms, scaling and rounding.
        ranks = np.argsort(np.argsort(X[:, known], axis=1), axis=1).mean(axis=0)
        order = known[np.argsort(-ranks, kind="stable")]
        pairs = np.array([order[:-1], order[1:]])
        if len(order) > 1000:
            # There are enough features for no two pairs to share one.
            pairs = pairs[:, ::2]
        first, second = X[:, pairs[0]], X[:, pairs[1]]
        is_seldom_tied = (first == second).mean(axis=0) < 0.1
        bits = _bits(first > second) * is_seldom_tied
        bands = [("pairs", hand, np.array(0.0)) for hand in _dealt(pairs, bits)]
        own = np.searchsorted(columns, heaviest[:GRID_FEATURES])
        n_steps = (np.diff(np.sort(X, axis=0), axis=0) > 0).sum(axis=0)
        graded = known[n_steps[known] > min(len(X) / 2, 30)]
        own = own[np.isin(own, graded)]
        if len(own) >= FEWEST_GRID_FEATURES:
            bands.append(_grid(X, own, np.setdiff1d(graded, own)))
    telling = [band for band in bands if _tells_apart(band, X)]
    return [(name, columns[own], parameters) for name, own, parameters in telling]


def _cell_bits(X: Array, columns: Array, steps: Array) -> Array:
    """For each column, minus the log of the chance that two different samples lie in the same cell of a grid.

    Unlike in `_bits`, the cells are too many for a sample's agreement with itself to count.
    """
    counts = [np.unique(cells, return_counts=True)[1] for cells in _symbols(("grid", columns, steps), X)[0].T]
    return np.asarray(-np.log2([max(int(one @ (one - 1)), 1) / (len(X) * (len(X) - 1)) for one in counts]))


def _grid(X: Array, own: Array, others: Array) -> Band:
    """A grid on the `own` columns, and on `others` too if those are sparse."""
    steps = 3.5 * np.nanstd(X[:, own], axis=0).astype(float) * 2 ** (-BAND_BITS / len(own))
    if np.median((X[:, own] == np.nanmin(X[:, own], axis=0)).sum(axis=0)) <= max(1, SPARSE * len(X)):
        # Skewed values crowd into a few cells, which must then be smaller.
        total = float(_cell_bits(X, own, steps).sum())
        # Few samples cannot show that cells are much rarer than one in their number.
        is_crowded = total < min(HASH_BITS, len(own) * float(np.log2(len(X))))
        return "grid", own, steps * 2 ** ((total - BAND_BITS) / len(own) * is_crowded)
    # Zeros come together, as in a shallow sample, so it takes more features and bits, and low values told from none.
    columns = np.r_[own, others]
    heights = (X[:, columns] - np.nanmin(X[:, columns], axis=0)).astype(float)
    steps = np.nanmedian(np.where(heights > 0, heights, np.nan), axis=0) / 16
    bits = _cell_bits(X, columns, steps)
    best = np.argsort(-bits, kind="stable")
    best = best[: np.searchsorted(bits[best].cumsum(), 3 * BAND_BITS) + 1]
    return "grid", columns[best], steps[best]


def _tells_apart(band: Band, X: Array) -> bool:
    """Whether the band's hashes differ between enough of the samples.

    Linked features hold less than their sum, and a grid over cohorts of two scales has one in a single cell.
    """
    counts = np.unique(_hashes(band, 0, X)[0], return_counts=True)[1]
    return len(counts) > min(0.4 * len(X), len(X) - 2) and (band[0] != "grid" or counts.max() <= 4)


def _on_own_columns(matrix: Matrix, band: Band) -> tuple[Band, Array]:
    """The band with its columns numbered from 0, and the values of only those columns."""
    kind, columns, parameters = band
    return (kind, np.arange(columns.size), parameters), matrix.take(columns=columns.ravel()).to_array()


def hashes_of(matrix: Matrix, bands: Sequence[Band]) -> Array:
    """The hashes of all the samples in all the bands, sorted, so that none shows whose it is."""
    found = [np.empty(0, np.uint32)]
    for number, band in enumerate(bands):
        own, X = _on_own_columns(matrix, band)
        hashes, is_usable = _hashes(own, number, X)
        found.append(hashes[is_usable, 0])
    return np.unique(np.concatenate(found))


def cross_hashes(ids: Sequence[str]) -> Array:
    """A hash of each hybrid's id, which is the same for its reciprocal."""
    return np.array(
        [zlib.crc32(" x ".join(sorted(map(folded, name.split(" x ")))).encode()) for name in ids], np.uint32
    )


def recognised(matrix: Matrix, bands: Sequence[Band], stored: Array, crosses: Sequence[str] | None = None) -> Array:
    """A mask of the samples whose hashes are among those `stored`. Relatives may share a few bands, but not a third.

    Crosses of sister lines share most. So of `crosses`, which are the ids of hybrids, one with other parents than any
    stored must match in every band.
    """
    if not len(bands) or not len(stored):
        return np.zeros(matrix.shape[0], bool)
    hits, tried, usable, by_grid = np.zeros((4, matrix.shape[0]))
    for number, band in enumerate(bands):
        own, X = _on_own_columns(matrix, band)
        hashes, is_usable = _hashes(own, number, X, MOST_DOUBTS)
        found = is_usable & (stored[np.searchsorted(stored, hashes) % len(stored)] == hashes).any(axis=1)
        if band[0] == "grid":
            by_grid += found
        else:
            usable += is_usable
            # With more doubts than are tried, a miss says nothing.
            n_doubtful = (_symbols(own, X)[2] > 0).sum(axis=1)
            hits += found
            tried += found | (n_doubtful <= MOST_DOUBTS)
    # With very many stored hashes, a single match may be chance.
    is_enough = len(stored) * 2**MOST_DOUBTS < 2**32 / 1000
    seen = (hits > np.maximum(tried / 3, usable > 2)) | ((by_grid > 0) & (is_enough | (tried == 0)))
    # Coarse rounding leaves some samples with no band to tell them by. They follow the majority of the others.
    are_most = seen.sum() >= max(3, len(seen) / 3) and 2 * seen.sum() > np.sum(seen | (tried >= 3)) and len(bands) > 4
    seen |= (tried < 3) & are_most
    if crosses is not None:
        seen &= np.isin(cross_hashes(crosses), stored) | (hits == tried)
    return np.asarray(seen)


def marks(X: Array, ids: Sequence[str], columns: Array) -> Array:
    """For a panel too small for bands: hashes of each id with two low bits of a value, which do not tell its size."""
    bits = np.floor(50 * np.arcsinh(np.nan_to_num(as_floats(X[:, columns[:GRID_FEATURES]]).astype(float)))) % 4
    return np.array(
        [
            [zlib.crc32(f"{name} {item}".encode()) for item in enumerate(row)]
            for name, row in zip(ids, bits.tolist(), strict=True)
        ],
        np.uint32,
    )


def fingerprints(matrix: Matrix, ids: Sequence[str]) -> list[str]:
    """A hash of each sample's id and exact values, which is what a model of format 1 has stored."""
    some = matrix.take(columns=slice(None, None, 1 + matrix.shape[1] // 2000)).to_array()
    values = np.nan_to_num(as_floats(some), nan=-1).astype("<f4")
    return [
        hashlib.sha256(name.encode() + row.tobytes()).hexdigest()[:12] for name, row in zip(ids, values, strict=True)
    ]


class Recognition(NamedTuple):
    """What a model keeps in order to know the samples that it has learned from."""

    bands: list[Band]
    hashes: Array
    fingerprints: list[str]
    """A model of format 1 has these in place of bands and hashes."""
    recalibration_hashes: Array
    """The hashes of the samples whose outcomes were given to `adapt`."""
    summaries: Sequence[Any]
    """The fields of a `Resemblance`. Empty for a model from before format 3, or of too few samples or features."""

    @classmethod
    def of(cls, study: Study, entries: Array, heaviest: Array, are_hybrids: bool = False) -> Self:
        """What a model needs to know these entries of the study again."""
        matrix = study.view(entries)
        has_whole_values = study.assay.has_whole_values
        bands = choose_bands(matrix, has_whole_values, heaviest)
        ids = [study.sample_ids[entry] for entry in entries]
        residuals = study.outcome.residuals(study.y[entries])
        units = study.roles.units[entries]
        # Calls hardly change when they are made again, and an imprint of them would match relatives.
        resemblance = Resemblance.of(matrix, ids, residuals, units, heaviest, is_imprinted=not has_whole_values)
        hashes = np.union1d(hashes_of(matrix, bands), cross_hashes(ids if are_hybrids else []))
        return cls(bands, hashes, [], np.empty(0, np.uint32), list(resemblance or ()))

    @classmethod
    def of_nobody(cls) -> Self:
        return cls([], np.empty(0, np.uint32), [], np.empty(0, np.uint32), [])

    @property
    def resemblance(self) -> Resemblance | None:
        return Resemblance(*self.summaries) if self.summaries else None

    def with_recalibration(
        self, X: Array, ids: list[str], rows: Array, heaviest: Array, are_hybrids: bool = False
    ) -> Self:
        """A copy that also knows these rows. With under two hashes for each, their ids are hashed as well."""
        hashes = hashes_of(DenseMatrix(X).take(rows), self.bands)
        if len(hashes) < 2 * len(rows):
            hashes = np.union1d(hashes, marks(X, ids, heaviest)[rows])
        if are_hybrids:
            hashes = np.union1d(hashes, cross_hashes(ids)[rows])
        return self._replace(recalibration_hashes=np.union1d(self.recalibration_hashes, hashes).astype(np.uint32))

    def seen(self, X: Array, ids: list[str], heaviest: Array, are_hybrids: bool = False) -> tuple[Array, Array]:
        """Masks of the training people, and of the samples that recalibrated the model."""
        trained, recalibrated = self.copies(X, ids, heaviest, are_hybrids)
        if self.resemblance:
            order = np.argsort(ids)
            trained[order] |= self.resemblance.matches(X[order]).same
        return trained, recalibrated

    def copies(self, X: Array, ids: list[str], heaviest: Array, are_hybrids: bool = False) -> tuple[Array, Array]:
        """Masks of the training and the recalibrating samples by the hashes alone, which no stranger matches."""
        matrix = DenseMatrix(X)
        recalibrated = np.zeros(len(X), bool)
        crosses = ids if are_hybrids else None
        trained = recognised(matrix, self.bands, self.hashes, crosses)
        if self.fingerprints:
            trained |= np.isin(fingerprints(matrix, ids), self.fingerprints)
        if len(hashes := self.recalibration_hashes):
            by_id = np.isin(marks(X, ids, heaviest), hashes).mean(axis=1) > 0.75
            recalibrated = recognised(matrix, self.bands, hashes, crosses) | by_id
        return trained, recalibrated
