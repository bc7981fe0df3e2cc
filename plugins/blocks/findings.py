"""Blocks and convergence from the chains' draws, and how they are shown.

A block is a run of neighbours whose inclusion probabilities reach three times the mean, kept from 0.1 to 0.5. It is cut
between two peaks with an r^2 under 0.5, if the probability dips by 0.25 between them. Its probability is the share of
the draws that include any of its SNPs, and it is reported from 0.5.

A run has converged when the residual variance, lambda and the number of SNPs have a split R-hat of at most 1.1 and an
effective sample size of 100, and every such run of SNPs has that R-hat or a Monte Carlo error of at most 0.05.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import genoframe as gf

from ..shared.linear.plink import is_word
from .chains import QUANTITIES, Chains, Draws, diagnose
from .credible_sets import ONE_PEAK
from .design import Design

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_R_HAT = 1.1
LEAST_EFFECTIVE_SIZE = 100
MAX_PROBABILITY_ERROR = 0.05
LEAST_BLOCK_PROBABILITY = 0.5
LEAST_DIP = 0.25
"""Between two peaks, the inclusion probability falls at least this far below the lower."""
BLOCK_SCHEMA = pa.schema(
    [(name, pa.int64()) for name in ("start", "stop", "lead")]
    + [(name, pa.float64()) for name in ("probability", "variance_explained", "r_hat", "effective_size")]
)


class Sampled(NamedTuple):
    draws: Draws
    convergence: pa.Table
    converged: bool
    blocks: pa.Table
    """The probable runs, or none if the chains have not converged."""


def sample_until_converged(chains: Chains, layout: gf.Layout, first: int, most: int) -> Sampled:
    """Keep `first` sweeps, and double them while the chains have not converged and have fewer than `most`."""
    draws = chains.sample(first)
    while True:
        runs = find_runs(draws, chains.design, layout)
        convergence = judge(draws, runs)
        n_sweeps = draws.traces.shape[1]
        converged = all(convergence["passed"].to_pylist())
        # Chains that agree lack only draws, so they are worth one more doubling.
        agree = most > first and pc.max(convergence["r_hat"]).as_py() <= MAX_R_HAT
        if converged or n_sweeps >= (2 * most if agree else most):
            break
        draws = draws.join(chains.sample(n_sweeps))
    probable = runs.filter(pc.field("probability") >= LEAST_BLOCK_PROBABILITY)
    return Sampled(draws, convergence, converged, probable if converged else runs.slice(0, 0))


def find_runs(draws: Draws, design: Design, layout: gf.Layout) -> pa.Table:
    """Runs of neighbours that stand out from the rest, the most probable first. Places count in genome order."""
    probabilities = draws.probabilities
    high = probabilities >= np.clip(3 * probabilities.mean(), 0.1, 0.5)
    continues = high & np.r_[False, high[:-1]] & ~layout.starts
    continues[_between_peaks(probabilities, design)] = False
    rows = []
    starts = np.flatnonzero(high & ~continues)
    lasts = np.flatnonzero(high & ~np.r_[continues[1:], False])
    for start, last in zip(starts.tolist(), lasts.tolist(), strict=True):
        snps = slice(start, last + 1)
        included = draws.any_included(start, last + 1)
        variance = np.sum((draws.effects[snps] @ design.columns(snps)) ** 2) / design.n_samples
        # A probability is no more exact than two decimals. Among equals, the larger effect comes first.
        probability = round(included.mean(), 2)
        values = (start, last + 1, start + probabilities[snps].argmax(), probability, variance, *diagnose(included))
        rows.append(dict(zip(BLOCK_SCHEMA.names, values, strict=True)))
    runs = pa.Table.from_pylist(rows, BLOCK_SCHEMA)
    return runs.sort_by([("probability", "descending"), ("variance_explained", "descending")])


def _between_peaks(probabilities: gf.Array, design: Design) -> list[int]:
    """The lowest place between each two peaks that are too weakly linked to share one effect."""
    # It is slow to import, and predicting does not need it.
    from scipy.signal import find_peaks

    # The added zeros let the first and the last SNP be peaks.
    peaks = find_peaks(np.r_[0, probabilities, 0], prominence=LEAST_DIP)[0] - 1
    cuts = []
    for first, second in pairwise(peaks.tolist()):
        left, right = (design.columns(slice(snp, snp + 1))[0] * design.inverse_norms[snp] for snp in (first, second))
        lowest = first + int(probabilities[first:second].argmin())
        # Peaks of equal height are both prominent, however slight the dip between them.
        dip = probabilities[[first, second]].min() - probabilities[lowest]
        if dip >= LEAST_DIP and (left @ right) ** 2 < ONE_PEAK:
            cuts.append(lowest)
    return cuts


def judge(draws: Draws, runs: pa.Table) -> pa.Table:
    """R-hat and effective sample size of the model's quantities, and of the block on which the chains agree least."""
    variances, spreads, counts = np.moveaxis(draws.traces, 2, 0)
    rows = []
    for name, values in zip(QUANTITIES, (np.log(variances), np.log(spreads), counts), strict=True):
        r_hat, size = diagnose(values)
        rows.append((name, r_hat, size, r_hat <= MAX_R_HAT and size >= LEAST_EFFECTIVE_SIZE))
    if len(runs):
        probabilities, r_hats, sizes = (runs[name].to_numpy() for name in ("probability", "r_hat", "effective_size"))
        # One brief absence gives a large R-hat to a block that is nearly always in, though its probability is sure.
        errors = np.sqrt(probabilities * (1 - probabilities) / sizes)
        over_limit = np.minimum((r_hats - 1) / (MAX_R_HAT - 1), errors / MAX_PROBABILITY_ERROR)
        worst = over_limit.argmax()
        rows.append(("least settled block", r_hats[worst], sizes[worst], over_limit[worst] <= 1))
    names, r_hats, sizes, passed = map(np.array, zip(*rows, strict=True))
    return pa.table({"quantity": names, "r_hat": r_hats.round(3), "effective_size": sizes.round(), "passed": passed})


