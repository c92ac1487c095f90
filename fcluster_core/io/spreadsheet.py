"""CSV files as spreadsheets save them."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from unicodedata import normalize

from fcluster_core.errors import FclusterError

Column = str | tuple[str, ...]
"""A column's name, or that and the other names that it may have."""


@contextmanager
def faults_of(name: str) -> Iterator[None]:
    """Turn a ValueError about a file's content into a message that names the file."""
    try:
        yield
    except UnicodeDecodeError as error:
        raise FclusterError(f'{name} is not UTF-8 text. Save it as "CSV UTF-8".') from error
    except (ValueError, csv.Error) as error:
        raise FclusterError(f"{name}: {error}.") from error


def read_rows(
    data: bytes, *layouts: Sequence[Column], optional: Sequence[Column] = ()
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row with its line. The header is the first line with all of a layout's columns.

    An `optional` column that the file lacks is empty.
    """
    text, nearest = data.decode("utf-8-sig"), set[str]()
    columns = [*(column for layout in layouts for column in layout), *optional]
    needed = [[_names(column)[0] for column in layout] for layout in layouts]
    for delimiter in ",;\t|":
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True
        )
        rows = ([normalize("NFC", cell.strip()) for cell in row] for row in reader)
        for row in rows:
            header = _header(row, columns)
            nearest = max(nearest, {c for layout in needed for c in layout if c in header}, key=len)
            fitting = [layout for layout in needed if set(layout) <= set(header)]
            if len(fitting) > 1:
                raise ValueError(f"the header has both {_either(fitting, 'and')}; keep one set")
            if not fitting:
                continue
            wanted = [*fitting[0], *(_names(column)[0] for column in optional)]
            if repeated := [column for column in wanted if header.count(column) > 1]:
                raise ValueError(f"the header has {repeated[0]} twice")
            for cells in rows:
                if any(cells[len(header) :]):
                    raise ValueError(f"line {reader.line_num} has more cells than the header")
                if any(cells) and cells != row:
                    named = dict(zip(header, cells, strict=False))
                    yield reader.line_num, {column: named.get(column, "") for column in wanted}
            return
    closest = max(needed, key=lambda layout: len(nearest.intersection(layout)))
    missing = ", ".join(column for column in closest if column not in nearest)
    raise ValueError(f"the header lacks {missing}; it needs {_either(needed, 'or')}")


def to_csv(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> bytes:
    """Text stays text in a spreadsheet. Without the byte order mark, Excel misreads accents."""

    def cell(value: object) -> object:
        return f"'{value}" if isinstance(value, str) and _is_formula(value) else value

    file = io.StringIO()
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([columns, *([cell(row[column]) for column in columns] for row in rows)])
    return file.getvalue().encode("utf-8-sig")


def as_typed(cell: str) -> str:
    """A cell's text without the apostrophe that `to_csv` may have put before it."""
    return cell[1:] if cell.startswith("'") and _is_formula(cell[1:]) else cell


def _is_formula(text: str) -> bool:
    return text.lstrip().startswith(("=", "+", "-", "@"))


def _names(column: Column) -> tuple[str, ...]:
    return (column,) if isinstance(column, str) else column


def _header(row: list[str], columns: Sequence[Column]) -> list[str]:
    """A row's cells as names of columns. Of a column's names, the first that is there counts."""
    header = [cell.casefold().replace(" ", "_") for cell in row]
    for names in map(_names, columns):
        found = next((name for name in names if name in header), None)
        header = [names[0] if cell == found else cell for cell in header]
    return header


def _either(layouts: Sequence[Sequence[str]], word: str) -> str:
    return f" {word} ".join(",".join(layout) for layout in layouts)
