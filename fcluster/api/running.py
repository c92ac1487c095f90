"""`fcluster.run`."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, TypedDict, Unpack, get_args

from fcluster.api.server import has_server
from fcluster_core.errors import FclusterError, UsageError
from fcluster_core.runtime.memory import require_memory
from fcluster_core.series.choices import to_choices
from fcluster_core.series.publish import RunOptions
from fcluster_core.settings import Depth, DetectorName, DeviceName, Model
from fcluster_core.store.store import Store

if TYPE_CHECKING:
    from fcluster_core.series.ingest import Ingested

Location = str | os.PathLike[str]


class Settings(TypedDict, total=False):
    """The settings of docs/commands.md. One that is left out is as the series remembers it."""

    model: Model
    weights: Location
    models: Location
    detector: DetectorName
    picture_px: int
    min_face_px: int
    searches_per_s: float
    follows_per_s: float
    max_gap_s: float
    crops_per_tube: int
    depth: Depth
    rounds: int
    steps: int
    learning_rate: float
    margin: float
    centre_weight: float
    anchor_weight: float
    mine_negatives: bool
    cut: float
    min_shared_frames: int
    verify: bool
    metric_from: str
    seed: int


class RunError(FclusterError):
    """Some videos were refused or failed. The others are published, as `result` describes."""

    def __init__(self, result: "Ingested") -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        return " ".join(self.result.problems)


def run(
    videos: Location | Iterable[Location] = (),
    *,
    series: str,
    store: Location,
    episode: str | None = None,
    people: int | None = None,
    device: DeviceName = "auto",
    replace: bool = False,
    recluster: bool = False,
    retrack: bool = False,
    **settings: Unpack[Settings],
) -> "Ingested":
    """Find who is on screen in new episodes, and publish the series' tables, as `fcluster run`.

    `videos` are files or folders, as paths or URLs. The store is made if there is none.
    """
    urls = [os.fspath(v) for v in ([videos] if isinstance(videos, str | os.PathLike) else videos)]
    if not (urls or recluster or retrack):
        raise UsageError("Give at least one video or folder, or recluster or retrack.")
    if people is not None and people < 1:
        raise UsageError(f"people = {people}: it must be at least 1.")
    if device not in get_args(DeviceName):
        raise UsageError(f"device = {device}: it must be auto, cpu or cuda.")
    choices = to_choices(
        {key: os.fspath(v) if isinstance(v, os.PathLike) else v for key, v in settings.items()}
    )
    require_memory()
    opened = Store(os.fspath(store))
    if has_server():
        from fcluster_flows.ingest import ingest as flow

        flags = replace, recluster, retrack
        result = flow(urls, series, opened.url, episode, people, device, *flags, choices=choices)
    else:
        from fcluster_core.series.ingest import ingest
        from fcluster_core.series.stages import Stages

        options = RunOptions(people, replace, recluster, retrack)
        result = ingest(Stages(opened, series, device), urls, choices, options, episode)
    if result.problems:
        raise RunError(result)
    return result
