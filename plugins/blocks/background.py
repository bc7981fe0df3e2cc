"""The effects that would otherwise confound the sampler's SNPs: fixed effects, families and the polygenic term.

Their variances are REML's, after the clearest loci have been subtracted. Within one region of under 10 Mb or 10 cM
there is no polygenic term, since it would absorb the very haplotypes that are sought.
"""

from typing import Any

import numpy as np

from ..shared.mixed.animal_model import AnimalModel
from ..shared.mixed.loci import find_loci
from ..shared.mixed.reml import MixedFit, fit_mixed
from ..shared.mixed.shared_environment import with_families


def background(model: AnimalModel, families: Any, polygenic: bool) -> tuple[AnimalModel, MixedFit]:
    """The model with an effect for each family, and its variances once the clearest loci are taken off."""
    model = with_families(model, families)
    seen = model.observations
    if polygenic and model.fit:
        variances = find_loci(model, model.fit)[1].variances
    else:
        variances = np.r_[0, fit_mixed(model.terms[1:], seen.basis, seen.y, None, seen.pure_error).variances]
    # A chain would magnify the last digits, which depend on the allele that is counted.
    rounded = (variances / variances[-1]).round(3) * np.float32(variances[-1])
    return model, model.refit(start=rounded, tolerance=np.inf)
