import subprocess
from pathlib import Path

import pyarrow as pa
import pytest

from fcluster_core.report import charts, page
from tests.support.browser import needs_chromium, new_tab
from tests.support.checks import people_of, rows

pytestmark = pytest.mark.slow

NAMES = ["<script>alert(1)</script>", "=1+1", 'Zoë "Z" O\'Neil $(id) `id`', '-x" onclick="alert(1)']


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


def commands_after(tab, *selectors):
    for selector in selectors:
        tab.click(selector)
    commands = tab.locator("#lines code").all_text_contents()
    tab.click("#clear")
    return commands


def words(command):
    """The arguments that a real shell makes of a command."""
    script = f"fcluster() {{ printf '%s\\0' \"$@\"; }}; {command}"
    return subprocess.check_output(["sh", "-c", script], text=True).split("\0")[:-1]


@needs_chromium
def test_names_stay_text_on_the_page_and_in_its_commands(fcluster, show):
    people = list(map(show.person, "abcd"))
    for person, name in zip(people, NAMES, strict=True):
        fcluster("name", *show.where, "--", person, name)

    def actions(tab):
        assert set(tab.locator(".card strong").all_text_contents()) > set(NAMES)
        assert tab.evaluate(
            "[...document.querySelectorAll('.card img')].every((i) => i.naturalWidth === 96)"
        )
        assert (
            tab.locator(".tube").count(),
            tab.locator("details").count(),
            tab.locator("circle").count(),
        ) == (20, 2, 60)
        return [commands_after(tab, f'.card[data-person="{person}"]')[0] for person in people]

    for command, person, name in zip(
        in_browser(fcluster("report", *show.where).out, actions), people, NAMES, strict=True
    ):
        assert words(command)[-2:] == [person, name]
        assert name in fcluster(*words(command)).out


@needs_chromium
def test_a_selection_gives_a_command_that_makes_the_correction(fcluster, show):
    a, e, (tube, other, *_) = show.person("a"), show.person("e"), show.tubes("a")
    fcluster("move", *show.where, tube, "--to", "new")

    def actions(tab):
        return (
            commands_after(tab, f'[data-tube="{other}"]'),
            commands_after(tab, f'[data-tube="{other}"]', f'.card[data-person="{e}"]'),
            commands_after(tab, f'.card[data-person="{a}"]', f'.card[data-person="{e}"]'),
        )

    (split,), (move,), (merge,) = in_browser(fcluster("report", *show.where).out, actions)
    fcluster(*words(split))
    assert (
        list(people_of(show.store, "show").values()).count(people_of(show.store, "show")[other])
        == 1
    )
    fcluster(*words(move))
    assert people_of(show.store, "show")[other] == e
    fcluster(*words(merge))
    assert show.person("e") == a


def test_look_alikes_are_likely_merges_unless_they_are_known_to_differ(fcluster, show):
    fcluster("run", *show.where, "--recluster", "--people", 7)
    assert 'data-pair="' in Path(fcluster("report", *show.where).out.strip()).read_text()
    for number, row in enumerate(fcluster("people", *show.where, "--json").json):
        fcluster("name", *show.where, row["person_id"], number)
    assert 'data-pair="' not in Path(fcluster("report", *show.where).out.strip()).read_text()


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
            for part in (tmp_path / "r.html").read_text().split('data-tube="')[1:]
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
    assert charts.shared_scenes(stretches, ["a", "b"]).tolist() == [[4, 1], [1, 2]]


@needs_chromium
def test_a_row_of_the_review_gives_the_command_that_settles_it(fcluster, generate):
    generate.add(people=11, e1=[[f"lead{n % 3}", f"guest{n % 7}"] for n in range(42)])
    url = generate.store.url
    review = {row["kind"]: row for row in reversed(rows(url, "made", "review"))}
    (merge,), (move,) = in_browser(
        fcluster("report", "--store", url).out,
        lambda tab: [commands_after(tab, f"[data-{kind}] >> nth=0") for kind in ("pair", "doubt")],
    )
    assert words(merge)[-2:] == [review["merge"]["person_id"], review["merge"]["other_person_id"]]
    assert words(move)[-3:] == [
        review["tube"]["tube_id"],
        "--to",
        review["tube"]["other_person_id"],
    ]
    fcluster(*words(move))
    assert people_of(url, "made")[review["tube"]["tube_id"]] == review["tube"]["other_person_id"]
    assert review["tube"]["tube_id"] not in {row["tube_id"] for row in rows(url, "made", "review")}
