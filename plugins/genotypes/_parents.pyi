from genoframe import Array

def regress(
    correlations: Array, window: int, ridge: float, least_gain: float, lags: Array, slopes: Array, left: Array
) -> None: ...
