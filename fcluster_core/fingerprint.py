"""Repeatable names for things, made from what they depend on."""

import hashlib
import json


def fingerprint(*parts: object, length: int = 16) -> str:
    """Hexadecimal digits that change whenever any JSON-like part does."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:length]
