"""A table, for the terminal and for Markdown. `templates/table.html.j2` writes it as HTML."""

import sys
from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct

from merlin_site.text.escaping import markdown_code, markdown_text, one_line
from merlin_site.text.units import UNKNOWN

_MOST_NAMES = 30
_LEAST_COST_USD = 0.001


class Cell(Struct, frozen=True):
    """A figure, aligned right. It describes its column too, so that a heading cannot part from its cells."""

    column: str
    text: str | int = UNKNOWN
    sort: float | str | None = ""
    """What a page sorts it by, if not by its text. None is unknown, and comes last."""
    note: str = ""
    """It stands below the text on a page, and elsewhere in brackets. So does a `caveat`, which a page colours."""
    caveat: str = ""
    unit: str = ""
    highest_first: bool = False
    needed: bool = True
    """A column is left out unless one of its cells is needed."""
    left: bool = False
    link: str = ""
    badge: str = ""
    """The CSS class of a badge around the text. Only a page shows this and the `link`."""
    names: Sequence[str] = ()
    """Shown in place of the text. Markdown sets them as code, and a page folds them if there are over `unfolded`."""
    unfolded: int = 3

    @property
    def heading(self) -> str:
        return f"{self.column} {self.unit}".strip()

    @property
    def notes(self) -> str:
        return "".join(f" ({note})" for note in (self.note, self.caveat) if note)


class Text(Cell, frozen=True):
    """Words, aligned left."""

    left: bool = True


class Table:
    """Every row has the same columns. A table with no rows prints nothing."""

    def __init__(self, rows: Iterable[Sequence[Cell]] = ()) -> None:
        self._rows = list(rows)

    def add(self, *cells: Cell) -> None:
        self._rows.append(cells)

    @property
    def rows(self) -> list[tuple[Cell, ...]]:
        columns = [cells for cells in zip(*self._rows, strict=True) if any(cell.needed for cell in cells)]
        return list(zip(*columns, strict=True))

    def print(self) -> None:
        """A narrow terminal folds cells."""
        from rich import box, console, table, text

        if not (rows := self.rows):
            return
        grid = table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for cell in rows[0]:
            heading = one_line(cell.heading)
            if sys.stdout.isatty():  # Two lines of heading leave more room for the cells.
                heading = "\n".join(heading.rsplit(" ", 1))
            grid.add_column(text.Text(heading), justify="left" if cell.left else "right", overflow="fold")
        for row in rows:
            grid.add_row(*(text.Text(one_line(f"{', '.join(cell.names) or cell.text}{cell.notes}")) for cell in row))
        console.Console(width=None if sys.stdout.isatty() else 1000).print(grid)

    def markdown(self) -> str:
        if not (rows := self.rows):
            return ""
        headings = " | ".join(markdown_text(cell.heading) for cell in rows[0])
        rule = "|".join("---" if cell.left else "--:" for cell in rows[0])
        body = [f"| {' | '.join(map(_markdown, row))} |" for row in rows]
        return "\n".join([f"| {headings} |", f"|{rule}|", *body])


def telling(rows: Mapping[str, Sequence[Cell]]) -> dict[str, list[Cell]]:
    """The rows, without each column that holds only dashes, or only costs too small to choose by."""

    def tells(cell: Cell) -> bool:
        is_trifle = cell.column == "Cost" and isinstance(cell.sort, float) and cell.sort < _LEAST_COST_USD
        return cell.text != UNKNOWN and not is_trifle

    kept = {cell.column for row in rows.values() for cell in row if tells(cell)}
    return {name: [cell for cell in row if cell.column in kept] for name, row in rows.items()}


def _markdown(cell: Cell) -> str:
    names = [markdown_code(name) for name in cell.names[:_MOST_NAMES]]
    if len(cell.names) > _MOST_NAMES:
        names.append(f"and {len(cell.names) - _MOST_NAMES} more")
    return ("<br>".join(names) or markdown_text(str(cell.text))) + markdown_text(cell.notes)
