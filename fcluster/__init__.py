"""Who is on screen in a series, when and where. docs/api.md describes this package.

Importing it and reading tables load neither torch nor Prefect.
"""

from fcluster.api.results import NotComparedWarning
from fcluster.api.running import RunError, Settings, run
from fcluster.api.series import Series
from fcluster.api.store import Store, open
from fcluster_core.errors import FclusterError, StoreError, UsageError

__all__ = [
    "FclusterError",
    "NotComparedWarning",
    "RunError",
    "Series",
    "Settings",
    "Store",
    "StoreError",
    "UsageError",
    "open",
    "run",
]
