"""The assay of gene expression, and any measurements that no other assay claims."""

import genoframe as gf


@gf.hookimpl
def genoframe_components() -> list[gf.Component]:
    summary = "Gene expression, and any measurements that no other assay claims"
    return [gf.Component("assay", "expression", summary, f"{__name__}.assay:Expression")]
