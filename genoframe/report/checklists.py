"""The items of TRIPOD+AI and DOME, with what a run can say to each. The topics are in our own words."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from ..base.errors import counted, listing
from ..base.outputs import File, Note, Output, Table
from ..base.writing import table_text
from ..stats.scores import Scores
from ..validation.external import ValidationRecord
from .analysis import AnalysisRecord
from .methods import Methods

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
13|unequal classes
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


def _checklist(title: str, items: str, stage: str, answers: dict[str, str], partly: set[str]) -> Iterator[Output]:
    rows = []
    for key, _, topic in (line.partition("|") for line in items.strip().splitlines()):
        if not key[-1].isupper() or key[-1] == stage:
            answer = answers.get(item := key.rstrip("DE"), "")
            rest = FOR_THE_AUTHOR if not answer else f" THE REST IS {FOR_THE_AUTHOR}." * (item in partly)
            rows.append({"item": item, "topic": topic, "answer": answer + rest})
    table, name = pa.Table.from_pylist(rows), title.lower().replace("+", "-")
    is_open = np.array([row["answer"] == FOR_THE_AUTHOR for row in rows])
    caption = f"After {SOURCES[title]}, whose own wording is the one to check a paper against."
    yield Table(name, title, table.filter(~is_open), caption, written=False, whole=True)
    left = "; ".join(f"{row['item']} {row['topic']}" for row in table.filter(is_open).to_pylist())
    yield Note(f"Left for the author: {left}.", warning=True)
    yield File(f"{name}.tsv", "every item, to be completed", table_text(table))


def _opening() -> Note:
    return Note("These are the answers that the run can give. They do not show that a study meets either guideline.")


def _performance(scores: Scores | None) -> str:
    return (
        "; ".join(f"{scores.definitions[name].title} {scores.describe(name)}" for name in scores.metrics) + "."
        if scores
        else ""
    )


def development_checklists(analysis: AnalysisRecord, methods: Methods) -> list[Output]:
    study, model, evaluation = analysis.study, analysis.model, analysis.evaluation
    outcome, cohorts = study.outcome, study.roles.cohorts
    sizes = [len(train) for train, _ in evaluation.design.splits] if evaluation else []
    splits = (
        f"By {evaluation.design.description}, with {np.mean(sizes):.0f} training samples on average."
        if evaluation
        else "Not validated."
    )
    signature = f"{len(model.signature):,} of {counted(len(study.features), 'feature')} carry weight."
    formula = "model.tsv holds the formula, and model.gfm the model." if model.formula else "model.gfm holds the model."
    output = methods.rule or f"The predicted {outcome.name}."
    tripod = {
        "7": "Samples were checked for repeats and for technical differences that go with the outcome. "
        + methods.preparation,
        "8a": f"'{outcome.name}', which {outcome.reading}.",
        "9a": f"{listing([counted(len(study.features), 'measured feature'), *analysis.settings.covariates], 50)}.",
        "11": "See The samples for the amounts and for who was left out, and Methods for the handling.",
        "12a": splits,
        "12b": methods.preparation or IN_METHODS,
        "12c": IN_METHODS,
        "12d": f"{len(cohorts)} cohorts were each normalised and scored apart." if len(cohorts) > 1 else "",
        "12e": IN_METHODS if evaluation else "",
        "13": "No samples were drawn or dropped to balance the classes." if outcome.labels else "There are no classes.",
        "15": output,
        "20a": "See The samples.",
        "20b": "See The samples.",
        "21": f"The model was fitted to {study.size}. {splits}",
        "22": formula,
        "23a": _performance(evaluation),
        "23b": "See cohorts.tsv." if evaluation and len(cohorts) > 1 else "",
        "27a": "A sample that lacks too much of the signature, or is unlike the training samples, gets no call.",
    }
    dome = {
        "1.1": f"{study.size}.",
        "1.2": splits,
        "1.3": "No two samples were found to be repeats or relatives."
        if study.roles.groups is None
        else "Groups of related samples were kept whole.",
        "2.1": IN_METHODS,
        "2.3": methods.preparation or IN_METHODS,
        "2.4": f"{counted(len(model.formula.weights) + 1, 'weight')}, with the intercept, beside any of covariates."
        if model.formula
        else "",
        "2.5": f"{signature} Any selection by the recipe was repeated within each training set.",
        "2.6": "All figures are from samples that the fit did not see." if evaluation else "",
        "2.7": IN_METHODS,
        "2.8": "summary.json and model.gfm hold all settings.",
        "3.1": "A linear score, published in model.tsv." if model.formula else "signature.tsv ranks the features.",
        "3.2": output,
        "3.4": f"genoframe {model.provenance['versions']['genoframe']}, under the MIT licence.",
        "4.1": splits,
        "4.2": _performance(evaluation),
        "4.3": f"Against: {listing(evaluation.baselines)}." if evaluation else "",
        "4.4": "95% intervals, as in Methods." if evaluation else "",
        "4.5": "predictions.tsv holds each held-out prediction." if evaluation else "",
    }
    return [
        _opening(),
        *_checklist("TRIPOD+AI", TRIPOD, "D", tripod, {"7", "8a", "9a", "11", "12c", "20a", "20b", "22", "23a"}),
        *_checklist("DOME", DOME, "D", dome, {"1.1", "2.8", "4.3", "4.5"}),
    ]


def evaluation_checklists(check: ValidationRecord, methods: Methods) -> list[Output]:
    outcome, many = check.model.outcome, len(check.attempts) > 1
    tripod = {
        "7": methods.preparation,
        "8a": f"'{outcome.name}', which {outcome.reading}.",
        "11": "See The samples. A sample with no call counted as chance.",
        "12d": "Each cohort was adapted to and scored apart." if many else "",
        "12e": IN_METHODS,
        "12f": methods.model if check.adapted else "The model was not updated.",
        "12g": "By genoframe, from the saved model, for each sample alone.",
        "20a": "See The samples.",
        "20b": "See The samples.",
        "20c": "effects.tsv compares each feature's effect." if check.effects else "",
        "21": methods.data,
        "23a": _performance(check),
        "23b": "See cohorts.tsv." if many else "",
        "24": _performance(check.adapted),
    }
    return [_opening(), *_checklist("TRIPOD+AI", TRIPOD, "E", tripod, {"7", "8a", "11", "20a", "20b", "20c", "23a"})]
