"""The only code that touches a store. `read_tables` is for downstream jobs."""

from fcluster_core.store.reader import read_tables

__all__ = ["read_tables"]
