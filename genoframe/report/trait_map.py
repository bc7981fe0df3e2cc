"""The loci of a trait, with their report."""

from __future__ import annotations

import os
import re
from collections.abc import Container, Mapping
from dataclasses import asdict, dataclass, field, replace
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..base.errors import counted, listing
from ..base.outputs import Note, Output, Section, Table
from ..base.protocols import Method
from ..base.registry import Component
from ..base.writing import local_folder
from ..display.page import Page, Verdict
from ..display.presentable import Presentable
from ..model.provenance import versions
from ..study.plan import Plan, rows_in_brief
from ..study.settings import SETTINGS, Settings
from ..study.study import Study
from .methods import repeat_table
from .opening import after_mapping, remarks, study_in_brief
from .results_folder import publish
from .summary import run_summary

LOCUS_COLUMNS = ("chromosome", "lead", "probability", "credible_set")
OF_PREDICTION = ("metrics", "intervals", "validation")
"""The keys of a run's summary that a map has no use for."""


@dataclass(frozen=True)
class Findings:
    """What a mapper returns to `map_trait`.

    Parameters
    ----------
    loci : pyarrow.Table
        A row for each locus, the most certain first, with at least `chromosome`, `lead`, `probability` and
        `credible_set`, which holds ids with spaces between.
    scan : pyarrow.Table
        A row for each SNP, with its test.
    sections : list of Section, optional
        The report's sections. A table named "loci" or "scan" in them is only shown, as those files are written anyway.
    method : Method, optional
        Its part of the methods paragraph.
    sentences : list of str, optional
        What the verdict says after listing the loci.
    facts : dict, optional
        Plain values for `scan` in summary.json.

    Examples
    --------
    >>> import pyarrow as pa
    >>> loci = pa.table({"chromosome": ["7"], "lead": ["rs1"], "probability": [1.0], "credible_set": ["rs1 rs2"]})
    >>> gf.Findings(loci, pa.table({"feature_id": ["rs1", "rs2"], "p_value": [1e-12, 1e-11]})).sections
    []
    """

    loci: pa.Table
    scan: pa.Table
    sections: list[Section] = field(default_factory=list)
    method: Method | None = None
    sentences: list[str] = field(default_factory=list)
    facts: Mapping[str, Any] = field(default_factory=dict)


class MapPlan(Plan):
    """A plan whose heading names the command that repeats it."""

    def _text(self, folder: Path) -> str:
        return super()._text(folder).replace("genoframe train --plan", "genoframe map --plan", 1)


