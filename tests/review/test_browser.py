"""Every screen in Chromium, checked against the tables."""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pytest
from playwright.sync_api import expect

import fcluster as fcluster_api
from fcluster_core.cast.model import CANDIDATES
from fcluster_core.demo.staging import Stage
from fcluster_core.series import load_series
from fcluster_core.series.correct import StoredSeries
from fcluster_core.store.store import Store
from fcluster_core.tubes.crops import to_jpeg
from tests.support.browser import needs_chromium
from tests.support.checks import assert_tables_agree, everything, people_of, rows
from tests.support.films import frames_of, write_late_video, write_video
from tests.support.places import CACHE
from tests.support.processes import until
from tests.support.review import SECRET, published

pytestmark = [pytest.mark.slow, needs_chromium]

NAME = """<img src=x onerror=alert(1)> Zoë "Z" O'Neil & {{7*7}} """ + "W" * 50
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
LOADED = "[...document.images].every((image) => image.naturalWidth)"
long_on_s3 = pytest.mark.parametrize(
    "anywhere", ["disk", pytest.param("s3", marks=pytest.mark.long)], indirect=True
)


def look(tab, name):
    """Every picture loads, and nothing is wider than the screen."""
    until(lambda: tab.evaluate(LOADED), 60, "the pictures")
    assert tab.evaluate("document.documentElement.scrollWidth") <= tab.viewport_size["width"]
    tab.screenshot(path=CACHE / "screenshots" / f"review-{name}.png")


def said(tab, text):
    expect(tab.locator("#toast")).to_contain_text(text)


def press(tab, name):
    tab.wait_for_load_state()  # until the scripts have run
    tab.get_by_role("button", name=name).click()


def names(store):
    published(store)
    return {row["person_id"]: row["person_name"] for row in rows(store, "show", "people")}


def rename(tab, person, name):
    tab.click(f"#rename-{person}")
    tab.keyboard.type(name)
    tab.keyboard.press("Enter")


def with_questions(show):
    """Make three questions: one of each kind. Returns the doubtful tube and the unplaced one."""
    (doubtful, *_), (unplaced, *_) = show.tubes("a"), show.tubes("e")
    a, c, e = map(show.person, "ace")
    odds = [[unplaced, e, 1.0], [unplaced, show.person("b"), 0.2]]
    candidates = pa.table(list(zip(*odds, strict=True)), CANDIDATES)
    StoredSeries(Store(str(show.store)), "show").correct(
        lambda cast: replace(
            cast.with_values("confidence", dict.fromkeys(show.characters, 0.99)).placed(
                {doubtful: (a, 0.1), unplaced: (None, None)}
            ),
            candidates=candidates,
            likely_merges=((c, e, 0.9),),
        )
    )
    return doubtful, unplaced


def test_signing_in(serve, show, browser):
    app = serve(show.store)
    with browser.new_page() as tab:
        tab.goto(f"{app.url}/history?series=show")
        for secret, reply in [("wrong", "not the secret"), (SECRET, "History")]:
            tab.get_by_label("Secret").fill(secret)
            tab.keyboard.press("Enter")
            expect(tab.locator("main")).to_contain_text(reply)
        assert tab.evaluate("document.cookie") == ""
        tab.goto(f"{app.url}/#secret={SECRET}")
        expect(tab).to_have_url(f"{app.url}/cast?series=show")


@long_on_s3
def test_the_cast(serve, operator, anywhere, photographs):
    store, (a, b, c) = anywhere.store, map(anywhere.person, "abc")
    tab = operator(serve(store))
    shown = tab.locator(".card").evaluate_all("(cards) => cards.map((card) => card.id)")
    assert shown == [f"card-{person}" for person in names(store)]

    rename(tab, a, NAME)
    expect(tab.locator(f"#card-{a} h3 a")).to_have_text(NAME)
    assert names(store)[a] == tab.locator("#names option").get_attribute("value") == NAME
    look(tab, "cast")
    tab.get_by_label("Filter by name").fill("zoe neil")
    expect(tab.locator(".card")).to_have_count(1)
    tab.get_by_label("Filter by name").fill("")
    tab.get_by_label("Episode").select_option("e1")
    expect(tab.locator(".card")).to_have_count(4)

    rename(tab, b, NAME.upper())
    expect(tab.locator("#sheet")).to_contain_text("already")
    look(tab, "name-taken")
    assert names(store)[b] is None
    press(tab, "Yes, merge them")
    expect(tab.locator(".card")).to_have_count(3)
    published(store)
    assert names(store)[anywhere.person("a")] == names(store)[anywhere.person("b")] == NAME

    dropped = tab.evaluate_handle(
        """(bytes) => {
            const data = new DataTransfer();
            data.items.add(new File([new Uint8Array(bytes)], "c.jpg"));
            return data;
        }""",
        list(to_jpeg(photographs["c"][9])),
    )
    tab.dispatch_event("main", "drop", {"dataTransfer": dropped})
    tab.locator("#sheet .choices a:not(.watch)").first.click()
    expect(tab).to_have_url(re.compile(f"id={c}"))
    assert_tables_agree(store, "show")


