"""No output replaces an input or a store's file."""

import shutil

import pytest

from tests.support.checks import snapshot


def test_a_report_replaces_no_video_no_labels_and_no_file_of_a_store(fcluster, show, tmp_path):
    (link := tmp_path / "link.html").symlink_to(show.videos / "e1.mp4")
    (folder_link := tmp_path / "elsewhere").symlink_to(show.store / "people")
    another_store = shutil.copytree(show.store, tmp_path / "another")
    causes = {
        show.videos / "e1.mp4": "own video",
        link: "own video",
        shutil.copy(show.videos / "e1.mp4", tmp_path / "not yet added.mp4"): "earlier output",
        show.truth: "earlier output",
        show.store / "format.json": "belongs to the store",
        show.store / "people/series=show/new.html": "belongs to the store",
        folder_link / "series=show/part-0.parquet": "belongs to the store",
        another_store / "reports/series=show/report.html": "belongs to the store",
    }
    before = snapshot(tmp_path), snapshot(show.videos.parent)
    for output, cause in causes.items():
        assert cause in fcluster("report", *show.where, "--output", output, status=1).err
    assert (snapshot(tmp_path), snapshot(show.videos.parent)) == before


def test_an_export_replaces_no_labels_and_no_footage(fcluster, show, tmp_path):
    for original in (show.truth, show.videos / "e2.mp4"):
        copy = shutil.copy(original, tmp_path / original.name)
        fcluster("export", copy, *show.where, "--episode", "e1", status=1)
        assert copy.read_bytes() == original.read_bytes()


@pytest.mark.parametrize(
    "name", ["page.html", "a.csv", "a.vtt", "a.json", "a.edl", "a.otio", "a.xml", "a.zip", "a.mp4"]
)
def test_a_command_replaces_its_own_earlier_output_even_beside_the_store(fcluster, show, name):
    output, options = show.store / name, ("--episode", "e1", "--person", show.person("a"))
    words = ("report", "--output", output) if name == "page.html" else ("export", output, *options)
    fcluster(*words, *show.where)
    first = output.stat().st_ino
    fcluster(*words, *show.where)
    assert output.stat().st_ino != first


def test_the_demo_keeps_out_of_a_folder_with_the_users_episodes(fcluster, tmp_path):
    (tmp_path / "episodes").mkdir()
    (video := tmp_path / "episodes/e01.mp4").write_bytes(b"footage")
    assert "not the demo's" in fcluster("demo", "--folder", tmp_path, status=1).err
    assert video.read_bytes() == b"footage"
