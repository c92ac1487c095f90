"""A user's own scene boundaries."""

from fractions import Fraction

import av
import pytest

import fcluster
from fcluster_core.errors import FclusterError
from fcluster_core.scenes.given import chapters_are_scenes, parse_boundaries, snapped
from fcluster_core.video.info import VideoInfo
from tests.support.checks import assert_tables_agree
from tests.support.films import backdrop

VIDEOS = {"007": VideoInfo(0, 2000, 25, "10:00:00:00", 0, 0, None)}


@pytest.mark.parametrize(
    "text",
    [
        "episode,start_s\n007,0\n007,65.52\n",
        "\ufeffScenes of the pilot\r\n\r\nEpisode;Start\r\n007;65,52\r\n;\r\n007;0\r\n",
        "title\tstart time\nOffice\t0:00\nLab\t1:05.52\n",
        "Start Timecode,End Timecode\n10:00:00:00,10:01:05:12\n10:01:05:13,10:33:20:00\n",
        'start,end\n"00:00:00,000","00:01:05,520"\n',
        "start_s,start_timecode\n0,10:00:00:00\n65.52,10:01:05:13\n65.52,10:01:05:13\n",
    ],
)
def test_boundaries_are_read_as_people_write_them(text):
    starts_s = parse_boundaries(text.encode(), "file", VIDEOS, "007")["007"]
    assert sorted(set(starts_s)) == pytest.approx([0, 65.52])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("episode,start_s\n7,1", "line 2: there is no episode '7'"),
        ("start_s\n1", "line 2 has no episode"),
        ("episode,start_s\n007,soon", "'soon' is no time"),
        ("episode,start_s\n007,-4", "is no time"),
        ("episode;start_s\n007;1,234", "ambiguous"),
        ("episode,start_s\n007,00:01:05:13", "outside 007, which lasts 33:20 from timecode"),
        ("episode,start_s,end_s\n007,9,3", "before it starts"),
        ("episode,start_s\n", "no scene"),
        ("episode,frame\n007,1", "lacks start_s"),
    ],
)
def test_a_faulty_file_names_its_fault(text, cause):
    with pytest.raises(FclusterError, match=cause):
        parse_boundaries(text.encode(), "file", VIDEOS, None)


def test_only_a_boundary_near_a_cut_is_moved():
    assert snapped([10, 10.6, 15, 29.9], [0, 10.4, 20, 30]) == (0, 10.4, 15, 30)


def test_a_discs_chapters_are_not_taken_for_scenes():
    assert not chapters_are_scenes(
        VideoInfo(0, 2700, 25, None, 0, 0, None, tuple(range(0, 2700, 300)))
    )


def film(path, chapters_s=(), seconds=6, seed=0):
    """A shot each second."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4", rate=10)
        stream.codec_context.width, stream.codec_context.height = 160, 90
        spans = enumerate(zip(chapters_s, [*chapters_s[1:], seconds], strict=False))
        container.set_chapters(
            [
                {"id": n + 1, "start": a, "end": b, "time_base": Fraction(1), "metadata": {}}
                for n, (a, b) in spans
            ]
        )
        for frame in range(10 * seconds):
            image = backdrop(seed + frame // 10, (160, 90))
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
        container.mux(stream.encode())


def test_given_scenes_stay_for_as_long_as_they_fit_the_video(tmp_path):
    video, store = tmp_path / "e1.mkv", tmp_path / "store"

    def starts_after_run(**options):
        fcluster.run(video, series="s", store=store, model="lbp", detector="mtcnn", **options)
        assert_tables_agree(store, "s")
        return fcluster.open(store)["s"].table("scenes")["start_s"].to_pylist()

    film(video, [0, 2, 5])
    assert starts_after_run() == [0, 2, 5]
    (csv := tmp_path / "scenes.csv").write_text("start\n1.3\n3.5\n")
    series = fcluster.open(store)["s"]
    assert series.set_scenes(csv) == "There are now 3 scenes in e1."
    assert series.changes(series.revision - 1)["kind"].to_pylist() == ["episode_changed"]
    given = starts_after_run(retrack=True, min_face_px=50, recluster=True)
    assert given == pytest.approx([0, 1, 3])
    film(video, seed=10)
    assert starts_after_run() == given
    with pytest.raises(FclusterError, match="no chapters"):
        series.set_scenes(chapters=True)
    film(video, [0, 4], seconds=8)
    assert starts_after_run() == [0, 4]
