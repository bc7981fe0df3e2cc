# module: genoframe_plugins.blocks._sampler
"""One chain of the block model. docs/methods/block-regression.md gives the formulas."""

import numpy as np

from genoframe import aligned

cimport cython
from libc.math cimport INFINITY, M_PI, M_SQRT1_2, copysign, erfc, exp, fabs, isnan, log, sqrt
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport abs
from libc.string cimport memcpy, memset

include "block_headers.pxi"

BAND = GF_BAND
# Single-site moves shift an effect of fewer standard errors than this well enough.
cdef double STRONG = 3.5


cdef inline double half_weight(double mean) noexcept nogil:
    """sqrt(2 pi) exp(mean^2 / 2) Phi(mean). The cap leaves odds far beyond what a uniform draw can resolve."""
    cdef double inverse
    if mean < -30:
        inverse = 1 / (mean * mean)
        return (1 - inverse * (1 - 3 * inverse * (1 - 5 * inverse))) / -mean
    mean = min(mean, 30)
    return sqrt(M_PI / 2) * exp(mean * mean / 2) * erfc(-mean * M_SQRT1_2)


cdef inline double evidence(double score, double pull, double *positive_share) noexcept nogil:
    """The Bayes factor of a z-score. `pull` is the Laplace prior's rate, per standard error."""
    cdef double above = half_weight(score - pull), below = half_weight(-score - pull)
    positive_share[0] = above / (above + below)
    return pull / 2 * (above + below)


def bayes_factor(double square, double product, double variance, double spread):
    cdef double error = sqrt(variance / square), share
    return evidence(product / square / error, error / (2 * spread * variance), &share)


