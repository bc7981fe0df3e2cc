# module: genoframe_plugins.metagenes._merge
"""Merges the most similar pair of nodes until one is left, exactly, without a matrix of all pairs.

Each node answers for its pairs with older nodes. It lists the best few, and knows a limit for the rest; a heap orders
the nodes by their best. A list is drawn from the node's row of rounded cosines, which only picks the pairs that are
then worked out in full. A metagene's row is the weighted sum of its children's, so the only costly rows are those of
nodes about to merge. These are foreseen, computed in batches, and kept in a small cache.
"""

cimport cython
from libc.math cimport INFINITY, M_SQRT1_2, atan2, cos, fabs, sin, sqrt
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

import numpy as np

from genoframe import aligned

include "treelet_nodes.pxi"
include "treelet_knowledge.pxi"

cdef enum:
    LISTED = 8  # neighbours per node
    BATCH = 40  # rows computed in one pass over the nodes
    MOST_DRIFT = 6  # a summed row is dropped once its error may be this many times that of a new one


cdef struct Entry:
    double score
    int32_t node


cdef struct Row:
    float* cosines
    double* terms
    Py_ssize_t node  # -1 if free
    Py_ssize_t n_slots, n_nodes  # how far `cosines` and `terms` are filled
    double error
    int64_t last_use


cdef inline void insert(Entry* best, int count, double score, Py_ssize_t node) noexcept nogil:
    """Put an entry in a falling list, in place of the last."""
    cdef int place = count - 1
    while place > 0 and best[place - 1].score < score:
        best[place] = best[place - 1]
        place -= 1
    best[place] = Entry(score, node)


cdef void highest(const float* values, Py_ssize_t stop, double floor, Entry* best, int count) noexcept nogil:
    """The places of the highest values above `floor`, padded with -1."""
    cdef int i
    for i in range(count):
        best[i] = Entry(floor, -1)
    while True:
        stop = gf_last_above(values, stop, <float>best[count - 1].score)
        if stop < 0:
            return
        insert(best, count, values[stop], stop)


ENTRY = np.dtype([("score", float), ("node", np.int32)], align=True)


