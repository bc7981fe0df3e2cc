"""A reader with the result files and the Methods text gets the same figures. Nothing of genoframe computes here."""

import html
import json
import re
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, logit

import genoframe as gf
from support import followed, population, with_columns

pytestmark = pytest.mark.slow


class Reader:
    """Every constant comes from the report's text."""

    def __init__(self, folder):
        self.summary = json.loads((folder / "summary.json").read_text())
        self.text = html.unescape((folder / "report.html").read_text())
        self.table = pd.read_csv(folder / "predictions.tsv", sep="\t")
        self.is_trained = "To allow for training" in self.text

    def number(self, pattern):
        return float(re.search(pattern.replace("#", r"(\d+\.?\d*)"), self.text)[1])

    def stated(self, name):
        return pytest.approx([self.summary["metrics"][name], *self.summary["intervals"][name]], abs=1e-3)

    @property
    def repeats(self):
        return [one for _, one in self.table.groupby("repeat")] if self.is_trained else [self.table]

    def margins(self, metric, trained, weigh=lambda _, kept: 1.0 * kept):
        """The estimate, the margins on the worse and the better side, and the skew of the influences.

        `trained` is the share of the variance of the mean that is added; True takes it from the text.
        """

        def influences(column):
            left = np.array(
                [[metric(t, weigh(t, t[column].to_numpy() != k)) for k in np.unique(t[column])] for t in self.repeats]
            )
            return left.mean(axis=1, keepdims=True) - left

        def variance(d):
            return (d.shape[-1] - 1) * np.mean(d**2)

        d, added, stretch = influences("jackknife_block"), 0, 1
        if self.is_trained:
            factor = self.number("# times the jackknife variance of the mean") if trained is True else trained
            of_folds = self.number("at least # times the amount") * (variance(influences("fold")) - variance(d))
            added = max(factor * variance(d.mean(axis=0)), of_folds)
            stretch = self.number("better side [^.]*?# times that")
        margin = stats.t.ppf(0.975, d.shape[1] - 1) * (variance(d) + added) ** 0.5
        estimate = np.mean([metric(one, np.ones(len(one))) for one in self.repeats])
        return estimate, margin, margin * stretch, (d**3).sum() / (d**2).sum()

    def on_arcsine(self, estimate, to_worse, to_better, worst=0, best=1):
        share, span = (estimate - worst) / (best - worst), abs(best - worst)
        angles = np.arcsin(share**0.5) + np.array([-to_worse, to_better]) / span / (2 * (share * (1 - share)) ** 0.5)
        angles[1] += self.number("gained a further #") if self.is_trained else 0
        return sorted(worst + (best - worst) * np.sin(angles.clip(0, np.pi / 2)) ** 2)

    def correlation(self, first, second, skew_count):
        r, worse, better, skew = self.margins(lambda t, w: np.corrcoef(t[first][w > 0], t[second][w > 0])[0, 1], True)
        skew *= self.number(skew_count)
        return [r, *self.on_arcsine(r, worse - min(skew, 0), better + max(skew, 0), worst=-1)]


def auc(t, w):
    w, s, case = np.asarray(w), t.score.to_numpy(), t.y.to_numpy()
    wins = (np.sign(s[case, None] - s[~case]) + 1) / 2
    return w[case] @ wins @ w[~case] / w[case].sum() / w[~case].sum()


def share(hit, among=lambda t: 1):
    return lambda t, w: np.average(hit(t), weights=w * among(t))


def mcc(t, w):
    covariances = np.cov(t.y, t.call, aweights=w)
    return covariances[0, 1] / (covariances[0, 0] * covariances[1, 1]) ** 0.5


def limits_for_classes(reader, metric, of_scores, worst=0, best=1):
    def weigh(t, kept, whole=None):
        whole, y = (t if whole is None else whole).y, t.y.to_numpy()
        return kept * np.where(y, whole.sum() / kept[y].sum(), (~whole).sum() / kept[~y].sum())

    estimate, worse, better, _ = reader.margins(metric, of_scores, weigh)
    found = reader.on_arcsine(estimate, worse, better, worst, best)
    count = int(reader.number("value with # more" if of_scores else r"one class \(# for"))
    weight = reader.number("had a weight of #") if "had a weight of" in reader.text else 1
    for y in (True, False):
        for call in (True, False):
            more = pd.DataFrame({"y": y, "call": call, "p": float(call), "score": [99.0 * (2 * call - 1)] * count})
            values = []
            for one in reader.repeats:
                both = pd.concat([one, more])
                values.append(metric(both, weigh(both, np.r_[np.ones(len(one)), [weight] * count], one)))
            found.append(np.mean(values))
    return estimate, min(found), max(found)


