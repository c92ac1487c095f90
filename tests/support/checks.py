"""Reading a store as a downstream job would, and what must hold in every one."""

import re
from collections import Counter
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from fcluster_core.store import kinds, layout, read_tables
from fcluster_core.store.parquet import read_table
from fcluster_core.store.store import Store
from tests.support.places import ROOT


def rows(store, series, table):
    return read_tables(store, series, [table])[table].to_pylist()


def people_of(store, series):
    return {row["tube_id"]: row["person_id"] for row in rows(store, series, "clusters")}


def snapshot(folder):
    """Every file under a folder, with the time that it was last written."""
    return {path: path.stat().st_mtime_ns for path in Path(folder).rglob("*") if path.is_file()}


def everything(store):
    """All that a store holds, decompressed, except for the base weights and the vectors."""
    parts = []
    for path in snapshot(store):
        if path.name.removesuffix(layout.SPARE).endswith(".parquet"):
            table = pq.ParquetFile(path).read()
            vectors = {"embedding", "features"} & set(table.column_names)
            parts.append(repr(table.drop_columns(vectors).to_pydict()).encode())
        elif path.parent.name != "weights":
            parts.append(path.read_bytes())
    return b"".join(parts)


def assert_snippets_read(store, series, episode):
    """Those of docs/tables.md: our reader, DuckDB, Polars and PyArrow."""
    text = (ROOT / "docs/tables.md").read_text("utf-8")
    snippets = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    assert len(snippets) == 4
    for snippet in snippets:
        exec(snippet, names := {"store": store, "series": series})
        row = names["rows"][0]
        assert {series, episode} <= set(row.values() if isinstance(row, dict) else row)


def assert_tables_agree(store, series):
    tables = read_tables(store, series, ["episodes", "faces", "embeddings", *kinds.SERIES_TABLES])
    is_migrated = Store(str(store)).require(series).format > 1
    for name in kinds.SERIES_TABLES if is_migrated else kinds.SERIES_TABLES[:6]:
        copy = read_table(Store(str(store)), layout.public(name, series))
        assert copy.to_pylist() == tables[name].select(copy.column_names).to_pylist()
    listed = {name: table.to_pylist() for name, table in tables.items()}
    episodes, faces, embeddings, clusters, people, appearances, ids, changes, review = list(
        listed.values()
    )[:9]
    _assert_scenes_agree(listed | {"scenes": rows(store, series, "scenes")})

    tubes = {(row["episode"], row["tube_id"]) for row in clusters}
    assert len(tubes) == len(clusters)
    assert tubes == {(row["episode"], row["tube_id"]) for row in faces}
    assert tubes == {(row["episode"], row["tube_id"]) for row in embeddings}
    assert {episode for episode, _ in tubes} <= {row["episode"] for row in episodes}
    copied = map(Path, Store(str(store)).walk(layout.partition("episodes", series)))
    assert {layout.partition_value(path.parent.name) for path in copied} == {
        row["episode"] for row in episodes
    }

    visible = [row for row in clusters if row["person_id"] and not row["hidden"]]
    assert {row["person_id"]: row["tubes"] for row in people} == Counter(
        row["person_id"] for row in visible
    )
    names = {(row["person_id"], row["person_name"]) for row in people}
    assert names == {(row["person_id"], row["person_name"]) for row in visible}
    assert names == {(row["person_id"], row["person_name"]) for row in appearances}
    for person in people:
        own = [row for row in appearances if row["person_id"] == person["person_id"]]
        assert person["screen_time_s"] == pytest.approx(sum(r["end_s"] - r["start_s"] for r in own))
        assert person["episodes"] == len({row["episode"] for row in own})

    living = {row["person_id"] for row in clusters} - {None}
    assert living == {row["person_id"] for row in ids if row["person_id"] == row["current_id"]}
    assert {row["current_id"] for row in ids} <= living | {None}
    assert len({row["person_id"] for row in ids}) == len(ids)
    assert {row["person_id"] for row in ids} == {row["person_id"] for row in changes} - {None}
    assert {row[side] for row in review for side in ("person_id", "other_person_id")} <= living | {
        None
    }
    assert {(row["episode"], row["tube_id"]) for row in review if row["kind"] == "tube"} <= tubes
    assert len({row["revision"] for row in clusters + people + appearances + review}) <= 1


def _assert_scenes_agree(tables):
    """Scenes tile each episode, and every table gives a person the same screen time."""
    scenes = {(row["episode"], row["scene"]): row for row in tables["scenes"]}
    for episode in (row for row in tables["episodes"] if row["status"] != "refused"):
        own = [row for row in tables["scenes"] if row["episode"] == episode["episode"]]
        assert [row["scene"] for row in own] == list(range(len(own)))
        assert [*(r["start_s"] for r in own), episode["duration_s"]] == [
            0,
            *(r["end_s"] for r in own),
        ]
    for tube in tables["clusters"]:
        scene = scenes[tube["episode"], tube["scene"]]
        assert scene["start_s"] <= (tube["start_s"] + tube["end_s"]) / 2 <= scene["end_s"]
    totals = {name: Counter() for name in ("appearances", "scene_people", "screen_time")}
    for name, total in totals.items():
        for row in tables[name]:
            seconds = row["end_s"] - row["start_s"] if "end_s" in row else row["screen_time_s"]
            total[row["episode"], row["person_id"], row["person_name"]] += seconds
    for total in totals.values():
        assert dict(total) == pytest.approx(dict(totals["appearances"]), abs=0.01)
    living = {row["person_id"] for row in tables["clusters"]}
    assert {row["person_id"] for row in tables["roles"]} <= living
