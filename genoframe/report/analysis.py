"""A trained model with its validation and its report."""

from __future__ import annotations

import os
from collections import Counter
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..base.arrays import Array, blocks, centred, column_means
from ..base.columns import stacked_tables
from ..base.outputs import File, Note, Output, Section
from ..base.threads import one_blas_thread
from ..base.writing import local_folder
from ..display.assembly import assemble
from ..display.page import Page
from ..display.presentable import Presentable
from ..io.ids import positions
from ..learn.protocol import Properties
from ..model.answers import answer, trusted
from ..model.file import why_unsavable
from ..model.model import Model
from ..study.plan import Plan, rows_in_brief
from ..study.settings import Settings
from ..study.study import Study
from ..validation.against import Contrast, Rival
from ..validation.effects import Effects
from ..validation.evaluation import Evaluation
from ..validation.folds import LARGEST_SIGNATURE
from ..validation.subgroups import Subgroups, subgroups_of
from .contrasts import contrasts_methods, contrasts_summary, subgroups_table
from .methods import MethodsText, methods_of, methods_sections
from .opening import after_training, model_in_brief, study_in_brief, validation_in_brief
from .relatives import apart_from_samples, with_exact_reliabilities
from .results_folder import Writer, publish
from .summary import run_summary
from .verdict import verdict

MOST_PROXIES = 3
LEAST_PROXY_CORRELATION = 0.6
MOST_REPEATED_WEIGHTS = 2_000
"""The weights of more features than this are written to one file only."""


def display_names(features: pa.Table) -> list[str]:
    """Symbols where known, and else ids."""
    ids = features["feature_id"].to_pylist()
    symbols = features["symbol"].to_pylist() if "symbol" in features.column_names else ids
    return [symbol or name for symbol, name in zip(symbols, ids, strict=True)]


def first_of_each(names: list[str]) -> list[int]:
    """The position at which each name first occurs, in order. That shows a gene by the first of its probes."""
    return sorted(np.unique(names, return_index=True)[1].tolist())


def standardised(X: Array) -> Array:
    """Columns with mean 0 and variance 1, and 0 for missing values."""
    values = centred(X, column_means(X))
    values /= np.maximum(np.sqrt(np.einsum("ij,ij->j", values, values) / len(X)), 1e-9)
    return values


