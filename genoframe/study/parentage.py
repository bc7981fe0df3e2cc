"""Reads a run's pedigree, and drops the links that the data disprove."""

from ..assays.protocol import Assay
from ..base.errors import GenoframeError, counted, listing
from ..base.outputs import Note
from ..data.pedigree import Pedigree
from ..data.pedigree_files import read_parents
from ..matrix.protocol import Matrix
from .settings import Settings


def checked_pedigree(
    settings: Settings, assay: Assay, matrix: Matrix, ids: list[str], recorded: list[str], notes: list[Note]
) -> Pedigree:
    """The pedigree of the genotyped `ids` and the `recorded` individuals, less the links that genotypes disprove."""
    everyone = sorted({*ids, *recorded})
    remarks: list[str] = []
    parents = read_parents(settings.pedigree, everyone, remarks, settings.pedigree_columns)
    notes += map(Note, remarks)
    known = set(Pedigree.of(parents).ids)
    if known.isdisjoint(ids):
        raise GenoframeError(
            f"None of the genotyped samples ({listing(ids, 3)}) is in the pedigree ({listing(sorted(known), 3)}). "
            "Make the ids agree."
        )
    if absent := [name for name in everyone if name not in known]:
        named = f"{counted(len(absent), 'individual')} ({listing(absent)})"
        notes.append(Note(f"Not in the pedigree, and taken as founders: {named}."))
    if wrong := assay.contradicted_parents(parents, matrix, ids):
        named = listing((f"{parents[child][side]} of {child} ({rate:.1%})" for child, side, rate in wrong), 50)
        text = (
            "The genotypes contradict these parents, which are taken as unknown "
            f"(with the share of markers in conflict): {named}."
        )
        notes.append(Note(text, warning=True))
    for child, side, _ in wrong:
        parents[child] = (None, parents[child][1]) if side == 0 else (parents[child][0], None)
    return Pedigree.of(parents, everyone)
