"""The verdict on simulated studies: its power, how often it takes noise for a signal, and its intervals.

It needs no data. The verdict of the intervals alone stands beside that with the permutation test.
"""

import argparse
import pickle
from pathlib import Path

import numpy as np
from common import print_table
from designs import TUNING

# designs has put the tests on the path.
# isort: split
import truth
from verdict_designs import NULLS, SIGNALS, evaluated, status

from scenarios import SCENARIOS


def verdicts(title, scenarios, n_runs, **settings):
    rows = []
    for name, scenario in scenarios.items():
        found = []
        for seed in range(n_runs):
            evaluation = evaluated(scenario, seed, **settings)
            test, with_test = evaluation.permutation, status(evaluation)
            evaluation.subject.permutations = {}
            n_shuffles = len(test.shuffled) if test else 0
            found.append([with_test == "signal", status(evaluation) == "signal", n_shuffles > 0, n_shuffles])
        rows.append([name, *np.mean(found, axis=0).tolist()])
        print(*rows[-1], flush=True)
    print_table(f"{title}, {n_runs} runs", ["design", "signal", "by intervals alone", "tested", "mean shuffles"], rows)


def runs_of(name, scenario, n_runs, cache):
    """With a cache, another method for the intervals can be tried without fitting again."""
    path = cache and cache / f"{name}.pickle"
    runs = pickle.loads(path.read_bytes()) if path and path.exists() else []
    if len(runs) < n_runs:
        runs += [truth.simulate(scenario, seed) for seed in range(len(runs), n_runs)]
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(pickle.dumps(runs))
    return runs


def intervals(title, scenarios, n_runs, cache):
    rows = []
    for name, scenario in scenarios.items():
        runs = runs_of(name, scenario, n_runs, cache)
        found = truth.judge(runs)
        cells = [f"{metric} {one.coverage:.2f}, {one.width:.2f}" for metric, one in found.items()]
        rows.append([name, len(runs), "; ".join(cells)])
    print_table(f"{title}: coverage, and width over the width needed", ["design", "runs", "metrics"], rows)


if __name__ == "__main__":
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--only", choices=["power", "noise", "intervals", "tuning"])
    arguments.add_argument("--runs", type=int, default=200)
    arguments.add_argument("--cache", type=Path, help="a folder that keeps the held-out predictions, as pickles")
    given = arguments.parse_args()
    if given.only in (None, "power"):
        verdicts("Studies with a signal, at the default settings", SIGNALS, given.runs)
    if given.only in (None, "noise"):
        # More repeats make the test conservative.
        verdicts("Noise, with one repeat", NULLS, given.runs, repeats=1)
    if given.only in (None, "intervals"):
        intervals("Designs that judge the intervals", SCENARIOS, given.runs, given.cache)
    if given.only == "tuning":
        intervals("Designs on which the intervals were chosen", TUNING, given.runs, given.cache)
