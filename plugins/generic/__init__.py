"""The assay that leaves values as they are."""

import genoframe as gf


@gf.hookimpl
def genoframe_components() -> list[gf.Component]:
    return [
        gf.Component("assay", "generic", "Cytometry, mutations, copy numbers or scores", f"{__name__}.assay:Generic"),
        gf.Component("preprocessor", "as-measured", "Leaves values as they are", f"{__name__}.unchanged:AsMeasured"),
    ]
