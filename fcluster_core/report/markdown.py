"""A series' cast as Markdown, for the Prefect UI."""

import base64
import re
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import urlencode

from fcluster_core.store.manifest import Manifest
from fcluster_core.video.timecode import clock

MAX_PEOPLE = 30


def text(value: str) -> str:
    """A user's text, which Markdown must show as it is.

    Punctuation becomes character references. A renderer would still make a link of an address,
    so a word joiner, which has no width, breaks those up.
    """
    escaped = re.sub(r"[^\w ]|_", lambda match: f"&#{ord(match[0])};", value)
    return re.sub(r"(?i)(www|https?|&#64;)", "\\1\u2060", escaped)


def cast_markdown(
    manifest: Manifest,
    people: Sequence[Mapping[str, Any]],
    numbered: Mapping[str, str],
    portraits: Mapping[str, bytes],
    review_url: str | None,
) -> str:
    """`people` are rows of that table.

    By person id, `numbered` is what to call those without a name, and `portraits` has any JPEGs.
    """
    link = f"{review_url}/cast?{urlencode({'series': manifest.series})}"
    lines = [
        f"# {text(manifest.series)}",
        "",
        f"Revision {manifest.revision}. People: {len(people)}. Episodes: {len(manifest.footage)}.",
        "",
        *([f"[Watch and correct it in the review app]({link})", ""] if review_url else []),
        "| Portrait " * bool(portraits) + "| Person | Name | Screen time | Tubes | Episodes |",
        "|---" * bool(portraits) + "|---|---|--:|--:|--:|",
    ]
    for row in people[:MAX_PEOPLE]:
        person = row["person_id"]
        cells = [person, text(row["person_name"] or numbered[person]), clock(row["screen_time_s"])]
        if portraits:
            data = base64.b64encode(portraits[person]).decode()
            cells.insert(0, f"![{person}](data:image/jpeg;base64,{data})")
        lines.append(f"| {' | '.join(cells)} | {row['tubes']} | {row['episodes']} |")
    if len(people) > MAX_PEOPLE:
        lines += ["", f"The table `people` has {len(people) - MAX_PEOPLE} more."]
    return "\n".join(lines)