def check_classes(reader):
    t = reader.table
    reader.table = t.assign(y=t.observed == "case", call=t.prediction == "case", p=t.probability_case)
    metrics = {
        "auc": (auc, True),
        "brier": (share(lambda t: (t.y - t.p) ** 2), True, 1, 0),
        "mcc": (mcc, False, -1),
        "accuracy": (share(lambda t: t.y == t.call), False),
        "sensitivity": (share(lambda t: t.call, lambda t: t.y), False),
        "specificity": (share(lambda t: ~t.call, lambda t: ~t.y), False),
    }
    found = {name: limits_for_classes(reader, *how) for name, how in metrics.items()}
    for name, figures in found.items():
        assert list(figures) == reader.stated(name), name
    return found


def test_figures_for_classes(tmp_path):
    data = population(33, 1.0, 0, n_features=40, share=0.36)
    gf.analyze(gf.recipe("signature", max_genes=5), data, "label", repeats=2, permutations=3, n_jobs=1).write(tmp_path)
    reader = Reader(tmp_path)
    found, summary = check_classes(reader), reader.summary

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


def test_figures_of_a_new_cohort_with_replicates_and_a_missing_outcome(tmp_path):
    model = gf.train(gf.recipe("signature", max_genes=5), population(40, 1.0, 0, n_features=40), "label")
    people = population(24, 0.6, 1, n_features=40)
    person, labels = np.arange(24).repeat(2), people.column("label").to_numpy().repeat(2)
    X = people.X[person] + 0.3 * np.random.default_rng(0).normal(size=(48, 40))
    samples = {"sample_id": [f"n{row:02}" for row in range(48)], "label": [None, None, *labels[2:]], "person": person}
    gf.validate(model, gf.Dataset(X, samples, people.features), "label", group="person").write(tmp_path)
    reader = Reader(tmp_path)
    assert reader.table.jackknife_block.isna().tolist() == [True] * 2 + [False] * 46
    reader.table = reader.table.dropna(subset="jackknife_block")
    check_classes(reader)


def test_figures_for_a_number_in_blocks(tmp_path):
    data = population(120, 1.0, 0, n_features=20, number=True)
    gf.analyze(gf.create("lasso"), data, "label", repeats=2, n_jobs=1).write(tmp_path)
    reader, of_scores = Reader(tmp_path), r"d\^2\) times # for"
    assert reader.correlation("observed", "score", of_scores) == reader.stated("r")

    squared, of_errors = (
        share(lambda t: (t.observed - t.prediction) ** 2),
        reader.number("or times # for one of errors"),
    )
    rmse, worse, better, skew = reader.margins(lambda t, w: squared(t, w) ** 0.5, False)
    steps = np.array([0, of_errors * min(skew, 0) - better, worse + of_errors * max(skew, 0)])
    assert list(rmse * np.exp(steps / rmse)) == reader.stated("rmse")

    r2, worse, better, skew = reader.margins(lambda t, w: 1 - squared(t, w) / t.observed[w > 0].var(ddof=0), True)
    steps = np.array([0, worse - of_errors * min(skew, 0), -better - of_errors * max(skew, 0)])
    assert list(1 - (1 - r2) * np.exp(steps / (1 - r2))) == reader.stated("r2")

    slope, _, margin, skew = reader.margins(lambda t, w: np.polyfit(t.score[w > 0], t.observed[w > 0], 1)[0], True)
    limits = slope + np.array([-margin, margin]) + reader.number(of_scores) * np.array([min(skew, 0), max(skew, 0)])
    ratio = max(
        t.score.std(ddof=0) / (fold.score.var() * (len(fold) - 1) / stats.chi2.ppf(0.025, len(fold) - 1)) ** 0.5
        for t in reader.repeats
        for _, fold in t.groupby("fold")
    )
    limits = [*limits, *limits * max(ratio, 1)]
    assert [slope, min(limits), max(limits)] == reader.stated("slope")


