from genoframe import Array

def centre(
    X: Array, codes: Array, origin: Array, counts: Array, means: Array, residuals: Array, squares: Array
) -> None:
    """Fill in the class means, the deviations from them as float32, and their sums of squares, which start at 0."""
