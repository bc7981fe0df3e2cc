"""The one path from a sample to its answer: admit, prepare, predict, calibrate and decide.

Folds, `predict`, `validate`, `explain` and the check of a formula all take it.
"""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from ..assays.records import Admission, Matched
from ..base.arrays import Array
from ..base.errors import counted, listing
from ..base.outputs import Note
from ..base.protocols import Unbridged
from ..base.threads import one_blas_thread
from ..data.dataset import Dataset
from ..learn.predictor import Predictor
from ..learn.running import first_reasons
from ..matrix.protocol import Matrix
from ..outcomes.protocol import Outcome
from ..stats.prediction import Prediction
from ..study.fit import Fit
from ..study.roles import Roles
from . import admission
from .adaptation import FEWEST_SAMPLES
from .codes import code_objections, with_training_codes


@dataclass(frozen=True)
class Answers:
    """A model's answers for some samples, and what they were made from."""

    prediction: Prediction
    """In the outcome's coding. The rows of no-calls mean nothing."""
    admission: Admission
    """The values after the assay's imputation, with every reason for a no-call and the notes."""
    roles: Roles
    predictor: Predictor
    table: pa.Table = None
    """What `predict` gives. Only the answers for a Dataset have it."""

    @property
    def called(self) -> Array:
        """A mask that is False for the no-calls."""
        return np.array([reason is None for reason in self.admission.reasons])

    @property
    def notes(self) -> list[Note]:
        return self.admission.notes


def admit(fit: Fit, matched: Matched, roles: Roles) -> Admission:
    """The samples as the steps are to get them, with any reason of the assay, the model or a step to refuse one."""
    weights, shares = fit.pipeline.weigh(), admission.needed_shares(fit)
    X, infinite = admission.without_infinity(matched.X)
    with one_blas_thread():
        found = fit.assay.admit(replace(matched, X=X), fit.features, weights, shares)
        notes = admission.absent_features(fit, matched, weights.used, shares) if found.kept is None else []
        reasons = first_reasons(infinite, found.reasons, admission.objections(fit, found.X, roles, shares))
    return replace(found, reasons=reasons, notes=[*notes, *found.notes])


def admit_aligned(fit: Fit, X: Array, roles: Roles) -> Admission:
    """Admit a study's own samples, which have all the model's features and need no matching."""
    return admit(fit, Matched(X, np.ones(X.shape[1], bool)), roles)


def trusted(X: Array | Matrix) -> Admission:
    """Admit every sample unchecked, as suits those drawn at random from the training samples' own study."""
    return Admission(X, [None] * len(X))


def answer(fit: Fit, admitted: Admission, roles: Roles) -> Answers:
    """Prepare, predict, calibrate and decide."""
    refused = np.array([reason is not None for reason in admitted.reasons])
    with one_blas_thread():
        predictor = fit.predictor(admission.blanked(admitted.X, refused), roles)
        return Answers(fit.predict(predictor), admitted, roles, predictor)


def answer_data(fit: Fit, data: Dataset, matched: Matched, is_neutral: bool = False) -> Answers:
    """The answers for a Dataset, with their table and notes. `is_neutral` holds the covariates at their averages."""
    data, code_notes = with_training_codes(fit, data)
    roles = fit.coding.read(data.samples)
    if is_neutral:
        roles = roles.without_covariates()
    admission.check_presence(fit, matched, data)
    admitted = admit(fit, matched, roles)
    notes = [*map(Note, matched.notes), *admitted.notes, *admission.batch_notes(fit, data)]
    reasons = [_advised(fit, reason) for reason in admitted.reasons]
    if not is_neutral:
        notes += [*code_notes, *admission.covariate_notes(fit, data), *_unseen_level_notes(fit, roles)]
        reasons = first_reasons(reasons, code_objections(fit, data))
    if refusals := {name: reason for name, reason in zip(data.sample_ids, reasons, strict=True) if reason}:
        first, reason = next(iter(refusals.items()))
        named = f"{counted(len(refusals), 'sample')} ({listing(refusals, 5)})"
        notes.append(Note(f"No call for {named}. {first}: {reason}.", warning=True))
    answers = answer(fit, replace(admitted, reasons=reasons, notes=notes), roles)
    return replace(answers, table=_table(fit, answers, data))


def called_columns(outcome: Outcome, prediction: Prediction, called: Array) -> dict[str, pa.Array]:
    """A prediction as the columns that users see, with nulls for the no-calls."""
    rows = pa.array(np.arange(len(called)), mask=~called)
    return {name: pa.array(values).take(rows) for name, values in outcome.table(prediction).items()}


def _table(fit: Fit, answers: Answers, data: Dataset) -> pa.Table:
    """The table that `predict` gives: ids, predictions, the predictor's details, and any reasons for no-calls."""
    called = answers.called
    with one_blas_thread():
        details = fit.assay.discounted(answers.predictor.details(), answers.admission)
    columns = {"sample_id": data.samples["sample_id"], **called_columns(fit.outcome, answers.prediction, called)}
    columns |= {name: pa.array(values, mask=~called) for name, values in details.items()}
    if not called.all():
        columns["no_call_reason"] = pa.array(answers.admission.reasons, pa.string())
    return pa.table(columns)


def _unseen_level_notes(fit: Fit, roles: Roles) -> list[Note]:
    """A note on covariate levels that training lacked. Only a model of genotypes predicts such samples."""
    if not fit.assay.is_heritable:
        return []
    unseen = list(filter(None, admission.unseen_levels(fit, roles)))
    if not unseen:
        return []
    count = counted(len(unseen), "sample")
    return [Note(f"A covariate is set to its training average for {count}. In the first, {unseen[0]}.")]


def _advised(fit: Fit, reason: str | None) -> str | None:
    """The reason for a no-call, with advice to adapt the model if that would help."""
    if isinstance(reason, Unbridged) and fit.training_scores:
        return f"{reason}; to predict it, `adapt` the model to {FEWEST_SAMPLES} or more samples from its laboratory"
    return reason