@long_on_s3
def test_a_person(serve, operator, anywhere):
    doubtful, unplaced = with_questions(anywhere)
    store, before = anywhere.store, people_of(anywhere.store, "show")
    a, b, d = before[doubtful], anywhere.person("b"), anywhere.person("d")
    tab = operator(serve(store), "/person", id=a)
    tubes = tab.locator(".clip").evaluate_all("(all) => all.map((clip) => clip.id.slice(5))")
    assert (tubes[0], sorted(tubes)) == (doubtful, sorted(t for t in before if before[t] == a))

    tab.click(f"#clip-{doubtful} .zoom")
    expect(tab.locator("#sheet img").first).to_be_visible()
    look(tab, "clip")
    press(tab, "Right person")
    expect(tab.locator(f"#clip-{doubtful} .settled")).to_be_visible()

    tab.locator(".clip input").nth(0).click()
    tab.locator(".clip input").nth(1).click(modifiers=["Shift"])
    look(tab, "person")
    tab.get_by_role("button", name="Split off").dblclick()
    expect(tab.locator(".clip")).to_have_count(len(tubes) - 2)
    after = published(store)
    assert after[tubes[1]] == after[tubes[2]] not in before.values()
    assert len(names(store)) == 6

    tab.click(f"#clip-{tubes[3]} input")
    press(tab, "Move to")
    tab.click(f"[data-choice*={b}]")
    expect(tab.locator(".clip")).to_have_count(len(tubes) - 3)
    tab.click(f"#clip-{tubes[4]} input")
    press(tab, "Not them")
    expect(tab.locator(".clip")).to_have_count(len(tubes) - 4)
    assert [published(store)[tube] for tube in tubes[3:5]] == [b, None]

    press(tab, "Merge with")
    tab.click(f"[data-choice*={after[tubes[1]]}]")
    press(tab, "Yes, merge them")
    expect(tab.locator(".clip")).to_have_count(len(tubes) - 2)
    press(tab, "Hide")
    said(tab, "Hid")
    assert a not in names(store)
    press(tab, "Bring back")
    said(tab, "Brought")
    assert a in names(store)

    tab.get_by_role("link", name="Cast").click()
    tab.get_by_role("link", name="2 clips without a person").click()
    press(tab, "Select this page")
    press(tab, "Move to")
    tab.click(f"[data-choice*={d}]")
    expect(tab.locator(".clip")).to_have_count(0)
    assert published(store)[unplaced] == d
    assert_tables_agree(store, "show")


def test_forgetting(serve, operator, anywhere):
    a, (tube, *_), app = anywhere.person("a"), anywhere.tubes("a"), serve(anywhere.store)
    tab = operator(app, "/person", id=a)
    rename(tab, a, "Gone Soon")
    said(tab, "Named")
    press(tab, "Forget…")
    expect(tab.locator("#sheet")).to_contain_text("cannot be undone")
    look(tab, "forget")
    press(tab, "Forget for good")
    expect(tab.locator(".card")).to_have_count(4)
    said(tab, "Forgotten")
    assert a not in published(anywhere.store).values()
    app.get("/face", 404, clip=tube)
    assert "Gone Soon" not in app.get("/history").text
    if isinstance(anywhere.store, Path):
        assert b"Gone Soon" not in everything(anywhere.store)


def answer(tab, key):
    """Returns once the next question is there, and may be answered."""
    asked = tab.locator(".question").first.get_attribute("id")
    tab.keyboard.press(key)
    expect(tab.locator(f"#{asked}")).to_have_count(0)
    tab.wait_for_timeout(600)