def test_figures_of_what_the_features_add_to_a_covariate(tmp_path):
    data = population(40, 2.0, 0, n_features=60, number=True)
    age = data.column("label").to_numpy() + np.random.default_rng(1).normal(size=40)
    found = gf.analyze(gf.create("ridge"), with_columns(data, age=age), "label", covariates="age", repeats=2, n_jobs=1)
    found.write(tmp_path)
    reader = Reader(tmp_path)
    for t in reader.repeats:
        design = np.c_[age[t.sample_id.str[1:].astype(int)], pd.get_dummies(t.fold)].astype(float)
        values = t[["observed", "features_score"]].to_numpy()
        left = values - design @ np.linalg.lstsq(design, values)[0]
        assert left == pytest.approx(t[["outcome_residual", "score_residual"]].to_numpy(), abs=1e-4)
    partial_r = reader.correlation("outcome_residual", "score_residual", "with # times that skew")
    assert partial_r == pytest.approx(reader.summary["validation"]["partial_r"], abs=1e-3)

    def lead(t, w):
        return np.subtract(*np.corrcoef(t[["observed", "score", "covariates_score"]][w > 0].T)[0, 1:])

    gain, margin, _, skew = reader.margins(lead, 1.0)
    margin, skew = margin / reader.number("divided by #"), skew * reader.number(r"Its margin [^.]* times #")
    limits = [gain, gain - margin + min(skew, 0), gain + margin + max(skew, 0)]
    assert limits == pytest.approx(reader.summary["validation"]["gain"], abs=1e-3)


def test_the_partial_r_of_three_classes_pools_their_residuals():
    data = population(45, 2.0, 0, n_features=60, number=True)
    grade = np.array(["a", "b", "c"])[np.argsort(np.argsort(data.column("label").to_numpy())) // 15]
    data = with_columns(data, label=grade, age=np.random.default_rng(1).normal(size=45))
    found = gf.evaluate("signature", data, "label", covariates="age", repeats=1, permutations=0, n_jobs=1)
    t = found.predictions.to_pandas()
    pairs = [t.filter(like=name).to_numpy().ravel() for name in ("outcome_residual_", "score_residual_")]
    assert len(pairs[0]) == 3 * 45
    assert np.corrcoef(pairs)[0, 1] == pytest.approx(found.partial_r[0])
    assert (t.outcome_residual_1 > 0).equals(t.observed == "a")


def survival_metrics(horizon):
    """By their definitions, pair by pair."""

    def still_followed(time, event, w, is_past):
        """The reverse Kaplan-Meier estimate, over the censorings for which `is_past` holds."""
        ends = np.unique(time[~event & (w > 0)])
        leaving, staying = (~event & (time == ends[:, None])) @ w, (time > ends[:, None]) @ w
        return np.where(is_past(ends), staying / (staying + leaving), 1).prod(axis=-1)

    def measure(name, t, w):
        time, event, score = t.observed.to_numpy(), t.event.to_numpy(bool), t.score.to_numpy()
        before = np.maximum(still_followed(time, event, w, lambda ends: ends < time[:, None]), 1e-12)
        cases = w * (event & (time <= horizon)) / before
        controls = w * (time > horizon) / still_followed(time, event, w, lambda ends: ends <= horizon)
        if name == "brier":
            survival = t[f"survival_{horizon:g}"].to_numpy()
            return (cases @ survival**2 + controls @ (1 - survival) ** 2) / w.sum()
        earlier = (time[:, None] < time) | ((time[:, None] == time) & ~event)
        pairs = {
            "c_index": np.outer(w * event, w) * earlier,
            "uno_c": np.outer(w * event / before**2, w) * earlier,
            "auc": np.outer(cases, controls),
        }[name]
        return np.average((np.sign(score[:, None] - score) + 1) / 2, weights=pairs)

    return {name: partial(measure, name) for name in ("c_index", "uno_c", "auc", "brier")}


def test_figures_for_tied_survival_times(tmp_path):
    data = followed(40, 1.5, 0, n_features=20)
    data = with_columns(data, time=np.ceil(10 * data.column("time").to_numpy()))
    learner = gf.create("stepwise-cox", max_genes=4)
    gf.analyze(learner, data, "time", event="event", horizon=6, repeats=2, permutations=0, n_jobs=1).write(tmp_path)
    reader = Reader(tmp_path)
    time, count = reader.number("observed = #"), int(reader.number("value with # more"))
    added = [
        pd.DataFrame({"observed": time, "event": True, "survival_6": survival, "score": [score] * count})
        for survival, score in ((1.0, -99.0), (0.0, 99.0))
    ]
    for name, metric in survival_metrics(6).items():
        estimate, worse, better, _ = reader.margins(metric, True)
        found = reader.on_arcsine(estimate, worse, better, *((1, 0) if name == "brier" else (0, 1)))
        for more in added:
            found.append(np.mean([metric(pd.concat([t, more]), np.ones(len(t) + count)) for t in reader.repeats]))
        assert [estimate, min(found), max(found)] == reader.stated(name), name
