"""Models that are trained on some cohorts and applied to others, beside the usual recipes for that."""

import logging
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from time import perf_counter
from typing import Any

import numpy as np
import pyarrow as pa
from common import parser, print_table
from families import CHOSEN_ON, HELD_BACK, family
from joblib import Parallel, delayed
from scipy.stats import rankdata
from sklearn.linear_model import ElasticNetCV, RidgeClassifierCV
from sklearn.metrics import matthews_corrcoef

import genoframe as gf

GROUPS = {
    "the four families": ("breast", "tb", "bladder", "ovhist"),
    "chosen on": tuple(CHOSEN_ON),
    "held back": tuple(HELD_BACK),
}
FEWEST_TO_TRAIN = 40
Caller = Callable[[gf.Dataset], Any]


def labels(data: gf.Dataset) -> Any:
    return np.array(data.samples["label"].to_pylist())


def normalised(data: gf.Dataset) -> Any:
    """Logs and quantiles within the cohort, with gaps filled. Other assays get their usual logs."""
    if data.assay == "microbiome":
        return np.log10(data.X / data.X.sum(axis=1, keepdims=True) + 1e-5)
    if data.assay == "metabolomics":
        detected = np.where(data.X > 0, data.X, np.inf)
        return np.log2(np.where(data.X > 0, data.X, np.nan_to_num(detected.min(axis=0), posinf=1) / 2))
    return gf.create("impute").fit_transform(gf.create("auto-normalize").fit_transform(data.X))


def z_scores(data: gf.Dataset) -> Any:
    X = normalised(data)
    return (X - X.mean(axis=0)) / np.maximum(X.std(axis=0), 1e-6)


def ridge(training: list[gf.Dataset]) -> Caller:
    X, y = np.vstack([*map(z_scores, training)]), np.concatenate([*map(labels, training)])
    model = RidgeClassifierCV(X.shape[1] * np.logspace(-2, 1, 7), class_weight="balanced").fit(X, y)
    return lambda new: model.predict(z_scores(new))


def combat_net(training: list[gf.Dataset]) -> Caller:
    """ComBat on the training cohorts. A new cohort is then adjusted together with them, and mapped back onto them."""
    parts, y = [*map(normalised, training)], np.concatenate([*map(labels, training)])
    batch, classes = np.repeat(np.arange(len(parts)), [*map(len, parts)]), np.unique(y)
    X = gf.create("combat", keep_outcome=False).fit(np.vstack(parts), None, batch).transform(np.vstack(parts), batch)
    centre, scale, weights = X.mean(axis=0), X.std(axis=0) + 1e-6, 1 / (y == y[:, None]).sum(axis=1)
    standard = (X - centre) / scale
    nets = [
        ElasticNetCV(l1_ratio=0.5, alphas=8, eps=0.05, cv=3, tol=1e-2).fit(standard, y == label, sample_weight=weights)
        for label in classes[len(classes) == 2 :]
    ]

    def call(new: gf.Dataset) -> Any:
        both, is_new = np.vstack([X, normalised(new)]), np.repeat([0, 1], [len(X), len(new.X)])
        both = gf.create("combat", keep_outcome=False).fit(both, None, is_new).transform(both, is_new)
        known = both[: len(X)]
        scores = np.transpose(
            [net.predict((both[len(X) :] - known.mean(axis=0)) / (known.std(axis=0) + 1e-6)) for net in nets]
        )
        return classes[(scores[:, 0] > 0.5).astype(int) if len(nets) == 1 else scores.argmax(axis=1)]

    return call


def top_scoring_pairs(training: list[gf.Dataset], n_pairs: int = 15) -> Caller:
    """After Tan et al. (2005): a vote of disjoint pairs among the 200 best genes, for each class against the rest."""

    def ranks(data: gf.Dataset) -> Any:
        return rankdata(gf.create("impute").fit_transform(data.X), axis=1)

    X, y = np.vstack([*map(ranks, training)]), np.concatenate([*map(labels, training)])
    classes, pairs = np.unique(y), []
    for label in classes:
        effects = (X[y == label].mean(axis=0) - X[y != label].mean(axis=0)) / (X.std(axis=0) + 1)
        genes = np.argsort(effects)[np.r_[:100, -100:0]]
        higher = X[:, genes, None] > X[:, None, genes]
        scores, chosen = higher[y == label].mean(axis=0) - higher[y != label].mean(axis=0), []
        for _ in range(n_pairs):
            best = list(np.unravel_index(scores.argmax(), scores.shape))
            scores[best], scores[:, best] = -2, -2
            chosen.append(genes[best])
        pairs.append(chosen)
    return lambda new: classes[(np.diff(ranks(new)[:, pairs])[..., 0] < 0).sum(axis=2).argmax(axis=1)]


RIDGE = "z-scores, ridge"
PEERS = {RIDGE: ridge, "ComBat, elastic net": combat_net, "top-scoring pairs": top_scoring_pairs}
LOCKED, ADAPTED = "`predict`", "`adapt`"


def mcc(observed: Any, calls: Any) -> float:
    """Samples with no call count as chance."""
    called = calls != None  # noqa: E711
    return (
        float(called.mean() * matthews_corrcoef(observed[called], calls[called].astype(str))) if called.any() else 0.0
    )


def calls_of(table: Any) -> Any:
    return np.array(table["prediction"].to_pylist(), object)


def joined(cohorts: list[gf.Dataset]) -> gf.Dataset:
    X, samples = np.vstack([one.X for one in cohorts]), pa.concat_tables(one.samples for one in cohorts)
    return gf.Dataset(X, samples, cohorts[0].features, assay=cohorts[0].assay)


