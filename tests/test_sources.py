import io
import os
import random

import pytest

from fcluster_core.errors import FclusterError, UsageError
from fcluster_core.io.inputs import default_series, find_inputs, find_photographs, list_inbox
from fcluster_core.io.sources import hash_source, is_gone, open_in_place, open_source
from fcluster_core.io.urls import public_url
from tests.support.privileges import permissions_apply


def folder_of(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return str(root)


def test_a_folder_gives_ids_by_relative_path_and_counts_what_it_passes_over(tmp_path):
    videos = ["e1.MP4", "S02/e01.mkv", "no-extension", "a.b [1].ts", "phone.3gp"]
    others = [
        ".hidden.mp4",
        ".git/x.mp4",
        "e1.srt",
        "e1.JPG",
        "notes.txt",
        "song.mp3",
        "format.json",
    ]
    inputs = find_inputs(
        [folder_of(tmp_path, *videos, *others, "store/format.json", "store/_series/x.parquet")]
    )
    assert sorted(inputs.videos) == ["S02/e01", "a.b [1]", "e1", "no-extension", "phone"]
    assert (inputs.passed_over, inputs.refused) == (len(others) + 1, [])


SYSTEM_FOLDERS = [
    *("#recycle", "#Snapshot", "@eaDir", "@Recycle", "@Recently-Snapshot", "$RECYCLE.BIN"),
    *("System Volume Information", "lost+found", "__MACOSX", "@GMT-2026.01.31-03.00.00"),
    *("~snapshot", "Plex Versions", ".Trash-1000"),
]
SYSTEM_FILES = ["Thumbs.db", "desktop.ini", "Icon\r", "e1.mp4.vsmeta", "e1.mp4:Zone.Identifier"]


@pytest.mark.parametrize("place", ["disk", pytest.param("s3", marks=pytest.mark.slow)])
def test_a_systems_own_folders_and_files_are_passed_over(place, tmp_path, request):
    litter = [f"{folder}/{name}" for folder in SYSTEM_FOLDERS for name in ("e1.mp4", "a/e2.mp4")]
    own = ["e1.mp4", "#1 Ladies/e1.mp4", "@midnight/e1.mp4"]
    names = [f"show/{name}" for name in (*own, *litter, *SYSTEM_FILES)] + litter
    if place == "disk":
        root = folder_of(tmp_path, *names)
    else:
        s3 = request.getfixturevalue("s3")
        root = s3.folder()
        for name in names:
            if "\r" not in name:
                s3.put(f"{root}/{name}", b"x")
    inputs, ids = find_inputs([f"{root}/show"]), {name.removesuffix(".mp4") for name in own}
    assert set(inputs.videos) == ids
    assert inputs.passed_over == len(SYSTEM_FOLDERS + SYSTEM_FILES) - (place == "s3")
    assert {name: set(f.stamps) for name, f in list_inbox(root).items()} == {"show": ids}


def test_links_are_followed_but_not_in_a_circle_or_to_what_is_listed(tmp_path):
    folder_of(tmp_path, "in/show/S1/e1.mp4", "in/other/e9.mp4", "far/S2/e1.mp4", "far/film.mp4")
    show = tmp_path / "in/show"
    links = {
        "S2": "../../far/S2",
        "linked.mp4": "../../far/film.mp4",
        "S2/up": "..",
        "loop": ".",
        "S1/top": "../..",
        "Current": "S1",
        "A latest.mp4": "S1/e1.mp4",
        "gone.srt": "nowhere",
    }
    for name, target in links.items():
        (show / name).symlink_to(target)
    os.mkfifo(show / "pipe.mp4")
    (tmp_path / "in/again").symlink_to("../far/S2")
    (tmp_path / "in/self").symlink_to(".")
    inputs, ids = find_inputs([str(show)]), {"S1/e1", "S2/e1", "linked"}
    assert (set(inputs.videos), inputs.refused, inputs.passed_over) == (ids, [], 7)
    listed = {name: set(f.stamps) for name, f in list_inbox(str(tmp_path / "in")).items()}
    assert listed == {"show": ids, "other": {"e9"}, "again": {"e1"}}


def test_what_cannot_be_read_is_reported(tmp_path):
    folder_of(tmp_path, "show/e1.mp4", "show/a.jpg", "show/S2/e1.mp4", "shut/e1.mp4")
    show = tmp_path / "show"
    (show / "S3").symlink_to("/not/mounted")
    (show / "knot.mp4").symlink_to("knot.mp4")
    for name in ("show/S2", "shut"):
        (tmp_path / name).chmod(0)
    with permissions_apply():
        inputs, inbox = find_inputs([str(show), f"{tmp_path}/shut"]), list_inbox(str(tmp_path))
        with pytest.raises(FclusterError, match="S2: it cannot be read"):
            find_photographs(str(show))
        assert not is_gone(f"{show}/S2/e1.mp4")
    for name in ("show/S2", "shut"):
        (tmp_path / name).chmod(0o700)
    assert list(inputs.videos) == ["e1"]
    assert dict(inputs.refused) == {
        f"{show}/S2": "it cannot be read: Permission denied",
        f"{show}/S3": "it is a link to something that is not there",
        f"{show}/knot.mp4": "it cannot be read: Too many levels of symbolic links",
        f"{tmp_path}/shut": "it cannot be read: Permission denied",
    }
    assert [len(inbox[name].unreadable) for name in ("show", "shut")] == [3, 1]


def test_a_dvd_title_is_one_video_however_it_is_given(tmp_path):
    names = "VIDEO_TS.IFO VIDEO_TS.VOB VTS_01_0.BUP VTS_01_0.VOB VTS_01_1.VOB VTS_01_2.VOB"
    disc = folder_of(tmp_path / "show", *names.split(), "vts_02_1.vob", "vts_02_3.vob")
    inputs = find_inputs([disc])
    assert (list(inputs.videos), inputs.passed_over) == (["VTS_01_1", "vts_02_1"], 4)
    assert inputs.refused == [(f"{disc}/vts_02_3.vob", "its DVD title lacks vts_02_2.vob")]
    assert list(find_inputs([f"{disc}/VTS_01_{n}.VOB" for n in (1, 2)]).videos) == ["VTS_01_1"]
    assert list(find_inputs([f"{disc}/VTS_01_2.VOB"]).videos) == ["VTS_01_2"]
    before = list_inbox(str(tmp_path))["show"].stamps
    (tmp_path / "show/VTS_01_2.VOB").write_bytes(b"more")
    after = list_inbox(str(tmp_path))["show"].stamps
    assert [name for name in after if after[name] != before[name]] == ["VTS_01_1"]


@pytest.mark.parametrize("seed", range(5))
def test_a_titles_parts_read_as_one_file(tmp_path, seed):
    chance = random.Random(seed)
    parts = [chance.randbytes(chance.choice([0, 1, 9000, 20_000])) for _ in range(4)]
    for number, part in enumerate(parts, start=1):
        (tmp_path / f"VTS_03_{number}.VOB").write_bytes(part)
    (tmp_path / "whole").write_bytes(b"".join(parts))
    first, whole = str(tmp_path / "VTS_03_1.VOB"), io.BytesIO(b"".join(parts))
    assert hash_source(first) == hash_source(str(tmp_path / "whole"))
    for opener in (open_source, open_in_place):
        with opener(first) as file:
            assert file.seek(0, io.SEEK_END) == whole.seek(0, io.SEEK_END)
            for _ in range(30):
                place, size = chance.randrange(50_000), chance.randrange(30_000)
                assert (file.seek(place), file.read(size)) == (whole.seek(place), whole.read(size))


def test_a_file_named_outright_is_always_tried_and_only_once(tmp_path):
    path = folder_of(tmp_path, "notes [1].txt") + "/notes [1].txt"
    assert find_inputs([path, path]).videos == {"notes [1]": path}


def test_two_videos_with_one_id_are_both_refused_by_name(tmp_path):
    inputs = find_inputs([folder_of(tmp_path, "e1.mp4", "e1.mkv", "e2.mp4")])
    assert list(inputs.videos) == ["e2"]
    assert [
        ("e1.mp4" in source + cause, "e1.mkv" in source + cause) for source, cause in inputs.refused
    ] == [(True, True)] * 2


def test_an_episode_id_is_for_one_video(tmp_path):
    folder = folder_of(tmp_path, "a.mp4", "b.mp4")
    assert list(find_inputs([folder + "/a.mp4"], "pilot").videos) == ["pilot"]
    with pytest.raises(UsageError):
        find_inputs([folder], "pilot")


def test_a_series_is_named_after_its_first_input(tmp_path, monkeypatch):
    monkeypatch.chdir(folder_of(tmp_path / "House M.D.", "film.mp4"))
    assert [default_series(url) for url in (".", "film.mp4")] == ["House M.D.", "film"]


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://me:pw@host/a.mp4?X-Amz-Signature=1", "https://host/a.mp4"),
        ("s3://key:secret@bucket/what?.mp4", "s3://bucket/what?.mp4"),
        ("/videos/me@home #2.mp4", "/videos/me@home #2.mp4"),
    ],
)
def test_a_source_is_recorded_without_credentials(url, shown):
    assert public_url(url) == shown
