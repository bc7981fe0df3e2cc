from genoframe import Array

TILE_WIDTH: int

class Tiles:
    screens: bool
    diagonal: Array
    def __init__(
        self,
        X: Array,
        order: Array,
        labels: Array,
        rows: Array,
        bounds: Array,
        train_counts: Array,
        keep: float,
        screens: bool,
    ) -> None: ...
    def load(self, first: int, last: int) -> None: ...
    def keep_diagonal(self) -> None: ...

class Cross:
    def __init__(self, tiles: Tiles, feature: int) -> None: ...

class Fit:
    def __init__(self, tiles: Tiles, crosses: list[Cross]) -> None: ...
    def measure(self, feature: int) -> tuple[float, float]: ...

def scan(tiles: Tiles, fits: list[Fit], allowed: Array, prune: bool, first: int, last: int) -> list[Array]: ...
def shrunken_gains(
    solved: Array, schur: Array, residuals: Array, coefficients: Array, precisions: Array, gains: Array
) -> None: ...
