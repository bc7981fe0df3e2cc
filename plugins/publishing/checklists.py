"""The items of TRIPOD+AI and DOME, with what a run can say to each. The topics are in our own words."""

import io

import numpy as np
import pyarrow as pa

import genoframe as gf

FOR_THE_AUTHOR = "FOR THE AUTHOR"
# The item, then D if it is only about development or E if only about evaluation, and the topic.
TRIPOD = """
1|title
2|abstract
3a|clinical context
3b|intended use and users
3c|known health inequalities
4|aims
5a|origin of the data
5b|dates
6a|setting and centres
6b|who was eligible
6c|treatments
7|preparation and quality checks
8a|the outcome and its timing
8b|who judged the outcome
8c|blinding of the outcome
9aD|candidate predictors
9b|how predictors were measured
9c|who judged the predictors
10|why this sample size
11|missing data
12aD|use and splitting of the data
12bD|transformation of predictors
12cD|model building and internal validation
12d|handling of centres or cohorts
12e|measures of performance
12fE|method of updating
12gE|how predictions were computed
13|class imbalance
14|fairness
15D|output and thresholds
16|how evaluation data differ from training data
17|ethics and consent
18a|funding
18b|competing interests
18c|protocol
18d|registration
18e|access to the data
18f|access to the code
19|involvement of patients and the public
20a|flow of participants
20b|their characteristics
20cE|comparison with the training samples
21|numbers in each analysis
22D|the full model
23a|performance with intervals
23b|performance by centre or cohort
24E|results of updating
25|interpretation
26|limitations
27aD|poor or absent inputs in use
27bD|what users must do and know
27c|next steps
"""
DOME = """
1.1|where the data come from
1.2|sizes of the splits
1.3|independence of the splits
1.4|access to the data
2.1|the algorithm
2.2|use of other predictors' output
2.3|encoding of the data
2.4|number of parameters
2.5|features and their selection
2.6|guards against over- and underfitting
2.7|regularisation
2.8|access to the configuration
3.1|interpretability
3.2|kind of output
3.3|running time
3.4|access to the software
4.1|method of evaluation
4.2|measures of performance
4.3|comparison with other methods
4.4|confidence in the results
4.5|access to the evaluation's files
"""
SOURCES = {
    "TRIPOD+AI": "Collins GS et al. (2024), BMJ 385:e078378",
    "DOME": "Walsh I et al. (2021), Nature Methods 18:1122-1127",
}
IN_METHODS = "See Methods."
FROM_THE_MODEL = "genoframe computed them from the saved model, for each sample independently."
IN_SAMPLES = "See the section 'The samples'."


def checklists(
    methods: gf.MethodsText, analysis: gf.Analysis | None = None, validation: gf.Validation | None = None
) -> gf.Section | None:
    """The checklists of a training run or of an external validation. Comparisons and breeding trials have none."""
    if analysis and not analysis.study.is_of_breeding:
        files = _development(analysis, methods)
    elif validation and not validation.study.is_of_breeding:
        files = _evaluation(validation, methods)
    else:
        return None
    note = gf.Note(
        f"Each item has the run's own answer, or says {FOR_THE_AUTHOR}. That does not show that a study meets the "
        "guideline: check a paper against the wording there."
    )
    return gf.Section("Reporting guidelines", [note, *files], folded=True)


def _checklist(title: str, items: str, stage: str, answers: dict[str, str], partly: set[str]) -> gf.File:
    """The items of one stage, "D" or "E". Those in `partly` need more than the run's answer."""
    rows = []
    for key, _, topic in (line.partition("|") for line in items.strip().splitlines()):
        if not key[-1].isupper() or key[-1] == stage:
            item = key.rstrip("DE")
            answer = answers.get(item) or FOR_THE_AUTHOR
            if item in partly and answer != FOR_THE_AUTHOR:
                answer += f" THE REST IS {FOR_THE_AUTHOR}."
            rows.append({"item": item, "topic": topic, "answer": answer})
    stream = io.BytesIO()
    gf.write_table(pa.Table.from_pylist(rows), stream)
    name = title.lower().replace("+", "-")
    return gf.File(f"{name}.tsv", f"{title}, after {SOURCES[title]}", stream.getvalue().decode())


def _performance(scores: gf.Scores | None) -> str:
    if scores is None:
        return ""
    found = "; ".join(f"{scores.definitions[name].title} {scores.describe(name)}" for name in scores.metrics)
    return f"With 95% confidence intervals: {found}."


def _outcome(outcome: gf.Outcome) -> str:
    return f"The outcome is '{outcome.name}', which {outcome.reading}."


def _splits(evaluation: gf.Evaluation | None) -> str:
    if evaluation is None:
        return "The model was not validated."
    size = np.mean([len(fold.train) for fold in evaluation.folds])
    return f"The model was validated by {evaluation.design.description}, with {size:.0f} training samples on average."


