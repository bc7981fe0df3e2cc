"""Models that are trained on some cohorts and applied to others, beside the usual recipes for that."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import pyarrow as pa
from common import parser, print_table
from joblib import Parallel, delayed
from scipy.stats import rankdata
from sklearn.linear_model import ElasticNetCV, RidgeClassifierCV
from sklearn.metrics import matthews_corrcoef

import genoframe as gf

FAMILIES = ("breast", "tb", "bladder", "ovhist")
FEWEST_TO_TRAIN = 40
Caller = Callable[[gf.Dataset], Any]


def family(folder: Path, name: str) -> dict[str, gf.Dataset]:
    """Its cohorts' labelled samples, on the genes that all of them share."""
    pooled = gf.concat({path.stem: gf.read(path) for path in sorted((folder / "cohorts" / name).iterdir())})
    pooled = pooled.take(np.asarray(pooled.samples["label"].is_valid()))
    return {study: pooled.where(study=study) for study in sorted(set(pooled.samples["study"].to_pylist()))}


def labels(data: gf.Dataset) -> Any:
    return np.array(data.samples["label"].to_pylist())


def normalised(data: gf.Dataset) -> Any:
    """Logs and quantiles within the cohort, with gaps filled."""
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


PEERS = {"z-scores, ridge": ridge, "ComBat, elastic net": combat_net, "top-scoring pairs": top_scoring_pairs}
LOCKED, ADAPTED = "`predict`", "`adapt`"


def mcc(observed: Any, calls: Any) -> float:
    """Samples with no call count as chance."""
    called = calls != None  # noqa: E711
    return (
        float(called.mean() * matthews_corrcoef(observed[called], calls[called].astype(str))) if called.any() else 0.0
    )


def calls_of(table: Any) -> Any:
    return np.array(table["prediction"].to_pylist(), object)


def trial(training: list[gf.Dataset], tests: list[gf.Dataset], with_peers: bool) -> list[tuple[str, str, float]]:
    """Each measurement as the method, the column of the table and the value."""
    warnings.simplefilter("ignore")
    design, found, start = "pooled" if len(training) > 1 else "one to another", [], perf_counter()
    data = gf.Dataset(
        np.vstack([one.X for one in training]), pa.concat_tables(one.samples for one in training), training[0].features
    )
    model = gf.train("signature", data, "label", cohort="study", n_jobs=1)
    seconds = {LOCKED: perf_counter() - start}
    seconds[ADAPTED] = seconds[LOCKED]
    callers: dict[str, Caller] = {
        LOCKED: lambda new: calls_of(model.answer(new).table),
        ADAPTED: lambda new: calls_of(model.adapt(new).answer(new).table),
    }
    for name, peer in PEERS.items() if with_peers else ():
        start = perf_counter()
        callers[name] = peer(training)
        seconds[name] = perf_counter() - start
    for name, call in callers.items():
        for index, new in enumerate(tests):
            observed, start = labels(new), perf_counter()
            found.append((name, design, mcc(observed, call(new))))
            found += [(name, "seconds", seconds[name] + perf_counter() - start)] * (index == 0)
            for label in np.unique(observed) if len(training) == 1 else ():
                if (rows := observed == label).sum() >= 10:
                    calls = call(new.take(rows))
                    right = (calls == label) + (calls == None) / len(model.classes)  # noqa: E711
                    found.append((name, "one class", right.mean()))
    for new in tests if len(training) == 1 else ():
        answers = model.answer(new)
        stated = answers.prediction.probabilities
        sure = answers.called & (stated.max(axis=1) >= 0.9)
        right = np.array(model.classes)[stated.argmax(axis=1)] == labels(new)
        found += [(LOCKED, "sure and right", one) for one in right[sure]] + [(LOCKED, "sure", sure.mean())]
        found.append((LOCKED, "no call", 1 - answers.called.mean()))
    for new in tests:
        low, high = model.adapt(new).adaptation.intervals[model.classes[-1]]
        found.append((ADAPTED, "limits hold", low <= np.mean(labels(new) == model.classes[-1]) <= high))
    if len(training) == 1:
        found += panel_changes(data, tests)
    return [*found, (LOCKED, "most genes", len(model.signature))]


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
        yield others, [one]
        if len(one.X) >= FEWEST_TO_TRAIN:
            yield [one], others


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--families", nargs="+", default=[*FAMILIES, "aml"])
    options.add_argument("--no-peers", action="store_true")
    options.add_argument("--jobs", type=int, default=-1)
    given = options.parse_args()
    values: dict[tuple[str, str], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for name in given.families:
        tasks = (delayed(trial)(*design, not given.no_peers) for design in designs(family(given.data, name)))
        for found in Parallel(given.jobs)(tasks):
            for method, column, value in found:
                values[column, method][name].append(value)
    rows = []
    for (column, method), by_family in sorted(values.items()):
        summary = np.max if "most" in column else np.sum if "pairs" in column else np.mean
        scores = {name: float(summary(by_family[name] or np.nan)) for name in given.families}
        main_scores = [scores[name] for name in FAMILIES if name in scores]
        if column == "sure and right":
            # A family may have no such call, so each call counts once.
            main_scores = [value for name in FAMILIES for value in by_family[name]]
        rows.append([column, method, float(summary(main_scores or np.nan)), *scores.values()])
    title = (
        "MCC one to another and pooled; the share right in cohorts of one class, and among calls stated at 0.9 or more"
    )
    print_table(title, ["measure", "method", "the four families", *given.families], rows)


if __name__ == "__main__":
    main()
