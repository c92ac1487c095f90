import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from fcluster_core.report import charts, page
from fcluster_core.video.timecode import moment
from tests.support.browser import needs_chromium, new_tab
from tests.support.checks import rows

pytestmark = pytest.mark.slow

NAMES = [
    "<script>alert(1)</script>",
    "=1+1 " + "W" * 60,
    'Zoë "Z" O\'Neil $(id) `id`',
    '-x" onclick="alert(1)',
]


def in_browser(path, actions):
    """Return what `actions` does with the page, which must load nothing else and log no error."""
    with new_tab() as tab:
        events = []
        for event in ("console", "pageerror", "dialog"):
            tab.on(event, lambda what: events.append(what))
        tab.on("request", lambda r: r.url.startswith(("data:", "file:")) or events.append(r.url))
        tab.goto(Path(path.strip()).as_uri())
        result = actions(tab)
        assert events == []
        return result


@needs_chromium
def test_names_stay_text_and_are_shown_whole(fcluster, show):
    for character, name in zip("abcd", NAMES, strict=True):
        fcluster("name", *show.where, "--", show.person(character), name)

    def actions(tab):
        assert set(tab.locator(".card strong").all_text_contents()) > set(NAMES)
        assert tab.evaluate(
            "[...document.querySelectorAll('.card img')].every((i) => i.naturalWidth === 96)"
        )
        assert [tab.locator(what).count() for what in (".tube", "details", "circle")] == [20, 2, 60]
        cut = "(all) => all.filter((e) => e.scrollWidth > e.clientWidth + 1).length"
        assert tab.locator(".card strong, .lanes > span, th").evaluate_all(cut) == 0
        # A copy of the page must not hold commands that act on the original store.
        assert str(show.store) not in tab.content()

    in_browser(fcluster("report", *show.where).out, actions)


@needs_chromium
def test_everyone_has_a_lane_in_each_of_their_episodes(fcluster, generate):
    generate.add(**{e: [["lead", f"{e}-{n % 12}"] for n in range(36)] for e in ("e1", "e2")})
    lanes = in_browser(
        fcluster("report", "--store", generate.store.url).out,
        lambda tab: {
            (episode.locator("strong").inner_text(), person)
            for episode in tab.locator("details").all()
            for person in episode.locator("bdi").all_text_contents()
        },
    )
    appearances = rows(generate.store.url, "made", "appearances")
    assert lanes == {(row["episode"], row["person_id"]) for row in appearances}
    assert len(lanes) == 26


def test_a_moment_lies_inside_its_stretch():
    assert [moment(*s) for s in [(58, 63), (3.2, 3.9), (59.61, 59.68), (0.99, 1.4)]] == [
        "1:00",
        "0:03.5",
        "0:59.64",
        "0:01",
    ]
    random = np.random.default_rng(0)
    for start_s, length_s in zip(
        random.uniform(0, 7200, 500), 10 ** random.uniform(-2, 1, 500), strict=True
    ):
        parts = map(float, moment(start_s, start_s + length_s).split(":")[::-1])
        assert start_s <= sum(part * 60**n for n, part in enumerate(parts)) < start_s + length_s


def test_look_alikes_are_likely_merges_unless_they_are_known_to_differ(fcluster, show):
    fcluster("run", *show.where, "--recluster", "--people", 7)
    assert "merge-question" in Path(fcluster("report", *show.where).out.strip()).read_text()
    for number, row in enumerate(fcluster("people", *show.where, "--json").json):
        fcluster("name", *show.where, row["person_id"], number)
    assert "merge-question" not in Path(fcluster("report", *show.where).out.strip()).read_text()


def test_thumbnails_are_bounded_and_the_least_certain_come_first(
    fcluster, generate, monkeypatch, tmp_path
):
    generate.add(e1=[["lead", f"guest{n % 20}"] for n in range(60)])
    monkeypatch.setattr(page, "MAX_PEOPLE", 10)
    monkeypatch.setattr(page, "MAX_THUMBNAILS", 40)
    where = "--store", generate.store.url, "--output", tmp_path / "r.html"
    lead = rows(generate.store.url, "made", "people")[0]["person_id"]
    own = sorted(
        (r["confidence"], r["tube_id"])
        for r in rows(generate.store.url, "made", "clusters")
        if r["person_id"] == lead
    )
    for flags, of_lead in [([], 13), (["--person", lead], 40)]:
        fcluster("report", *where, *flags)
        shown = [
            part.split('"')[0]
            for part in (tmp_path / "r.html").read_text().split('class="tube" title="')[1:]
        ]
        assert len(shown) == 40
        assert shown[:of_lead] == [tube for _, tube in own[:of_lead]]


def test_timelines_and_shared_scenes_follow_the_appearances():
    stretches = pa.table(
        {
            "episode": list("xxxy"),
            "person_id": list("abab"),
            "start_s": [0.0, 10, 30, 0],
            "end_s": [10.0, 20, 80, 5],
        }
    )
    assert charts.timeline(stretches[:3], 80) == [
        charts.Lane("a", "M0 1H50M150 1H400"),
        charts.Lane("b", "M50 1H100"),
    ]
    in_scenes = stretches.append_column("scene", pa.array([0, 0, 1, 1]))
    assert charts.shared_scenes(in_scenes, ["a", "b", "c"]).tolist() == [
        [2, 1, 0],
        [1, 2, 0],
        [0] * 3,
    ]


def test_the_top_questions_are_shown_in_their_order(fcluster, generate):
    generate.add(people=11, e1=[[f"lead{n % 3}", f"guest{n % 7}"] for n in range(42)])
    url = generate.store.url
    doubtful = next(row for row in rows(url, "made", "review") if row["kind"] == "tube")
    fcluster("apart", "--store", url, doubtful["tube_id"], doubtful["person_id"])
    kinds = [row["kind"] for row in rows(url, "made", "review")][: page.MAX_QUESTIONS]
    text = Path(fcluster("report", "--store", url).out.strip()).read_text()
    assert re.findall(r"(\w+)-question", text) == kinds
    assert {"merge", "place"} <= set(kinds)
