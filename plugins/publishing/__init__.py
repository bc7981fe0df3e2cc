"""What a paper or a laboratory needs besides the report."""

import genoframe as gf


@gf.hookimpl
def genoframe_components() -> list[gf.Component]:
    summary = "A short linear model as a workbook that computes its predictions"
    return [gf.Component("section", "workbook", summary, f"{__name__}.workbook:workbook")]
