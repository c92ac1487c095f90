"""A DVD's title: one stream of bytes, cut into VTS_01_1.VOB, VTS_01_2.VOB and so on."""

import io
import re
from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate, takewhile
from typing import IO

from fcluster_core.io.views import View

_PART = re.compile(r"((?:.*/)?VTS_\d\d_)([1-9])(\.VOB)", re.IGNORECASE | re.DOTALL)
_MENU = re.compile(r"(VIDEO_TS|VTS_\d\d_0)\.VOB", re.IGNORECASE)


def is_menu(name: str) -> bool:
    """Whether a file of this name holds a disc's menus."""
    return bool(_MENU.fullmatch(name))


def earlier_parts(path: str) -> list[str]:
    """The files that come before this one in its title. Any other video has none."""
    part = _PART.fullmatch(path)
    return [f"{part[1]}{n}{part[3]}" for n in range(1, int(part[2]))] if part else []


def parts_from(path: str, exists: Callable[[str], bool]) -> list[str]:
    """The file itself and, if it is the first of a title, the others in order."""
    part = _PART.fullmatch(path)
    if not part or part[2] != "1":
        return [path]
    return [path, *takewhile(exists, (f"{part[1]}{n}{part[3]}" for n in range(2, 10)))]


def joined(files: Sequence[IO[bytes]]) -> IO[bytes]:
    """Several open files, read as one."""
    starts = [0, *accumulate(file.seek(0, io.SEEK_END) for file in files)]

    def read_at(offset: int, size: int) -> bytes:
        number = min(bisect_right(starts, offset), len(files)) - 1
        files[number].seek(offset - starts[number])
        return files[number].read(size)

    return io.BufferedReader(View(read_at, starts[-1]))
