"""What an episode's tubes depend on, for code that never tracks."""

import numpy as np

from fcluster_core.fingerprint import fingerprint
from fcluster_core.settings import TrackingSettings
from fcluster_core.tubes.tube import Tube

TRACKING_VERSION = 3
"""Part of every tube's id. Raise it with any change that can give other tubes."""


def tracking_key(series: str, episode: str, sha256: str, settings: TrackingSettings) -> str:
    """The fingerprint of one tracking of one file."""
    return fingerprint(TRACKING_VERSION, series, episode, sha256, settings.model_dump())


def make_tube_id(key: str, tube: Tube) -> str:
    """Made from the tube's place and not from a count, so an id never passes to another face."""
    box = np.round(tube.boxes[0].astype(np.float32))  # as it is stored
    return "t" + fingerprint(key, int(tube.frames[0]), box.tolist(), length=15)
