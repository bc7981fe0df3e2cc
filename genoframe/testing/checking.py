"""How a check fails."""


def require(holds: object, promise: str) -> None:
    """Unlike `assert`, this survives `python -O`."""
    if not holds:
        raise AssertionError(promise)
