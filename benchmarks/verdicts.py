"""The verdict on simulated studies: its power, how often it takes noise for a signal, and its intervals.

It needs no data. The verdict of the intervals alone stands beside that with the permutation test. The method of the
intervals was chosen on seeds below 1000, so those from 1000 judge it.
"""

import argparse
import pickle
from functools import partial
from pathlib import Path

import numpy as np
from common import print_table
from designs import TUNING

# designs has put the tests on the path.
# isort: split
import truth
from verdict_designs import NULLS, SIGNALS, evaluated, status

from scenarios import SCENARIOS


def runs_of(scenarios, simulate, seeds, folder):
    """Each design's runs. They take turns, so that a cache holds as many of each whenever it is interrupted."""

    def run(name, seed):
        path = folder and folder / name / f"{seed}.pickle"
        if path and path.exists():
            return pickle.loads(path.read_bytes())
        found = simulate(scenarios[name], seed)
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.with_suffix(".part").write_bytes(pickle.dumps(found))
            path.with_suffix(".part").replace(path)
        return found

    by_seed = [{name: run(name, seed) for name in scenarios} for seed in seeds]
    return {name: [runs[name] for runs in by_seed] for name in scenarios}


def one_verdict(scenario, seed, **settings):
    evaluation = evaluated(scenario, seed, **settings)
    test, with_test = evaluation.permutation, status(evaluation)
    evaluation.subject.permutations = {}
    n_shuffles = len(test.shuffled) if test else 0
    return with_test == "signal", status(evaluation) == "signal", n_shuffles > 0, n_shuffles


def print_verdicts(title, runs):
    rows = [[name, len(own), *np.mean(own, axis=0).tolist()] for name, own in runs.items()]
    print_table(title, ["design", "runs", "signal", "by intervals alone", "tested", "mean shuffles"], rows)


def print_intervals(title, runs):
    rows = []
    for name, own in runs.items():
        cells = [f"{metric} {one.coverage:.2f}, {one.width:.2f}" for metric, one in truth.judge(own).items()]
        rows.append([name, len(own), "; ".join(cells)])
    print_table(f"{title}: coverage, and width over the width needed", ["design", "runs", "metrics"], rows)


PARTS = {
    "power": ("Studies with a signal, at the default settings", SIGNALS, one_verdict, print_verdicts),
    # More repeats make the test conservative.
    "noise": ("Noise, with one repeat", NULLS, partial(one_verdict, repeats=1), print_verdicts),
    "intervals": ("Designs that judge the intervals", SCENARIOS, truth.simulate, print_intervals),
    "tuning": ("Designs on which the intervals were chosen", TUNING, truth.simulate, print_intervals),
}

if __name__ == "__main__":
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--only", choices=PARTS)
    arguments.add_argument("--designs", nargs="+", help="the names of some designs, to run only those")
    arguments.add_argument("--runs", type=int, default=200)
    arguments.add_argument("--first-seed", type=int, default=1000)
    arguments.add_argument(
        "--cache",
        type=Path,
        help="a folder that keeps each run. Intervals are computed anew from its predictions; verdicts are not",
    )
    given = arguments.parse_args()
    seeds = range(given.first_seed, given.first_seed + given.runs)
    for part in [given.only] if given.only else ["power", "noise", "intervals"]:
        title, scenarios, simulate, show = PARTS[part]
        chosen = {name: one for name, one in scenarios.items() if not given.designs or name in given.designs}
        show(title, runs_of(chosen, simulate, seeds, given.cache and given.cache / part))