class TraitMap(Presentable):
    """What `map_trait` returns: the loci of a trait, the test of each SNP, and their report.

    Parameters
    ----------
    study : Study
        The checked samples.
    settings : Settings
        The run's keywords.
    mapper : Component
        The record of the method.
    options : dict
        The method's own keywords that were given.
    findings : Findings
        What it found.

    Attributes
    ----------
    loci : pyarrow.Table
        A row for each locus, as in loci.tsv: its `chromosome`, `lead` SNP, `probability`, `credible_set` and more.
    scan : pyarrow.Table
        The test of each SNP, as in scan.tsv, the most significant first.
    tables : dict of str to pyarrow.Table
        Every table of the report by name, such as "suggestive", "credible-sets" and "blocks", where there are any.
    figures : dict of str to Figure
        The report's figures by name, such as "manhattan" and "locus-1".
    notes : list of Note
        Remarks and warnings from reading, checking and mapping.
    plan : Plan
        The run's files, options and decisions, which `write` saves as study.toml.
    settings : Settings
        The run's keywords.

    Examples
    --------
    >>> from genoframe.testing import simulate_genotypes
    >>> found = gf.map_trait(simulate_genotypes(300), "value")
    >>> found.summary()["verdict"]["status"], "manhattan" in found.figures
    ('signal', True)
    """

    def __init__(
        self, study: Study, settings: Settings, mapper: Component, options: Mapping[str, Any], findings: Findings
    ) -> None:
        self.study, self.settings, self.loci, self.scan = study, settings, findings.loci, findings.scan
        self._mapper, self._options, self._findings = mapper, dict(options), findings
        self.plan: Plan = MapPlan._of(study.origin, settings, [])._with(
            {"recipe": None, "mapper": mapper.name, **options}, []
        )

    def sections(self) -> list[Section]:
        return self._findings.sections

    @property
    def tables(self) -> dict[str, pa.Table]:
        """Every table of the report by name."""
        items = (item for section in self.sections() for item in section.items)
        return {item.name: item.table for item in items if isinstance(item, Table)} | {
            "loci": self.loci,
            "scan": self.scan,
        }

    @property
    def notes(self) -> list[Note]:
        """Remarks and warnings from reading, checking and mapping."""
        items = (item for section in self.sections() for item in section.items)
        return self.study.notes + [item for item in items if isinstance(item, Note) and item.warning]

    @property
    def verdict(self) -> Verdict:
        """The conclusion at the top of the report: its `status` ("signal" or "nothing"), `headline` and `sentences`."""
        title, count = self.study.outcome.title, len(self.loci)
        if not count and self._findings.facts.get("snps_under_threshold"):
            headline = f"SNPs are associated with '{title}', but no single locus stands out."
            return Verdict("nothing", headline, self._findings.sentences)
        if not count:
            return Verdict("nothing", f"No locus was found for '{title}'.", self._findings.sentences)
        names = list(dict.fromkeys(filter(None, self.loci["chromosome"].to_pylist())))
        names = [re.sub("^chr(?!om)", "", str(name), flags=re.IGNORECASE) for name in names]
        noun = "chromosomes" if len(names) > 1 else "chromosome"
        where = f", on {noun} {listing(names, 12)}" if names else ""
        headline = f"'{title}' maps to {count} {'locus' if count == 1 else 'loci'}{where}."
        return Verdict("signal", headline, self._findings.sentences)

    def _versions(self) -> dict[str, str]:
        """The versions of the software used, with that of the mapper's package if it is installed as one."""
        found = versions([])
        try:
            return found | {self._mapper.origin: found.get(self._mapper.origin) or version(self._mapper.origin)}
        except PackageNotFoundError:
            return found

    def _settings(self) -> dict[str, Any]:
        """The run's settings without those of validation, and the mapper's own options."""
        recorded = self.settings.recorded().items()
        kept = {name: value for name, value in recorded if name not in SETTINGS or not SETTINGS[name].validation}
        return kept | self._options

    def summary(self) -> dict[str, Any]:
        """Give the results as plain values.

        Returns
        -------
        dict
            The contents of summary.json, such as `verdict`, `loci`, `scan`, `decisions`, `warnings` and `settings`.
        """
        common = run_summary(self.study, self.settings, None, self.verdict, self.notes)
        return {name: value for name, value in common.items() if name not in OF_PREDICTION} | {
            "verdict": asdict(self.verdict),
            "settings": self._settings(),
            "mapper": self._mapper.name,
            "loci": self.loci.to_pylist(),
            "scan": dict(self._findings.facts),
            "versions": self._versions(),
        }

    def _closing_sections(self, command: str | None) -> list[Section]:
        """The sections that end the report: notes, methods, references, and how to repeat the run."""
        study, settings, used = self.study, self.settings, self._versions()
        method = self._findings.method or Method(f"The method was {self._mapper.name}.", (self._mapper.citation,))
        sentences = [
            f"We mapped '{study.outcome.title}' with {len(study.features):,} {study.assay.plural} in {study.size}, "
            f"using genoframe {used['genoframe']}."
        ]
        if (trial := study.trial) and trial.environments is not None:
            places = counted(len(set(trial.environments)), "environment")
            sentences.append(f"There were {counted(len(trial), 'record')} from {places}, each with a fixed effect.")
        if fixed := [*settings.covariates, *filter(None, (settings.batch, settings.cohort))]:
            sentences.append(f"The covariates were {listing(dict.fromkeys(fixed), 50)}.")
        facts = {"Command": command} if command else {}
        facts["Settings"] = ", ".join(f"{key}={one}" for key, one in self._settings().items() if one not in (None, []))
        facts["Data, SHA-256"] = study.checksum
        facts["Versions"] = ", ".join(f"{name} {number}" for name, number in used.items())
        repeat = repeat_table(facts)
        return [
            Section("Notes on the data", [*remarks(study.notes, study.origin.decisions)], folded=True),
            Section("Methods", [Note(" ".join([*sentences, method.text]))], folded=True),
            Section("References", [Note(citation) for citation in method.citations if citation], folded=True),
            Section("To repeat this run", [repeat], folded=True),
        ]

    def write(self, folder: str | os.PathLike[str], command: str | None = None) -> list[Path]:
        """Write report.html, loci.tsv, scan.tsv, study.toml, summary.json, and the other tables and figures.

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
        tables: dict[str, pa.Table | None] = {"loci": self.loci, "scan": self.scan}
        # Those two are written whole, whatever the mapper shows of them.
        sections = [
            replace(section, items=[_only_shown(item, tables) for item in section.items]) for section in self.sections()
        ]
        page = Page(
            title=f"genoframe report: the loci of {self.study.outcome.title}",
            verdict=self.verdict,
            notes=self.notes,
            brief=study_in_brief(self.study, "Mapped in") | {"Method": self._mapper.summary},
            decisions=rows_in_brief(self.study.origin.decisions),
            next_steps=after_mapping(len(self.loci) > 0),
            sections=[*sections, *self._closing_sections(command)],
        )
        return publish(local_folder(folder), page, tables, self.summary(), self.plan)

    def __repr__(self) -> str:
        return " ".join([self.verdict.headline, *self.verdict.sentences])


def _only_shown(output: Output, names: Container[str]) -> Output:
    """A table of one of these names, without a file of its own. Any other output is left as it is."""
    return replace(output, written=False) if isinstance(output, Table) and output.name in names else output