def _independence(analysis: gf.Analysis) -> str:
    if analysis.evaluation is None:
        return ""
    if analysis.settings.new_environments or analysis.settings.sparse_testing:
        return "Environments were held out, so the same individuals were in both the training and the test sets."
    if analysis.settings.within:
        return "Each family was divided between the training and the test sets, to assess prediction within families."
    if analysis.study.roles.groups is None:
        return "No samples were found to be replicates or relatives of one another."
    return "Groups of related samples were never divided between the training and the test sets."


def _development(analysis: gf.Analysis, methods: gf.MethodsText) -> list[gf.File]:
    """TRIPOD+AI's items for developing a model, and DOME."""
    study, model, evaluation = analysis.study, analysis.model, analysis.evaluation
    outcome, n_cohorts, splits = model.outcome, len(study.roles.cohorts), _splits(evaluation)
    formula = None if analysis.sole_weights_file else model.formula
    output = methods.rule or f"The predicted {outcome.name}."
    predictors = [gf.counted(len(model.features), "measured feature"), *analysis.settings.covariates]
    checks = "Samples were checked for replicates, and for technical differences associated with the outcome."
    tripod = {
        "7": f"{checks} {methods.preparation}".strip(),
        "8a": _outcome(outcome),
        "9a": f"{gf.listing(predictors, 50)}.",
        "11": "See the section 'The samples' for the amounts and exclusions, and Methods for the handling.",
        "12a": splits,
        "12b": methods.preparation or IN_METHODS,
        "12c": IN_METHODS,
        "12d": f"The samples came from {n_cohorts} cohorts. {IN_METHODS}" if n_cohorts > 1 else "",
        "13": "The classes were not balanced by over- or undersampling." if outcome.labels else "Not applicable.",
        "15": output,
        "20a": IN_SAMPLES,
        "20b": IN_SAMPLES,
        "21": f"The final model was fitted to {study.size}. {splits}",
        "22": "model.tsv holds the formula, and model.gfm the model." if formula else "model.gfm holds the model.",
        "27a": "A sample that lacks too much of the signature, or is unlike the training samples, gets no prediction.",
    }
    if formula:
        interpretability = "The score is linear, with the weights in model.tsv."
    else:
        interpretability = f"{analysis.sole_weights_file or 'signature.tsv'} has the features and their weights."
    dome = {
        "1.1": f"{study.size}.",
        "1.2": splits,
        "1.3": _independence(analysis),
        "2.1": IN_METHODS,
        "2.3": methods.preparation or IN_METHODS,
        "2.5": f"The model uses {len(model.signature):,} of {gf.counted(len(model.features), 'feature')}.",
        "2.7": IN_METHODS,
        "2.8": "summary.json and model.gfm hold all settings.",
        "3.1": interpretability,
        "3.2": output,
        "3.4": f"genoframe {model.provenance['versions']['genoframe']}, under the MIT licence.",
        "4.1": splits,
    }
    if formula:
        dome["2.4"] = (
            f"{gf.counted(len(formula.weights), 'feature weight')} and an intercept, plus any covariates' weights."
        )
    if evaluation:
        tripod |= {
            "12e": IN_METHODS,
            "23a": _performance(evaluation),
            "23b": "See cohorts.tsv." if n_cohorts > 1 else "",
        }
        dome["2.5"] += " Any selection by the recipe was repeated within each training set."
        dome |= {
            "2.6": "Performance was measured only on samples that were held out from fitting.",
            "4.2": _performance(evaluation),
            "4.3": f"The model was compared with these baselines: {gf.listing(evaluation.baselines)}.",
            "4.4": f"Each metric has a 95% confidence interval. {IN_METHODS}",
            "4.5": "predictions.tsv holds each held-out prediction.",
        }
    return [
        _checklist("TRIPOD+AI", TRIPOD, "D", tripod, {"7", "8a", "9a", "11", "12c", "20a", "20b", "22", "23a"}),
        _checklist("DOME", DOME, "D", dome, {"1.1", "2.8", "4.3", "4.5"}),
    ]


def _evaluation(check: gf.Validation, methods: gf.MethodsText) -> list[gf.File]:
    """TRIPOD+AI's items for evaluating a model."""
    has_cohorts = len(check.cohorts) > 1
    tripod = {
        "7": methods.preparation,
        "8a": _outcome(check.outcome),
        "11": f"{IN_SAMPLES} A sample that got no prediction was scored as if predicted with no information.",
        "12d": "Performance was measured over all cohorts together, and in each separately." if has_cohorts else "",
        "12e": IN_METHODS,
        "12f": methods.model if check.adapted else "The model was not updated.",
        "12g": methods.preparation if check.model.outcome is not check.outcome else FROM_THE_MODEL,
        "20a": IN_SAMPLES,
        "20b": IN_SAMPLES,
        "20c": "effects.tsv compares each feature's effect with that in training." if check.effects else "",
        "21": methods.data,
        "23a": _performance(check),
        "23b": "See cohorts.tsv." if has_cohorts else "",
        "24": _performance(check.adapted),
    }
    return [_checklist("TRIPOD+AI", TRIPOD, "E", tripod, {"7", "8a", "11", "20a", "20b", "20c", "23a"})]
