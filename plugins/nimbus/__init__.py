"""The `nimbus` command: the configuration, inputs and outputs of the Ruby program, over genoframe's forest."""

import genoframe as gf


@gf.hookimpl
def genoframe_components() -> list[gf.Component]:
    return [
        gf.Component(
            "command",
            "nimbus",
            "Run a Nimbus configuration: grow a random forest on SNPs, or predict from a stored one.",
            "genoframe_plugins.nimbus.command:nimbus",
            (
                "Gonzalez-Recio O, Forni S (2011). Genome-wide prediction of discrete traits using Bayesian "
                "regressions and machine learning. Genetics Selection Evolution 43:7."
            ),
        )
    ]
