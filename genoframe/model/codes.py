"""A model's codes for missing covariates. They are decided in training, and never guessed from new samples."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from ..base.columns import is_number, is_number_type, with_column
from ..base.outputs import Note
from ..data.dataset import Dataset
from ..data.origin import Origin
from ..io.codes import USUAL_CODES, MissingCodes, stray_codes
from ..study.fit import Fit


def training_codes(origin: Origin, columns: Iterable[str]) -> dict[str, list[float]]:
    """For each of the columns that has any, the numbers that were declared or recognised as missing in reading."""
    given = [own.get("missing") for own in (origin.options, *origin.by_file.values())]
    given += [one.value for one in origin.decisions if one.option == "missing"]
    codes_by_column = {}
    for name in columns:
        texts = [code for one in given for code in MissingCodes.of(one).for_column(name)]
        if codes := {float(text) for text in texts if is_number(text)}:
            codes_by_column[name] = sorted(codes)
    return codes_by_column


def unclear_codes(covariates: pa.Table | None) -> dict[str, list[float]]:
    """For each numeric covariate, the usual codes that a reader would not believe beside these values."""
    found: dict[str, list[float]] = {}
    if covariates is None:
        return found
    for name in covariates.column_names:
        if is_number_type(covariates[name].type):
            values = np.asarray(covariates[name].drop_null().cast(pa.float64(), safe=False))
            unseen = np.setdiff1d(USUAL_CODES, values).tolist()
            found[name] = [code for code in unseen if code in stray_codes(np.r_[values[np.isfinite(values)], code])]
    return found


def code_objections(fit: Fit, data: Dataset) -> list[str | None]:
    """For each sample, any covariate that may be a code, unless the user has said that none is."""
    if data._has_no_codes:
        return [None] * data.shape[0]
    return fit.coding.covariates.suspected_codes(data.samples, fit.coding.unclear_codes)


def with_training_codes(fit: Fit, data: Dataset) -> tuple[Dataset, list[Note]]:
    """The data with the model's codes missing, and with any value back that the reader alone took for a code."""
    samples, notes = data.samples, []
    for name in fit.coding.covariates.levels:
        if name not in samples.column_names or not is_number_type(samples[name].type) or data._has_no_codes:
            continue
        blanked = data._origin.blanked.get(name, {})
        codes = fit.coding.missing_codes.get(name, [])
        read = np.asarray(samples[name].cast(pa.float64(), safe=False))
        values = np.where(np.isnan(read), [blanked.get(one, np.nan) for one in data.sample_ids], read)
        values[np.isin(values, codes)] = np.nan
        if np.array_equal(values, read, equal_nan=True):
            continue
        samples = with_column(samples, name, pa.array(values, from_pandas=True).cast(samples[name].type))
        for code in np.unique(values[np.isnan(read) & ~np.isnan(values)]):
            text = f"For this model, {code:g} in '{name}' is not read as missing: its training data had no such code."
            notes.append(Note(text))
    if samples is not data.samples:
        data = data.described(samples, data.features, data.notes)
    return data, notes
