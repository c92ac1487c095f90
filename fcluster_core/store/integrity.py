"""Which of a revision's files are missing or corrupt."""

import hashlib
import json
import zipfile
from collections import deque
from collections.abc import Collection

from pydantic import ValidationError

from fcluster_core.errors import CorruptFileError
from fcluster_core.runtime.cores import map_ahead
from fcluster_core.store import layout
from fcluster_core.store.copies import originals
from fcluster_core.store.detectors import detector_path
from fcluster_core.store.kinds import EPISODE_ROOTS
from fcluster_core.store.manifest import Manifest
from fcluster_core.store.parquet import read_groups
from fcluster_core.store.store import Store


def is_whole(store: Store, path: str) -> bool:
    """Read a file through, by its checksums where its format has any."""
    kind = path.removesuffix(layout.SPARE)
    try:
        if kind.endswith(".parquet"):
            deque(read_groups(store, path), maxlen=0)
        elif kind.startswith(layout.WEIGHTS):
            return path == layout.weights(hashlib.sha256(store.read(path)).hexdigest())
        elif kind.endswith(".pt"):
            with store.open(path) as file, zipfile.ZipFile(file) as archive:
                return archive.testzip() is None
        elif "/revisions/" in kind:
            Manifest.model_validate_json(store.read(path))
        else:
            json.loads(store.read(path))
    except (FileNotFoundError, CorruptFileError, zipfile.BadZipFile, ValidationError, ValueError):
        return False
    return True


def find_damage(
    store: Store, head: Manifest, episodes: Collection[str], *, copies_too: bool = False
) -> list[str]:
    """The series' own files and those of `episodes` are read through; the rest need only exist.

    Spares and public copies follow a commit by a moment, so they may be absent unless `copies_too`.
    """
    name, sha256 = head.series, head.recipe.weights_sha256
    needed = [layout.manifest(name, head.revision), *head.files.values()]
    needed += [p for e in episodes if e in head.footage for p in head.footage[e].files.values()]
    needed += [layout.weights(sha256)] if sha256 and head.footage else []
    needed += [path] if (path := detector_path(head.recipe.tracking)) else []
    wanted = (o for o in originals(head) if o.episode is None or o.episode in episodes)
    copies = {*head.spares(), *(layout.public(o.table, name, o.episode) for o in wanted)}

    def is_good(path: str) -> bool:
        if path not in copies:
            return is_whole(store, path)
        try:
            return is_whole(store, path) or not (copies_too or store.exists(path))
        except OSError:  # on S3, another writer replaced it while it was being read
            return True

    paths = [*needed, *copies]
    verdicts = map_ahead(is_good, paths, per_thread=1)
    damaged = {path for path, good in zip(paths, verdicts, strict=True) if not good}
    damaged |= {path for e in head.footage.values() for path in e.files.values()}.difference(
        *(store.walk(layout.partition(root, name)) for root in EPISODE_ROOTS)
    )
    # What a newer revision has pruned or replaced meanwhile is no damage.
    return sorted(damaged) if store.require(name).revision == head.revision else []
