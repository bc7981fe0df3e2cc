"""Tests the five claims of Bosio's thesis on public data. Within a study, every method has the same splits."""

from functools import cache

import numpy as np
from common import MULTICLASS_SETS, TWO_CLASS_SETS, expression_set, parser, print_table
from scipy import stats
from sklearn.metrics import matthews_corrcoef

import genoframe as gf
from genoframe_plugins.metagenes.enrichment import over_representation, predictive_ranks, rank_score
from genoframe_plugins.metagenes.knowledge import COMBINATIONS, MEASURES

# The two-class studies whose genes are known, and the annotation that each needs
NAMED_GENES = {"chiaretti_bcrabl": "hgu95av2.tsv", "singh_prostate_shifted": "hgu95av2.tsv", "subramanian_p53": None}
SEARCH_SIZE = 5


def search(floating=True):
    selector = gf.create("iffs", max_features=SEARCH_SIZE, criterion="lexicographic", floating=floating)
    return gf.Pipeline([selector, gf.create("lda")])


class Trials:
    """Loads each study and evaluates each method on it once."""

    def __init__(self, options):
        self.options = options
        self.study, self.evaluate = cache(self._study), cache(self._evaluate)
        self.guide = gf.read_table(options.data / "genesets/ReactomePathways.gmt", format="gmt")

    def some(self, names):
        return list(names)[:1] if self.options.quick else list(names)

    def _study(self, name):
        folder = self.options.data
        if not NAMED_GENES.get(name):
            return expression_set(folder, name)
        annotation = folder / "annotation" / NAMED_GENES[name]
        data = gf.read(folder / "expression" / f"{name}.parquet", target="label", annotation=annotation)
        return data.take(np.isin(data.sample_ids, expression_set(folder, name).sample_ids))

    def steps(self, method):
        tree = gf.create("treelets")
        match method.split():
            case ["genes"]:
                return [search()]
            case ["treelet"]:
                return [tree, search()]
            case ["Euclidean"]:
                return [gf.create("treelets", similarity="euclidean"), search()]
            case ["forward"]:
                return [tree, search(floating=False)]
            case [("Kuncheva" | "AID") as rule]:
                return [tree, gf.create("thinning", rule=rule.lower())]
            case [measure, combine]:
                return [gf.create("treelets", gene_sets=self.guide, measure=measure, combine=combine), search()]
        return [tree, gf.create(method, estimator=search())]

    def run(self, name, method):
        # Three claims have the same pipeline on one side, each under its own name.
        return self.evaluate(name, "treelet" if method in ("IFFS", "none") else method)

    def _evaluate(self, name, method):
        options = self.options
        kept = gf.create("variance-filter", max_features=300 if options.quick else options.genes)
        pipeline = gf.Pipeline(
            [gf.create("auto-normalize"), gf.create("impute"), kept, *self.steps(method)], calibrate=False
        )
        repeats = 1 if options.quick else options.repeats
        return gf.evaluate(pipeline, self.study(name), target="label", repeats=repeats, seed=0, n_jobs=options.jobs)


def compare(trials, title, studies, methods):
    """MCC by study, and the first method against each of the others."""
    studies = trials.some(studies)
    results = [[trials.run(name, method) for method in methods] for name in studies]
    mcc = np.array([[result.metrics["mcc"] for result in row] for row in results])
    genes = [np.median([len(fold.selected) for row in results for fold in row[i].folds]) for i in range(len(methods))]
    rows = [[name, *values] for name, values in zip(studies, mcc, strict=True)]
    rows += [["mean", *mcc.mean(axis=0)], ["median genes", *(f"{count:,.0f}" for count in genes)]]
    rows += [["mean stability", *np.mean([[result.stability.index or 0 for result in row] for row in results], axis=0)]]
    print_table(f"{title} (MCC)", ["study", *methods], rows)
    print()
    for method, gains in zip(methods[1:], (mcc[:, :1] - mcc[:, 1:]).T, strict=True):
        print(f"- {methods[0]} against {method}: {verdict(gains)}")


