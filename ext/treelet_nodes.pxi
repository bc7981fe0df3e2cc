# The active nodes of a growing tree, and the three kinds of similarity between them.

cdef extern from "treelet_rows.h" nogil:
    enum:
        GF_PANEL
        GF_ONE
    void gf_cosines(const int32_t* panels, Py_ssize_t first, Py_ssize_t stop, Py_ssize_t n_words,
                    const int32_t* queries, int n_queries, float** rows)
    void gf_round_unit(const float* unit, Py_ssize_t n_words, int32_t* words, Py_ssize_t stride)
    double gf_dot(const float* x, const float* y, Py_ssize_t n)
    double gf_squared_gap(double a, const float* x, double b, const float* y, Py_ssize_t n)
    void gf_mix_floats(float a, float* x, float b, const float* y, Py_ssize_t n)
    void gf_mix_doubles(double a, double* x, double b, const double* y, Py_ssize_t n)
    void gf_correlation_bounds(const float* cosines, float margin, const float* penalties, Py_ssize_t n, float* bounds)
    void gf_distance_bounds(const float* cosines, float margin, const float* penalties, Py_ssize_t n, double spread,
                            double level, const double* spreads, const double* levels, float* bounds)
    Py_ssize_t gf_last_above(const float* values, Py_ssize_t stop, float floor)
    unsigned int gf_leading_bits(float value)


