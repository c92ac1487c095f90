"""Each leading person's colour, the same in every view."""

from collections.abc import Sequence

PALETTE = (
    *("#3b7dd8", "#e8833a", "#3aa76d", "#d6455d", "#8e6bc9"),
    *("#2fb3c0", "#d9a916", "#d873b5", "#8a6a4f", "#86a832"),
)
OTHERS = "#9aa3ad"


def colours(people: Sequence[str]) -> dict[str, str]:
    """Colours for the first of these people; the rest are `OTHERS`."""
    return dict(zip(people, PALETTE, strict=False))
