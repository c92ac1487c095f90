"""Write a sample of the present format, for later releases to open. It holds no real face.

usage: python -m tests.support.sample_store tests/store/format-N.zip
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

import fcluster
from fcluster_core.series import track
from fcluster_core.store.schemas import PUBLIC
from tests.support.films import write_video
from tests.support.tiles import TileDetector, film

EPISODES = {"e1": ["ab", "a", "cd", "b", "ae"], "e2": ["ac", "b", "a"], "gone": ["f"]}


def tables_of(store):
    """As plain values, for comparing with `tables.json` in a sample."""
    opened = fcluster.open(store)
    tables = {name: opened["old"].table(name) for name in PUBLIC} | {"actors": opened.actors()}
    return json.loads(json.dumps({k: t.to_pylist() for k, t in tables.items()}, default=str))


def write(folder, videos):
    for name, script in EPISODES.items():
        write_video(videos / f"{name}.mp4", film(script, [10] * len(script)))
    with mock.patch.object(track, "load_detector", return_value=TileDetector()):
        small = {"model": "lbp", "detector": "mtcnn", "crops_per_tube": 1}
        fcluster.run(videos, series="old", store=folder / "store", **small)
    series = fcluster.open(folder / "store")["old"]

    def split_off(number):
        tube = series.latest().table("clusters", episodes="e1")["tube_id"][number].as_py()
        series.move(tube, to="new")
        rows = series.latest().table("clusters").to_pylist()
        return tube, next(row["person_id"] for row in rows if row["tube_id"] == tube)

    series.remove("gone")
    series.forget(split_off(-1)[1])
    (tube, first), (_, second), (_, third), (_, fourth) = map(split_off, (0, 2, 3, 4))
    series.name(first, "Zoë")
    series.link(first, "Ann Actor", external_id="nm1")
    series.merge(first, second)
    series.confirm(tube)
    series.apart(first, third)
    (videos / "scenes.csv").write_text("episode,start_s\ne1,0\ne1,0.8\n")
    series.set_scenes(videos / "scenes.csv")
    series.hide(fourth)
    series.name(third, "Undone")
    series.undo()
    (folder / "tables.json").write_text(json.dumps(tables_of(folder / "store")))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as sample, tempfile.TemporaryDirectory() as episodes:
        write(Path(sample), Path(episodes))
        shutil.make_archive(sys.argv[1].removesuffix(".zip"), "zip", sample)