@cython.final
cdef class Chain:
    cdef const uint32_t[:, ::1] calls
    cdef const float[:, ::1] levels, dense, root, band
    cdef const double[::1] inverse_norms, stay
    cdef const int64_t[::1] first_tiles
    cdef const int32_t[:, ::1] partners
    cdef const int8_t[:, ::1] signs
    cdef const uint8_t[::1] linked
    cdef const float[::1] outcome
    cdef const uint16_t *rates
    # The fields of a `Focus`. While `collapsed`, only its SNPs move, and the residuals are P (y - X b).
    cdef const int32_t[::1] slots
    cdef const float[:, ::1] projected, projected_band
    cdef float[::1] residuals, direction, change, scatter
    cdef double[::1] effects
    cdef uint16_t[::1] draws
    # These, `linked` and `stay` end with a SNP that starts a chromosome, so that the last one is no special case.
    cdef uint8_t[::1] included, cuts, marks
    cdef Py_ssize_t n_snps, n_tiles, n_sweeps, pair_rounds, period
    cdef bint packed, collapsed
    cdef int width
    cdef double variance, spread, rarity, freedom, total
    cdef double transitions[2][2]
    cdef uint64_t random[4]
    # Keeps the next chain's fields off the cache line that this one writes at every draw.
    cdef char padding[64]

    def __init__(self, design, trait, seed, rarity, pair_rounds, width=512):
        self.calls, self.levels, self.dense = design.calls, design.levels, design.dense
        self.inverse_norms, self.band = design.inverse_norms, design.band
        self.partners, self.signs, self.stay, self.linked = design.partners, design.signs, design.stay, design.linked
        self.outcome, self.root, self.first_tiles = trait.outcome, trait.root, trait.first_tiles
        self.total, self.freedom, self.period = trait.total, trait.freedom, trait.period
        self.rarity, self.pair_rounds = rarity, pair_rounds
        self.n_snps, self.n_tiles = len(design.means), len(trait.outcome) // GF_TILE
        self.packed, self.width = len(design.calls) > 0, min(width, gf_widest())
        self.residuals, self.direction, self.change, self.scatter = aligned((4, len(trait.outcome)), np.float32)
        self.effects, self.draws = np.zeros(self.n_snps), np.empty(self.n_snps + 3, np.uint16)
        self.included, self.cuts, self.marks = np.zeros((3, self.n_snps + 1), np.uint8)
        self.cuts[self.n_snps] = 1
        for i in range(4):
            self.random[i] = seed[i]
        self.variance, self.spread = 1, exp(gf_normal(self.random) - 1)
        self.draw_transitions(0)

    cdef inline Py_ssize_t next_included(self, Py_ssize_t j) noexcept nogil:
        return gf_next_mark(&self.included[0], j, self.n_snps)

    cdef inline Py_ssize_t next_marked(self, Py_ssize_t j) noexcept nogil:
        j = gf_next_mark(&self.marks[0], j, self.n_snps)
        if self.packed and j < self.n_snps:
            gf_prefetch_calls(&self.calls[j, 0], self.n_tiles)
        return j

    cdef inline double rate(self, Py_ssize_t j) noexcept nogil:
        return (self.rates[j] + 1.0) / <double>GF_CHANCES

    cdef inline double dot(self, Py_ssize_t j) noexcept nogil:
        if self.packed:
            return gf_dot_calls(&self.calls[j, 0], &self.levels[j, 0], &self.residuals[0], self.n_tiles, self.width)
        return gf_dot(&self.dense[j, 0], &self.residuals[0], self.n_tiles)

    cdef inline void add(self, float *out, Py_ssize_t j, double factor) noexcept nogil:
        if self.packed:
            gf_add_calls(out, &self.calls[j, 0], &self.levels[j, 0], <float>factor, self.n_tiles, self.width)
        else:
            gf_add(out, &self.dense[j, 0], <float>factor, self.n_tiles)

    cdef inline void add_change(self, float *out, Py_ssize_t j, double factor) noexcept nogil:
        """Adds what that effect of SNP j takes from the residuals."""
        if self.collapsed:
            gf_add(out, &self.projected[self.slots[j], 0], <float>factor, self.n_tiles)
        else:
            self.add(out, j, factor)

    cdef inline const float *products(self, Py_ssize_t j) noexcept nogil:
        """The band, from SNP j on."""
        return &self.projected_band[self.slots[j], 0] if self.collapsed else &self.band[j, 0]

    cdef inline double inverse_norm(self, Py_ssize_t j) noexcept nogil:
        return 1 / sqrt(self.products(j)[0]) if self.collapsed else self.inverse_norms[j]

    cdef inline bint can_move(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        if self.collapsed and (self.slots[start] < 0 or self.slots[stop - 1] - self.slots[start] != stop - 1 - start):
            return False
        return stop - start <= GF_BAND

    cdef inline double link(self, Py_ssize_t j, int before, int state) noexcept nogil:
        """The prior probability of a state at SNP j, given the state before it."""
        cdef double stay = self.stay[j]
        return (stay if state == before else 0) + (1 - stay) * self.transitions[before & self.linked[j]][state]

    cdef inline double links_of(self, Py_ssize_t j, int state) noexcept nogil:
        return self.link(j, self.state_before(j), state) * self.link(j + 1, state, self.included[j + 1])

    cdef void draw_effects(self) noexcept nogil:
        """Visit the included SNPs and their neighbours, and each other SNP at its rate."""
        cdef Py_ssize_t j, ahead
        gf_fill_bits(self.random, &self.draws[0], self.n_snps)
        gf_mark_snps(&self.draws[0], self.rates, &self.included[0], &self.marks[0], self.n_snps)
        j = self.next_marked(0)
        while j < self.n_snps:
            ahead = self.next_marked(j + 1)
            if self.can_move(j, j + 1):
                self.move_snp(j, 1 if self.state_before(j) or self.included[j + 1] else self.rate(j))
            j = j + 1 if self.included[j] and self.linked[j + 1] else ahead

    cdef inline void move_snp(self, Py_ssize_t j, double rate) noexcept nogil:
        """A Metropolis switch with the effect integrated out, then the effect. While out, it is visited at `rate`."""
        cdef double noise = sqrt(self.variance), inverse_norm = self.inverse_norm(j), share, effect = 0
        cdef double pull = inverse_norm / (2 * self.spread * noise), draw = gf_uniform(self.random)
        cdef double score = (self.dot(j) * inverse_norm + self.effects[j] / inverse_norm) / noise
        cdef double odds = self.links_of(j, 1) / (self.links_of(j, 0) * rate)
        # A bound on the Bayes factor settles most SNPs.
        if not self.included[j] and draw > odds * sqrt(M_PI / 2) * pull * exp(score * score / 2):
            return
        odds *= evidence(score, pull, &share)
        if (draw * odds > 1) if self.included[j] else (draw < odds):
            if gf_uniform(self.random) < share:
                effect = gf_positive_normal(self.random, score - pull) * noise * inverse_norm
            else:
                effect = -gf_positive_normal(self.random, -score - pull) * noise * inverse_norm
        if effect != self.effects[j]:
            self.set_effects(j, j + 1, &effect)

    cdef double pair_prior(self, Py_ssize_t j, Py_ssize_t k, int state_j, int state_k) noexcept nogil:
        """The product of the links that two SNPs touch. It leaves them in those states."""
        self.included[j], self.included[k] = state_j, state_k
        if j > k:
            j, k = k, j
        return self.links_of(j, self.included[j]) * (
            self.links_of(k, self.included[k]) if k > j + 1
            else self.link(k + 1, self.included[k], self.included[k + 1])
        )

    cdef void share_effect(self, Py_ssize_t j, Py_ssize_t k, double sign, double whole) noexcept nogil:
        """Redraw how `whole` = b_j + sign b_k is divided: all to j, all to k, or some to each.

        The ways to divide it are a continuum. One fresh proposal and the present division (or a second proposal)
        stand for them, with importance weights, which leaves the posterior exactly as it is.
        """
        cdef float *direction = &self.direction[0]
        cdef float *change = &self.change[0] if self.collapsed else direction
        cdef double rate = 1 / (2 * self.spread * self.variance), width = fabs(whole) + 1 / rate
        cdef double present = sign * self.effects[k], curvature, slope, part, excess, both, top = -INFINITY, total = 0
        cdef double parts[4]
        cdef double weights[4]
        cdef bint divided = self.included[j] and self.included[k], narrow
        cdef int i
        memset(direction, 0, self.n_tiles * GF_TILE * sizeof(float))
        self.add(direction, k, sign)
        self.add(direction, j, -1)
        if self.collapsed:
            memset(change, 0, self.n_tiles * GF_TILE * sizeof(float))
            self.add_change(change, k, sign)
            self.add_change(change, j, -1)
        curvature = gf_dot(direction, change, self.n_tiles) / self.variance
        slope = gf_dot(direction, &self.residuals[0], self.n_tiles) / self.variance + curvature * present
        narrow = curvature * width * width > 4 * M_PI
        parts[0], weights[0] = 0, log(self.pair_prior(j, k, 1, 0))
        parts[1], weights[1] = whole, log(self.pair_prior(j, k, 0, 1)) + whole * (slope - curvature * whole / 2)
        both = log(self.pair_prior(j, k, 1, 1) * rate / 4)
        for i in range(2, 4):
            # Propose from whichever is tighter: the likelihood, or the prior, which is flat from 0 to `whole`.
            if i == 2 and divided:
                part = present
            elif narrow:
                part = slope / curvature + gf_normal(self.random) / sqrt(curvature)
            elif gf_uniform(self.random) * width < fabs(whole):
                part = whole * gf_uniform(self.random)
            else:
                excess = copysign(log(gf_uniform(self.random)), whole) / (2 * rate)
                part = whole + excess if gf_uniform(self.random) < 0.5 else -excess
            parts[i] = part
            if narrow:
                excess = fabs(part) + fabs(whole - part) - fabs(whole)
                weights[i] = both + (slope * slope / curvature + log(2 * M_PI / curvature)) / 2 - rate * excess
            else:
                weights[i] = both + log(width) + part * (slope - curvature * part / 2)
        for i in range(4):
            top = max(top, weights[i])
        for i in range(4):
            total += exp(weights[i] - top)
            weights[i] = total
        total *= gf_uniform(self.random)
        part = parts[(total > weights[0]) + (total > weights[1]) + (total > weights[2])]
        if part != present:
            gf_add(&self.residuals[0], change, <float>(present - part), self.n_tiles)
            self.effects[j], self.effects[k] = whole - part, sign * part
        self.included[j], self.included[k] = self.effects[j] != 0, self.effects[k] != 0

    cdef void move_pairs(self, Py_ssize_t rank) noexcept nogil:
        """Pair each SNP with its partner of that rank. A move keeps `whole`, so choosing by it needs no correction."""
        cdef Py_ssize_t j, k
        cdef double whole, least = STRONG * sqrt(self.variance)
        cdef const int32_t *partners = &self.partners[rank, 0]
        cdef const uint8_t *included = &self.included[0]
        for j in range(self.n_snps):
            k = partners[j]
            if included[j] | included[k] and j != k and self.can_move(j, j + 1) and self.can_move(k, k + 1):
                whole = self.effects[j] + self.signs[rank, j] * self.effects[k]
                if fabs(whole) > least * self.inverse_norms[j]:
                    self.share_effect(j, k, self.signs[rank, j], whole)

    cdef Py_ssize_t draw_cuts(self) noexcept nogil:
        """Draw the SNPs at which the prior chose afresh. They cut the genome into segments, each all in or all out."""
        gf_fill_bits(self.random, &self.draws[0], self.n_snps)
        return gf_mark_cuts(
            &self.draws[0], &self.stay[0], &self.included[0], <float>self.transitions[0][0],
            <float>self.transitions[1][1], &self.cuts[0], self.n_snps,
        )

    cdef inline int state_before(self, Py_ssize_t j) noexcept nogil:
        return self.included[j - 1] if self.linked[j] else 0

    cdef inline Py_ssize_t segment_stop(self, Py_ssize_t start) noexcept nogil:
        return gf_next_mark(&self.cuts[0], start + 1, self.n_snps)

    cdef void move_segments(self) noexcept nogil:
        """A segment that is out is tried at the rate of its first SNP, and the odds make up for that."""
        cdef Py_ssize_t start, stop, ahead
        gf_fill_bits(self.random, &self.draws[0], self.n_snps)
        gf_mark_segments(&self.draws[0], self.rates, &self.included[0], &self.cuts[0], &self.marks[0], self.n_snps)
        start = self.next_marked(0)
        while start < self.n_snps:
            stop, ahead = self.segment_stop(start), self.next_marked(start + 1)
            if stop - start > 1 and self.can_move(start, stop):
                self.move_segment(start, stop)
            start = ahead

    cdef double weigh_segment(self, gf_segment *run, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        """The log odds of including it, under a normal prior on its effects; or NaN."""
        cdef int before = self.state_before(start), after = self.included[stop], i, k
        cdef const float *band = self.products(start)
        cdef double odds = self.transitions[before][1] / self.transitions[before][0]
        if self.linked[stop]:
            odds *= self.transitions[1][after] / self.transitions[0][after]
        run.size, run.prior_precision = stop - start, 0.5 / (2 * self.spread * self.variance) ** 2
        for i in range(run.size):
            run.scores[i] = self.dot(start + i)
            for k in range(run.size if self.included[start] else 0):
                run.scores[i] += band[GF_BAND * max(i, k) + abs(i - k)] * self.effects[start + k]
            run.scores[i] /= self.variance
        return log(odds) + gf_segment_factor(run, band, self.variance)

    cdef void move_segment(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        """Switch a segment in or out as a whole, which tight links all but forbid SNP by SNP; redraw its effects."""
        cdef bint inside = self.included[start]
        cdef gf_segment run
        cdef double proposal[GF_BAND]
        cdef double *effects = &self.effects[start]
        cdef double odds = self.weigh_segment(&run, start, stop) - log(self.rate(start)), correction = 0, proposed
        if isnan(odds):
            return
        # A switch must pass the odds under the normal prior, and then the correction to the Laplace prior.
        if inside:
            correction = gf_segment_correction(&run, effects)
            if log(gf_uniform(self.random)) < -odds and log(gf_uniform(self.random)) < -correction:
                memset(proposal, 0, sizeof(proposal))
                self.set_effects(start, stop, proposal)
                return
        elif log(gf_uniform(self.random)) < odds:
            gf_segment_draw(&run, self.random, proposal)
            correction = gf_segment_correction(&run, proposal)
            if log(gf_uniform(self.random)) >= correction:
                return
            self.set_effects(start, stop, proposal)
        else:
            return
        gf_segment_draw(&run, self.random, proposal)
        proposed = gf_segment_correction(&run, proposal)
        if log(gf_uniform(self.random)) < proposed - correction:
            self.set_effects(start, stop, proposal)

    cdef void swap_segments(self, Py_ssize_t rank) noexcept nogil:
        """Pair each segment with the one that holds its first SNP's partner, if just one of the two is included."""
        cdef Py_ssize_t j, k
        cdef const int32_t *partners = &self.partners[rank, 0]
        cdef const uint8_t *included = &self.included[0]
        cdef const uint8_t *cuts = &self.cuts[0]
        for j in range(self.n_snps):
            k = partners[j]
            if (included[j] ^ included[k]) & cuts[j]:
                while not cuts[k]:
                    k -= 1
                if included[j]:
                    self.swap_segment(j, k)
                else:
                    self.swap_segment(k, j)

    cdef void swap_segment(self, Py_ssize_t leaving, Py_ssize_t entering) noexcept nogil:
        """One segment takes over from another. Else a locus could move only by being in both, or in neither."""
        cdef Py_ssize_t left = self.segment_stop(leaving), entered = self.segment_stop(entering)
        cdef gf_segment old, new
        cdef double present[GF_BAND]
        cdef double proposal[GF_BAND]
        cdef double odds
        # Segments that touch share a link, and single SNPs shift a block well enough.
        if left == entering or entered == leaving:
            return
        if not (self.can_move(leaving, left) and self.can_move(entering, entered)):
            return
        memcpy(present, &self.effects[leaving], (left - leaving) * sizeof(double))
        memset(proposal, 0, sizeof(proposal))
        self.set_effects(leaving, left, proposal)
        odds = self.weigh_segment(&new, entering, entered) - self.weigh_segment(&old, leaving, left)
        if log(gf_uniform(self.random)) < odds:
            gf_segment_draw(&new, self.random, proposal)
            odds = gf_segment_correction(&new, proposal) - gf_segment_correction(&old, present)
            if log(gf_uniform(self.random)) < odds:
                self.set_effects(entering, entered, proposal)
                return
        self.set_effects(leaving, left, present)

    cdef inline void set_effects(self, Py_ssize_t start, Py_ssize_t stop, const double *effects) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(start, stop):
            self.add_change(&self.residuals[0], j, self.effects[j] - effects[j - start])
            self.effects[j], self.included[j] = effects[j - start], effects[j - start] != 0

    cdef void draw_transitions(self, Py_ssize_t n_segments) noexcept nogil:
        cdef Py_ssize_t j = self.next_included(0)
        cdef Py_ssize_t counts[2][2]
        memset(counts, 0, sizeof(counts))
        while j < self.n_snps:
            counts[self.state_before(j)][1] += self.cuts[j]
            if self.linked[j + 1] and not self.included[j + 1]:
                counts[1][0] += 1
            j = self.next_included(j + 1)
        counts[0][0] = n_segments - counts[0][1] - counts[1][0] - counts[1][1]
        self.transitions[0][1] = gf_beta(self.random, 1 + counts[0][1], self.rarity + counts[0][0])
        self.transitions[1][1] = gf_beta(self.random, 1 + counts[1][1], self.rarity / 10 + counts[1][0])
        self.transitions[0][0], self.transitions[1][0] = 1 - self.transitions[0][1], 1 - self.transitions[1][1]

    cdef inline Py_ssize_t any_rank(self) noexcept nogil:
        return <Py_ssize_t>(gf_uniform(self.random) * self.partners.shape[0])

    cdef void move_all(self, const uint16_t *rates, bint collapsed) noexcept nogil:
        """Every move of the SNPs' effects, and then their prior's parameters."""
        cdef Py_ssize_t n_segments, _round, count
        cdef double size
        self.rates, self.collapsed = rates, collapsed
        self.draw_effects()
        for _round in range(self.pair_rounds):
            self.move_pairs(self.any_rank())
        n_segments = self.draw_cuts()
        self.move_segments()
        self.swap_segments(self.any_rank())
        self.draw_transitions(n_segments)
        count = self.count_effects(&size)
        self.spread = (1 + size / (2 * self.variance)) / gf_gamma(self.random, 1 + count)

    cdef Py_ssize_t count_effects(self, double *size) noexcept nogil:
        """`size` gets the sum of their absolute values."""
        cdef Py_ssize_t count = 0, j = self.next_included(0)
        size[0] = 0
        while j < self.n_snps:
            count += 1
            size[0] += fabs(self.effects[j])
            j = self.next_included(j + 1)
        return count

    cdef float *fitted_values(self) noexcept nogil:
        """X b. It stays in `direction` until the next pair move."""
        cdef Py_ssize_t j = self.next_included(0)
        memset(&self.direction[0], 0, self.n_tiles * GF_TILE * sizeof(float))
        while j < self.n_snps:
            self.add(&self.direction[0], j, self.effects[j])
            j = self.next_included(j + 1)
        return &self.direction[0]

    cdef void integrate_background(self) noexcept nogil:
        """Rebuild the residuals as P (y - X b), so that rounding does not build up. `scatter` gets R'z; see `Trait`."""
        cdef float *fitted = self.fitted_values()
        cdef const float *row
        cdef Py_ssize_t i, first, n_tiles
        memcpy(&self.residuals[0], &self.outcome[0], self.n_tiles * GF_TILE * sizeof(float))
        memset(&self.scatter[0], 0, self.n_tiles * GF_TILE * sizeof(float))
        for i in range(self.root.shape[0]):
            first, n_tiles = self.first_tiles[i] * GF_TILE, self.n_tiles - self.first_tiles[i]
            row = &self.root[i, first]
            gf_add(&self.residuals[first], row, <float>gf_dot(row, fitted + first, n_tiles), n_tiles)
            gf_add(&self.scatter[first], row, <float>gf_normal(self.random), n_tiles)
        gf_add(&self.residuals[0], fitted, -1, self.n_tiles)

    cdef void draw_variance_and_background(self, double least_variance) noexcept nogil:
        """From the fitted values and the residuals P (y - X b). The prior gives one degree of freedom."""
        cdef float *fitted = &self.direction[0]
        cdef double size, squares = self.total - gf_dot(fitted, &self.outcome[0], self.n_tiles)
        cdef Py_ssize_t count = self.count_effects(&size)
        squares = max(squares - gf_dot(fitted, &self.residuals[0], self.n_tiles), 0) + size / self.spread + 1
        self.variance = max(squares / 2 / gf_gamma(self.random, (self.freedom + 1) / 2 + count), least_variance)
        gf_add(&self.residuals[0], &self.scatter[0], <float>sqrt(self.variance), self.n_tiles)

    def run(
        self,
        double[:, ::1] trace,
        double[:, ::1] sums,
        focus,
        const double[::1] least_variances,
        const int64_t[::1] draw_at,
        uint8_t[:, ::1] states,
    ):
        cdef Py_ssize_t sweep, j, count, n_drawn = 0
        cdef bint is_kept, collapses = focus.collapses
        cdef const uint16_t[::1] rates = focus.rates
        cdef const uint16_t[::1] own_rates = np.where(focus.slots < 0, 0, GF_CHANCES - 1).astype(np.uint16)
        self.slots, self.projected, self.projected_band = focus.slots, focus.projected, focus.band
        with nogil:
            for sweep in range(trace.shape[0]):
                if self.n_sweeps % self.period == 0:
                    self.integrate_background()
                    if collapses:
                        self.move_all(&own_rates[0], True)
                        self.fitted_values()
                    self.draw_variance_and_background(least_variances[sweep])
                self.n_sweeps += 1
                self.move_all(&rates[0], False)
                is_kept = n_drawn < draw_at.shape[0] and draw_at[n_drawn] == sweep
                count, j = 0, self.next_included(0)
                while j < self.n_snps:
                    count += 1
                    sums[j, 0] += 1
                    sums[j, 1] += self.effects[j]
                    if is_kept:
                        states[n_drawn, j >> 3] |= 128 >> (j & 7)
                    j = self.next_included(j + 1)
                n_drawn += is_kept
                trace[sweep, 0], trace[sweep, 1], trace[sweep, 2] = self.variance, self.spread, count


def unpack(const uint32_t[:, ::1] calls, const float[:, ::1] levels):
    cdef Py_ssize_t j, n_tiles = calls.shape[1] // 8
    cdef float[:, ::1] rows = np.zeros((calls.shape[0], n_tiles * GF_TILE), np.float32)
    with nogil:
        for j in range(calls.shape[0]):
            gf_add_calls(&rows[j, 0], &calls[j, 0], &levels[j, 0], 1, n_tiles, gf_widest())
    return np.asarray(rows)
