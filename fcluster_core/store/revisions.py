"""Writing the files and the manifest of a new revision."""

import uuid
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.compute as pc

from fcluster_core.cast.changes import Change, changes_between, relabelled_episodes
from fcluster_core.cast.model import is_in
from fcluster_core.runtime.cores import map_ahead
from fcluster_core.store import schemas
from fcluster_core.store.kinds import SeriesFile
from fcluster_core.store.manifest import FORMAT_VERSION, Manifest
from fcluster_core.store.parquet import read_table, write_table
from fcluster_core.store.retention import earlier_revisions
from fcluster_core.store.role_faces import role_faces
from fcluster_core.store.series import CORRECTIONS_JSON, MERGES_JSON, Content, Series
from fcluster_core.store.store import Store

LINEAGE = 100


def write_revision(
    store: Store, series: str, base: Manifest | None, before: Series | None, after: Series
) -> Manifest:
    """Write the files of `after`, and return the manifest that would make them a revision."""
    revision, now, key = base.revision + 1 if base else 1, datetime.now(UTC), uuid.uuid4().hex[:12]
    history = (
        read_table(store, base.files[SeriesFile.CHANGES]) if base else schemas.CHANGES.empty_table()
    )
    if after.forgotten:
        history = history.filter(pc.invert(is_in(history["person_id"], after.forgotten)))
    news = _changes(before or Series(after.recipe), after)
    rows = [{"revision": revision, "time": now, **vars(change)} for change in news]

    tables, cast = after.tables(revision), after.cast
    contents: dict[SeriesFile, Content] = {
        **after.attachments,
        **{kind: tables[kind] for kind in SeriesFile if kind in tables},
        SeriesFile.CHANGES: pa.concat_tables(
            [history, pa.Table.from_pylist(rows, schemas.CHANGES)]
        ),
        SeriesFile.TUBES: cast.tubes,
        SeriesFile.CORRECTIONS: CORRECTIONS_JSON.dump_json(cast.corrections + cast.undone),
        SeriesFile.CANDIDATES: cast.candidates,
        SeriesFile.MERGES: MERGES_JSON.dump_json(cast.likely_merges),
    }
    if cast.links or (base and SeriesFile.ROLE_FACES in base.files):
        contents[SeriesFile.ROLE_FACES] = role_faces(store, after, base)

    def write(kind: SeriesFile) -> str:
        content, path = contents[kind], kind.path(series, f"{revision}-{key}")
        if isinstance(content, str):
            return content
        if isinstance(content, bytes):
            store.write(path, content)
        else:
            write_table(store, path, content, kind.schema)
        return path

    return Manifest(
        format=FORMAT_VERSION,
        series=series,
        revision=revision,
        time=now,
        lineage=[*(base.lineage if base else []), key][-LINEAGE:],
        recipe=after.recipe,
        people_given=after.people,
        verification=after.verification,
        episodes=dict(sorted(after.episodes.items())),
        scenes=after.scenes,
        removed=after.removed,
        files=dict(zip(contents, map_ahead(write, contents), strict=True)),
        purge=after.purge,
        earlier=earlier_revisions(store, base, now) if base and after.purge is None else {},
    )


def _changes(before: Series, after: Series) -> list[Change]:
    """The new rows of `changes`. An episode gets at most one."""
    changes = [Change("episode_removed", e) for e in before.episodes if e not in after.episodes]
    relabelled, had_footage = set(relabelled_episodes(before.cast, after.cast)), before.footage
    for name, episode in sorted(after.episodes.items()):
        if (episode, after.scenes.get(name)) != (
            before.episodes.get(name),
            before.scenes.get(name),
        ):
            kind = "refused" if not episode.files else "changed" if name in had_footage else "added"
            changes.append(Change(f"episode_{kind}", name))
        elif name in relabelled:
            changes.append(Change("episode_relabelled", name))
    changes += [
        c for c in changes_between(before.cast, after.cast) if c.person_id not in after.forgotten
    ]
    return changes + [Change("person_forgotten", person_id=person) for person in after.forgotten]