def block_table(blocks: pa.Table, layout: gf.Layout, features: pa.Table) -> pa.Table:
    """Blocks with their places and the ids of their SNPs."""
    ids, order, cm = features["feature_id"].to_pylist(), layout.order, layout.cm
    rows = []
    for number, block in enumerate(blocks.to_pylist(), 1):
        members, lead = order[block["start"] : block["stop"]], order[block["lead"]]
        placed = [int(position) for position in layout.positions[members] if position > 0]
        row: dict[str, Any] = {"block": number, "chromosome": layout.names[lead]}
        row |= {"start": min(placed, default=None), "end": max(placed, default=None)}
        if np.any(cm > 0):
            row |= {"start_cm": cm[members].min(), "end_cm": cm[members].max()}
        row |= {name: block[name] for name in ("probability", "variance_explained")}
        rows.append(row | {"n_snps": len(members), "lead_snp": ids[lead], "snps": [ids[snp] for snp in members]})
    return pa.Table.from_pylist(rows)


def block_outputs(blocks: pa.Table) -> Iterator[gf.Output]:
    if not len(blocks):
        yield gf.Note(f"No block of SNPs reaches a probability of {LEAST_BLOCK_PROBABILITY}.")
        return
    yield gf.Table(
        "blocks",
        "Blocks of SNPs",
        blocks,
        "The probability is that at least one SNP of the block has an effect.",
        printed=tuple(name for name in blocks.column_names if name != "snps" and blocks[name].null_count < len(blocks)),
    )
    lines = [
        f"{block['chromosome']}\t{block['start'] - 1}\t{block['end']}\tblock_{block['block']}\t"
        f"{round(1000 * block['probability'])}\n"
        for block in blocks.to_pylist()
        if block["start"] is not None and is_word(block["chromosome"])
    ]
    if lines:
        yield gf.File("blocks.bed", "Blocks, as BED intervals for a genome browser", "".join(lines))
    if len(lines) < len(blocks):
        yield gf.Note(f"blocks.bed leaves out {gf.counted(len(blocks) - len(lines), 'block')} with no base positions.")


def probability_figure(layout: gf.Layout, probabilities: gf.Array, converged: bool) -> gf.Figure:
    caption = "The posterior probability that each SNP has an effect. SNPs in strong linkage disequilibrium share it."
    return gf.Figure(
        "inclusion_probabilities",
        "Inclusion probabilities" if converged else "Inclusion probabilities (not converged)",
        partial(_draw_probabilities, layout, probabilities),
        caption if converged else "The chains have not converged, so these peaks are not reliable.",
    )


def _draw_probabilities(layout: gf.Layout, probabilities: gf.Array, figure: Figure) -> None:
    axes = figure.subplots()
    layout.draw(axes, probabilities)
    axes.set(ylabel="Inclusion probability", ylim=(-0.02, 1.02))
