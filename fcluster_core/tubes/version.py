"""What an episode's tubes depend on, for code that never tracks."""

from fcluster_core.fingerprint import fingerprint
from fcluster_core.settings import TrackingSettings

TRACKING_VERSION = 2
"""Part of every tube's id. Raise it with any change that can give other tubes."""


def tracking_key(series: str, episode: str, sha256: str, settings: TrackingSettings) -> str:
    """The fingerprint of one tracking of one file."""
    return fingerprint(TRACKING_VERSION, series, episode, sha256, settings.model_dump())
