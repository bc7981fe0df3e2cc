"""How a check fails."""


def require(holds: object, promise: str) -> None:
    """Raise AssertionError with the broken promise unless it holds. Unlike `assert`, this survives `python -O`."""
    if not holds:
        raise AssertionError(promise)
