"""Floating feature selection."""

import genoframe as gf

IFFS = (
    "Nakariyakul S, Casasent DP (2009). An improvement on floating search algorithms for feature subset selection. "
    "Pattern Recognition 42:1932-1940."
)


@gf.hookimpl
def genoframe_components() -> list[gf.Component]:
    return [
        gf.Component("selector", "iffs", "Improved forward floating selection", f"{__name__}.selector:IFFS", IFFS),
    ]
