"""CSV files as spreadsheets save them."""

import csv
import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from unicodedata import normalize

from fcluster_core.errors import FclusterError


@contextmanager
def faults_of(name: str) -> Iterator[None]:
    """Turn a ValueError about a file's content into a message that names the file."""
    try:
        yield
    except UnicodeDecodeError as error:
        raise FclusterError(f'{name} is not UTF-8 text. Save it as "CSV UTF-8".') from error
    except (ValueError, csv.Error) as error:
        raise FclusterError(f"{name}: {error}.") from error


def read_rows(data: bytes, *layouts: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row with its line. The header is the first line with all of a layout's columns."""
    text, nearest = data.decode("utf-8-sig"), set[str]()
    for delimiter in ",;\t|":
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True
        )
        rows = ([normalize("NFC", cell.strip()) for cell in row] for row in reader)
        for row in rows:
            header = [cell.casefold().replace(" ", "_") for cell in row]
            nearest = max(
                nearest, {c for layout in layouts for c in layout if c in header}, key=len
            )
            fitting = [layout for layout in layouts if set(layout) <= set(header)]
            if len(fitting) > 1:
                raise ValueError(f"the header has both {_either(fitting, 'and')}; keep one set")
            if not fitting:
                continue
            if repeated := [column for column in fitting[0] if header.count(column) > 1]:
                raise ValueError(f"the header has {repeated[0]} twice")
            for cells in rows:
                if any(cells[len(header) :]):
                    raise ValueError(f"line {reader.line_num} has more cells than the header")
                if any(cells) and cells != row:
                    named = dict(zip(header, cells, strict=False))
                    yield reader.line_num, {column: named.get(column, "") for column in fitting[0]}
            return
    closest = max(layouts, key=lambda layout: len(nearest.intersection(layout)))
    missing = ", ".join(column for column in closest if column not in nearest)
    raise ValueError(f"the header lacks {missing}; it needs {_either(layouts, 'or')}")


def _either(layouts: Sequence[Sequence[str]], word: str) -> str:
    return f" {word} ".join(",".join(layout) for layout in layouts)
