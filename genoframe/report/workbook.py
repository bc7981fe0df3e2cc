"""A short linear model as a workbook that computes the answers from pasted values."""

import datetime
import re
from pathlib import Path

import numpy as np

from ..base.columns import cells_of
from ..base.protocols import Units
from ..model.formula import Formula

N_SAMPLES = 48
MOST_FEATURES = 300
OFF_SCALE = 3
"""Values that stray this many times as far as the training samples' do are on another scale."""
_TOP, _LEFT = 3, 4


def write_workbook(formula: Formula, units: Units, title: str, path: Path) -> None:
    """One sheet, with a row for each input and answer, and a column for each sample."""
    import xlsxwriter
    from xlsxwriter.utility import xl_range, xl_range_abs, xl_rowcol_to_cell

    reckoning, n_features = formula.reckoning, len(formula.weights)
    covariates = list(dict.fromkeys(term.column for term in formula.covariates))
    results = ["check", "score", *reckoning.results]
    first = _TOP + 1 + len(results)
    last, first_constant = first + n_features - 1, first + n_features + len(covariates) + 1
    with xlsxwriter.Workbook(path) as book:
        # A fixed date keeps the file the same from run to run.
        book.set_properties({"created": datetime.datetime(2000, 1, 1)})
        sheet, bold, shaded = (
            book.add_worksheet("Test"),
            book.add_format({"bold": True}),
            book.add_format({"bg_color": "#FFF8E6", "locked": False}),
        )
        number = book.add_format({"num_format": "0.000", "align": "right"})
        sheet.write_string(0, 0, title, bold)
        sheet.write_string(
            1,
            0,
            f"Paste each sample's values, as training had them, into a shaded column. The score is {reckoning.score}.",
        )
        for column, text in enumerate(("term", "symbol", "weight", "training mean")):
            sheet.write_string(_TOP, column, text, bold)
        for row, name in enumerate(results, _TOP + 1):
            sheet.write_string(row, 0, name, bold)
        alleles = [allele and f"copies of {allele}" for allele in cells_of(formula.features, "allele")]
        facts = zip(
            cells_of(formula.features, "feature_id"),
            cells_of(formula.features, "symbol"),
            alleles,
            formula.weights,
            formula.means,
            strict=True,
        )
        for row, (name, symbol, allele, weight, mean) in enumerate(facts, first):
            sheet.write_string(row, 0, name)
            sheet.write_string(row, 1, allele or symbol or "")
            sheet.write_row(row, 2, [weight, mean], number)
        for row, name in enumerate(covariates, last + 1):
            sheet.write_string(row, 0, name)
        constants = [("intercept", formula.intercept), *reckoning.constants.items()]
        places = {
            name: xl_rowcol_to_cell(row, 2, True, True) for row, (name, _) in enumerate(constants, first_constant)
        }
        first_term = first_constant + len(constants)
        for row, (name, value) in enumerate(
            [*constants, *((term.column, term.weight) for term in formula.covariates)], first_constant
        ):
            sheet.write_string(row, 0, name)
            sheet.write_number(row, 2, value, number)
        for row, term in enumerate(formula.covariates, first_term):
            sheet.write_string(row, 1, term.level or "per unit")

        weights, means = (xl_range_abs(first, column, last, column) for column in (2, 3))
        usual = OFF_SCALE**2 * float(np.sum(units.variances))
        for column in range(_LEFT, _LEFT + N_SAMPLES):
            sheet.write_string(_TOP, column, f"sample {column - _LEFT + 1}", shaded)
            for row in range(first, last + 1 + len(covariates)):
                sheet.write_blank(row, column, None, shaded)
            inputs, check, score = (
                xl_range(first, column, last, column),
                *(xl_rowcol_to_cell(_TOP + k, column) for k in (1, 2)),
            )
            values, terms, known = f"({_filled(units.formula, {'value': inputs})})", [], [f"COUNT({inputs})"]
            for row, term in enumerate(formula.covariates, first_term):
                cell = xl_rowcol_to_cell(last + 1 + covariates.index(term.column), column)
                level, weight = (xl_rowcol_to_cell(row, place, True, True) for place in (1, 2))
                text = f'IF(ISLOGICAL({cell}),IF({cell},"true","false"),LOWER(TRIM({cell})))'
                known.append(f"COUNT({cell})" if term.level is None else f"EXACT({text},LOWER({level}))")
                terms.append(f"+{weight}*{cell if term.level is None else known[-1]}")
            # Reference genes take off whatever all the values share.
            strays = f"SUMPRODUCT(({values}-{means})^2)" + f"-SUMPRODUCT({values}-{means})^2/{n_features}" * bool(
                formula.is_reference.any()
            )
            scale = f'IF({strays}>{usual!r},"off scale","ok")'
            verdict = f'IF({"+".join(known)}<{n_features + len(covariates)},"incomplete",{scale})'
            sheet.write_formula(_TOP + 1, column, f'=IF(COUNTA({inputs})=0,"",{verdict})', number, "")
            total = f"{places['intercept']}+SUMPRODUCT({weights}*{values}){''.join(terms)}"
            answers = [total, *(_filled(text, places | {"score": score}) for text in reckoning.results.values())]
            for row, answer in enumerate(answers, _TOP + 2):
                sheet.write_formula(row, column, f'=IF({check}="ok",{answer},"")', number, "")
        sheet.set_column(0, 0, 24)
        sheet.set_column(1, _LEFT + N_SAMPLES, 13)
        sheet.freeze_panes(first, 2)
        sheet.protect(options={"format_columns": True})


def _filled(formula: str, places: dict[str, str]) -> str:
    """With cells in place of the names, but for any inside quoted text."""
    return re.sub(r'"[^"]*"|[a-z][a-z_\d]*', lambda found: places.get(found[0], found[0]), formula)
