"""A short linear model as a workbook that computes the answers from pasted values."""

import datetime
import io
import math
import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import genoframe as gf

N_SAMPLES = 48
MOST_WEIGHTS, MOST_ROWS = 300, 2000
LONGEST_FORMULA = 8192
"""Excel's limit, in characters."""
TOP = 3
"""The row of the headings, counted from 0."""
# The columns, from left to right. The first has the rows' names, and those from OUTLYING on are as many as needed.
SYMBOL, WEIGHT, MEAN, FIRST_SAMPLE = 1, 2, 3, 4
VARIANCE, FILL, SHARE, OUTLYING = range(FIRST_SAMPLE + N_SAMPLES, FIRST_SAMPLE + N_SAMPLES + 4)


def workbook(analysis: gf.Analysis) -> gf.Section | None:
    """The file model.xlsx, for a model whose formula is of a few measured values."""
    formula = analysis.model.formula
    if formula is None or formula.units is None:
        return None
    if len(formula.weights) > MOST_WEIGHTS or len(formula.units.means) > MOST_ROWS:
        return None
    sheet = Sheet(formula, formula.units)
    if max(len(text) for _, text in sheet.formulas(VARIANCE - 1)) >= LONGEST_FORMULA:
        return None
    file = gf.File("model.xlsx", "it computes the predictions from pasted values", sheet.written(repr(analysis.model)))
    return gf.Section("The model as a workbook", [file], folded=True)


