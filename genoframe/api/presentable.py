"""Results that can show themselves: in a report, as single figures, and in a notebook."""

from ..base.outputs import Figure, Section


class Presentable:
    def sections(self) -> list[Section]:
        raise NotImplementedError

    @property
    def figures(self) -> dict[str, Figure]:
        """The report's figures by name."""
        return {item.name: item for section in self.sections() for item in section.items if isinstance(item, Figure)}

    def _repr_html_(self) -> str:
        from ..report.page import fragment

        return fragment(self.sections())
