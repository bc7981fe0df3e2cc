"""Survival statistics by their definitions."""

import numpy as np


def harrell(y, scores, weights):
    time, event = y["time"], y["event"]
    outlives = (time[:, None] < time) | ((time[:, None] == time) & ~event)
    pairs = np.outer(weights * event, weights) * outlives
    return (pairs * ((scores[:, None] > scores) + (scores[:, None] == scores) / 2)).sum() / pairs.sum()


def efron(y, scores):
    total = scores[y["event"]].sum()
    for time in np.unique(y["time"][y["event"]]):
        tied = np.exp(scores[y["event"] & (y["time"] == time)])
        at_risk = np.exp(scores[y["time"] >= time]).sum()
        total -= sum(np.log(at_risk - k / len(tied) * tied.sum()) for k in range(len(tied)))
    return total
