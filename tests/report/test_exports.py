import csv
import io
import json
import re
import zipfile

import av
import numpy as np
import pytest

from fcluster_core.store.store import Store
from fcluster_core.video.timecode import Timecode
from tests.support.checks import rows


@pytest.mark.parametrize(
    ("rate", "label", "frame"),
    [
        (25, "01:00:00:00", 90_000),
        (23.976, "00:01:00:01", 1441),
        (29.97, "00:00:59;29", 1799),
        (29.97, "00:01:00;02", 1800),
        (29.97, "00:10:00;00", 17_982),
        (29.97, "01:00:00;00", 107_892),
        (59.94, "00:01:00;04", 3600),
    ],
)
def test_timecode_labels(rate, label, frame):
    timecode = Timecode.of(rate, label)
    assert (timecode.frame(label), timecode.label(frame)) == (frame, label)


@pytest.mark.parametrize("timecode", [Timecode(24, False), Timecode(30, True), Timecode(60, True)])
def test_every_frame_has_its_own_label(timecode):
    assert all(timecode.frame(timecode.label(frame)) == frame for frame in range(40_000))


def test_names_stay_text_in_a_spreadsheet(fcluster, show, tmp_path):
    for character, name in zip("abc", ["=1+1", 'Zoë "Z" O\'Neil', "-2,@x"], strict=True):
        fcluster("name", *show.where, "--", show.person(character), name)
    fcluster("export", tmp_path / "a.csv", *show.where)
    table = list(csv.DictReader(io.StringIO((tmp_path / "a.csv").read_text("utf-8-sig"))))
    assert {row["person_name"] for row in table} == {"'=1+1", 'Zoë "Z" O\'Neil', "'-2,@x", ""}
    assert len(table) == len(rows(show.store, "show", "appearances"))


def test_subtitles_are_what_ffmpeg_reads_back(fcluster, show, tmp_path):
    fcluster("name", *show.where, show.person("a"), name := "<script> --> & Zoë")
    fcluster(
        "export",
        tmp_path / "a.vtt",
        *show.where,
        "--episode",
        "e1",
        "--person",
        name,
        "--by",
        "appearance",
    )
    with av.open(str(tmp_path / "a.vtt")) as container:
        cues = [
            (p.pts, p.duration, p.decode()[0].dialogue.decode())
            for p in container.demux()
            if p.size
        ]
    assert cues == [(0, 1800, name), (3000, 600, name)]


def test_a_preview_has_every_frame_with_boxes_drawn(fcluster, show, tmp_path):
    fcluster("name", *show.where, show.person("a"), "Zoë 第一")
    fcluster("export", tmp_path / "p.mp4", *show.where, "--episode", "e1")
    with av.open(str(tmp_path / "p.mp4")) as container:
        frames = [
            (frame.time, frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)
        ]
    assert [time for time, _ in frames] == pytest.approx(np.arange(90) / 25)
    (face,) = [
        row
        for row in rows(show.store, "show", "faces")
        if (row["episode"], row["frame"]) == ("e1", 20)
    ]
    edge = frames[20][1][round(face["y2"]), round(face["x1"]) + 5 : round(face["x2"]) - 5].mean(
        axis=0
    )
    assert edge == pytest.approx([0x3B, 0x7D, 0xD8], abs=35)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("a.vtt", "--episode"),
        ("a.mp4", "--reel"),
        ("a.edl", "--person"),
        ("a.xyz", "must end in"),
        ("a.csv --gap 1", "--gap, which applies only"),
        ("a.csv --min-confidence 0.9", "applies only"),
        ("a.json --handles 0", "applies only"),
        ("a.csv --reel", "is an .mp4"),
        ("a.csv --portraits", "a folder or a .zip"),
        ("a.otio --named-only --handles nan", "finite"),
    ],
)
def test_an_export_that_needs_a_choice_asks_for_it(fcluster, first_run, tmp_path, words, message):
    name, *options = words.split()
    assert message in fcluster("export", tmp_path / name, *options, *first_run.where, status=2).err
    assert not list(tmp_path.iterdir())


def test_a_preview_never_overwrites_an_episode_or_draws_on_another_file(
    fcluster, first_run, tmp_path
):
    e1, e2 = first_run.videos / "e1.mp4", first_run.videos / "e2.mp4"
    command = *first_run.where, "--episode", "e1"
    assert "own video" in fcluster("export", e1, *command, status=1).err
    assert (
        "not the file"
        in fcluster("export", tmp_path / "p.mp4", *command, "--source", e2, status=1).err
    )
    assert not list(tmp_path.iterdir())


