"""What a paper or a laboratory needs besides the report."""

import genoframe as gf

SECTIONS = {
    "workbook": "A short linear model as a workbook that computes its predictions",
    "checklists": "The items of TRIPOD+AI and DOME, with the answers that the run can give",
}


@gf.hookimpl
def genoframe_components() -> list[gf.Component]:
    return [gf.Component("section", name, summary, f"{__name__}.{name}:{name}") for name, summary in SECTIONS.items()]
