import pytest

from fcluster_core.errors import UsageError
from fcluster_core.io.inputs import default_series, find_inputs
from fcluster_core.io.urls import public_url


def folder_of(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return str(root)


def test_a_folder_gives_ids_by_relative_path_and_counts_what_it_passes_over(tmp_path):
    videos = ["e1.MP4", "S02/e01.mkv", "no-extension", "a.b [1].ts", "phone.3gp"]
    others = [".hidden.mp4", ".git/x.mp4", "e1.srt", "e1.JPG", "notes.txt", "song.mp3", "truth.csv"]
    inputs = find_inputs(
        [folder_of(tmp_path, *videos, *others, "store/format.json", "store/x.parquet")]
    )
    assert sorted(inputs.videos) == ["S02/e01", "a.b [1]", "e1", "no-extension", "phone"]
    assert (inputs.passed_over, inputs.refused) == (len(others), [])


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
