"""Runs the sampler's chains on threads, and judges whether they agree.

All moves are exact: a single SNP is switched, with its effect integrated out; a strong effect is divided afresh with a
linked partner; a whole segment is switched, or hands its locus to another; and the other parameters are drawn. The
likeliest SNPs also move with the background integrated out, which would otherwise pin their effects. The first half of
the burn-in holds the residual variance high, so that the strongest signals settle first.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

import genoframe as gf

from . import _sampler
from .design import Design
from .focus import Focus
from .trait import Trait

QUANTITIES = ("noise variance", "lambda", "SNPs included")
N_DRAWS = 400
"""The states of all SNPs are kept this many times per chain, for the probabilities of blocks."""
SWEEPS_PER_FOCUS, FOCUS_SHARE = 125, 1 / 4
"""The focus adapts after that many sweeps, or that share of all so far: ever more seldom, so that its bias dies out."""
CALLS_PER_VISIT = 1e10
"""A chain returns to Python after sweeping over about this many genotypes."""


@dataclass(frozen=True)
class Draws:
    """What the chains sampled in one stretch of sweeps."""

    traces: gf.Array
    """Shape (n_chains, n_sweeps, len(QUANTITIES))."""
    probabilities: gf.Array
    effects: gf.Array
    states: gf.Array
    """Shape (n_chains, n_draws, ceil(n_snps / 8)): packed bits."""

    def join(self, later: "Draws") -> "Draws":
        """These draws followed by a later stretch of the same length. Every other draw of the states is kept."""
        return Draws(
            np.concatenate([self.traces, later.traces], axis=1),
            (self.probabilities + later.probabilities) / 2,
            (self.effects + later.effects) / 2,
            np.concatenate([self.states[:, 1::2], later.states[:, 1::2]], axis=1),
        )

    def any_included(self, start: int, stop: int) -> gf.Array:
        """Shape (n_chains, n_draws): whether any of a run of SNPs was included."""
        bits = np.unpackbits(self.states[:, :, start // 8 : -(-stop // 8)], axis=2)
        return np.asarray(bits[:, :, start % 8 :][:, :, : stop - start].any(axis=2))


class Chains:
    """Chains for one trait, each with its own stream of random numbers.

    `entering` replaces the design's own `rarity`.
    """

    def __init__(
        self,
        design: Design,
        trait: Trait,
        seeds: gf.Array,
        n_jobs: int | None = None,
        progress: gf.Progress | None = None,
        entering: float | None = None,
    ) -> None:
        self.design, self.n_jobs, self.progress = design, n_jobs, progress
        self.n_snps = len(design.means)
        self.focus = Focus(design, trait)
        self.visit = max(1, int(CALLS_PER_VISIT / (self.n_snps * (design.n_samples + 1000))))
        # A sweep over few SNPs is cheap, and can afford more of the other moves.
        pair_rounds = int(np.clip(1000 // self.n_snps, 1, 3))
        self.chains = [_sampler.Chain(design, trait, seed, entering or rarity(design), pair_rounds) for seed in seeds]

    def burn_in(self, n_sweeps: int) -> None:
        """The first half starts as if the noise were far larger, so that the strongest signals settle first."""
        cooling = np.geomspace(self.design.n_samples / 20, 1e-2, n_sweeps // 2)
        self._run("Burn-in", np.r_[cooling, np.zeros(n_sweeps - len(cooling))], 0)

    def sample(self, n_sweeps: int) -> Draws:
        traces, sums, states = self._run("Sampling", np.zeros(n_sweeps), min(N_DRAWS, n_sweeps))
        probabilities, effects = sums.sum(axis=0).T / (len(self.chains) * n_sweeps)
        return Draws(traces, probabilities, effects, states)

    def _run(self, task: str, least_variances: gf.Array, n_draws: int) -> tuple[gf.Array, gf.Array, gf.Array]:
        """Sweep each chain once per floor on the noise variance, and return the traces, sums and `n_draws` states."""
        n_chains, n_sweeps = len(self.chains), len(least_variances)
        traces = np.empty((n_chains, n_sweeps, len(QUANTITIES)))
        sums = np.zeros((n_chains, self.n_snps, 2))
        states = np.zeros((n_chains, n_draws, -(-self.n_snps // 8)), np.uint8)
        draw_at = np.arange(1, n_draws + 1) * n_sweeps // max(n_draws, 1) - 1
        with gf.Threads(self.n_jobs) as threads, gf.tally(self.progress, task, n_chains * n_sweeps) as count:

            def advance(part: slice, index: int) -> None:
                for start in range(part.start, part.stop, self.visit):
                    if threads.stopping:
                        break
                    sweeps = slice(start, min(start + self.visit, part.stop))
                    drawn = slice(*np.searchsorted(draw_at, [sweeps.start, sweeps.stop]))
                    self.chains[index].run(
                        traces[index, sweeps],
                        sums[index],
                        self.focus,
                        least_variances[sweeps],
                        draw_at[drawn] - sweeps.start,
                        states[index, drawn],
                    )
                    count(sweeps.stop - sweeps.start)

            done = 0
            while done < n_sweeps:
                length = min(max(SWEEPS_PER_FOCUS, int(FOCUS_SHARE * self.focus.n_sweeps)), n_sweeps - done)
                before = sums[:, :, 0].mean(axis=0)
                self.focus.adapt(n_sweeps)
                threads.map(partial(advance, slice(done, done + length)), range(n_chains))
                self.focus.count(sums[:, :, 0].mean(axis=0) - before, length)
                done += length
        return traces, sums, states


def rarity(design: Design, n_snps: int | None = None) -> float:
    """b in the Beta(1, b) prior on entering a block. It grows with the genome, so that a few blocks are expected.

    If the design is part of a genome of `n_snps`, each segment of the rest has stayed out, and adds 1.
    """
    own = float((1 - design.stay[:-1]).sum())
    whole = own * (n_snps / len(design.means)) if n_snps else own
    return max(10.0, whole / 2) + (whole - own)


def diagnose(values: gf.Array) -> tuple[float, float]:
    """Split R-hat and the effective sample size of one quantity, from its values by chain and draw."""
    length = values.shape[1] // 2
    if length < 2:
        return np.inf, float(len(values))
    halves = np.concatenate([values[:, :length], values[:, -length:]]).astype(float)
    if halves.min() == halves.max():
        return 1.0, float(halves.size)
    spectrum = np.fft.rfft(halves - halves.mean(axis=1, keepdims=True), 2 * length)
    covariances = np.fft.irfft(np.abs(spectrum) ** 2).mean(axis=0)[:length] / length
    pooled = covariances[0] + halves.mean(axis=1).var(ddof=1)
    within = covariances[0] * length / (length - 1)
    correlations = 1 - (covariances[0] - covariances) / pooled
    # Geyer's rule: sums of neighbouring autocorrelations are positive and fall, until they are only noise.
    pairs = np.minimum.accumulate(correlations[: length // 2 * 2].reshape(-1, 2).sum(axis=1))
    time = max(1.0, 2 * pairs[pairs > 0].sum() - 1)
    r_hat = float(np.sqrt(pooled / within)) if within else np.inf
    return r_hat, float(halves.size / time)
