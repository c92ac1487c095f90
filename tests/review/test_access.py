"""Who gets what from the app, without a browser."""

import json
import re
import socket

import httpx
import psutil
import pytest

from fcluster.cli import operate
from fcluster.review import (
    actions,
    cast_pages,
    history_page,
    media,
    person_pages,
    player_pages,
    question_page,
)
from fcluster.review.site import checked_url
from fcluster_core.errors import FclusterError, UsageError
from tests.support.checks import rows, snapshot
from tests.support.processes import free_port
from tests.support.review import SECRET, published, running_app

MODULES = actions, cast_pages, history_page, media, person_pages, player_pages, question_page
ROUTES = [
    (method, route.path.replace("{action}", "hide"))
    for module in MODULES
    for route in module.router.routes
    for method in route.methods
]


def test_nothing_is_served_or_changed_without_the_secret(serve, show):
    app, before, person = serve(show.store), snapshot(show.store), show.person("a")
    query = {"series": "show", "id": person, "clip": show.tubes("a")[0], "episode": "e1"}
    order = {"subjects": app.subjects(show.store, person), "name": "Ann"}
    (name,) = app.http.cookies
    assert len(ROUTES) > 15
    for cookies in ({}, {name: ""}, {name: SECRET}):
        with httpx.Client(base_url=app.url, cookies=cookies, trust_env=False) as stranger:
            for wrong in ("", SECRET[:-1], SECRET + "x", "é"):
                assert stranger.post("/login", content=wrong).status_code == 401
            for method, path in ROUTES:
                response = stranger.request(method, path, params=query, json=order)
                assert (response.status_code, person in response.text) == (401, False), path
    assert snapshot(show.store) == before


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "stranger.example"}, 421),
        ({"Host": "127.0.0.1.stranger.example"}, 421),
        ({"Origin": "https://stranger.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"}, 403),
        ({"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"}, 403),
        ({"Host": "review.example", "Origin": "https://review.example"}, 200),
        ({"Origin": "https://review.example"}, 200),
        ({"Host": "localhost:8000", "Origin": "http://localhost:8000"}, 200),
    ],
)
def test_other_sites_and_host_names_are_refused_even_with_the_secret(serve, show, headers, status):
    app = serve(show.store, public_url="https://review.example")
    app.http.headers.update(headers)
    app.get("/face", status, clip=show.tubes("a")[0])
    app.do("hide", {"subjects": app.subjects(show.store, show.person("a"))}, status)
    published(show.store)
    assert len(rows(show.store, "show", "people")) == (4 if status == 200 else 5)


def test_a_load_balancer_can_check_its_health_and_nothing_else(serve, show):
    with httpx.Client(base_url=serve(show.store).url, trust_env=False) as balancer:
        balancer.headers["Host"] = "10.1.2.3:4300"
        answers = [balancer.get(path) for path in ("/healthz", "/healthz/", "/")]
    assert [answer.status_code for answer in answers] == [200, 421, 421]
    assert answers[0].text == "ok"


