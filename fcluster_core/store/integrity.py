"""Which of a revision's files are missing or corrupt."""

import hashlib
import json
import zipfile
from collections import deque
from collections.abc import Collection

from pydantic import ValidationError

from fcluster_core.cores import map_ahead
from fcluster_core.errors import CorruptFileError
from fcluster_core.store import layout
from fcluster_core.store.copies import originals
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


def find_damage(store: Store, head: Manifest, episodes: Collection[str]) -> list[str]:
    """The series' own files and those of `episodes` are read through; the rest need only exist."""
    name, sha256 = head.series, head.recipe.weights_sha256
    read = [layout.manifest(name, head.revision), *head.files.values()]
    read += [path for e in episodes if e in head.footage for path in head.footage[e].files.values()]
    read += [layout.weights(sha256)] if sha256 and head.footage else []
    present = {
        path for root in layout.EPISODE_ROOTS for path in store.walk(layout.partition(root, name))
    }
    # A store from before there were spares has none, and a missing copy is mended anyway.
    read += [spare for spare in head.spares() if spare in present]
    copies = (o for o in originals(head) if o.episode is None or o.episode in episodes)
    read += filter(store.exists, (layout.public(o.table, name, o.episode) for o in copies))
    whole = map_ahead(lambda path: is_whole(store, path), read, per_thread=1)
    damaged = {path for path, good in zip(read, whole, strict=True) if not good}
    damaged |= {path for e in head.footage.values() for path in e.files.values()} - present
    # What a newer revision has pruned or replaced meanwhile is no damage.
    return sorted(damaged) if store.require(name).revision == head.revision else []
