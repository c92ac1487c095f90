"""Reference face tracks from a CSV file, as a spreadsheet may have saved it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from fcluster_core.errors import FclusterError
from fcluster_core.io.spreadsheet import faults_of, read_rows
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
    with faults_of(name):
        boxes = list(_boxes(data))
    if not any(box.character for box in boxes):
        raise FclusterError(f"{name} has no row with a character, so there is nothing to score.")
    return boxes


def _boxes(data: bytes) -> Iterator[ReferenceBox]:
    characters: dict[tuple[str, str], str] = {}
    seen: dict[tuple[str, str, int], ReferenceBox] = {}
    for line, cells in read_rows(data, COLUMNS):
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
