import numpy as np
import pytest


@pytest.fixture
def tied():
    """Ties among events, with censorings and among scores, and times of 0. No random stream is involved."""
    k = np.arange(60)
    X = np.c_[np.sin(k * k).round(1), np.cos(k * 1.7), k % 3 == 0]
    y = np.zeros(60, [("event", bool), ("time", float)])
    y["time"], y["event"] = np.floor((k * 7 % 13 + 0.5) * np.exp(-0.8 * X[:, 0])), k * 5 % 7 < 5
    y["event"][y["time"].argmax()] = False
    return X, y, 1 + k % 4 / 2, k % 2