def test_each_scene_has_one_cue_with_its_people(fcluster, show, tmp_path):
    """e1's shots last 0.6 s, and have ab, a, abc, cd, b and ad."""
    (scenes := tmp_path / "scenes.csv").write_text("episode,start_s\ne1,1.8\ne1,2.4\n")
    fcluster("scenes", "--from", scenes, *show.where)
    for character, name in (("a", "Ann"), ("b", "<b>")):
        fcluster("name", *show.where, show.person(character), name)

    def export(name, *options):
        fcluster("export", tmp_path / name, *show.where, "--episode", "e1", *options)
        return (tmp_path / name).read_text("utf-8-sig")

    assert re.search(r"01.800 --> 00:00:02.400\nPerson \d, Person \d\n", export("a.vtt"))
    first, last = export("a.vtt", "--named-only").split("\n\n")[1:]
    assert first == "00:00:00.000 --> 00:00:01.800\nAnn, &lt;b&gt;"
    assert last.startswith("00:00:02.400 --> 00:00:03.600\n")
    cues = json.loads(export("a.json", "--named-only"))["scenes"]
    assert [len(cue["people"]) for cue in cues] == [2, 0, 2]
    assert cues[0]["people"][0] == {
        "person_id": show.person("a"),
        "person_name": "Ann",
        "screen_time_s": 1.8,
    }
    before = rows(show.store, "show", "scenes")
    export("a.csv", "--by", "scene", "--named-only")
    fcluster("scenes", "--find", *show.where)
    fcluster("scenes", "--from", tmp_path / "a.csv", *show.where)
    assert rows(show.store, "show", "scenes") == before


def test_screen_time_is_exported_for_every_person_and_episode_asked_for(
    fcluster, first_run, tmp_path
):
    a, e = map(first_run.person, "ae")
    options = "--person", a, "--person", e, "--episode", "e2", "--episode", "e1", "--by", "episode"
    fcluster("export", tmp_path / "a.csv", *first_run.where, *options)
    table = list(csv.reader(io.StringIO((tmp_path / "a.csv").read_text("utf-8-sig"))))
    assert table[1:] == [
        ["e1", a, "", "2.4", "0.66667", "0.0", "3.6"],
        ["e2", e, "", "1.8", "0.6", "0.0", "3.0"],
        ["e2", a, "", "1.2", "0.4", "0.0", "2.4"],
    ]
    listed = fcluster("people", "--episode", "e2", *first_run.where, "--json").json
    assert (listed[0]["person_id"], len(listed)) == (e, 5)


def test_portraits_have_safe_names_and_spare_a_users_photographs(fcluster, show, tmp_path):
    names = {"a": "../Zoë: 1/2", "b": "Twin", "c": "twin", "d": "NUL"}
    for character, name in names.items():
        fcluster("name", *show.where, show.person(character), name)
    b, c, e = map(show.person, "bce")
    expected = {"_._Zoë_ 1_2.jpg", f"Twin ({b}).jpg", f"twin ({c}).jpg", "_NUL.jpg", f"{e}.jpg"}
    fcluster("export", tmp_path / "p.zip", *show.where)
    assert set(zipfile.ZipFile(tmp_path / "p.zip").namelist()) == expected

    fcluster("export", folder := tmp_path / "p", "--portraits", *show.where)
    assert e in fcluster("search", folder / f"{e}.jpg", *show.where).out
    fcluster("name", *show.where, e, "Eve")
    (folder / "Eve.jpg").write_bytes(b"the user's own")
    assert "Eve.jpg exists" in fcluster("export", folder, "--portraits", *show.where, status=1).err
    (folder / "Eve.jpg").rename(folder / "own.jpg")
    fcluster("export", folder, "--portraits", *show.where)
    assert {p.name for p in folder.iterdir()} == expected - {f"{e}.jpg"} | {"Eve.jpg", "own.jpg"}


@pytest.mark.slow
def test_an_export_goes_to_a_bucket_and_replaces_only_its_own(fcluster, first_run, s3):
    bucket = Store(s3.folder())
    bucket.write("labels.csv", b"a,b")
    for _ in range(2):
        fcluster("export", f"{bucket.url}/a.csv", *first_run.where)
    fcluster("export", f"{bucket.url}/p", "--portraits", *first_run.where)
    fcluster("export", f"{bucket.url}/labels.csv", *first_run.where, status=1)
    assert first_run.person("a").encode() in bucket.read("a.csv")
    assert (len(bucket.names("p")), bucket.read("labels.csv")) == (5, b"a,b")
