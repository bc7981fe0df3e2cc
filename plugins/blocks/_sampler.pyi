from genoframe import Array

from .design import Design
from .focus import Focus
from .trait import Trait

BAND: int
"""The most SNPs that move as one segment."""

def bayes_factor(square: float, product: float, variance: float, spread: float) -> float:
    """For including a SNP x, from x'x, x'z (z: the residual without it), the noise variance and lambda."""

class Chain:
    """`seed` is four uint64.

    The priors on entering and on prolonging a block are Beta(1, `rarity`) and Beta(1, `rarity` / 10). A sweep has
    `pair_rounds` passes of pair moves. The draws are the same for any `width`, the most bits that a vector may have.
    """

    def __init__(
        self, design: Design, trait: Trait, seed: Array, rarity: float, pair_rounds: int, width: int = 512
    ) -> None: ...
    def run(
        self, trace: Array, sums: Array, focus: Focus, least_variances: Array, draw_at: Array, states: Array
    ) -> None:
        """One sweep per row of `trace`, which gets the noise variance, lambda and the number of SNPs included.

        `sums`, shape (n_snps, 2), gains each SNP's state and effect. `least_variances` heats each sweep. After
        each sweep in `draw_at`, the next row of `states`, all zeros, gets the states as packed bits.
        """

def unpack(calls: Array, levels: Array) -> Array:
    """Packed SNPs as padded rows of float32."""