def test_another_site_may_link_to_a_page_but_not_post_a_form(serve, show):
    app = serve(show.store)
    app.http.headers.update({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"})
    assert app.get("/cast").headers["Cache-Control"] == "no-store"
    app.do("hide", {"subjects": app.subjects(show.store, show.person("a"))}, 403)


def test_looking_writes_nothing_and_wrong_addresses_get_a_plain_answer(serve, show):
    app, before = serve(show.store), snapshot(show.store)
    for path in ("/cast", "/person", "/questions", "/episodes", "/history"):
        app.get(path, page=10**9)
        app.get(path, 404, series="../other")
    for path, query, status in [
        ("/person", {"id": "nobody"}, 404),
        ("/player", {"episode": "../e1"}, 404),
        ("/player", {"clip": "none"}, 404),
        ("/face", {"clip": show.tubes("a")[0], "crop": -1}, 404),
        ("/segment", {"episode": "e1", "number": 99}, 404),
        ("/cast", {"page": "x"}, 400),
        ("/nowhere", {}, 404),
    ]:
        assert "Traceback" not in app.get(path, status, **query).text
    a = app.subjects(show.store, show.person("a"))
    for action, order in [
        ("name", {"name": " "}),
        ("name", {"name": "a\nb"}),
        ("merge", {}),
        ("move", {}),
    ]:
        app.do(action, {"subjects": a, **order}, 400)
    assert snapshot(show.store) == before


def test_the_chooser_puts_an_exact_name_first_and_offers_someone_new(serve, show):
    app, (tube, *_) = serve(show.store), show.tubes("b")
    for character, name in [("a", "Anna"), ("e", "Ann Lee")]:
        app.do("name", {"subjects": app.subjects(show.store, show.person(character)), "name": name})
    assert re.findall("<bdi>(.*)</bdi>", app.get("/choose", q="ann").text) == ["Ann Lee", "Anna"]
    new = re.search("data-choice='(.*?)'>Someone new", app.get("/choose", about=tube).text)[1]
    app.do("move", {"subjects": [*app.subjects(show.store, tube), json.loads(new)]})
    people = published(show.store)
    assert list(people.values()).count(people[tube]) == 1


@pytest.mark.slow
def test_a_prefect_server_that_is_down_stops_no_correction_and_is_logged(show, capfd):
    with running_app(
        show.store, "show", PREFECT_API_URL=f"http://127.0.0.1:{free_port()}/api"
    ) as app:
        app.do("hide", {"subjects": app.subjects(show.store, show.person("a"))})
        published(show.store)
    assert len(rows(show.store, "show", "people")) == 4
    assert "The Prefect server was not told" in capfd.readouterr().err


def test_a_photograph_that_is_no_picture_or_too_large_is_refused(serve, show):
    http = serve(show.store).http
    assert "save it as JPEG or PNG" in http.post("/search", content=b"text").text
    assert http.post("/search", content=bytes(26_000_000)).status_code == 413


def test_ranges_of_the_source(serve, anywhere):
    app, data = serve(anywhere.store), (anywhere.videos / "e1.mp4").read_bytes()
    assert app.get("/video", episode="e1").content == data
    for wanted, part in [
        ("5-9", data[5:10]),
        ("100-", data[100:]),
        ("-7", data[-7:]),
        ("3-99999999", data[3:]),
    ]:
        app.http.headers["Range"] = f"bytes={wanted}"
        assert app.get("/video", 206, episode="e1").content == part
    app.http.headers["Range"] = f"bytes={len(data)}-"
    app.get("/video", 416, episode="e1")


@pytest.mark.slow
def test_the_command_makes_a_secret_and_listens_on_loopback_alone(show):
    with running_app(show.store, "show") as app:
        assert re.fullmatch(r"http://127.0.0.1:\d+/#secret=[\w-]{32}", app.link)
        connections = psutil.Process(app.process.pid).net_connections()
        assert {c.laddr.ip for c in connections if c.status == "LISTEN"} == {"127.0.0.1"}
        assert "5 people" in app.get("/cast").text


def test_the_command_refuses_a_short_secret_and_a_port_in_use(fcluster, show):
    where = "review", "--store", show.store
    assert "at least 16" in fcluster(*where, "--secret", "short", status=2).err
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use" in fcluster(*where, "--port", taken.getsockname()[1], status=1).err


def test_serve_takes_another_port_for_the_app_only_if_none_was_given(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        monkeypatch.setattr(operate, "PORT", port := taken.getsockname()[1])
        assert operate._review_site(SECRET, None, 4200).port not in (0, port)
        with pytest.raises(FclusterError, match="in use"):
            operate._review_site(SECRET, port, 4200)
    assert operate._review_site(SECRET, None, 4200).port == port


def test_a_url_is_a_site_and_no_more():
    assert checked_url("HTTPS://Review.Example:443/") == "https://review.example"
    for url in ("review.example", "https://a.example/path", "http://u:p@a.example", "http://a:x"):
        with pytest.raises(UsageError):
            checked_url(url)
