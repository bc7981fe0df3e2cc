"""The tables, figures and words for a mapped trait."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from scipy.special import ndtr, ndtri, stdtr

import genoframe as gf

from ..shared.mixed.saddlepoint import CasesAndControls, residuals_of
from ..shared.mixed.scan import LEAST_P, Scan, by_p_value, is_one_region, scan_figures, scan_note
from ..shared.mixed.shared_environment import FAMILY, GROUP
from ..shared.mixed.structure import STRUCTURE
from . import KIM_XING
from .credible_sets import COVERAGE, SUGGESTIVE, Locus
from .findings import block_outputs
from .fine_mapping import FineMap, Joint, peaks_of
from .regions import around
from .signals import MOST_SIGNALS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PROBABLE = 0.9
"""A locus is reported from this probability, and is suggestive below it."""
MOST_PLOTS, PLOTTED_FLANK = 20, 40
SHOWN = (
    *("locus", "chromosome", "lead", "probability", "position", "cm", "allele", "effect", "log_odds_ratio"),
    *("p_value", "joint_p_value", "credible_set"),
)
LEAVE_ONE_OUT = (
    "Yang J, Zaitlen NA, Goddard ME, Visscher PM, Price AL (2014). Advantages and pitfalls in the application of "
    "mixed-model association methods. Nature Genetics 46:100-106."
)
SINGLE_EFFECTS = (
    "Wang G, Sarkar A, Carbonetto P, Stephens M (2020). A simple new approach to variable selection in regression, "
    "with application to genetic fine mapping. J R Stat Soc B 82:1273-1300."
)
SADDLEPOINT = (
    "Zhou W et al. (2018). Efficiently controlling for case-control imbalance and sample relatedness in large-scale "
    "genetic association studies. Nature Genetics 50:1335-1341."
)


@dataclass(frozen=True)
class LocusReport:
    mapped: FineMap
    scan: Scan
    snps: pa.Table
    """The scan's table, in the order of the columns."""
    layout: gf.Layout
    parts: gf.Array
    """What the scan left out with each SNP."""
    variance: float
    """The variance of the samples' trait values, less the covariates."""
    blocks: pa.Table | None
    """The table of blocks, or None if none were sought."""
    converged: bool

    @cached_property
    def n_probable(self) -> int:
        return sum(round(locus.probability, 2) >= PROBABLE for locus in self.mapped.loci)

    @cached_property
    def leads(self) -> gf.Array:
        return np.array([locus.lead for locus in self.mapped.loci], int)

    @cached_property
    def loci(self) -> pa.Table:
        """The probable loci, and then the suggestive ones."""
        loci, layout, leads = self.mapped.loci, self.layout, self.snps.take(self.leads)
        ids = np.array(self.snps["feature_id"].to_pylist(), object)
        columns = {
            "locus": pa.array(range(1, len(loci) + 1), pa.int64()),
            "chromosome": pa.array([layout.names[lead] for lead in self.leads], pa.string()),
            "lead": leads["feature_id"],
            "probability": pa.array([round(locus.probability, 2) for locus in loci], pa.float64()),
        }
        for name, values, ending in (("position", layout.positions, ""), ("cm", layout.cm, "_cm")):
            if np.any(values > 0):
                # A base-pair position of 0 stands for none.
                values = np.where(values > 0, values, np.nan) if name == "position" else values
                kind = pa.int64() if name == "position" else pa.float64()
                ends = [values[self._on_own_chromosome(locus)] for locus in loci]
                columns[name] = pa.array(values[self.leads], from_pandas=True).cast(kind, safe=False)
                for end, pick in (("start", np.fmin.reduce), ("end", np.fmax.reduce)):
                    picked = np.array([pick(one) for one in ends], float)
                    columns[end + ending] = pa.array(picked, from_pandas=True).cast(kind, safe=False)
        columns["n_snps"] = pa.array([len(locus.snps) for locus in loci], pa.int64())
        columns |= {name: leads[name] for name in ("allele", "other_allele", "frequency") if name in leads.column_names}
        columns |= {"effect": self.mapped.effects, "standard_error": self.mapped.errors}
        columns["variance_explained"] = np.minimum(self.mapped.effects**2 * self._own_variances() / self.variance, 1)
        columns |= {name: leads[name] for name in ("log_odds_ratio", "p_value") if name in leads.column_names}
        columns["joint_p_value"] = self._p_values(self.mapped.effects / self.mapped.errors, self.leads)
        columns["credible_set"] = pa.array([" ".join(ids[locus.snps]) for locus in loci], pa.string())
        return pa.table(columns)

    def _own_variances(self) -> gf.Array:
        """The variance of each lead's genotypes that the other leads do not explain."""
        Z = self.mapped.background.genotypes(self.leads)
        products = Z.T @ Z / len(Z)
        return np.asarray(1 / np.linalg.inv(products + 1e-9 * np.diag(products.diagonal())).diagonal())

    def _p_values(self, t: gf.Array, snps: gf.Array) -> gf.Array:
        """The p-values of those SNPs' t statistics beside the loci, allowing for non-normal residuals like the scan."""
        assert self.scan.discounts is not None
        seen = self.mapped.background.model.observations
        freedom = max(len(seen.y) - seen.basis.shape[1] - len(self.leads), 1)
        deviates = ndtri(np.maximum(stdtr(freedom, -np.abs(t)), LEAST_P))
        deviates = deviates * np.sqrt(self.scan.discounts[snps].clip(max=1))
        return np.asarray(np.maximum(2 * ndtr(deviates), LEAST_P))

    def _neighbours(self, locus: Locus) -> list[int]:
        """The leads of the other loci on its chromosome."""
        name = self.layout.names[locus.lead]
        return [
            lead for lead in self.leads[: self.n_probable] if lead != locus.lead and self.layout.names[lead] == name
        ]

    def _given_neighbours(self, locus: Locus, snps: gf.Array) -> gf.Array:
        """Those SNPs' p-values given the chromosome's other loci, which can hide a locus by acting the other way."""
        if not (others := self._neighbours(locus)):
            return np.asarray(self.scan.p_values[snps])
        background = self.mapped.background
        statistics = background.statistics(background.genotypes(np.r_[others, snps]))
        fits = (Joint.of(statistics, np.r_[: len(others), len(others) + place]) for place in range(len(snps)))
        return self._p_values(np.array([fit.effects[-1] / fit.errors[-1] for fit in fits]), snps)

    def _on_own_chromosome(self, locus: Locus) -> list[int]:
        """The credible set's SNPs on the lead's chromosome. A misplaced one must not stretch the interval."""
        return [snp for snp in locus.snps if self.layout.names[snp] == self.layout.names[locus.lead]]

    def _members(self) -> pa.Table:
        """A row for each SNP of each credible set."""
        loci = self.mapped.loci
        wanted = [name for name in ("feature_id", "chromosome", "position", "cm") if name in self.snps.column_names]
        table = self.snps.select([*wanted, "p_value"]).take(np.concatenate([locus.snps for locus in loci]))
        numbers = np.repeat(np.arange(1, len(loci) + 1), [len(locus.snps) for locus in loci])
        shares = np.concatenate([locus.shares for locus in loci]).round(4)
        return table.add_column(0, "locus", [numbers]).append_column("probability", [shares])

    def findings(self, filtered: list[gf.Output], filtering: str) -> gf.Findings:
        """`filtered` and `filtering` are what the filter of SNPs says of itself, in the report and in the methods."""
        ranked = by_p_value(self.snps)
        manhattan, quantiles = scan_figures(self.scan, self.layout, self.leads[: self.n_probable])
        sections = [
            gf.Section("Loci", [*self._loci_outputs(), manhattan]),
            gf.Section("Regions", self._region_outputs()),
            gf.Section("Blocks", self._block_outputs(), folded=True),
            gf.Section("The scan", [*filtered, *self._scan_notes(), ranked, quantiles, self._variances()], folded=True),
        ]
        facts = {
            "snps_tested": len(self.layout.order),
            "threshold": self.scan.threshold,
            "snps_under_threshold": int(np.sum(self.scan.p_values < self.scan.threshold)),
            "inflation": self.scan.inflation,
        }
        loci = self.loci.slice(0, self.n_probable)
        return gf.Findings(loci, ranked.table, sections, self._method(filtering), self._sentences(), facts)

    def _sentences(self) -> list[str]:
        sentences = [scan_note(self.scan).text]
        if count := len(self.leads) - self.n_probable:
            subject = "locus is" if count == 1 else "loci are"
            if self.n_probable:
                subject = f"more {subject}"
            sentences.append(
                f"{count} {subject} only suggestive, with a probability between {SUGGESTIVE} and {PROBABLE}."
            )
        if len(self._other_peaks):
            others = self._other_peaks["chromosome"].to_pylist()
            noun = "chromosomes" if len(others) > 1 else "chromosome"
            sentences.append(
                f"The scan has a peak on {noun} {gf.listing(others, 30)}, but many "
                "small effects, or the other loci, explain that as well as a single locus does."
            )
        return sentences

    @cached_property
    def _other_peaks(self) -> pa.Table:
        """The best SNP of each chromosome that passes Bonferroni's threshold and has no locus."""
        peaks = peaks_of(self.scan, self.layout.order, self.parts)
        peaks = peaks[(self.parts[peaks] >= 0) & ~np.isin(self.parts[peaks], self.parts[self.leads])]
        return self.snps.take(peaks)

    def _loci_outputs(self) -> list[gf.Output]:
        caption = (
            f"The probability is that the locus has an effect of its own. If it has, the SNP with the effect, or the "
            f"one that best stands for it, is in the credible set with a probability of {COVERAGE:.0%}. The effect is "
            "that of one copy of the lead SNP's allele, given the other loci, as is the joint p-value. "
            "The other p-value is the scan's. loci.tsv has more columns."
        )
        shown = self.loci.select([name for name in self.loci.column_names if name in SHOWN])
        outputs: list[gf.Output] = [gf.Table("loci", "Loci", shown.slice(0, self.n_probable), caption)]
        if not self.n_probable:
            outputs = [gf.Note(f"No locus has a probability of {PROBABLE} or more.")]
        if len(suggestive := self.loci.slice(self.n_probable)):
            caption = "These are leads to follow up, and a good share of them will be false."
            outputs.append(gf.Table("suggestive", "Suggestive loci", suggestive, caption))
        if len(peaks := self._other_peaks):
            caption = "These chromosomes affect the trait, but no single locus stands out from their small effects."
            wanted = ("chromosome", "feature_id", "position", "cm", "effect", "p_value")
            printed = tuple(name for name in wanted if name in peaks.column_names)
            outputs.append(gf.Table("peaks", "Other peaks of the scan", peaks, caption, printed=printed))
        if len(self.leads) >= MOST_SIGNALS - 2:
            outputs.append(gf.Note(f"At most {MOST_SIGNALS} loci are fitted, so there may be more.", warning=True))
        return outputs

    def _region_outputs(self) -> list[gf.Output]:
        outputs: list[gf.Output] = []
        for number, locus in enumerate(self.mapped.loci[: min(self.n_probable, MOST_PLOTS)], 1):
            places = around(self.layout, locus.snps, PLOTTED_FLANK)
            if len(places) < 2:
                continue
            name = self.layout.names[locus.lead]
            title = f"Locus {number}: {self.snps['feature_id'][locus.lead]}"
            if name:
                title += f", chromosome {name}"
            caption = "Colour is r² with the lead SNP, and rings mark the credible set."
            if self._neighbours(locus):
                caption += " P-values are given the chromosome's other loci."
            if self.blocks:
                caption += " Blocks are shaded."
            draw = partial(self._draw_region, locus, places)
            outputs.append(gf.Figure(f"locus-{number}", title, draw, caption, (5.0, 3.2)))
        if self.mapped.loci:
            caption = "Each SNP's probability of being the one with the effect, if its locus is real."
            outputs.append(gf.Table("credible-sets", "Credible sets", self._members(), caption))
        return outputs

    def _draw_region(self, locus: Locus, places: gf.Array, figure: Figure) -> None:
        axes, layout, snps = figure.subplots(), self.layout, self.layout.order[places]
        unit, x = layout.unit, layout.places[places]
        if unit == "kb":
            unit, x = "Mb", x / 1000
        units = gf.unit_rows(self.mapped.background.genotypes(snps).T)
        linkage = (units @ units[snps == locus.lead][0]) ** 2
        heights = -np.log10(self._given_neighbours(locus, snps))
        ids = self.snps["feature_id"].take(snps).to_pylist()
        if self.blocks:
            margin = np.ptp(x) / 200
            for members in self.blocks["snps"].to_pylist():
                inside = x[np.isin(ids, members)]
                if len(inside):
                    axes.axvspan(inside.min() - margin, inside.max() + margin, color="0.9", zorder=0)
        order = np.argsort(linkage)
        points = axes.scatter(x[order], heights[order], 14, linkage[order], cmap="viridis", vmin=0, vmax=1)
        is_member = np.isin(snps, locus.snps)
        axes.plot(x[is_member], heights[is_member], "o", markerfacecolor="none", color="C1", markersize=7)
        axes.axhline(-np.log10(self.scan.threshold), **gf.GUIDE)
        axes.set(xlabel=f"Position ({unit})", ylabel="-log10 p", ylim=0)
        figure.colorbar(points, label="r²")

    def _block_outputs(self) -> list[gf.Output]:
        if self.blocks is None:
            return []
        if not self.converged:
            return [
                gf.Note("The sampler of blocks has not converged, so none is reported. The loci do not rest on it.")
            ]
        return list(block_outputs(self.blocks))

    def _scan_notes(self) -> list[gf.Note]:
        if is_one_region(self.layout):
            return [gf.Note("The SNPs lie in one short region, so there is no polygenic term to allow for ancestry.")]
        if not (count := int(np.sum(self.parts < 0))):
            return []
        text = (
            f"For {gf.counted(count, 'SNP')}, the SNPs nearby stayed in the polygenic term, for lack of a chromosome "
            "or of other chromosomes, which costs power."
        )
        if "chromosome" not in self.snps.column_names:
            text += " Give a map with --genetic-map."
        return [gf.Note(text)]

    def _variances(self) -> gf.Table:
        model = self.mapped.background.model
        assert model.fit
        table = model.components(model.fit)
        names = [name.strip() for name in table["component"].to_pylist()]
        caption = "Estimated by REML, with no locus in the model."
        return gf.Table("variances", "Variance components", table.set_column(0, "component", [names]), caption)

    def _method(self, filtering: str) -> gf.Method:
        model, citations = self.mapped.background.model, []
        assert model.fit
        own = {FAMILY: "families", GROUP: "groups of samples"}
        effects = [own.get(name, name.strip()) for name in model.observations.kernels]
        if not is_one_region(self.layout):
            effects.insert(0, "genomic relationships")
        sentences = [filtering, f"Each was tested in a mixed model with random effects of {gf.listing(effects, 20)}."]
        if not effects:
            sentences[-1] = "Each was tested in a linear model."
        if (self.parts >= 0).any():
            limit = ""
            if STRUCTURE in model.observations.kernels:
                limit = ", except for as much as may stand for structure"
            sentences.append(f"Its chromosome was left out of the relationships (Yang et al. 2014){limit}.")
            citations.append(LEAVE_ONE_OUT)
        if STRUCTURE in model.observations.kernels:
            sentences.append(
                "The effect of population structure had a Gaussian covariance over the canonical variates that the "
                "parts of the genome have in common."
            )
        if residuals := residuals_of(model, model.fit):
            source = "each individual's risk" if isinstance(residuals, CasesAndControls) else "the observed residuals"
            sentences.append(f"P-values came from a saddlepoint approximation (Zhou et al. 2018) based on {source}.")
            citations.append(SADDLEPOINT)
        sentences.append(
            f"Loci and their {COVERAGE:.0%} credible sets came from Gibbs sampling of a sum of single effects (Wang et "
            f"al. 2020) beside those random effects, and were reported from a posterior probability of {PROBABLE}."
        )
        citations.append(SINGLE_EFFECTS)
        if self.blocks is not None:
            sentences.append("Blocks around them came from block-regularized regression (Kim and Xing 2008).")
            citations.append(KIM_XING)
        return gf.Method(" ".join(sentences), tuple(citations))
