"""Gene expression."""

import genoframe as gf

from ..shared.measurements.assay import Measurements

_SETTINGS = {
    "counts": "counts",
    "linear intensities": "linear",
    "log values": "log",
    "log ratios": "log",
    "beta values": "beta",
}


class Expression(Measurements):
    """Gene expression from arrays, sequencing or qPCR, and any measurements that no other assay claims.

    Features are matched by id and, between platforms, by gene symbol. Samples from one donor are found by clustering,
    and depth, intensity and the number of detected genes are tested as confounders. A model can be adapted to another
    laboratory.

    Attributes
    ----------
    reference_ : dict or None
        Summaries of the training samples' prepared values. None for several traits, for a model that uses no feature,
        and for one from before release 0.3.
    laboratory_ : dict or None
        After adapting: the `centres` and `gains` that move each of the reference's features onto the training scale.
    """

    def guessed_scale(self, data: gf.Dataset) -> str | None:
        return _SETTINGS.get(self.scale(data))
