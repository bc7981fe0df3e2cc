"""Results that can show themselves: in a report, as single figures, and in a notebook."""

from ..base.outputs import Figure, Section


class Presentable:
    """A result that has sections of a report, and so has figures and a display for notebooks."""

    def sections(self) -> list[Section]:
        """Build the sections of the report that this result can fill.

        Returns
        -------
        list of Section
            Each with its notes, tables and figures. The verdict, the methods and the checklists are not among them.
        """
        raise NotImplementedError

    @property
    def figures(self) -> dict[str, Figure]:
        """The report's figures by name, such as `"roc"`. Each is drawn only when it is shown or saved."""
        return {item.name: item for section in self.sections() for item in section.items if isinstance(item, Figure)}

    def _repr_html_(self) -> str:
        from .page import fragment

        return fragment(self.sections())
