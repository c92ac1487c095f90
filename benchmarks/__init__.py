"""Each module is a script. Prefect is configured here, before any of them imports it."""

from fcluster.cli.runtime import configure_prefect

configure_prefect()
