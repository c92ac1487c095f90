"""The use cases. The command line, the Python API and the flows all call these functions."""

from fcluster_core.store.manifest import Episode, Recipe
from fcluster_core.store.series import Series, load_series

__all__ = ["Episode", "Recipe", "Series", "load_series"]
