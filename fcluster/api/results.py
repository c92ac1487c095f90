"""Handing over what was found. Series that could not be compared are a warning."""

import warnings


class NotComparedWarning(UserWarning):
    """Some series have other weights, so their faces were not compared."""


def warn(text: str | None) -> None:
    """Warn in the name of whoever called the API."""
    if text:
        warnings.warn(text, NotComparedWarning, stacklevel=3)