@long_on_s3
def test_questions_and_history_by_keyboard(serve, operator, anywhere):
    c, e = anywhere.person("c"), anywhere.person("e")
    doubtful, unplaced = with_questions(anywhere)
    store = anywhere.store
    assert [row["kind"] for row in rows(store, "show", "review")] == ["merge", "tube", "place"]
    tab = operator(serve(store), "/questions")
    expect(tab.get_by_role("heading", level=1)).to_have_text("Are these the same person?")
    look(tab, "questions")
    answer(tab, "n")
    answer(tab, "s")
    assert unplaced in tab.locator(".question").first.inner_html()
    answer(tab, "y")
    expect(tab.locator("main")).to_contain_text("No questions are left")
    assert published(store)[unplaced] == e
    assert [row["tube_id"] for row in rows(store, "show", "review")] == [doubtful]

    tab.get_by_role("link", name="skipped").press("Enter")
    expect(tab.locator(".question")).to_have_count(1)
    tab.wait_for_load_state()
    tab.keyboard.press("e")
    tab.keyboard.type(c)
    tab.keyboard.press("Enter")
    said(tab, "Moved 1 clip")
    assert published(store)[doubtful] == c
    tab.keyboard.press("u")
    said(tab, "Undone")
    expect(tab.locator(".question")).to_have_count(1)
    assert published(store)[doubtful] != c

    tab.get_by_role("link", name="History").press("Enter")
    expect(tab.locator(".rows li")).to_contain_text(
        ["Undone", "Moved 1 clip to", "different people"]
    )
    look(tab, "history")
    tab.locator("#undo").dblclick()
    expect(tab.locator(".undone")).to_have_count(2)
    assert [published(store)[unplaced], len(rows(store, "show", "review"))] == [None, 2]
    for left in (1, 0):
        tab.locator("#redo").press("Enter")
        expect(tab.locator(".undone")).to_have_count(left)
    assert [published(store)[tube] for tube in (unplaced, doubtful)] == [e, c]


def test_a_double_click_answers_one_question(serve, operator, show):
    with_questions(show)
    tab = operator(serve(show.store), "/questions")
    tab.get_by_role("button", name="Yes").dblclick(delay=120)
    said(tab, "Merged")
    tab.wait_for_timeout(600)
    published(show.store)
    assert [row["kind"] for row in rows(show.store, "show", "review")] == ["tube", "place"]


def video_time(tab):
    ready = "(video) => video.readyState >= 2 && !video.seeking"
    until(lambda: tab.locator("video").evaluate(ready), 60, "the video")
    return tab.locator("video").evaluate("(video) => video.currentTime")


def test_the_players_clock_is_that_of_other_players(serve, operator, show, tmp_path):
    video = write_late_video(tmp_path / "e.mp4", frames_of(show.videos / "e1.mp4")[:15], 7)
    fcluster_api.run(video, series="late", store=show.store, model="lbp", detector="mtcnn")
    tube = rows(show.store, "late", "clusters")[0]["tube_id"]
    tab = operator(serve(show.store, "late"), "/player", clip=tube)
    assert video_time(tab) == pytest.approx(0.3, abs=0.1)
    expect(tab.locator(".controls .note")).to_have_text(re.compile(r"0:07\.\d / 0:08"))
    expect(tab.locator("#scenes")).to_contain_text("0:07")


def test_the_player(serve, operator, anywhere):
    store, b, e = anywhere.store, anywhere.person("b"), anywhere.person("e")
    tab = operator(serve(store), "/episodes")
    look(tab, "episodes")
    tab.get_by_role("link", name="e1").click()
    expect(tab.locator(".lane")).to_have_count(4)
    clips = [
        r for r in rows(store, "show", "clusters") if (r["episode"], r["person_id"]) == ("e1", b)
    ]
    video_time(tab)
    for _ in range(2):
        tab.locator(f"#lane-{b}").press("Enter")
    assert clips[1]["start_s"] < video_time(tab) < clips[1]["end_s"]

    tube = clips[1]["tube_id"]
    tab.goto(tab.url.replace("/player", "/person") + f"&id={b}")
    tab.click(f"#clip-{tube} a")
    time_s = video_time(tab)
    is_transcoded = tab.locator("video").get_attribute("src").startswith("blob:")
    assert is_transcoded == isinstance(store, Path)
    expect(tab.locator(".box")).to_have_count(3)
    face = [
        r for r in rows(store, "show", "faces") if r["tube_id"] == tube and r["time_s"] <= time_s
    ][-1]
    stage, box = (tab.locator(what).bounding_box() for what in ("video", ".box.marked"))
    scale = rows(store, "show", "episodes")[0]["width"] / stage["width"]
    drawn = [scale * (box["x"] - stage["x"]), scale * (box["y"] - stage["y"]), scale * box["width"]]
    assert drawn == pytest.approx([face["x1"], face["y1"], face["x2"] - face["x1"]], abs=2)
    look(tab, "player")

    tab.click(".box.marked")
    press(tab, "Move to")
    label = tab.locator(f"[data-choice*={e}] bdi").inner_text()
    tab.click(f"[data-choice*={e}]")
    expect(tab.locator(".box.marked")).to_have_text(label)
    expect(tab.locator(".lane")).to_have_count(5)
    assert published(store)[tube] == e


