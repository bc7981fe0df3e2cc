"""The result of a run on hybrids: combining abilities, and the ranking of untested crosses."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ..base.outputs import File, Note, Output, Section, Table
from ..base.writing import table_text
from ..data.dataset import Dataset
from ..model.combining_ability import MOST_CROSSES, combining_ability
from ..model.model import Model
from ..study.settings import Settings
from ..study.study import Study
from ..validation.against import Rival
from ..validation.evaluation import Evaluation
from .analysis import Analysis

N_BEST = 10


class HybridAnalysis(Analysis):
    """An `Analysis` whose `candidates` are the untested crosses of the `lines`. It also has `combining_ability`."""

    def __init__(
        self,
        study: Study,
        settings: Settings,
        model: Model,
        evaluation: Evaluation | None,
        lines: Dataset,
        recipe: Any,
        rival: Rival | None,
    ) -> None:
        self.combining_ability = combining_ability(model, lines, settings.parents, study.samples)
        untested = None
        if found := self.combining_ability:
            untested = found.crosses.filter(pc.invert(found.crosses["tested"])).drop_columns("tested")
            untested = untested.append_column("rank", pa.array(range(1, len(untested) + 1), pa.int64()))
        super().__init__(study, settings, model, evaluation, untested if untested else None, recipe, rival)


def hybrids(analysis: Analysis) -> Section | None:
    """Each line's general combining ability, and each tested cross's specific one."""
    if not (isinstance(analysis, HybridAnalysis) and (found := analysis.combining_ability)):
        return None
    text = (
        "A cross's prediction is the mean of all crosses, plus each parent's general combining ability (gca), plus its "
        "own specific combining ability (sca). candidates.tsv ranks the untested crosses."
    )
    if found.n_possible > MOST_CROSSES:
        text += (
            " There are too many to list, so it has those of the lines with the highest gca, and any that you listed."
        )
    caption = "A line that is in no listed cross is put on the side that its genotypes are nearer to."
    tested = found.crosses.filter(found.crosses["tested"])
    shown = [name for name in tested.column_names[: tested.column_names.index("sca") + 1] if name != "tested"]
    of_tested = tested.select(shown).drop_columns("tested_parents")
    items: list[Output] = [Note(text)]
    if analysis.candidates is not None:
        best = analysis.candidates.select(shown).slice(0, N_BEST)
        items.append(Table("best-crosses", "The best untested crosses", best, written=False))
    items += [
        Table("general-combining-ability", "General combining ability", found.lines, caption),
        File("specific-combining-ability.tsv", "that of the tested crosses", table_text(of_tested)),
    ]
    return Section("Combining ability", items)
