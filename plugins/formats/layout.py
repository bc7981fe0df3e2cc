"""Works out how a text table was saved: its delimiter, where its header is, and its decimal mark."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import dropwhile

import pyarrow as pa
import pyarrow.compute as pc

import genoframe as gf
from genoframe.io import is_id_name, plain, stripped

from .text import Line, TextFile, cells_in, read_rows

_DELIMITERS = ("\t", ";", ",", "|", " ")
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
_DELIMITER_WEIGHTS = {"\t": 2.0, " ": 0.4}  # Cells often hold spaces, and seldom tabs.
_QUOTED = re.compile(r'"[^"]*"')
_FRACTION = re.compile(r"[-+]?\d*[.,]\d+([eE][-+]?\d+)?")


@dataclass
class Body:
    """The rows of a table below its header."""

    names: list[str]
    rows: Callable[[], Iterator[Line]]
    """Starts again at the first row."""
    delimiter: str
    notes: list[str] = field(default_factory=list)
    source: tuple[TextFile, int] | None = None
    """The file and the number of lines above the rows, if these run to its end."""

    def column(self, *spellings: str) -> int | None:
        """The position of the first of these columns that there is, whatever its case and punctuation."""
        names = list(map(plain, self.names))
        return next((names.index(name) for name in map(plain, spellings) if name in names), None)

    def required(self, *spellings: str) -> int:
        """The position of the first of these columns that there is. It is an error if there is none."""
        if (position := self.column(*spellings)) is None:
            raise gf.GenoframeError(
                f"It has no column '{spellings[0]}', but {gf.listing(self.names)}. Export it with that column, or if "
                "it is a plain table, give --format csv."
            )
        return position


def head_of(lines: Iterable[Line]) -> list[Line]:
    """Enough of the first lines to judge a table by."""
    head, size = [], 0
    for line in lines:
        if line[1].strip():
            head.append(line)
            size += len(line[1])
        if len(head) >= 200 or (size > 200_000 and len(head) >= 4):
            break
    return head


def find_delimiter(head: list[Line]) -> str:
    """The delimiter that cuts the most lines into one number of cells."""
    texts = [_QUOTED.sub("q", text) if '"' in text else text for _, text in head if not text.startswith("#")]

    def agreement(delimiter: str) -> float:
        counts = [len(text.split()) - 1 if delimiter == " " else text.count(delimiter) for text in texts]
        if not any(counts):
            return 0
        usual, n_agreeing = Counter(count for count in counts if count).most_common(1)[0]
        # R writes a header that is one cell short.
        if counts[0] == usual - 1 and (usual > 1 or delimiter == "\t"):
            n_agreeing += 1
        # A single column may have a space in its heading, or in some cells.
        if delimiter == " " and 2 * counts[1:].count(0) > len(counts[1:]):
            return 0
        return n_agreeing * _DELIMITER_WEIGHTS.get(delimiter, 1.0)

    return max(_DELIMITERS, key=agreement)


def find_body(lines: Callable[[], Iterator[Line]], delimiter: str | None = None, header_row: int | None = None) -> Body:
    """Find the header below any title and comments, and drop any remarks below the table.

    With `header_row`, the header is the first line from that one on that is not blank.
    """

    def uncommented() -> Iterator[Line]:
        if header_row:
            return dropwhile(lambda line: line[0] < header_row, lines())
        return dropwhile(lambda line: _is_preamble(line[1]), lines())

    delimiter = _DELIMITER_NAMES.get(delimiter, delimiter) if delimiter else find_delimiter(head_of(uncommented()))
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter.isalnum() or delimiter == '"':
        raise gf.GenoframeError(
            f"A delimiter is one mark, such as ; or |, or the word tab or space; not '{delimiter}'."
        )
    head = head_of(read_rows(uncommented(), delimiter))
    if not head:
        place = f"nothing from line {header_row} on" if header_row else "only blank lines or comments"
        raise gf.GenoframeError(f"It holds no table, {place}. Export it again.")
    extents = [_extent(row, delimiter) for _, row in head]
    start = 0 if header_row else _count_titles(head, extents, delimiter)
    notes = [_skipped(line, delimiter, "above") for line in head[:start] if not line[1].startswith("#")]
    header_line, header = head[start]
    firsts = [row.partition(delimiter)[0].strip() for _, row in head[start + 1 :]]
    names = _names(cells_in(header, delimiter), extents[start + 1 :], firsts)
    if not header_row:
        _refuse_values(header_line, names, firsts)

    def rows() -> Iterator[Line]:
        below = dropwhile(lambda line: line[0] <= header_line, read_rows(uncommented(), delimiter))
        return _without_remarks(below, delimiter, notes) if len(names) > 1 else below

    source = (lines, header_line) if isinstance(lines, TextFile) else None
    return Body(names, rows, delimiter, notes, source)


def headless_body(lines: TextFile, delimiter: str | None = None, usual: int = 0) -> Body:
    """A table with no header, as wide as most of its first rows. A tie goes to the `usual` width."""
    mark = delimiter or find_delimiter(head_of(lines()))

    def rows() -> Iterator[Line]:
        return read_rows((line for line in lines() if not line[1].startswith("#")), mark)

    widths = Counter(_extent(row, mark) for _, row in head_of(rows()))
    if not widths:
        raise gf.GenoframeError("The file is empty. Copy or export it again.")
    n_columns = max(widths, key=lambda width: (widths[width], width == usual, width))
    return Body([""] * n_columns, rows, mark, source=(lines, 0))


def _extent(row: str, delimiter: str) -> int:
    """The number of a row's cells, up to the last that holds something."""
    return row.rstrip(f"{delimiter} ").count(delimiter) + 1