def test_a_source_is_transcoded_if_need_be_and_says_when_it_has_gone(
    serve, operator, fcluster, photographs, tmp_path
):
    images = frames_of(Stage(photographs).film(tmp_path / "v.mp4", ["a", "b", "a"], 84))
    video = write_video(tmp_path / "S1 é#?&.mxf", images, "mpeg2video")
    store, series = tmp_path / "store", "<b>a/b & c</b>"
    fcluster(
        "run", video, "--series", series, "--store", store, "--model", "lbp", "--depth", "none"
    )
    app, clip = serve(store, series), rows(store, series, "clusters")[1]
    tab = operator(app, "/player", clip=clip["tube_id"])
    expect(tab.locator(".top strong")).to_have_text(series)
    assert clip["start_s"] < video_time(tab) < clip["end_s"]
    assert tab.locator("video").get_attribute("src").startswith("blob:")
    expect(tab.locator(".box.marked")).to_be_visible()
    tab.keyboard.press("ArrowLeft")
    assert video_time(tab) < 1
    tab.locator("video").evaluate("(video) => { video.playbackRate = 4; }")
    tab.click("#play")
    until(lambda: tab.locator("video").evaluate("(video) => video.ended"), 60, "the end")
    assert video_time(tab) == pytest.approx(len(images) / 25, abs=0.1)

    video.unlink()
    tab.reload()
    expect(tab.locator("#trouble")).to_contain_text(f"no longer at {video}")
    press(tab, "pictures")
    expect(tab.locator("#sheet img").first).to_be_visible()
    look(tab, "source-gone")


@long_on_s3
def test_two_operators(serve, operator, anywhere):
    store, (a, b, c) = anywhere.store, map(anywhere.person, "abc")
    first, second, *_ = anywhere.tubes("a")
    one, two = (operator(serve(store), "/person", id=a) for _ in range(2))
    for tab, tube, target in [(one, first, b), (two, second, b)]:
        tab.click(f"#clip-{tube} input")
        press(tab, "Move to")
        tab.click(f"[data-choice*={target}]")
        said(tab, "Moved 1 clip")
    # The first operator's page still has the second's clip, and their own correction to undo.
    one.click(f"#clip-{second} input")
    press(one, "Move to")
    one.click(f"[data-choice*={c}]")
    said(one, "has changed since it was shown")
    expect(one.locator(f"#clip-{second}")).to_have_count(0)

    for tab in (one, two):
        tab.get_by_role("link", name="History").click()
        tab.wait_for_load_state()
    for tab, reply in [(one, "Undone"), (two, "has changed since it was shown")]:
        tab.click("#undo")
        said(tab, reply)
    assert [published(store)[tube] for tube in (first, second)] == [b, a]


def test_a_run_publishes_while_an_operator_corrects(
    serve, operator, anywhere, photographs, tmp_path, brief_metric
):
    store, a = anywhere.store, anywhere.person("a")
    tab = operator(serve(store))
    video = Stage(photographs).film(tmp_path / "e3.mp4", ["af", "f"], 12)
    with ThreadPoolExecutor(1) as pool:
        run, number = pool.submit(fcluster_api.run, video, series="show", store=store), 0
        while not run.done():
            rename(tab, a, name := f"Ann {(number := number + 1)}")
            expect(tab.locator(f"#card-{a} h3 a")).to_have_text(name)
            tab.wait_for_timeout(1000)
        run.result()
    tab.reload()
    expect(tab.locator(".card")).to_have_count(6)
    assert (names(store)[a], number > 1) == (name, True)
    tab.get_by_role("link", name="History").click()
    expect(tab.locator(".rows li").first).to_contain_text(name)
    opened = Store(str(store))
    assert len(load_series(opened, opened.require("show")).cast.corrections) == number
    assert_tables_agree(store, "show")