@cython.final
cdef class Nodes:
    """Each node's values are (level + spread * unit) * mass: mass is the L1 norm of its weights over the genes.

    Nodes lie in slots, oldest first. A merge leaves two dead slots and takes a new one, until `compact`.
    """

    cdef readonly Py_ssize_t n_genes, n_nodes, n_slots, capacity
    cdef readonly int32_t[:, ::1] children
    cdef readonly double[:, ::1] weights
    cdef Py_ssize_t n_words
    cdef float[:, ::1] units
    cdef int32_t[::1] panels, node_at, slot_of, unit_at
    cdef double[::1] spreads, levels, masses
    cdef float[::1] penalties  # minus infinity in a dead slot

    def __init__(self, float[:, ::1] units, spreads, levels):
        """`units` has a centred row of length 1 or 0 per gene, and an even number of columns. It is overwritten."""
        cdef Py_ssize_t gene, n_genes = units.shape[0]
        self.n_genes = self.n_nodes = self.n_slots = n_genes
        self.n_words = units.shape[1] // 2
        # An odd number of cache lines per row spreads a column of rows over the cache's sets.
        self.capacity = ((n_genes + n_genes // 8) // GF_PANEL + 2 | 1) * GF_PANEL
        self.units = units
        self.panels = aligned(self.capacity * self.n_words, np.int32)
        self.node_at = np.arange(self.capacity, dtype=np.int32)
        self.unit_at = np.arange(self.capacity, dtype=np.int32)
        self.slot_of = np.arange(2 * n_genes, dtype=np.int32)
        self.spreads = np.resize(spreads, self.capacity)
        self.levels = np.resize(levels, self.capacity)
        self.masses = np.ones(self.capacity)
        self.penalties = aligned(self.capacity, np.float32)
        self.children = np.empty((n_genes - 1, 2), np.int32)
        self.weights = np.empty((n_genes - 1, 2))
        with nogil:
            for gene in range(n_genes):
                gf_round_unit(self.unit(gene), self.n_words, self.words(gene), GF_PANEL)

    cdef inline float* unit(self, Py_ssize_t slot) noexcept nogil:
        return &self.units[self.unit_at[slot], 0]

    cdef inline int32_t* words(self, Py_ssize_t slot) noexcept nogil:
        return &self.panels[(slot - slot % GF_PANEL) * self.n_words + slot % GF_PANEL]

    cdef inline double cosine(self, Py_ssize_t slot, Py_ssize_t other) noexcept nogil:
        return gf_dot(self.unit(slot), self.unit(other), 2 * self.n_words)

    cdef void copy_words(self, Py_ssize_t slot, int32_t* target, Py_ssize_t stride) noexcept nogil:
        cdef Py_ssize_t word
        cdef const int32_t* source = self.words(slot)
        for word in range(self.n_words):
            target[word * stride] = source[word * GF_PANEL]

    cdef (double, double) merge(self, Py_ssize_t left, Py_ssize_t right) noexcept nogil:
        """Replace two slots by their first principal component. Returns its unit vector in terms of theirs."""
        cdef:
            Py_ssize_t i, slot = self.n_slots, step = self.n_nodes - self.n_genes
            double size_a = self.spreads[left] * self.masses[left], size_b = self.spreads[right] * self.masses[right]
            double cosine = self.cosine(left, right), larger = max(size_a, size_b)
            double angle, a = M_SQRT1_2, b = M_SQRT1_2, size = 0, share_a = 0, share_b = 0
            float* unit = self.unit(left)
            const float* other = self.unit(right)
        if larger > 0:
            size_a, size_b = size_a / larger, size_b / larger
            angle = atan2(2 * cosine * size_a * size_b, size_a * size_a - size_b * size_b) / 2
            a, b = cos(angle), sin(angle)
            if size_b > size_a and b < 0:
                a, b = -a, -b
            size = sqrt(gf_squared_gap(a * size_a, unit, -b * size_b, other, 2 * self.n_words))
            share_a, share_b = a * size_a / size, b * size_b / size
        for i in range(2 * self.n_words):
            unit[i] = <float>(share_a * unit[i] + share_b * other[i])
        self.masses[slot] = fabs(a) * self.masses[left] + fabs(b) * self.masses[right]
        self.spreads[slot] = size * larger / self.masses[slot]
        self.levels[slot] = (
            a * self.masses[left] * self.levels[left] + b * self.masses[right] * self.levels[right]
        ) / self.masses[slot]
        self.unit_at[slot] = self.unit_at[left]
        gf_round_unit(unit, self.n_words, self.words(slot), GF_PANEL)
        self.children[step, 0], self.children[step, 1] = self.node_at[left], self.node_at[right]
        self.weights[step, 0], self.weights[step, 1] = a, b
        self.slot_of[self.node_at[left]] = self.slot_of[self.node_at[right]] = -1
        self.penalties[left] = self.penalties[right] = -INFINITY
        self.node_at[slot], self.slot_of[self.n_nodes], self.penalties[slot] = self.n_nodes, slot, 0
        self.n_nodes += 1
        self.n_slots += 1
        return share_a, share_b

    cdef inline bint is_sparse(self) noexcept nogil:
        """Whether a fifth of the slots are dead. `capacity` allows for no more."""
        return 5 * (2 * self.n_genes - self.n_nodes) < 4 * self.n_slots

    cdef void compact(self, int32_t* sources) noexcept nogil:
        """Close the gaps, and put each node's former slot in `sources`."""
        cdef Py_ssize_t old, slot = 0
        for old in range(self.n_slots):
            if self.penalties[old] == 0:
                sources[slot] = old
                self.copy_words(old, self.words(slot), GF_PANEL)
                self.node_at[slot], self.unit_at[slot] = self.node_at[old], self.unit_at[old]
                self.spreads[slot], self.levels[slot] = self.spreads[old], self.levels[old]
                self.masses[slot], self.penalties[slot] = self.masses[old], 0
                self.slot_of[self.node_at[slot]] = slot
                slot += 1
        self.n_slots = slot


cdef class Correlation:
    """Pearson's correlation, and the base of the other similarities.

    A similarity may keep `n_terms` numbers per pair of nodes. They are handed to it as `terms`: one node's row.
    """

    cdef readonly Nodes nodes
    cdef readonly Py_ssize_t n_terms
    cdef double ceiling

    def __init__(self, Nodes nodes):
        self.nodes = nodes
        self.ceiling = 1

    cdef double exact(self, Py_ssize_t slot, Py_ssize_t other, const double* terms) noexcept nogil:
        return self.nodes.cosine(slot, other)

    cdef void bound(self, Py_ssize_t slot, const float* cosines, float margin, const double* terms,
                    float* bounds) noexcept nogil:
        """Upper bounds of the similarity to each earlier slot, from cosines that may be off by `margin`."""
        gf_correlation_bounds(cosines, margin, &self.nodes.penalties[0], slot, bounds)

    cdef double tie(self, Py_ssize_t slot) noexcept nogil:
        """The difference in similarity that rounding alone can make."""
        return 2e-7

    cdef void start_terms(self, Py_ssize_t node, double* terms, Py_ssize_t n_genes) noexcept nogil:
        """Fill a node's row for the first `n_genes` genes."""

    cdef void extend_terms(self, double* terms, Py_ssize_t start) noexcept nogil:
        """Fill a row for the metagenes from node `start` on."""

    cdef void merge_terms(self, double* left, const double* right) noexcept nogil:
        """Turn the row of the newest node's first child into its own."""


@cython.final
cdef class Distance(Correlation):
    """Minus the Euclidean distance between nodes, each divided by its mass."""

    def __init__(self, Nodes nodes):
        self.nodes = nodes
        self.ceiling = 0

    cdef double exact(self, Py_ssize_t slot, Py_ssize_t other, const double* terms) noexcept nogil:
        cdef double higher = self.nodes.levels[slot] - self.nodes.levels[other]
        return -sqrt(higher * higher + gf_squared_gap(
            self.nodes.spreads[slot], self.nodes.unit(slot), self.nodes.spreads[other], self.nodes.unit(other),
            2 * self.nodes.n_words,
        ))

    cdef void bound(self, Py_ssize_t slot, const float* cosines, float margin, const double* terms,
                    float* bounds) noexcept nogil:
        gf_distance_bounds(cosines, margin, &self.nodes.penalties[0], slot, self.nodes.spreads[slot],
                           self.nodes.levels[slot], &self.nodes.spreads[0], &self.nodes.levels[0], bounds)

    cdef double tie(self, Py_ssize_t slot) noexcept nogil:
        return 2e-7 * self.nodes.spreads[slot] + 1e-14 * fabs(self.nodes.levels[slot])
