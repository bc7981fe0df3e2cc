"""Classification: two or more classes as the outcome."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from ..base.arrays import Array
from ..base.columns import as_text, folded, is_number_type, labels_of, match_value, sample_column
from ..base.errors import GenoframeError, listing
from ..base.outputs import Output, short
from ..learn.predictor import MANY_CLASSES, TWO_CLASSES, Predictor, Problem
from ..stats import class_metrics, utility
from ..stats.calibration import prevalence
from ..stats.metrics import Metric
from ..stats.prediction import HeldOut, Prediction
from . import class_plots, class_tables, operating
from .operating import INDETERMINATE
from .protocol import Outcome, Reckoning
from .rules import PREDICTORS_OWN, DecisionRule, midpoint_rule, most_raised

MOST_CLASSES = 50
NEGATIVE_LABEL = re.compile(
    r"^(0|-1|n|hc|rest|other)$|-$|^non|(^|[^a-z])(no|not|neg|negative|false|controls?|ctrl|normal|healthy|benign|wt"
    r"|wild.?type|unaffected|untreated|alive|living|censored|good)($|[^a-z])",
    re.IGNORECASE,
)


def are_whole_numbers(column: pa.ChunkedArray, labels: Iterable[str]) -> bool:
    return is_number_type(column.type) and all(re.fullmatch(r"-?\d{1,18}", label) for label in labels)


@dataclass(frozen=True)
class Classification(Outcome):
    """The outcome of classification, which is named "classes" in a run.

    `y` holds each sample's position in `classes`. The verdict rests on AUC, and confounding with a batch is measured
    by Cramer's V and the chi-squared test.

    Parameters
    ----------
    name : str
        The target column.
    classes : tuple of str, optional
        The labels. Of two, the second is the positive class.
    pooled : bool, default False
        Whether the first class stands for every label but the positive one.
    label_type : {"string", "int64", "bool"}, default "string"
        The Arrow type in which labels are given back.
    aims : tuple of (str, float), optional
        What the user asked of the threshold: "sensitivity", "specificity" or "probability", with its value. Two aims
        leave an indeterminate zone between their thresholds.
    prevalence : float, optional
        The share of the positive class where the test will be used, for its predictive values.

    Examples
    --------
    >>> import pyarrow as pa
    >>> samples = pa.table({"status": ["case", "control", "case", None]})
    >>> outcome = gf.Classification.of(samples, "status")
    >>> outcome.classes, outcome.positive
    (('control', 'case'), 'case')
    >>> y, known = outcome.encode(samples)
    >>> y[known].tolist()
    [1, 0, 1]
    """

    classes: tuple[str, ...] = ()
    pooled: bool = False
    label_type: str = "string"
    aims: tuple[operating.Aim, ...] = ()
    prevalence: float | None = None

    @classmethod
    def of(
        cls, samples: pa.Table, target: str, positive: Any = None, threshold: Any = None, prevalence: Any = None
    ) -> Self:
        """Find the classes in a column of the sample table.

        Parameters
        ----------
        samples : pyarrow.Table
            The sample table.
        target : str
            The column to predict.
        positive : str, optional
            The positive class. With more than two labels, it is set against all the others. By default it is the later
            of two in sorted order, unless that reads as a negative, as "control" does.
        threshold : str, float or list, optional
            A probability, "sensitivity=0.9" or "specificity=0.9"; or two of these, for an indeterminate zone.
        prevalence : float or str, optional
            The share of the positive class where the test will be used, such as 0.05 or "5%".

        Returns
        -------
        Classification
            With the classes in the order of their codes.

        Raises
        ------
        GenoframeError
            If there are over 50 classes, or most samples have a label of their own; or if a threshold or a prevalence
            is given for more than two classes.
        """
        outcome = cls._of_labels(samples, target, positive)
        if threshold is None and prevalence is None:
            return outcome
        if outcome.positive is None:
            raise GenoframeError(
                f"A threshold or a prevalence is for two classes, and '{target}' has {len(outcome.classes)}. "
                "Set one against the others with --positive."
            )
        aims = () if threshold is None else operating.aims_of(threshold)
        if len(aims) > 1 and INDETERMINATE in map(str.lower, outcome.classes):
            raise GenoframeError(
                f"'{target}' has a class '{INDETERMINATE}', which is also the prediction between two thresholds. "
                "Rename that class."
            )
        share = None if prevalence is None else operating.share_of("prevalence", prevalence)
        return replace(outcome, aims=aims, prevalence=share)

    @classmethod
    def _of_labels(cls, samples: pa.Table, target: str, positive: Any) -> Self:
        """The outcome with the column's classes in their order, and no threshold or prevalence."""
        column = sample_column(samples, target)
        labels = labels_of(column, target)
        counts = Counter(filter(None, labels))
        if positive is not None and len(counts) > 2:
            chosen = match_value(positive, labels, target)
            return cls(target, (f"not {chosen}", chosen), pooled=True)
        if len(counts) > MOST_CLASSES or len(counts) > max(2, 0.75 * counts.total()):
            raise GenoframeError(
                f"The target '{target}' has {len(counts):,} different labels in {counts.total():,} samples "
                f"({listing(counts, 4)}). Choose a column with at most {MOST_CLASSES} classes that samples share."
            )
        whole = are_whole_numbers(column, counts)
        classes = sorted(counts, key=int) if whole else sorted(counts, key=folded)
        # These sorts are stable, and put the positive class last.
        if positive is not None:
            classes.sort(key=match_value(positive, labels, target).__eq__)
        elif len(classes) == 2:
            classes.sort(key=lambda label: not NEGATIVE_LABEL.search(label))
        if column.type == "bool":
            return cls(target, tuple(classes), label_type="bool")
        return cls(target, tuple(classes), label_type="int64" if whole else "string")

    @classmethod
    def coded_column(cls, samples: pa.Table, target: str, options: Mapping[str, Any]) -> tuple[str, list[str]] | None:
        if options.get("positive") is None:
            return target, []
        return target, [match_value(options["positive"], as_text(samples[target]), target)]

    @property
    def reading(self) -> str:
        return f"has {len(self.classes)} classes"

    def encode(self, samples: pa.Table) -> tuple[Array, Array]:
        codes = {folded(label): code for code, label in enumerate(self.classes)}
        default = 0 if self.pooled else -1
        texts = as_text(sample_column(samples, self.name))
        y = np.array([codes.get(folded(text), default) if text else -1 for text in texts], int)
        return y, y >= 0

    def _labelled(self, codes: Any) -> pa.Array:
        """The label of each code, in the target's own type unless a prediction can be indeterminate."""
        if self._has_zone:
            labels = pa.array([*self.classes, INDETERMINATE])
        else:
            labels = pa.array(self.classes).cast(self.label_type)
        return labels.take(pa.array(codes, pa.int64()))

    @property
    def _has_zone(self) -> bool:
        """Whether two thresholds leave an indeterminate zone between them."""
        return len(self.aims) > 1

    def decode(self, y: Array) -> dict[str, pa.Array]:
        return {"observed": self._labelled(y)}

    @property
    def labels(self) -> tuple[str, ...]:
        return self.classes

    @property
    def positive(self) -> str | None:
        return self.classes[1] if len(self.classes) == 2 else None

    def strata(self, y: Array) -> Array:
        return y

    @property
    def problem(self) -> Problem:
        return MANY_CLASSES if len(self.classes) > 2 else TWO_CLASSES

    @property
    def needs_held_out(self) -> bool:
        return any(kind != "probability" for kind, _ in self.aims)

    def decision_rule(
        self, y: Array, weights: Array, discrimination: float = 0.0, probabilities: Any = None, fitted: Any = None
    ) -> DecisionRule:
        if self.aims and (probabilities is not None or not self.needs_held_out):
            chances = np.full(len(y), np.nan) if probabilities is None else probabilities[:, -1]
            return operating.locked_rule(
                self.classes, self.aims, y, weights, chances, None if fitted is None else fitted[:, -1]
            )
        return midpoint_rule(self.classes, prevalence(y, len(self.classes), weights), discrimination)

    def decide(self, probabilities: Array, rule: DecisionRule) -> Array:
        """Apply the decision rule. A subclass with a rule of its own overrides this.

        Parameters
        ----------
        probabilities : ndarray of shape (n_samples, n_classes)
            A column for each of `classes`.
        rule : DecisionRule
            What `decision_rule` gave in training.

        Returns
        -------
        ndarray of int of shape (n_samples,)
            The position in `classes` of each predicted class, or 2 for an indeterminate result.
        """
        if rule.name == operating.LOCKED:
            return operating.predicted_codes(probabilities[:, 1], rule)
        return most_raised(probabilities, rule.thresholds)

    def reckoning(self, rule: Any) -> Reckoning | None:
        if self.positive is None or not rule.thresholds:
            return None
        cuts = rule.parameters.get("cuts", [rule.thresholds[1] / sum(rule.thresholds)])
        chance = "1/(1+EXP(-score))"
        negative, positive = map(Reckoning.quoted, self.classes)
        constants = {"threshold": cuts[-1]}
        if len(cuts) > 1:
            constants["lower_threshold"] = cuts[0]
            negative = f"IF({chance}>lower_threshold,{Reckoning.quoted(INDETERMINATE)},{negative})"
        results = {
            f"probability_{self.positive}": chance,
            "prediction": f"IF({chance}>threshold,{positive},{negative})",
        }
        return Reckoning(f"the log odds of {self.positive}", constants, results)

    def score(self, probabilities: Array) -> Array:
        """Turn probabilities into the scores by which samples are ranked.

        Parameters
        ----------
        probabilities : ndarray of shape (n_samples, n_classes)
            A column for each of `classes`.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            The log odds of the positive class or, with more than two classes, of each against the rest.
        """
        # Bounds keep a certain answer finite, and so the sums that it enters.
        bounded = probabilities.clip(1e-300, 1 - 2.0**-53)
        odds: Array = np.log(bounded) - np.log1p(-bounded)
        return odds[:, 1] if self.positive else odds

    def _prediction(self, probabilities: Array, rule: DecisionRule) -> Prediction:
        return Prediction(self.score(probabilities), self.decide(probabilities, rule), probabilities)

    def predict(self, predictor: Predictor, rule: Any) -> Prediction:
        # The training samples of a fold may lack a class.
        probabilities = np.zeros((len(predictor.X), len(self.classes)))
        probabilities[:, predictor.classes] = predictor.probabilities()
        if rule.name == PREDICTORS_OWN.name:
            return Prediction(self.score(probabilities), predictor.values().astype(int), probabilities)
        return self._prediction(probabilities, rule)

    def table(self, prediction: Any) -> dict[str, pa.Array]:
        columns = {"prediction": self._labelled(prediction.values)}
        for label, values in zip(self.classes, prediction.probabilities.T, strict=True):
            columns[f"probability_{label}"] = pa.array(np.ascontiguousarray(values))
        return columns

    @property
    def ranked_by(self) -> str | None:
        return self.positive and f"probability_{self.positive}"

    @property
    def metrics(self) -> tuple[Metric, ...]:
        first = class_metrics.AUC, class_metrics.BRIER
        in_use = utility.predictive_values(self.prevalence) if self.aims or self.prevalence else ()
        if self._has_zone:
            return *first, *utility.ZONE_METRICS, *in_use
        of_any = class_metrics.MCC, class_metrics.BALANCED_ACCURACY, class_metrics.ACCURACY
        of_two = (class_metrics.SENSITIVITY, class_metrics.SPECIFICITY) if self.positive else ()
        return *first, *of_any, *of_two, *in_use

    def null(self, y: Array, weights: Array) -> Prediction:
        return self._prediction(prevalence(y, len(self.classes), weights)[None], self.decision_rule(y, weights))

    def baseline(self) -> Any:
        from sklearn.linear_model import LogisticRegression

        return LogisticRegression(max_iter=5000)

    def residuals(self, y: Array, covariates: Array | None = None) -> Array:
        left = np.eye(len(self.classes))[y]
        if covariates is None:
            left -= left.mean(axis=0)
        else:
            left[:, np.unique(y)] -= self.baseline().fit(covariates, y).predict_proba(covariates)
        return left[:, 1] if self.positive else left

    def association(self, y: Array, batch: Array) -> tuple[float, float]:
        from scipy import stats

        counts = stats.contingency.crosstab(y, batch).count
        return float(stats.contingency.association(counts)), float(stats.chi2_contingency(counts).pvalue)

    def extremes(self, held_out: HeldOut) -> HeldOut:
        # A sample of each class that is present, once certainly right and once certainly wrong.
        codes, first, place = np.unique(held_out.observed, return_index=True, return_inverse=True)
        last = len(self.classes) - 1
        predicted = np.r_[codes, np.where(2 * codes > last, 0, last)]
        certain = np.eye(last + 1)[predicted]
        # Each weighs as much as a sample of its class that is drawn by weight.
        weights = np.tile(np.bincount(place, held_out.weights**2) / np.bincount(place, held_out.weights), 2)
        return replace(
            held_out.take(np.tile(first, 2)),
            prediction=Prediction(self.score(certain), predicted, certain),
            weights=weights,
        )

    def confusion(self, rounds: Sequence[HeldOut]) -> Array:
        held_out = HeldOut.joined(rounds)
        counts = class_metrics.confusion(held_out.observed, held_out.prediction, np.ones((1, len(held_out.rows))))[0]
        if self._has_zone:
            counts = np.c_[counts, np.bincount(held_out.observed, minlength=2) - counts.sum(axis=1)]
        return np.asarray(counts / len(rounds))

    def always_wrong(self, held_out: HeldOut) -> tuple[Array, dict[str, pa.Array]]:
        rows, first, place = np.unique(held_out.rows, return_index=True, return_inverse=True)
        counts = np.zeros((len(rows), len(self.classes) + 1), int)
        np.add.at(counts, (place, np.asarray(held_out.prediction.values)), 1)
        # An indeterminate result is neither right nor wrong.
        counts = counts[:, :-1]
        wrong = (counts.sum(axis=1) > 1) & (counts[np.arange(len(rows)), held_out.observed[first]] == 0)
        usual = self._labelled(counts[wrong].argmax(axis=1))
        times = pa.array(counts[wrong].sum(axis=1))
        return rows[wrong], {"usually_called": usual, "times_tested": times}

    def sentences(self, metrics: Mapping[str, float]) -> list[str]:
        if not {"sensitivity", "specificity"} <= metrics.keys():
            accuracy = metrics.get("accuracy")
            return [] if accuracy is None else [f"It classifies {accuracy:.0%} of the samples correctly."]
        sensitivity, specificity = metrics["sensitivity"], metrics["specificity"]
        negative, positive = self.named_classes[:2]
        if self._has_zone:
            return [
                f"It wrongly rules out {1 - sensitivity:.0%} of the {positive} samples, "
                f"wrongly rules in {1 - specificity:.0%} of the {negative} samples, "
                f"and leaves {metrics[INDETERMINATE]:.0%} of all samples {INDETERMINATE}."
            ]
        return [
            f"It recognises {sensitivity:.0%} of the {positive} samples (the positive class) "
            f"and {specificity:.0%} of the {negative} samples."
        ]

    @property
    def named_classes(self) -> tuple[str, ...]:
        """The labels for axes and sentences. A bare number or truth value gets its column, as in "relapse = 1"."""
        return tuple(label if self.label_type == "string" else f"{self.name} = {label}" for label in self.classes)

    def outputs(
        self,
        rounds: Sequence[HeldOut],
        covariates: Any = None,
        cohort: Any = None,
        groups: Any = None,
        neutral: Any = None,
        rival: Any = None,
        interval: Callable[[Metric], tuple[float, float]] | None = None,
    ) -> Iterable[Output]:
        held_out, names = HeldOut.joined(rounds), self.named_classes
        has_both = bool(np.ptp(held_out.observed))
        if has_both:
            yield class_plots.roc(rounds, names, groups, rival)
        yield class_plots.confusion(self.confusion(rounds), names)
        yield class_plots.calibration(held_out, self.positive and names[1])
        if self.positive and has_both:
            yield from class_tables.decision_curve(rounds, rival, self.prevalence)
            if interval:
                yield class_tables.operating_point(rounds, self.prevalence, interval)
            if neutral:
                yield from class_tables.odds_ratios(neutral, covariates, cohort, groups)

    def label_samples(self, axes: Any, y: Array) -> None:
        edges = np.r_[0, np.cumsum(np.bincount(y, minlength=len(self.classes)))] - 0.5
        slanted = {"rotation": 30, "ha": "right"} if len(self.classes) > 4 else {}
        axes.set_xticks((edges[1:] + edges[:-1]) / 2, short(self.named_classes, 18), **slanted)
        for edge in edges[1:-1]:
            axes.axvline(edge, color="black", linewidth=1)
