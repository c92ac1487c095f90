"""What a series is made of, as plain values."""

from typing import Any

from fcluster_core.store.kinds import SeriesFile
from fcluster_core.store.manifest import Manifest
from fcluster_core.store.parquet import read_table
from fcluster_core.store.reader import read_public
from fcluster_core.store.series import load_series
from fcluster_core.store.store import Store

_SHOWN = {"time", "kind", "person_id", "name"}


def series_status(store: Store, head: Manifest) -> dict[str, Any]:
    """A revision's episodes, settings and corrections, as `fcluster status --json` prints them."""
    # In format 1 the log may still hold the name of a person who is gone. `settled` drops it.
    cast = load_series(store, head).cast.settled()
    return {
        **head.model_dump(include={"series", "revision", "time", "verification"}),
        **head.recipe.model_dump(),
        "people": len(read_table(store, head.files[SeriesFile.PEOPLE])),
        "hidden_people": len(cast.hidden),
        "tubes": len(cast.tubes),
        "episodes": read_public(store, head, "episodes").drop_columns("series").to_pylist(),
        "removed": sorted(head.removed.values()),
        "corrections": [c.model_dump(include=_SHOWN) for c in cast.corrections],
        "undone": [c.model_dump(include=_SHOWN) for c in cast.undone],
    }
