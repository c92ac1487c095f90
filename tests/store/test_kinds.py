"""The table of kinds describes all that a store holds."""

import pytest

from fcluster_core.store import layout
from fcluster_core.store.copies import originals
from fcluster_core.store.kinds import TOP_LEVEL, EpisodeFile, Erasure, OtherFile, SeriesFile
from fcluster_core.store.store import Store

KINDS = [*EpisodeFile, *SeriesFile, *OtherFile]


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.name)
def test_every_kind_says_how_it_is_erased_and_no_face_data_is_kept(kind):
    assert isinstance(kind.erasure, Erasure)
    root = kind.folder("s").split("/")[0] if isinstance(kind, OtherFile) else kind.root
    if root in layout.FACE_DATA and kind is not OtherFile.WEIGHTS:
        assert kind.erasure is not Erasure.KEEP


def test_every_file_in_a_store_is_of_a_known_kind(fcluster, show):
    fcluster("link", *show.where, show.person("a"), "--actor", "Ann")
    fcluster("forget", *show.where, show.person("b"), "--yes")
    fcluster("report", *show.where)
    store = Store(str(show.store))
    head = store.require("show")
    copies = {layout.public(o.table, "show", o.episode) for o in originals(head)}
    folders = tuple(kind.folder("show") + "/" for kind in OtherFile)
    paths = {str(p.relative_to(show.store)) for p in show.store.rglob("*") if p.is_file()}
    unknown = paths - head.paths() - copies - {layout.FORMAT, layout.ACTORS}
    assert [path for path in unknown if not path.startswith(folders)] == []
    assert {path.split("/")[0] for path in paths} <= TOP_LEVEL
