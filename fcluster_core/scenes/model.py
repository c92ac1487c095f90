"""An episode's scenes, and finding the scene of a moment."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, ConfigDict

from fcluster_core.arrays import Floats, Ints

Origin = Literal["found", "chapters", "csv"]


class Scenes(BaseModel):
    """They follow each other without a gap, from an episode's start to its end."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    bounds_s: tuple[float, ...]
    """Each scene's start, and then the episode's end."""
    origin: Origin = "found"

    def rows(self) -> list[dict[str, object]]:
        """Those of the table `scenes`."""
        spans = enumerate(pairwise(self.bounds_s))
        return [{"scene": n, "start_s": start_s, "end_s": end_s} for n, (start_s, end_s) in spans]


class SceneIndex:
    """The scenes of many episodes. Each array has a row for each scene."""

    def __init__(self, scenes: Mapping[str, Scenes]) -> None:
        self._episodes = pa.array(list(scenes), pa.string())
        bounds_s = [np.array(own.bounds_s) for own in scenes.values()]
        self._lengths_s = np.array([own[-1] for own in bounds_s])
        self.numbers = np.concatenate([np.arange(0), *(np.arange(len(b) - 1) for b in bounds_s)])
        self.starts_s = np.concatenate([[], *(own[:-1] for own in bounds_s)])
        self.ends_s = np.concatenate([[], *(own[1:] for own in bounds_s)])
        # The episodes are laid end to end, a second apart, so that one search serves them all.
        self._offsets_s = np.cumsum(self._lengths_s + 1) - self._lengths_s - 1
        self._keys_s = self.starts_s + self._offsets_s[np.cumsum(self.numbers == 0) - 1]

    def rows_at(self, episodes: pa.ChunkedArray, times_s: Floats) -> Ints:
        """The scene that each of these moments is in."""
        places = self._places(episodes)
        keys_s = times_s.clip(0, self._lengths_s[places]) + self._offsets_s[places]
        return np.searchsorted(self._keys_s, keys_s, "right") - 1

    def lengths_s(self, episodes: pa.ChunkedArray) -> Floats:
        """How long each of these episodes is."""
        return self._lengths_s[self._places(episodes)]

    def _places(self, episodes: pa.ChunkedArray) -> Ints:
        return pc.index_in(episodes, self._episodes).to_numpy()
