"""Keeping Prefect from reporting to its makers. The core's `__init__` does so for ONNX Runtime."""

import os

PREFECT_TELEMETRY_OFF = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
}


def turn_off_prefect_telemetry() -> None:
    """Prefect reads these variables when it is imported. One that the user has set is kept."""
    for name, value in PREFECT_TELEMETRY_OFF.items():
        os.environ.setdefault(name, value)
