"""Code matrices (classes by columns), and decoding the columns' probabilities into class probabilities.

1 and 0 mark the sides of a problem, and -1 a class that it leaves out. The class with the nearest code word is
predicted. Probabilities come from a Bradley-Terry model, and are reassigned in the order of the distances if they
disagree with those.
"""

from itertools import combinations

import numpy as np
from scipy.spatial.distance import pdist

import genoframe as gf

LEFT_OUT = -1
"""In a code, a class that a column's problem leaves out. The two sides are 0 and 1."""
RANDOM_DRAWS = 100
COUPLING_ROUNDS = 200


def one_against_all(n_classes: int) -> gf.Array:
    return np.eye(n_classes, dtype=np.int8)


def pairs_against_all(n_classes: int) -> gf.Array:
    alone = one_against_all(n_classes)
    return np.column_stack([alone[a] + alone[b] for a, b in combinations(range(n_classes), 2)])


def one_against_one(n_classes: int) -> gf.Array:
    code = np.full((n_classes, n_classes * (n_classes - 1) // 2), LEFT_OUT, np.int8)
    for column, pair in enumerate(combinations(range(n_classes), 2)):
        code[pair, column] = 1, 0
    return code


def random_code(n_classes: int, n_columns: int, rng: np.random.RandomState) -> gf.Array:
    """Distinct splits of the classes: all, if there are no more, or else the draw whose words lie farthest apart."""
    n_splits = 2 ** (n_classes - 1) - 1
    if n_splits <= n_columns:
        # The binary digits of the numbers from 1 to n_splits.
        digits = (np.arange(1, n_splits + 1) >> np.arange(n_classes)[:, None]) & 1
        return digits.astype(np.int8)

    def draw() -> gf.Array:
        # The first columns spell out a number for each class, so that no two share a word.
        n_digits = (n_classes - 1).bit_length()
        digits = (rng.permutation(n_classes) >> np.arange(n_digits)[:, None]) & 1
        # The first class is always on side 0, so that a split and its complement are one key.
        columns = dict.fromkeys(tuple(column ^ column[0]) for column in digits)
        while len(columns) < n_columns:
            column = rng.randint(2, size=n_classes - 1)
            if column.any():
                columns[(0, *column)] = None
        return np.array(list(columns), np.int8).T

    return max((draw() for _ in range(RANDOM_DRAWS)), key=lambda code: np.sort(pdist(code, "hamming")).tolist())


def distinct_problems(code: gf.Array) -> tuple[gf.Array, gf.Array]:
    """The code without constant, repeated and complementary columns, and how many columns each one stands for.

    The smaller side is 1; if the sides are equal, that of the last class is.
    """
    counts: dict[tuple[int, ...], int] = {}
    for column in code.T:
        ones, zeros = np.flatnonzero(column == 1), np.flatnonzero(column == 0)
        if len(ones) and len(zeros):
            flip = (len(ones), -ones[-1]) > (len(zeros), -zeros[-1])
            problem = tuple(np.where(column == LEFT_OUT, LEFT_OUT, column ^ flip).tolist())
            counts[problem] = counts.get(problem, 0) + 1
    return np.array(list(counts), np.int8).T, np.array(list(counts.values()))


def distances(observed: gf.Array, problems: gf.Array, counts: gf.Array) -> gf.Array:
    """The L1 distance to each code word. `observed` is samples by problems: the probability of side 1."""
    return np.asarray(((1 - observed) * counts) @ (problems == 1).T + (observed * counts) @ (problems == 0).T)


def couple(observed: gf.Array, problems: gf.Array, counts: gf.Array) -> gf.Array:
    """The class probabilities that best explain `observed`, by the likelihood of a Bradley-Terry model of teams.

    The number of rounds is fixed, so that no sample's result depends on another's.
    """
    ones, zeros = (problems == 1).astype(float), (problems == 0).astype(float)
    observed = np.clip(observed, 1e-15, 1 - 1e-15)
    shares = np.full((len(observed), len(problems)), 1 / len(problems))
    for _ in range(COUPLING_ROUNDS):
        on_one, on_zero = shares @ ones, shares @ zeros
        wins = (counts * observed / on_one) @ ones.T + (counts * (1 - observed) / on_zero) @ zeros.T
        shares *= wins / ((counts / (on_one + on_zero)) @ (ones + zeros).T)
        shares = np.maximum(shares / shares.sum(axis=1, keepdims=True), 1e-100)
    return shares


def decode(observed: gf.Array, problems: gf.Array, counts: gf.Array, hamming: bool) -> gf.Array:
    """Class probabilities, the highest of which belongs to the nearest code word."""
    keys = [distances(observed, problems, counts)]
    if hamming:
        keys.append(distances((observed > 0.5).astype(float), problems, counts))
    # Where the columns contradict each other, the likelihood may order the classes otherwise than the distance does.
    probabilities = np.empty((len(observed), len(problems)))
    falling = np.sort(couple(observed, problems, counts), axis=1)[:, ::-1]
    # The nearest class must be strictly the most probable.
    falling[:, 0] = np.maximum(falling[:, 0], np.nextafter(falling[:, 1], 1))
    np.put_along_axis(probabilities, np.lexsort(keys, axis=1), falling, axis=1)
    return probabilities
