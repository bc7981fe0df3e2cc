from genoframe import Array

def advance(
    residuals: Array,
    scales: Array,
    allowed: Array,
    factor: Array,
    chosen: Array,
    size: int,
    schur: Array,
    contrast: Array,
    ridge: float,
    tolerance: float,
) -> int:
    """Fill `chosen` from `size` on, each time with the first best of the `allowed` features; give the size reached.

    Each adds its row to the Cholesky factor, and is no longer allowed. The two rows after that one are scratch.
    """