def _count_titles(head: list[Line], extents: list[int], delimiter: str) -> int:
    """How many of the first rows are titles above the header. 0 if they all look like titles."""
    # The table is as wide as most rows that have several cells. A tie goes to the wider.
    n_rows = Counter(extents[1:] or extents)
    width = max(n_rows, key=lambda extent: (extent > 1, n_rows[extent], extent))
    for i in range(len(head) - 1):
        if not _is_title(head[i], head[i + 1], delimiter, width):
            return i
    return 0


def _is_preamble(line: str) -> bool:
    """Whether a line is blank, or a comment that is certainly no header.

    Such lines are dropped first, since they can outnumber those that the table is judged by.
    """
    if line.startswith(("##", "#!", "sep=")) or not line.strip():
        return True
    return line.startswith("#") and not re.search(r"[\t,;]|^#(FID|IID|CHROM)\b", line)


def _is_title(line: Line, following: Line, delimiter: str, width: int) -> bool:
    """Whether a line is a title or a comment, and not the header of a table with `width` columns."""
    cells = cells_in(line[1], delimiter)
    filled = sum(map(bool, cells))
    has_gap_below = following[0] > line[0] + 1
    if cells[0].startswith("#"):
        return filled != width or (width == 2 and cells[0].startswith("# "))
    if delimiter == " ":
        return len(cells) < width - 1 or (has_gap_below and len(cells) not in (width, width - 1))
    if width == 2 and filled == 1 and cells[0]:
        # A lone word may be R's header for one column.
        below = cells_in(following[1], delimiter)
        return len(cells) > 1 or " " in cells[0] or has_gap_below or not below[0] or is_id_name(below[0])
    return filled <= min(2, width - 2) and not any(cells[width - 1 :])


def _refuse_values(number: int, names: list[str], firsts: list[str]) -> None:
    """Raise an error if the supposed header, on line `number`, is a row of measurements.

    `firsts` are the first cells of the rows below it.
    """
    if not names[0] or is_id_name(names[0]) or len(names) < 2:
        return
    # Whole numbers may be the samples' names, unless some repeat or the first cell looks like a feature's id.
    has_repeats = len(set(names)) < len(names)
    is_like_ids_below = re.sub(r"\d", "0", names[0]) in {re.sub(r"\d", "0", name) for name in firsts}
    is_like_accession = names[0].isupper() and any(map(str.isdecimal, names[0])) and len(names[0]) > 2
    are_counts = all(map(str.isdecimal, names[1:])) and (has_repeats or is_like_ids_below or is_like_accession)
    leading = names[1:20]
    are_fractions = sum(bool(_FRACTION.fullmatch(name)) for name in leading) > len(leading) / 2
    if are_counts or are_fractions:
        raise gf.GenoframeError(
            f"Line {number} holds numbers ({gf.listing(names, 3)}) where the header belongs. "
            "Add a first line that names the columns."
        )


def _names(header: list[str], extents: list[int], firsts: list[str]) -> list[str]:
    """The columns' names, from the header's cells and the widths (`extents`) and first cells of the rows below."""
    names: list[str] = stripped(pa.array(header)).to_pylist()
    names[0] = names[0].lstrip("# ")
    filled = max(j for j, name in enumerate(names) if name or j == 0) + 1
    # R's write.table gives the row names no heading.
    are_numbered = firsts == [str(row + 1) for row in range(len(firsts))]
    if names[0] and (are_numbered or not is_id_name(names[0])) and max(extents, default=0) == filled + 1:
        is_usual = 2 * extents.count(filled + 1) > len(extents)
        if is_usual and (len(names) == filled or all(extent == filled + 1 for extent in extents)):
            return ["", *names[:filled]]
    return names[: max([filled, *extents])]