@cython.final
cdef class Merger:
    """Call `list_genes` for all genes, then `advance`, and `compute` whenever that asks for it, until done."""

    cdef readonly double[::1] scores
    cdef Correlation similarity
    cdef Nodes nodes
    cdef Entry[:, ::1] lists  # by a node's `unit_at`; the last entry is the limit of the pairs not listed
    cdef Entry[::1] heap, ahead
    cdef Py_ssize_t heap_size, n_rows
    cdef double rounding  # the most that rounding moves a unit vector
    cdef object memory, workspaces
    cdef Row* rows
    cdef int32_t[::1] row_of, sources
    cdef int64_t clock, plan_start
    cdef float[::1] bounds
    cdef int32_t[:, ::1] queries
    cdef float* targets[BATCH]
    cdef int n_wanted

    def __init__(self, Correlation similarity, Py_ssize_t n_rows):
        cdef Nodes nodes = similarity.nodes
        cdef Py_ssize_t i
        cdef float[:, ::1] cosines = aligned((n_rows, nodes.capacity), np.float32)
        cdef double[:, ::1] terms = np.empty((n_rows, 2 * nodes.n_genes * similarity.n_terms + 1))
        cdef unsigned char[::1] records = np.empty(n_rows * sizeof(Row), np.uint8)
        self.similarity, self.nodes, self.n_rows = similarity, nodes, n_rows
        self.memory, self.workspaces = (cosines, terms, records), []
        self.rows = <Row*>&records[0]
        for i in range(n_rows):
            self.rows[i] = Row(&cosines[i, 0], &terms[i, 0], -1, 0, 0, 0, 0)
        self.rounding = 0.51 * sqrt(2 * nodes.n_words) / <double>GF_ONE
        self.scores = np.empty(nodes.n_genes - 1)
        self.lists = np.empty((nodes.n_genes, LISTED + 1), ENTRY)
        self.heap = np.empty(2 * nodes.n_genes, ENTRY)
        self.ahead = np.empty(max(1, n_rows // 6), ENTRY)
        self.row_of = np.full(2 * nodes.n_genes, -1, np.int32)
        self.sources = np.empty(nodes.capacity, np.int32)
        self.bounds = aligned(nodes.capacity, np.float32)
        self.queries = np.empty((BATCH + 1, nodes.n_words), np.int32)  # the last is for `complete`

    def list_genes(self, Py_ssize_t start, Py_ssize_t stop):
        """Draw up the first lists of these genes. Threads may do different genes at once."""
        cdef:
            Py_ssize_t i, gene, count
            float[:, ::1] cosines = self.workspace()
            double[::1] terms = np.empty(stop * self.similarity.n_terms + 1)
            int32_t[:, ::1] queries = np.empty((BATCH, self.nodes.n_words), np.int32)
            float* targets[BATCH]
            Row row = Row(NULL, &terms[0], -1, 0, 0, self.rounding, 0)
        with nogil:
            while start < stop:
                count = min(<Py_ssize_t>BATCH, stop - start)
                for i in range(count):
                    self.nodes.copy_words(start + i, &queries[i, 0], 1)
                    targets[i] = &cosines[i, 0]
                gf_cosines(&self.nodes.panels[0], 0, start + count, self.nodes.n_words, &queries[0, 0], count, targets)
                for gene in range(start, start + count):
                    row.node, row.cosines = gene, targets[gene - start]
                    self.similarity.start_terms(gene, row.terms, gene)
                    self.draw_list(&row, &cosines[BATCH, 0])
                start += count
        self.workspaces.append(cosines)

    cdef workspace(self):
        # With very many genes, touching new memory would take as long as filling it.
        try:
            return self.workspaces.pop()
        except IndexError:
            return aligned((BATCH + 1, self.nodes.capacity), np.float32)

    def advance(self, Py_ssize_t stop, Py_ssize_t most_products):
        """Merge until there are `stop` nodes. Returns True early, leaving a batch of over `most_products` to do."""
        cdef Py_ssize_t node, other
        cdef bint waiting = False
        self.workspaces.clear()
        with nogil:
            if self.heap_size == 0:
                for node in range(self.nodes.n_genes):
                    self.push(self.best(node).score, node)
            while self.nodes.n_nodes < stop and not waiting:
                node = self.settle()
                other = self.best(node).node
                if self.row_of[node] < 0 or (other >= 0 and self.row_of[other] < 0):
                    self.plan(node, other)
                    waiting = 2 * self.n_wanted * self.nodes.n_slots * self.nodes.n_words > most_products
                    if not waiting:
                        self.compute_slots(0, self.nodes.n_slots)
                elif other < 0:
                    self.draw_list(self.complete(node), &self.bounds[0])
                    self.pop()
                    self.push(self.best(node).score, node)
                else:
                    self.merge(other, node)
        return waiting

    def compute(self, Py_ssize_t part, Py_ssize_t n_parts):
        """One thread's part of the planned batch."""
        cdef Py_ssize_t size = (self.nodes.n_slots // (n_parts * GF_PANEL) + 1) * GF_PANEL
        if part * size < self.nodes.n_slots:
            with nogil:
                self.compute_slots(part * size, min((part + 1) * size, self.nodes.n_slots))

    cdef void compute_slots(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        gf_cosines(
            &self.nodes.panels[0], start, stop, self.nodes.n_words, &self.queries[0, 0], self.n_wanted, self.targets
        )

    cdef void merge(self, Py_ssize_t left, Py_ssize_t right) noexcept nogil:
        cdef:
            Py_ssize_t node = self.nodes.n_nodes
            Row* row = self.complete(left)
            Row* other = self.complete(right)
            double a, b
        self.scores[node - self.nodes.n_genes] = self.pop().score
        a, b = self.nodes.merge(self.nodes.slot_of[left], self.nodes.slot_of[right])
        gf_mix_floats(a, row.cosines, b, other.cosines, row.n_slots)
        self.similarity.merge_terms(row.terms, other.terms)
        row.error = max(self.rounding, fabs(a) * row.error + fabs(b) * other.error + 3e-7)
        row.node, self.row_of[node] = node, self.row_of[left]
        self.release(other)
        self.draw_list(row, &self.bounds[0])
        self.push(self.best(node).score, node)
        if row.error > MOST_DRIFT * self.rounding:
            self.release(row)
        if self.nodes.is_sparse():
            self.compact()

    # Lists of neighbours

    cdef inline Entry* list_of(self, Py_ssize_t node) noexcept nogil:
        return &self.lists[self.nodes.unit_at[self.nodes.slot_of[node]], 0]

    cdef Entry best(self, Py_ssize_t node) noexcept nogil:
        """A node's best older neighbour; or -1, with a limit, if the list has run out."""
        cdef Entry* entry = self.list_of(node)
        while entry.node >= 0 and self.nodes.slot_of[entry.node] < 0:
            entry += 1
        return entry[0]

    cdef void bound(self, const Row* row, float* bounds) noexcept nogil:
        cdef float margin = row.error + self.rounding * (1 + row.error) + 1e-6
        self.similarity.bound(self.nodes.slot_of[row.node], row.cosines, margin, row.terms, bounds)

    cdef void draw_list(self, const Row* row, float* bounds) noexcept nogil:
        cdef:
            Py_ssize_t i, slot = self.nodes.slot_of[row.node], other = slot
            Entry* listed = self.list_of(row.node)
            Entry picked[LISTED + 1]
            double score, limit, tie = self.similarity.tie(slot)
        self.bound(row, bounds)
        highest(bounds, slot, -INFINITY, picked, LISTED + 1)
        limit = picked[LISTED].score
        for i in range(LISTED + 1):
            listed[i] = Entry(limit, -1)
        for i in range(LISTED):
            if picked[i].node >= 0:
                score = self.similarity.exact(slot, picked[i].node, row.terms)
                if score >= limit:
                    insert(listed, LISTED, score, self.nodes.node_at[picked[i].node])
        if listed[0].node >= 0 or picked[0].node < 0:
            return
        # The best are too close for rounded cosines to tell apart. Among ties the nearest slots win, so that repeated
        # columns do not all list the same few.
        for i in range(LISTED):
            listed[i] = Entry(-INFINITY, -1)
        limit = -INFINITY
        while limit + tie < self.similarity.ceiling:
            other = gf_last_above(bounds, other, <float>(limit - 1e-7 * fabs(limit)))
            if other < 0:
                break
            score = self.similarity.exact(slot, other, row.terms)
            if score > limit + tie:
                insert(listed, LISTED, score, self.nodes.node_at[other])
                limit = listed[LISTED - 1].score
        listed[LISTED] = Entry(limit, -1)

    # The heap. A score in it may be out of date, but never too low.

    cdef void push(self, double score, Py_ssize_t node) noexcept nogil:
        cdef Py_ssize_t place = self.heap_size
        cdef Entry entry = Entry(score, node)
        self.heap_size += 1
        while place and precedes(entry, self.heap[(place - 1) // 2]):
            self.heap[place] = self.heap[(place - 1) // 2]
            place = (place - 1) // 2
        self.heap[place] = entry

    cdef Entry pop(self) noexcept nogil:
        cdef Entry* heap = &self.heap[0]
        cdef Entry top = heap[0], last = heap[self.heap_size - 1]
        cdef Py_ssize_t place = 0, child = 1
        self.heap_size -= 1
        while child < self.heap_size:
            child += precedes(heap[child + 1], heap[child])
            if not precedes(heap[child], last):
                break
            heap[place] = heap[child]
            place, child = child, 2 * child + 1
        heap[place] = last
        return top

    cdef Py_ssize_t settle(self) noexcept nogil:
        """Bring the top of the heap up to date, and return its node, or -1 if there is none."""
        cdef Py_ssize_t node
        cdef double score
        while self.heap_size:
            node = self.heap[0].node
            if self.nodes.slot_of[node] < 0:
                self.pop()
                continue
            score = self.best(node).score
            if score >= self.heap[0].score:
                return node
            self.pop()
            self.push(score, node)
        return -1

    # The cache of rows

    cdef void plan(self, Py_ssize_t node, Py_ssize_t other) noexcept nogil:
        """Choose a batch: the pair that waits, what a growing metagene will take in next, and the next pairs."""
        cdef:
            Py_ssize_t i, n_ahead = 0
            bint growing = self.row_of[node] >= 0
            Entry near[BATCH]
            const Entry* entry
            double horizon
        self.n_wanted, self.plan_start = 0, self.clock
        while n_ahead < self.ahead.shape[0] and self.settle() >= 0:
            self.ahead[n_ahead] = self.pop()
            n_ahead += 1
        horizon = self.ahead[n_ahead - 1].score
        self.want(node)
        self.want(other)
        if growing:
            self.bound(self.complete(node), &self.bounds[0])
            highest(&self.bounds[0], self.nodes.slot_of[node], horizon, near, BATCH)
            for i in range(BATCH):
                if near[i].node >= 0:
                    self.want(self.nodes.node_at[near[i].node])
        for i in range(n_ahead):
            self.want(self.ahead[i].node)
            # Its best neighbour, and any others close enough to follow soon
            entry = self.list_of(self.ahead[i].node)
            while entry.node >= 0 and entry.score >= horizon:
                self.want(entry.node)
                entry += 1
            self.push(self.ahead[i].score, self.ahead[i].node)

    cdef void want(self, Py_ssize_t node) noexcept nogil:
        cdef Py_ssize_t i
        cdef Row* row = self.rows
        # A plan claims only part of the cache, so that none of its rows evicts another.
        if node < 0 or self.nodes.slot_of[node] < 0 or self.clock - self.plan_start >= self.n_rows * 3 // 4:
            return
        if self.row_of[node] < 0:
            if self.n_wanted == BATCH:
                return
            for i in range(self.n_rows):
                if self.rows[i].last_use < row.last_use:
                    row = &self.rows[i]
                if row.node < 0:
                    break
            self.release(row)
            row.node, row.n_slots, row.n_nodes, row.error = node, self.nodes.n_slots, 0, self.rounding
            self.row_of[node] = row - self.rows
            self.nodes.copy_words(self.nodes.slot_of[node], &self.queries[self.n_wanted, 0], 1)
            self.targets[self.n_wanted] = row.cosines
            self.n_wanted += 1
        elif self.rows[self.row_of[node]].last_use > self.plan_start:
            return
        self.clock += 1
        self.rows[self.row_of[node]].last_use = self.clock

    cdef void release(self, Row* row) noexcept nogil:
        if row.node >= 0:
            self.row_of[row.node] = -1
        row.node, row.last_use = -1, 0

    cdef Row* complete(self, Py_ssize_t node) noexcept nogil:
        """A node's cached row, extended to the metagenes made since."""
        cdef Row* row = &self.rows[self.row_of[node]]
        cdef int32_t* query = &self.queries[BATCH, 0]
        if row.n_slots < self.nodes.n_slots:
            self.nodes.copy_words(self.nodes.slot_of[node], query, 1)
            gf_cosines(
                &self.nodes.panels[0], row.n_slots, self.nodes.n_slots, self.nodes.n_words, query, 1, &row.cosines
            )
        if row.n_nodes == 0:
            self.similarity.start_terms(node, row.terms, self.nodes.n_genes)
        self.similarity.extend_terms(row.terms, max(row.n_nodes, self.nodes.n_genes))
        self.clock += 1
        row.n_slots, row.n_nodes, row.last_use = self.nodes.n_slots, self.nodes.n_nodes, self.clock
        return row

    cdef void compact(self) noexcept nogil:
        cdef Py_ssize_t i, slot, count
        cdef int32_t* sources = &self.sources[0]
        cdef float* cosines
        self.nodes.compact(sources)
        for i in range(self.n_rows):
            if self.rows[i].node >= 0:
                cosines, count = self.rows[i].cosines, self.nodes.n_slots
                while count and sources[count - 1] >= self.rows[i].n_slots:
                    count -= 1
                for slot in range(count):
                    cosines[slot] = cosines[sources[slot]]
                self.rows[i].n_slots = count


cdef inline bint precedes(Entry a, Entry b) noexcept nogil:
    # A full order makes the tree independent of how the heap happens to be laid out.
    return (a.score > b.score) | ((a.score == b.score) & (a.node > b.node))
