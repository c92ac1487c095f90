"""The Prefect flows: each runs one use case of `fcluster_core.series`."""

from fcluster_core.runtime.proxies import bypass_proxies_for_loopback
from fcluster_core.runtime.telemetry import turn_off_prefect_telemetry

turn_off_prefect_telemetry()
bypass_proxies_for_loopback()