def _without_remarks(rows: Iterator[Line], delimiter: str, notes: list[str]) -> Iterator[Line]:
    """The rows without comments, and without the lines of prose at the end, which go into `notes`."""
    mark = re.escape(delimiter)
    is_remark = re.compile(rf"[^{mark} ]+ [^{mark}]+[{mark} ]*").fullmatch
    # A line of prose is a remark only if no row follows it, so it is held back until that is known.
    held: list[Line] = []
    for number, row in rows:
        if row.startswith("# ") or (row.startswith("#") and delimiter not in row):
            continue
        if delimiter != " " and is_remark(row):
            held.append((number, row))
            continue
        if held:
            yield from held
            held = []
        yield number, row
    notes += [_skipped(line, delimiter, "below") for line in held]


def _skipped(line: Line, delimiter: str, side: str) -> str:
    """The note about a line that was skipped on one `side` of the table, "above" or "below"."""
    text = " ".join(filter(None, cells_in(line[1], delimiter)))
    return f"Skipped line {line[0]:,}, {side} the table: '{text[:60]}'."


def report_layout(body: Body, delimiter: str | None, header_row: int | None) -> None:
    """Report the detected delimiter and line of the header, unless the user gave them."""
    if not delimiter:
        name = {"\t": "tab", " ": "space"}.get(body.delimiter, body.delimiter)
        gf.decide("delimiter", name, "It cuts the most lines into equally many cells.", "delimiter", is_routine=True)
    if not header_row and body.source:
        evidence = "It is the first line that is no title or comment."
        gf.decide("header's line", body.source[1], evidence, "header_row", is_routine=True)


def decimal_mark(cells: pa.Array, delimiter: str, holder: str = "It") -> str:
    """The decimal mark of these cells. If they read both ways, the error starts with their `holder`."""
    mark, ambiguous = find_decimal(cells, delimiter)
    if ambiguous:
        raise gf.GenoframeError(
            f"{holder} has numbers such as {ambiguous}, whose mark may be a decimal mark or a thousands separator. "
            "Give the decimal mark: --decimal , or --decimal ."
        )
    if pc.any(pc.match_substring_regex(cells, r"[.,]\d")).as_py():
        gf.decide("decimal mark", mark, "The numbers show it.", "decimal", is_routine=True)
    return mark


def find_decimal(cells: pa.Array, delimiter: str) -> tuple[str, str | None]:
    """The decimal mark of these cells, and one that reads both ways if nothing decides between them."""
    cells = pc.utf8_trim_whitespace(cells)
    n_certain: dict[str, int] = {}
    ambiguous: dict[str, pa.Array] = {}
    for mark, other in (".,", ",."):
        fractions = cells.filter(pc.match_substring_regex(cells, rf"^\W?[\d{other} ']*[{mark}]\d+([eE][-+]?\d+)?$"))
        # 1,234 may be a fraction or a thousand and more, whereas 0,234 and 1,23 are fractions.
        thousands = pc.match_substring_regex(fractions, rf"^\W?[1-9]\d{{0,2}}[{mark}]\d{{3}}$")
        ambiguous[mark] = fractions.filter(thousands)
        n_certain[mark] = len(fractions) - len(ambiguous[mark])
        # Only thousands can be marked twice.
        if pc.any(pc.match_substring_regex(cells, rf"^-?[1-9]\d{{0,2}}([{mark}]\d{{3}}){{2,}}$")).as_py():
            return other, None
    if any(n_certain.values()):
        return max(n_certain, key=lambda mark: n_certain[mark]), None
    # Spreadsheets separate cells by semicolons where the comma is the decimal mark.
    if delimiter != ";":
        example = ambiguous[","][0].as_py() if len(ambiguous[","]) else None
        return ".", example
    if len(ambiguous[","]) or not len(ambiguous["."]):
        return ",", None
    # Beside 12 or 345, 1.234 may well be a count.
    has_small_integers = pc.any(pc.match_substring_regex(cells, r"^[1-9]\d{1,2}$")).as_py()
    example = ambiguous["."][0].as_py() if has_small_integers else None
    return ".", example
