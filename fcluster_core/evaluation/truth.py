"""Reference face tracks from a CSV file, as a spreadsheet may have saved it."""

import csv
import io
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from unicodedata import normalize

from fcluster_core.errors import FclusterError
from fcluster_core.tubes.boxes import BOX

COLUMNS = ("episode", "track", "frame", *BOX, "character")


@dataclass(frozen=True)
class ReferenceBox:
    """One face of a reference track. An empty `character` is not scored."""

    episode: str
    track: str
    frame: int
    box: tuple[float, ...]
    character: str


def parse_truth(data: bytes, name: str) -> list[ReferenceBox]:
    """Read a truth file; `name` is for messages."""
    try:
        boxes = list(_boxes(data.decode("utf-8-sig")))
    except UnicodeDecodeError as error:
        raise FclusterError(f'{name} is not UTF-8 text. Save it as "CSV UTF-8".') from error
    except (ValueError, csv.Error) as error:
        raise FclusterError(f"{name}: {error}.") from error
    if not any(box.character for box in boxes):
        raise FclusterError(f"{name} has no row with a character, so there is nothing to score.")
    return boxes


def _boxes(text: str) -> Iterator[ReferenceBox]:
    characters: dict[tuple[str, str], str] = {}
    seen: dict[tuple[str, str, int], ReferenceBox] = {}
    for line, cells in _rows(text, COLUMNS):
        for column in ("episode", "track"):
            if not cells[column]:
                raise ValueError(f"line {line} has no {column}")
        frame, *box = (_number(line, column, cells[column]) for column in ("frame", *BOX))
        if frame < 0 or not frame.is_integer():
            raise ValueError(f"line {line}: frame {cells['frame']!r} is not a whole number from 0")
        if box[2] <= box[0] or box[3] <= box[1]:
            raise ValueError(
                f"line {line}: x2 and y2 are the far corner, and must exceed x1 and y1"
            )
        row = ReferenceBox(
            cells["episode"], cells["track"], int(frame), tuple(box), cells["character"]
        )
        if (
            first := characters.setdefault((row.episode, row.track), row.character)
        ) != row.character:
            raise ValueError(
                f"line {line}: track {row.track} is both {first!r} and {row.character!r}"
            )
        if (twin := seen.setdefault((row.episode, row.track, row.frame), row)) is row:
            yield row
        elif twin != row:
            raise ValueError(
                f"line {line}: track {row.track} has a second box on frame {row.frame}"
            )


def _rows(text: str, columns: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """The rows below the header, which is the first line to name every column."""
    nearest: list[str] = []
    for delimiter in ",;\t|":
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True
        )
        rows = ([normalize("NFC", cell.strip()) for cell in row] for row in reader)
        for row in rows:
            header = [cell.casefold() for cell in row]
            nearest = max(nearest, [column for column in columns if column in header], key=len)
            if len(nearest) < len(columns):
                continue
            if repeated := [column for column in columns if header.count(column) > 1]:
                raise ValueError(f"the header has {repeated[0]} twice")
            for cells in rows:
                if any(cells[len(header) :]):
                    raise ValueError(f"line {reader.line_num} has more cells than the header")
                if any(cells) and cells != row:
                    named = dict(zip(header, cells, strict=False))
                    yield reader.line_num, {column: named.get(column, "") for column in columns}
            return
    missing = ", ".join(column for column in columns if column not in nearest)
    raise ValueError(f"the header lacks {missing}; it needs {', '.join(columns)}")


def _number(line: int, column: str, text: str) -> float:
    whole, mark, fraction = text.replace(",", ".").partition(".")
    # 1,234 is a thousand and more in some countries, and one and a bit in others.
    grouped = mark and len(fraction) == 3 and 0 < len(whole) <= 3 and not whole.startswith("0")
    if grouped and ("," in text or column == "frame"):
        raise ValueError(
            f"line {line}: {column} {text!r} is ambiguous; save it without thousands separators"
        )
    try:
        if math.isfinite(value := float(whole + mark + fraction)):
            return value
    except ValueError:
        pass
    raise ValueError(f"line {line}: {column} {text!r} is not a number")