def test_every_page_fits_a_phone_in_the_dark(serve, operator, show, generate):
    doubtful, _ = with_questions(show)
    a, app = people_of(show.store, "show")[doubtful], serve(show.store)
    app.do("name", {"subjects": app.subjects(show.store, a), "name": NAME})
    generate.add(e1=[["lead"]] * 3)
    tab = operator(app, context=PHONE | {"color_scheme": "dark"})
    assert tab.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(18, 21, 26)"
    pages = [
        "",
        "cast",
        f"person?id={a}",
        "questions",
        "episodes",
        f"player?clip={doubtful}",
        "history",
    ]
    for page in pages:
        tab.goto(f"{app.url}/{page}{'&' if '?' in page else '?'}series=show")
        look(tab, f"phone-{page.partition('?')[0] or 'home'}")
        assert not re.search(r"tube|revision|cluster\b", tab.inner_text("main"), re.IGNORECASE)
        if not page:
            expect(tab.locator(".series h2")).to_have_text(["made", "show"])


def test_scenes_actors_and_exports(serve, operator, show, photographs, tmp_path):
    store, (a, b) = fcluster_api.open(show.store), map(show.person, "ab")
    (tmp_path / "actors").mkdir()
    for character, name in (("b", "Bea Wu"), ("c", "Not Cy")):
        (tmp_path / f"actors/{name}.jpg").write_bytes(to_jpeg(photographs[character][9]))
    store.add_actor_photographs(tmp_path / "actors")
    app = serve(show.store)
    tab = operator(app, "/person", id=a)

    def upload(page, label, text):
        tab.get_by_role("link", name=page, exact=True).click()
        tab.wait_for_url(f"**/{page.lower()}?*")
        tab.get_by_label(label).set_input_files(
            {"name": "a.csv", "mimeType": "text/csv", "buffer": text.encode()}
        )

    press(tab, "Link an actor")
    tab.get_by_label("Actor", exact=True).fill(NAME)
    tab.get_by_label("External id").fill("nm1")
    tab.keyboard.press("Enter")
    expect(tab.locator("#heading")).to_contain_text(f"Played by {NAME}")
    tab.get_by_role("link", name="Actors", exact=True).click()
    tab.wait_for_url("**/actors?*")
    look(tab, "actors")
    for actor, answer in (("Not Cy", "No"), ("Bea Wu", "Yes")):
        tab.locator(".pair", has_text=actor).get_by_role("button", name=answer).dblclick()
        expect(tab.locator(".pair", has_text=actor)).to_have_count(0)
    published(show.store)
    assert {row["person_id"] for row in rows(show.store, "show", "roles")} == {a, b}

    upload("Cast", "Names from a CSV", f"person,name\n{a},Ann\n")
    said(tab, "Named 1 person.")
    upload("Episodes", "Scenes from a CSV", "episode;start\ne1;1,8\n")
    said(tab, "2 scenes in e1")
    tab.get_by_role("link", name="▶ e1").click()
    expect(tab.locator("#scenes li").first).to_contain_text("Ann, Person")

    tab.get_by_role("link", name="Export").click()
    tab.wait_for_url("**/export?*")
    press(tab, "EDL")
    said(tab, "Choose whose cut")
    tab.get_by_label("e1").check()
    tab.get_by_label("Ann").check()
    for button, name, text in (
        ("WebVTT", "show e1 scenes.vtt", "01.800\nAnn"),
        ("EDL", "show e1 cut.edl", "001  E1"),
    ):
        with tab.expect_download() as download:
            press(tab, button)
        assert (download.value.suggested_filename, text in download.value.path().read_text()) == (
            name,
            True,
        )
    look(tab, "export")

    tab.goto(f"{app.url}/all-actors")
    tab.get_by_role("link", name="Bea Wu").click()
    tab.wait_for_url("**/actor?*")
    look(tab, "actor")
    press(tab, "Forget everywhere")
    press(tab, "Forget for good")
    said(tab, "Forgotten")
    assert b"Bea Wu" not in everything(show.store)
    assert b not in names(show.store)