def verdict(gains):
    text = f"{gains.mean():+.3f}, ahead in {(gains > 0).sum()} of {len(gains)} studies"
    if len(gains) < 2:
        return text
    margin = stats.t.ppf(0.975, len(gains) - 1) * stats.sem(gains)
    low, high = gains.mean() - margin, gains.mean() + margin
    outcome = "better" if low > 0 else "worse" if high < 0 else "no clear difference"
    return f"{text} (95% interval over studies {low:+.3f} to {high:+.3f}): {outcome}"


def fold_mccs(result):
    table = result.predictions.group_by(["repeat", "fold"]).aggregate([("observed", "list"), ("prediction", "list")])
    return [matthews_corrcoef(row["observed_list"], row["prediction_list"]) for row in table.to_pylist()]


def biology(result, features, collection):
    """The mean over folds of -log10 of the signature's best FDR, and of its number of sets under 5%."""
    rates = [over_representation(fold.selected, features, collection)["fdr"].to_numpy() for fold in result.folds]
    return np.mean([(-np.log10(max(fdr.min(), 1e-300)), (fdr <= 0.05).sum()) for fdr in rates], axis=0)


def knowledge(trials):
    unseen = gf.read_table(trials.options.data / "genesets/h.all.v7.0.symbols.gmt", format="gmt")
    methods = ["none", *(f"{measure} {combine}" for measure in MEASURES for combine in COMBINATIONS)]
    studies, figures = trials.some(NAMED_GENES), []
    for name in studies:
        results = [trials.run(name, method) for method in methods]
        predictive = predictive_ranks([fold_mccs(result) for result in results])
        analyses = np.array([biology(result, trials.study(name).features, unseen) for result in results])
        biological = stats.rankdata(-analyses, axis=0)
        own = [
            (r.metrics["mcc"], r.stability.index or 0, np.median([len(f.selected) for f in r.folds])) for r in results
        ]
        figures.append(np.c_[own, predictive, biological.mean(axis=1), rank_score(predictive, biological)])
    figures = np.array(figures)
    rows = [
        [method, *figures[:, i, 0], mcc, stability, f"{genes:,.0f}", *(f"{rank:.1f}" for rank in ranks)]
        for i, (method, (mcc, stability, genes, *ranks)) in enumerate(zip(methods, figures.mean(axis=0), strict=True))
    ]
    header = [
        "knowledge",
        *studies,
        "mean MCC",
        "stability",
        "genes",
        "predictive rank",
        "biological rank",
        "rank score",
    ]
    title = "4. Trees guided by Reactome; biology is judged on the hallmark sets, and the lowest rank score is best"
    print_table(title, header, rows)
    print()
    for i, method in enumerate(methods[1:], 1):
        print(f"- {method} against none: {verdict(figures[:, i, 0] - figures[:, 0, 0])}")


def main():
    arguments = parser(__doc__)
    arguments.add_argument(
        "--quick", action="store_true", help="one study per claim and 300 genes, to see that it runs"
    )
    arguments.add_argument("--repeats", type=int, default=3, help="repeats of five-fold validation")
    arguments.add_argument("--genes", type=int, default=4000, help="the most variable genes kept in each fold")
    arguments.add_argument("--jobs", type=int, default=-1)
    trials = Trials(options := arguments.parse_args())
    if not options.quick:
        print(f"{options.repeats} x 5-fold validation; at most {options.genes:,} genes; searches to {SEARCH_SIZE}.")
    compare(trials, "1. Metagenes against genes alone", TWO_CLASS_SETS, ["treelet", "genes", "Euclidean"])
    compare(trials, "2. IFFS against plain forward selection", TWO_CLASS_SETS, ["IFFS", "forward"])
    compare(trials, "3. Thinning by Kuncheva's rule against AID", TWO_CLASS_SETS, ["Kuncheva", "AID"])
    knowledge(trials)
    compare(trials, "5. OAA+PAA against other codes", MULTICLASS_SETS, ["oaa-paa", "oaa", "oao", "ecoc"])


if __name__ == "__main__":
    main()