def trial(training: list[gf.Dataset], tests: list[gf.Dataset], peers: list[str]) -> list[tuple[str, str, float]]:
    """Each measurement as the method, the column of the table and the value."""
    warnings.simplefilter("ignore")
    logging.disable()
    design, found, start = "pooled" if len(training) > 1 else "one to another", [], perf_counter()
    model = gf.train("signature", data := joined(training), "label", cohort="study", n_jobs=1)
    seconds = dict.fromkeys((LOCKED, ADAPTED), perf_counter() - start)

    def locked(new: gf.Dataset) -> Any:
        answers = model.answer(new)
        if len(training) == 1 and len(set(labels(new))) > 1:
            stated = answers.prediction.probabilities
            sure = answers.called & (stated.max(axis=1) >= 0.9)
            right = np.array(model.classes)[stated.argmax(axis=1)] == labels(new)
            found.extend((LOCKED, "sure and right", one) for one in right[sure])
            found.extend([(LOCKED, "sure", sure.mean()), (LOCKED, "no call", 1 - answers.called.mean())])
        return calls_of(answers.table)

    def adapted(new: gf.Dataset) -> Any:
        here, observed = model.adapt(new), labels(new)
        low, high = here.adaptation.intervals[model.classes[-1]]
        column = "limits" if len(set(observed)) > 1 else "one class: limits"
        found.append((ADAPTED, f"{column} hold", low <= np.mean(observed == model.classes[-1]) <= high))
        found.append((ADAPTED, f"{column}' width", high - low))
        return calls_of(here.answer(new).table)

    callers = {LOCKED: or_no_calls(locked), ADAPTED: or_no_calls(adapted)}
    for name in peers:
        start = perf_counter()
        callers[name] = PEERS[name](training)
        seconds[name] = perf_counter() - start
    for index, new in enumerate(tests):
        observed, mccs = labels(new), {}
        for name, call in callers.items():
            start = perf_counter()
            mccs[name] = mcc(observed, call(new))
            found.append((name, design, mccs[name]))
            found += [(name, "seconds", seconds[name] + perf_counter() - start)] * (index == 0)
            for label in np.unique(observed) if len(training) == 1 else ():
                if (rows := observed == label).sum() >= 10:
                    calls = call(new.take(rows))
                    right = (calls == label) + (calls == None) / len(model.classes)  # noqa: E711
                    found.append((name, "one class", right.mean()))
        if RIDGE in peers:
            found.append((f"{ADAPTED} less {RIDGE}", design, mccs[ADAPTED] - mccs[RIDGE]))
    if len(training) == 1:
        found += panel_changes(data, tests)
    return [*found, (LOCKED, "most genes", len(model.signature))]


def or_no_calls(call: Caller) -> Caller:
    """A cohort that is refused gets no calls."""

    def calls(new: gf.Dataset) -> Any:
        try:
            return call(new)
        except gf.GenoframeError:
            return np.full(len(new.X), None)

    return calls


def panel_changes(data: gf.Dataset, tests: list[gf.Dataset]) -> Iterator[tuple[str, str, float]]:
    """What adapting does to the Brier score of a 12-gene panel, where the panel as trained calls most samples."""
    panel = gf.train(gf.recipe("signature", panel=True, max_genes=12), data, "label", n_jobs=1)
    for new in tests:
        try:
            before, after = panel.answer(new), panel.adapt(new).answer(new)
        except gf.GenoframeError:
            continue
        if (called := before.called & after.called).mean() > 0.5:
            truth = labels(new)[:, None] == np.array(panel.classes)
            old, adapted = (((one.prediction.probabilities - truth) ** 2).sum(axis=1) / 2 for one in (before, after))
            change = float((adapted - old)[called].mean())
            yield ADAPTED, "panel: pairs", 1
            yield ADAPTED, "panel: pairs with Brier up by over 0.02", change > 0.02
            yield ADAPTED, "panel: mean change in Brier", change
            yield ADAPTED, "panel: most change in Brier", change


def designs(cohorts: dict[str, gf.Dataset]) -> Iterator[tuple[list[gf.Dataset], list[gf.Dataset]]]:
    for name, one in cohorts.items():
        others = [data for other, data in cohorts.items() if other != name]
        if len(others) > 1:
            yield others, [one]
        if len(one.X) >= FEWEST_TO_TRAIN:
            yield [one], others


def summary(column: str, families: list[list[float]]) -> float | str:
    """Each family that has the measure counts alike, except in totals and extremes."""
    if not (values := [value for one in families for value in one]):
        return ""
    if "pairs" in column:
        return str(sum(values))
    if "most" in column:
        return float(max(values))
    # A family may have few such calls, so each call counts once.
    if column == "sure and right":
        return float(np.mean(values))
    return float(np.mean([np.mean(one) for one in families if one]))


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--families", nargs="+", default=[*CHOSEN_ON, *HELD_BACK])
    options.add_argument("--peers", nargs="*", choices=list(PEERS), default=list(PEERS))
    options.add_argument("--jobs", type=int, default=-1)
    given = options.parse_args()
    values: dict[tuple[str, str], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for name in given.families:
        tasks = (delayed(trial)(*design, given.peers) for design in designs(family(given.data, name)))
        for found in Parallel(given.jobs)(tasks):
            for method, column, value in found:
                values[column, method][name].append(value)
    rows = []
    for (column, method), by_family in sorted(values.items()):
        cells = [summary(column, [by_family[name] for name in group]) for group in GROUPS.values()]
        rows.append([column, method, *cells, *(summary(column, [by_family[name]]) for name in given.families)])
    title = (
        "MCC one to another and pooled; the share right in cohorts of one class, and among calls stated at 0.9 or more"
    )
    print_table(title, ["measure", "method", *GROUPS, *given.families], rows)


if __name__ == "__main__":
    main()