class Analysis(Presentable):
    """What `analyze` returns: a model trained on all samples, with its validation and its report.

    Parameters
    ----------
    study : Study
        The checked samples.
    settings : Settings
        The run's keywords.
    model : Model
        The trained model.
    evaluation : Evaluation or None
        Its validation.
    candidates : pyarrow.Table or None
        Its predictions for the samples with no outcome.
    recipe : str, optional
        The recipe's name, if the run was given one.
    rival : Rival, optional
        A published signature's score for each sample of the study.

    Attributes
    ----------
    model : Model
        The model trained on all samples that have the outcome.
    plan : Plan
        The run's files, options and decisions, which `write` saves as study.toml.
    evaluation : Evaluation or None
        The validation of the same pipeline. None with `folds=0`.
    signature : pyarrow.Table
        The model's signature, with how often the folds chose each feature, and its correlated proxies.
    candidates : pyarrow.Table or None
        The samples with no outcome, as `Model.rank` gives them. None if all samples have the outcome.
    breeding_values : pyarrow.Table or None
        From a mixed model of genotypes, the breeding values of all individuals.
    effects : Effects or None
        With several cohorts of expression, each feature's correlation with the outcome in each; see its `table`.
    against : Contrast or None
        With that keyword: the signature's scores (`theirs`), the paired `difference`, and what the model has `added`.
    subgroups : dict of str to Subgroups
        For each column of `subgroup`: its `table` of measures, and the `p_value` of their difference.
    notes : list of Note
        Remarks and warnings from reading, checking, splitting and fitting.
    study : Study
        The samples that were trained on: their `roles`, and their `size` in words, as in "79 samples (42 NEG, 37
        BCR/ABL)".
    settings : Settings
        The run's keywords.
    figures : dict of str to Figure
        The report's figures by name.

    Examples
    --------
    >>> analysis = gf.analyze("signature", gf.read(gf.DEMO_DATA), target="label", folds=3, repeats=1)
    >>> analysis.signature.column_names[-2:]
    ['chosen_in_folds', 'stand_ins']
    >>> analysis.evaluation.metrics["auc"] > 0.8
    True
    """

    def __init__(
        self,
        study: Study,
        settings: Settings,
        model: Model,
        evaluation: Evaluation | None,
        candidates: pa.Table | None,
        recipe: Any = None,
        rival: Rival | None = None,
    ) -> None:
        self.study, self.settings, self.model = study, settings, model
        self.plan = Plan._of(study.origin, settings, [recipe])
        self.evaluation, self.candidates = evaluation, candidates
        self._rival = rival
        if candidates is not None and (relatives := self._relatives):
            self.candidates = with_exact_reliabilities(candidates, relatives)

    @cached_property
    def _relatives(self) -> pa.Table | None:
        """What the model's pedigree says of those who have no genotypes, or no records."""
        last = Properties(self.model.pipeline.steps_[-1])
        found = last.pedigree_details() if last.pedigree_details else None
        return pa.table(found) if found else None

    @cached_property
    def against(self) -> Contrast | None:
        """The published signature beside the model, on the held-out samples. None unless `against` was given."""
        if self._rival is None or self.evaluation is None:
            return None
        # Where environments are held out, the evaluation has an entry for each individual in each.
        rows = positions(self.evaluation.study.sample_ids, self.study.sample_ids)
        return Contrast.of(self._rival.take(rows), self.evaluation, self.evaluation)

    @cached_property
    def subgroups(self) -> dict[str, Subgroups]:
        """The held-out results by each column of `subgroup`."""
        if (evaluation := self.evaluation) is None:
            return {}
        return {column: subgroups_of(evaluation, evaluation.study, column) for column in self.settings.subgroup}

    @cached_property
    def outputs(self) -> list[Output]:
        """The notes, tables, files and figures of the model's steps."""
        return self.model.outputs()

    @property
    def notes(self) -> list[Note]:
        """Remarks and warnings from reading, checking, splitting and fitting."""
        notes = self.evaluation.notes if self.evaluation else self.study.notes
        notes = notes + (self._rival.notes if self._rival else [])
        return notes + [output for output in self.outputs if isinstance(output, Note)]

    @property
    def has_short_signature(self) -> bool:
        """Whether the signature has 1 to 300 features, few enough for a heat map and for correlated proxies."""
        return 0 < len(self.model.signature) <= LARGEST_SIGNATURE

    @property
    def sole_weights_file(self) -> str | None:
        """For a model of over 2,000 SNPs, the one file in which `write` puts the weights. Otherwise None."""
        if not self.study.assay.is_heritable or len(self.model.signature) <= MOST_REPEATED_WEIGHTS:
            return None
        files = (output.name for output in self.outputs if isinstance(output, File) and output.holds_weights)
        return next(files, "signature.tsv")

    @cached_property
    def normalised(self) -> Array:
        """The training values after normalisation and imputation, of shape (n_samples, n_features)."""
        return np.asarray(self.model.pipeline.prepared(self.study.view(), **self.model.fit.keywords(self.study.roles)))

    @cached_property
    def effects(self) -> Effects | None:
        """With several cohorts of expression, each feature's correlation with the outcome in each. Otherwise None."""
        if len(cohorts := self.study.roles.cohorts) < 2 or not self.model.fit.assay.effects():
            return None
        parts = {name: (self.normalised[rows], self.study.y[rows]) for name, rows in cohorts.items()}
        return Effects.of(self.model, parts)

    @cached_property
    def breeding_values(self) -> pa.Table | None:
        """The breeding values of all samples and any ungenotyped relatives, highest first, if the model gives them."""
        study, fit = self.study, self.model.fit
        last = Properties(fit.pipeline.steps_[-1])
        if not study.assay.is_heritable or not last.predict_details:
            return None
        with one_blas_thread():
            found = answer(fit, trusted(study.view()), study.roles)
            details, relatives = found.predictor.details(), self._relatives
            exact = last.training_details() if last.training_details else None
            answers = study.outcome.table(found.prediction)
        keys = [name for name in details if name.startswith("breeding_value")]
        if not keys:
            return None
        # A fit may leave samples out, and its rows are then not the study's.
        details = details | {name: values for name, values in (exact or {}).items() if len(values) == len(study.y)}
        observed = study.outcome.decode(study.y)
        tables = [pa.table({"sample_id": study.sample_ids, **observed, **answers, **details})]
        if self.candidates is not None:
            shared = [name for name in tables[0].column_names if name in self.candidates.column_names]
            tables.append(self.candidates.select(shared))
        n_genotyped = sum(map(len, tables))
        if relatives:
            genotyped, relatives = apart_from_samples(stacked_tables(tables), relatives)
            tables = [genotyped]
        if relatives:
            tables.append(relatives)
        table = stacked_tables(tables)
        counts = Counter(study.trial.ids.tolist() if study.trial else study.sample_ids)
        table = table.add_column(1, "records", pa.array([counts[name] for name in table["sample_id"].to_pylist()]))
        if relatives:
            table = table.add_column(1, "genotyped", pa.array(np.arange(len(table)) < n_genotyped))
        ranked_by = keys[0]
        values = np.column_stack([table[key].to_numpy() for key in keys])
        if len(keys) > 1 and (overall := study.outcome.overall_merit(values, fit.rule)):
            ranked_by, merits = overall
            table = table.add_column(table.column_names.index(keys[0]), ranked_by, pa.array(merits))
        return table.sort_by([(ranked_by, "descending"), ("sample_id", "ascending")])

    @cached_property
    def signature(self) -> pa.Table:
        """The model's signature, as in signature.tsv.

        `chosen_in_folds` is the share of validation folds that also chose the feature. For a short signature,
        `stand_ins` lists its correlated proxies: up to three features outside the signature with |r| of 0.6 or more.
        """
        table = self.model.signature
        if self.evaluation:
            frequencies = self.evaluation.stability.frequencies[self.model.signature_columns]
            table = table.append_column("chosen_in_folds", pa.array(frequencies))
        return table.append_column("stand_ins", self._proxies()) if self.has_short_signature else table

    def _proxies(self) -> pa.Array:
        """For each feature of the signature, its most correlated proxies as text: "NAME (r), NAME (r)"."""
        X, own = self.normalised, self.model.signature_columns
        genes = standardised(X[:, own]).T / len(X)
        column_blocks = blocks(X.shape[1], len(X), 1 << 18)
        correlations = np.hstack([genes @ standardised(X[:, block]) for block in column_blocks])
        correlations[:, own] = 0
        # Another probe of a gene in the signature is no other gene.
        own_genes = set(display_names(self.study.features.take(own)))
        texts = []
        for row in correlations:
            close = np.flatnonzero(np.abs(row) >= LEAST_PROXY_CORRELATION)
            close = close[np.argsort(-np.abs(row[close]), kind="stable")]
            names = display_names(self.study.features.take(close))
            best = [index for index in first_of_each(names) if names[index] not in own_genes][:MOST_PROXIES]
            texts.append(", ".join(f"{names[index]} ({row[close[index]]:.2f})" for index in best))
        return pa.array(texts, pa.string())

    @property
    def _pipeline_name(self) -> str:
        name = self.model.pipeline.name
        return f"the recipe {name}" if name else "a custom pipeline"

    @property
    def methods(self) -> MethodsText:
        """What the model's steps did and how it was validated, in words for a paper."""
        pipelines = {self._pipeline_name: self.model.pipeline}
        text = methods_of(self.study, self.settings, self.evaluation, pipelines, self.model.rule)
        return text._replace(validation=" ".join([text.validation, *contrasts_methods(self.against, self.subgroups)]))

    def sections(self) -> list[Section]:
        return assemble(analysis=self, evaluation=self.evaluation, model=self.model)

    def summary(self) -> dict[str, Any]:
        """Give the results as plain values.

        Returns
        -------
        dict
            The contents of summary.json, such as `verdict`, `metrics`, `intervals`, `warnings` and `settings`.
        """
        conclusion = verdict(self.evaluation, self.study.outcome.title)
        rule = self.model.rule
        return run_summary(self.study, self.settings, self.evaluation, conclusion, self.notes) | {
            "recipe": self.model.pipeline.name,
            "decision_rule": rule and asdict(rule) | {"thresholds": list(rule.thresholds)},
            "signature_size": len(self.model.signature),
            **contrasts_summary(self.against, self.subgroups),
            "versions": self.model.provenance["versions"],
        }

    def write(self, folder: str | os.PathLike[str], command: str | None = None) -> list[Path]:
        """Write report.html, model.gfm, study.toml, summary.json, and the tables and figures of the report.

        Parameters
        ----------
        folder : path
            A local folder, which is made if need be. Any earlier results in it are moved aside, not overwritten.
        command : str, optional
            A command line for the report to show as the way to repeat the run.

        Returns
        -------
        list of Path
            The files written, with report.html first.
        """
        place, model, evaluation = local_folder(folder), self.model, self.evaluation
        target = self.study.outcome.title
        sections = self.sections()
        sections += methods_sections(self.methods, command, analysis=self, evaluation=evaluation, model=model)
        title = f"genoframe report: {target}, by {self._pipeline_name}"
        conclusion = verdict(evaluation, target)
        brief = study_in_brief(self.study, "Trained on") | validation_in_brief(evaluation)
        brief |= model_in_brief(model, conclusion.status)
        rankings = {"candidates.tsv": self.candidates, "breeding-values.tsv": self.breeding_values}
        ranked = [name for name, table in rankings.items() if table is not None and self.study.is_of_breeding]
        next_steps = after_training(model, conclusion.status, ranked, bool(self.settings.parents))
        page = Page(
            title, conclusion, self.notes, brief, rows_in_brief(self.study.origin.decisions), next_steps, sections
        )
        tables = {
            "signature": self.signature if self.sole_weights_file in (None, "signature.tsv") else None,
            "predictions": evaluation and evaluation.predictions,
            "candidates": self.candidates,
            "subgroups": subgroups_table(self.subgroups),
            "breeding-values": self.breeding_values,
            "effects": self.effects and self.effects.table.drop_columns("fate"),
        }
        save: dict[str, Writer] = {} if why_unsavable(model.pipeline) else {"model.gfm": model.save}
        return publish(place, page, tables, self.summary(), self.plan, save)

    def __repr__(self) -> str:
        return "\n".join(repr(part) for part in (self.model, self.evaluation) if part)