class Sheet:
    """A column for each sample. Its rows are the answers, the inputs, the model's constants and the working."""

    def __init__(self, formula: gf.Formula, units: gf.Units) -> None:
        self.formula, self.units = formula, units
        self.answers = ["check", "score", *formula.results]
        self.covariates = list(dict.fromkeys(term.column for term in formula.covariates))
        self.constants = {"intercept": formula.intercept, **formula.constants}
        self.working = [*formula.statistics, "shift", "outlying", *(f"effect of {name}" for name in self.covariates)]
        # The first row of each part. An empty row comes before the constants, and another before the working.
        self.first_covariate = TOP + 1 + len(self.answers)
        self.first_feature = self.first_covariate + len(self.covariates)
        self.first_other = self.first_feature + len(formula.weights)
        self.first_constant = self.first_other + len(formula.others) + 1
        self.first_term = self.first_constant + len(self.constants)
        self.first_working = self.first_term + len(formula.covariates) + 1

    def written(self, title: str) -> bytes:
        """The bytes of the .xlsx file."""
        import xlsxwriter

        stream = io.BytesIO()
        with xlsxwriter.Workbook(stream, {"in_memory": True}) as book:
            # A fixed date keeps the file the same from run to run.
            book.set_properties({"created": datetime.datetime(2000, 1, 1)})
            sheet = book.add_worksheet("Test")
            bold = book.add_format({"bold": True})
            shaded = book.add_format({"bg_color": "#FFF8E6", "locked": False})
            number = book.add_format({"num_format": "0.000", "align": "right"})
            advice = "Paste each sample's values, in the units of the training data, into a shaded column."
            if len(self.formula.others):
                advice += " Features with no weight may be left empty."
            sheet.write_string(0, 0, title, bold)
            sheet.write_string(1, 0, f"{advice} The score is {self.formula.reckoning.score}.")
            self._write_model(sheet, bold, number)
            for column in range(FIRST_SAMPLE, VARIANCE):
                sheet.write_string(TOP, column, f"sample {column - FIRST_SAMPLE + 1}", shaded)
                for row in range(self.first_covariate, self.first_constant - 1):
                    sheet.write_blank(row, column, None, shaded)
                for row, text in self.formulas(column):
                    if row < self.first_working:
                        sheet.write_formula(row, column, f"={text}", number, "")
                    else:
                        sheet.write_array_formula(row, column, row, column, f"{{={text}}}", number, "")
            sheet.set_column(0, 0, 24)
            sheet.set_column(1, OUTLYING + 4, 13)
            sheet.freeze_panes(self.first_covariate, 2)
            sheet.protect(options={"format_columns": True})
        return stream.getvalue()

    def _write_model(self, sheet: Any, bold: Any, number: Any) -> None:
        """Write the columns beside the samples, which name the rows and hold the model's numbers."""
        formula, units = self.formula, self.units
        sheet.write_row(TOP, 0, ("term", "symbol", "weight", "training mean"), bold)
        sheet.write_row(TOP, VARIANCE, ("variance", "if missing", "share"), bold)
        sheet.write_column(TOP + 1, 0, self.answers, bold)
        names, symbols, alleles = (
            [*gf.cells_of(formula.features, key), *gf.cells_of(formula.others, key)]
            for key in ("feature_id", "symbol", "allele")
        )
        for row, (name, symbol, allele) in enumerate(zip(names, symbols, alleles, strict=True), self.first_feature):
            sheet.write_string(row, 0, name)
            sheet.write_string(row, SYMBOL, f"copies of {allele}" if allele else symbol or "")
        columns = {
            WEIGHT: formula.weights,
            MEAN: units.means,
            VARIANCE: units.variances,
            FILL: formula.fills,
            SHARE: formula.shares,
        }
        if outliers := formula.outliers:
            columns |= enumerate([outliers.scales, *outliers.centres, *outliers.weights], OUTLYING)
            titles = ["scale", *["centre"] * len(outliers.centres), *["weight"] * len(outliers.weights)]
            sheet.write_row(TOP, OUTLYING, [f"outlying {title}" for title in titles], bold)
        for column, values in columns.items():
            cells = ["none" if math.isnan(value) else value for value in values.tolist()]
            sheet.write_column(self.first_feature, column, cells, number)
        for first, texts in (
            (self.first_covariate, self.covariates),
            (self.first_constant, [*self.constants, *(term.column for term in formula.covariates)]),
            (self.first_working, self.working),
        ):
            for row, text in enumerate(texts, first):
                sheet.write_string(row, 0, text)
        sheet.write_column(self.first_constant, WEIGHT, list(self.constants.values()), number)
        for row, term in enumerate(formula.covariates, self.first_term):
            sheet.write_string(row, SYMBOL, term.level or "per unit")
            sheet.write_row(row, WEIGHT, [term.weight, term.mean], number)
        sheet.write_string(self.first_working + len(self.working), 0, "sum of the features")

    def formulas(self, column: int) -> Iterator[tuple[int, str]]:
        """The row and the formula of each computed cell of one sample."""
        cells = {name: _cell(row, column) for row, name in enumerate(self.working, self.first_working)}
        places = {name: _cell(row, WEIGHT) for row, name in enumerate(self.constants, self.first_constant)}
        inputs = _span(self.first_covariate, self.first_constant - 1, column)
        working = [*self._statistics(column), self._outlying(column, cells["shift"]), *self._effects(column)]
        weighted = self._values(self.first_other, column, cells["shift"])
        working.append(f"SUM({_span(self.first_feature, self.first_other, WEIGHT)}*{weighted})")
        for row, text in enumerate(working, self.first_working):
            yield row, f'IF(COUNTA({inputs})=0,"",{text})'

        # The effects of the covariates and the sum of the features are the last rows.
        end = self.first_working + len(working)
        parts = _span(end - len(self.covariates) - 1, end, column)
        is_complete = _substitute(self.formula.completeness, cells)
        is_lacking = f"OR(NOT({is_complete}),COUNT({parts})<{len(self.covariates) + 1})"
        n_given = f"COUNTA({_span(self.first_covariate, self.first_feature, column)})" if self.covariates else "0"
        passed = f'IF({cells["missing"]}+{len(self.covariates)}>{n_given},"imputed","ok")'
        scale = f'IFERROR(IF({_substitute(self.formula.check, cells)},{passed},"off scale"),"off scale")'
        yield TOP + 1, f'IF(COUNTA({inputs})=0,"",IF({is_lacking},"incomplete",{scale}))'
        check, score = _cell(TOP + 1, column), _cell(TOP + 2, column)
        places |= {"score": score, "outlying": cells["outlying"]}
        results = [_substitute(text, places) for text in self.formula.results.values()]
        for row, text in enumerate([f"{places['intercept']}+SUM({parts})", *results], TOP + 2):
            yield row, f'IF(OR({check}="ok",{check}="imputed"),{text},"")'

    def _measured(self, first: int, end: int, column: int, term: str, otherwise: str = '""') -> str:
        """An array of `term` for these rows, in terms of `value`, `mean` and `variance`.

        Means skip text in every spreadsheet, whereas LibreOffice counts FALSE as 0.
        """
        inputs = _span(first, end, column)
        names = {"mean": _span(first, end, MEAN), "variance": _span(first, end, VARIANCE)}
        names["value"] = f"({_substitute(self.units.formula, {'value': inputs})})"
        return f"IF(ISNUMBER({inputs}),{_substitute(term, names)},{otherwise})"

    def _statistics(self, column: int) -> list[str]:
        """The formulas of the statistics by which a sample is checked, and last that of its shift.

        The shift is the reference features' mean difference from their training means.
        """

        def over_all(function: str, term: str) -> str:
            return f"{function}({self._measured(self.first_feature, self.first_constant - 1, column, term)})"

        weighted, shares = (_span(self.first_feature, self.first_other, place) for place in (column, SHARE))
        by_name = {
            "missing": f"{len(self.formula.weights)}-COUNT({weighted})",
            "missing_share": f"SUM(IF(ISNUMBER({weighted}),0,{shares}))",
            "measured": f"COUNT({_span(self.first_feature, self.first_constant - 1, column)})",
            "lowest": over_all("MIN", "value"),
            "highest": over_all("MAX", "value"),
            "spread": over_all("VARP", "value"),
            "level": over_all("AVERAGE", "value-mean"),
            "distance": over_all("AVERAGE", "(value-mean)^2"),
            "profile": over_all("VARP", "mean"),
            "noise": over_all("AVERAGE", "variance"),
        }
        first_reference = self.first_other - int(self.formula.is_reference.sum())
        shift = "0"
        if self.formula.is_reference.any():
            shift = f"AVERAGE({self._measured(first_reference, self.first_other, column, 'value-mean')})"
        return [*(by_name[name] for name in self.formula.statistics), shift]

    def _effects(self, column: int) -> Iterator[str]:
        """The formula of each covariate's effect: its average if the cell is empty, and "" for an invalid value."""
        first = self.first_term
        by_covariate = groupby(self.formula.covariates, lambda term: term.column)
        for row, (_, group) in enumerate(by_covariate, self.first_covariate):
            terms = list(group)
            cell = _cell(row, column)
            levels, weights, means = (_span(first, first + len(terms), place) for place in (SYMBOL, WEIGHT, MEAN))
            first += len(terms)
            effect = f'IF(ISNUMBER({cell}),SUM({weights}*{cell}),"")'
            if terms[0].level is not None:
                text = f'IF(ISLOGICAL({cell}),IF({cell},"true","false"),LOWER(TRIM({cell})))'
                matches = f"EXACT({text},LOWER({levels}))"
                effect = f'IF(SUM({matches}*1)=1,SUM({matches}*{weights}),"")'
            yield f"IF(ISBLANK({cell}),SUM({weights}*{means}),{effect})"

    def _values(self, end: int, column: int, shift: str) -> str:
        """An array of the features' transformed values, with the missing ones filled in."""
        return self._measured(
            self.first_feature, end, column, "value", f"{_span(self.first_feature, end, FILL)}+{shift}"
        )

    def _outlying(self, column: int, shift: str) -> str:
        """The formula of how outlying a sample is, which is 0 for an ordinary one.

        Each set of weights gives a squared distance to the nearest centre. The result is the largest excess over 1.
        """
        if (outliers := self.formula.outliers) is None:
            return "0"
        end = self.first_constant - 1
        n_centres = len(outliers.centres)
        places = range(OUTLYING, OUTLYING + 1 + n_centres + len(outliers.weights))
        scales, *spans = (_span(self.first_feature, end, place) for place in places)
        values = f"{scales}*{self._values(end, column, shift)}"
        nearest = []
        for weights in spans[n_centres:]:
            distances = [f"SUM({weights}*({values}-{centres})^2)" for centres in spans[:n_centres]]
            nearest.append(f"MIN({','.join(distances)})")
        return f"MAX(1,{','.join(nearest)})-1"


def _cell(row: int, column: int) -> str:
    """A cell's reference, such as $C$5. Only a sample's column is relative."""
    from xlsxwriter.utility import xl_rowcol_to_cell

    return str(xl_rowcol_to_cell(row, column, row_abs=True, col_abs=not FIRST_SAMPLE <= column < VARIANCE))


def _span(first: int, end: int, column: int) -> str:
    """The reference to a column's rows from `first` up to, but not including, `end`."""
    return f"{_cell(first, column)}:{_cell(end - 1, column)}"


def _substitute(formula: str, places: dict[str, str]) -> str:
    """The formula with each name of `places` replaced by its reference, except inside quoted text."""
    return re.sub(r'"[^"]*"|(?<![\w.])[a-z][a-z_\d]*', lambda match: places.get(match[0], match[0]), formula)
