"""Folders that tests use outside their temporary ones."""

from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
CACHE = ROOT / ".cache"
SHARED = ROOT.parent / "shared"
MODELS = SHARED / "models"

needs_shared = pytest.mark.skipif(
    not SHARED.exists(), reason="needs the benchmark sets in ../shared"
)
