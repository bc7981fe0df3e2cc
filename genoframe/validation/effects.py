"""The effect of each of a signature's features, cohort by cohort.

In a new cohort, an effect is `kept` or `reversed` if its interval excludes 0. It is `lost` if it is under a third of
that in training, and its interval includes 0 but not the training effect. Any other is `unclear`, or `not measured`.
Selection inflates the training effects, so some weakening is normal.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ..base.arrays import Array, varies
from ..model.model import Model
from ..stats.effects import correlations, fisher_limits

MOST_FEATURES = 300


@dataclass(frozen=True)
class Effects:
    """Correlations with the outcome or, of several classes, with the class that the feature marked best in training."""

    features: pa.Table
    classes: list[str]
    """That class for each feature, if there are several."""
    training: Array
    cohorts: dict[str, tuple[Array, Array, Array]]
    """Each cohort's effects and their 95% limits. NaN for a feature that it does not measure."""

    @classmethod
    def of(
        cls, model: Model, cohorts: dict[str, tuple[Array, Array]], n_units: dict[str, int] | None = None
    ) -> "Effects | None":
        """Measure the effects in each cohort's prepared values and outcomes. None if the model does not know its own.

        `n_units` are the numbers of independent units, on which the limits rest. By default each sample is one.
        """
        if (known := model.fit.assay.effects()) is None:
            return None
        columns, trained = (part[:MOST_FEATURES] for part in known)
        marked_class = np.abs(trained).argmax(axis=1)
        by_cohort = {}
        own = np.arange(len(columns)), marked_class
        for name, (X, y) in cohorts.items():
            values, residuals = X[:, columns], np.c_[model.outcome.residuals(y)]
            is_defined = varies(values) & varies(residuals)[marked_class]
            effects = np.where(is_defined, correlations(values, residuals)[own], np.nan)
            by_cohort[name] = effects, *fisher_limits(effects, n_units[name] if n_units else len(y))
        classes = [model.classes[code] for code in marked_class] if trained.shape[1] > 1 else []
        return cls(model.features.take(columns), classes, trained[own].astype(float), by_cohort)

    def fates(self, cohort: str) -> Array:
        """For each feature: "kept", "unclear", "lost" (clearly weaker, perhaps gone), "reversed" or "not measured"."""
        effects, *limits = self.cohorts[cohort]
        # The limits are signed so that the direction of the training effect is positive.
        signs = np.where(self.training < 0, -1, 1)
        low, high = np.sort(np.array(limits) * signs, axis=0)
        # Selection flatters the training effects, so being weaker is not enough.
        is_gone = (high < np.abs(self.training)) & (effects * self.training < self.training**2 / 3)
        conditions = [np.isnan(effects), low > 0, high < 0, is_gone]
        return np.select(conditions, ["not measured", "kept", "reversed", "lost"], "unclear")

    @property
    def table(self) -> pa.Table:
        """A row for each cohort and feature."""
        named = self.features.select([name for name in ("feature_id", "symbol") if name in self.features.column_names])
        fixed = dict(zip(named.column_names, named.columns, strict=True))
        if self.classes:
            fixed["class"] = self.classes
        tables = []
        for cohort, estimates in self.cohorts.items():
            columns = {"cohort": [cohort] * len(named), **fixed, "training": self.training}
            for name, values in zip(("effect", "low", "high"), estimates, strict=True):
                columns[name] = pa.array(values, from_pandas=True)
            tables.append(pa.table(columns | {"fate": self.fates(cohort)}))
        return pa.concat_tables(tables)
