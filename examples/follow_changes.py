"""A nightly job: keep a copy of a series' tables, and replace only the rows that `changes` names.

`python examples/follow_changes.py STORE SERIES COPY` keeps the copy in the folder COPY.
"""

import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import fcluster

BY_EPISODE = (
    "episodes",
    "shots",
    "scenes",
    "faces",
    "clusters",
    "appearances",
    "scene_people",
    "screen_time",
)
BY_PERSON = ("people", "person_ids", "roles")


def brought_up_to_date(
    copy: dict[str, pa.Table], since: int, series: fcluster.Series
) -> dict[str, pa.Table]:
    """`copy` is of the revision `since`. At first it is empty, and `since` is 0."""
    changes, tables = series.changes(since), {}
    for column, names in (("episode", BY_EPISODE), ("person_id", BY_PERSON)):
        changed = changes[column].drop_null().unique()
        is_changed = pc.field(column).isin(changed)
        for name in names:
            rows = series.table(name, episodes=changed.to_pylist() if column == "episode" else None)
            kept = [copy[name].filter(~is_changed)] if name in copy else []
            tables[name] = pa.concat_tables([*kept, rows.filter(is_changed)])
    return tables


def main(store: str, name: str, folder: Path) -> None:
    """The revision is written last. If the job is cut short, its next run does the same again."""
    series, marker = fcluster.open(store)[name], folder / "revision"
    since = int(marker.read_text()) if marker.exists() else 0
    copy = {path.stem: pq.read_table(path) for path in folder.glob("*.parquet")}
    folder.mkdir(parents=True, exist_ok=True)
    for table, rows in brought_up_to_date(copy, since, series).items():
        pq.write_table(rows, draft := folder / "draft")
        draft.replace(folder / f"{table}.parquet")
    marker.write_text(str(series.revision))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
