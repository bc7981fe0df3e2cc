"""A reader with the result files and the Methods text gets the same figures. Nothing of genoframe computes here."""

import html
import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, logit

import genoframe as gf
from support import population

pytestmark = pytest.mark.slow


class Reader:
    def __init__(self, folder):
        self.summary = json.loads((folder / "summary.json").read_text())
        self.text = html.unescape((folder / "report.html").read_text())
        self.table = pd.read_csv(folder / "predictions.tsv", sep="\t")

    def number(self, pattern):
        return float(re.search(pattern.replace("#", r"(\d[\d.]*)"), self.text)[1])

    def margins(self, metric, trained, weigh=lambda _, kept: kept):
        """The estimate, the margins on the worse and the better side, and the skew of the influences."""
        repeats = [one for _, one in self.table.groupby("repeat")]

        def influences(column):
            left = np.array(
                [[metric(one, weigh(one, one[column] != k)) for k in np.unique(one[column])] for one in repeats]
            )
            return left.mean(axis=1, keepdims=True) - left

        def variance(d):
            return (d.shape[-1] - 1) * np.mean(d**2)

        d = influences("jackknife_block")
        added = self.number("# times the jackknife variance of the mean") * variance(d.mean(axis=0)) * trained
        added = max(added, 2 * (variance(influences("fold")) - variance(d)))
        margin = stats.t.ppf(0.975, d.shape[1] - 1) * (variance(d) + added) ** 0.5
        estimate = np.mean([metric(one, np.ones(len(one))) for one in repeats])
        return estimate, margin, margin * self.number("better side # times"), (d**3).sum() / (d**2).sum()


def on_arcsine(share, steps):
    angles = np.arcsin(share**0.5) + np.array(steps) / (2 * (share * (1 - share)) ** 0.5)
    return np.sin(angles.clip(0, np.pi / 2)) ** 2


def auc(t, w):
    w, s, case = np.asarray(w), t.score.to_numpy(), t.y.to_numpy()
    wins = (np.sign(s[case, None] - s[~case]) + 1) / 2
    return w[case] @ wins @ w[~case] / w[case].sum() / w[~case].sum()


def share(hit, among=lambda t: 1):
    return lambda t, w: np.average(hit(t), weights=w * among(t))


def limits_for_classes(reader, metric, of_scores, sign=1):
    def weigh(t, kept, whole=None):
        whole, y, kept = (t if whole is None else whole).y, t.y.to_numpy(), np.asarray(kept)
        return kept * np.where(y, whole.sum() / kept[y].sum(), (~whole).sum() / kept[~y].sum())

    estimate, worse, better, _ = reader.margins(metric, of_scores, weigh)
    if sign < 0:
        better = worse * reader.number("# times for a measure of probabilities")
    found = list(on_arcsine(estimate, [-sign * worse, sign * better]))
    count = int(reader.number("value with # more" if of_scores else r"one class \(# for"))
    for y in (True, False):
        for call in (True, False):
            more = pd.DataFrame({"y": y, "call": call, "p": float(call), "score": [99.0 * (2 * call - 1)] * count})
            padded = [(pd.concat([one, more]), one) for _, one in reader.table.groupby("repeat")]
            found.append(np.mean([metric(both, weigh(both, np.ones(len(both)), one)) for both, one in padded]))
    return estimate, min(found), max(found)


def test_figures_for_classes(tmp_path):
    data = population(33, 1.0, 0, n_features=40, share=0.36)
    gf.analyze(gf.recipe("signature", max_genes=5), data, "label", repeats=2, permutations=3, n_jobs=1).write(tmp_path)
    reader = Reader(tmp_path)
    t, summary = reader.table, reader.summary
    reader.table = t.assign(y=t.observed == "case", call=t.prediction == "case", p=t.probability_case)
    metrics = {
        "auc": (auc, True),
        "brier": (share(lambda t: (t.y - t.p) ** 2), True, -1),
        "accuracy": (share(lambda t: t.y == t.call), False),
        "sensitivity": (share(lambda t: t.call, lambda t: t.y), False),
        "specificity": (share(lambda t: ~t.call, lambda t: ~t.y), False),
    }
    found = {name: limits_for_classes(reader, *how) for name, how in metrics.items()}
    for name, figures in found.items():
        assert figures == pytest.approx([summary["metrics"][name], *summary["intervals"][name]], abs=1e-3), name

    stated = pd.read_csv(tmp_path / "operating-point.tsv", sep="\t", index_col=0)
    ppv = limits_for_classes(reader, share(lambda t: t.y, lambda t: t.call), False)
    assert ppv == pytest.approx(stated.loc["Positive predictive value"].tolist(), abs=1e-3)
    rate, high, low = 1 - np.array(found["specificity"])
    low = max(low, expit(logit(rate) - 2 * (logit(high) - logit(rate))))
    (top, top_low, top_high), (rate, low, high) = np.log(found["sensitivity"]), np.log([rate, low, high])
    steps = np.array([0, -np.hypot(top - top_low, high - rate), np.hypot(top_high - top, rate - low)])
    ratio = stated.loc["Likelihood ratio of a positive result"].tolist()
    assert np.exp(top - rate + steps) == pytest.approx(ratio, rel=1e-2)

    test = summary["validation"]["permutation"]
    assert test["p_value"] == (1 + np.sum(np.array(test["shuffled"]) >= found["auc"][0])) / 4
    shares, n_features = pd.read_csv(tmp_path / "chosen-features.tsv", sep="\t").share, summary["data"]["features"]
    size, n_fits = shares.sum() / n_features, summary["validation"]["fits"]
    index = 1 - n_fits / (n_fits - 1) * (shares * (1 - shares)).sum() / n_features / (size * (1 - size))
    assert index == pytest.approx(summary["validation"]["stability"])


def test_figures_for_a_number_in_blocks(tmp_path):
    data = population(120, 1.0, 0, n_features=20, number=True)
    gf.analyze(gf.create("ridge"), data, "label", repeats=2, n_jobs=1).write(tmp_path)
    reader = Reader(tmp_path)
    stated = {name: [value, *reader.summary["intervals"][name]] for name, value in reader.summary["metrics"].items()}
    r, worse, better, skew = reader.margins(lambda t, w: np.corrcoef(t.observed[w > 0], t.score[w > 0])[0, 1], True)
    skew *= reader.number(r"d\^2\) times # for")
    limits = 2 * on_arcsine((r + 1) / 2, [(min(skew, 0) - worse) / 2, (better + max(skew, 0)) / 2]) - 1
    assert [r, *limits] == pytest.approx(stated["r"], abs=1e-3)
    squared = share(lambda t: (t.observed - t.prediction) ** 2)
    rmse, worse, better, skew = reader.margins(lambda t, w: squared(t, w) ** 0.5, False)
    skew *= reader.number("or times # for one of errors")
    steps = np.array([0, min(skew, 0) - better, worse + max(skew, 0)])
    assert rmse * np.exp(steps / rmse) == pytest.approx(stated["rmse"], abs=1e-3)
