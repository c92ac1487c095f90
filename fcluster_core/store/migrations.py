"""From older formats to the present one. A store is read as it is, and migrated by a commit.

A migration has two parts. The first changes the series in memory, and writes nothing. The second
runs only when the commit has something to write, and must be safe to repeat.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from fcluster_core.store.erasure import rewrite_crops
from fcluster_core.store.integrity import is_whole
from fcluster_core.store.kinds import EpisodeFile, SeriesFile
from fcluster_core.store.manifest import FORMAT_VERSION, Manifest
from fcluster_core.store.series import Series, load_series
from fcluster_core.store.store import Store
from fcluster_core.store.tombstones import Tombstones
from fcluster_core.store.tombstones_format_1 import upgrade_tombstones


@dataclass(frozen=True)
class Migration:
    """The step from one format to the next."""

    in_memory: Callable[[Store, Series], Series]
    on_files: Callable[[Store, Manifest, Series], None]


def migrate_series(store: Store, manifest: Manifest) -> Series:
    """Load a revision in the present format."""
    series = load_series(store, manifest)
    for version in range(manifest.format, FORMAT_VERSION):
        series = MIGRATIONS[version].in_memory(store, series)
    return series


def read_tombstones(store: Store, manifest: Manifest | None) -> Tombstones:
    """A revision's tombstones in the present format. The cast is read only if there are any."""
    if manifest and SeriesFile.TOMBSTONES in manifest.files:
        return Tombstones.of(store, migrate_series(store, manifest))
    return Tombstones.of(store, None)


def migrate_files(store: Store, base: Manifest, series: Series) -> None:
    """Bring up to date the files of `base` that the next revision, `series`, keeps."""
    for version in range(base.format, FORMAT_VERSION):
        MIGRATIONS[version].on_files(store, base, series)


def _series_of_format_1(store: Store, series: Series) -> Series:
    """Drop the adapted weights and the names of people who are gone, and upgrade the tombstones."""
    series, cast = series.without(SeriesFile.ADAPTED), series.cast.settled()
    path = series.attachments.get(SeriesFile.TOMBSTONES)
    if path or cast.corrections != series.cast.corrections:
        # The older revisions go too, as they may hold such a name or a forgotten face.
        series = replace(series, cast=cast, purge=[])
    if isinstance(path, str):
        series = upgrade_tombstones(store, path, series.footage).attached_to(series)
    return series


def _files_of_format_1(store: Store, base: Manifest, series: Series) -> None:
    """Black forgotten faces out again: a retrack or a repair left them in neighbours' crops."""
    tombstones = Tombstones.of(store, series)
    for name, episode in base.footage.items():
        path = episode.files[EpisodeFile.CROPS]
        kept = name in series.footage and path in series.footage[name].files.values()
        tracks = tombstones.recorded_in(episode.sha256)
        # Damaged crops must not block every write. Their repair obeys the tombstones.
        if kept and tracks and is_whole(store, path):
            rewrite_crops(store, episode, path, set(), tracks)
            if path not in store.require(base.series).paths():
                store.delete(path)  # Another writer has erased this file meanwhile.


MIGRATIONS = {1: Migration(_series_of_format_1, _files_of_format_1)}
"""By the format that each starts from."""
