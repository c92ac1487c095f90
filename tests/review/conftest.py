import os
import threading
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from fcluster.review.app import create_server
from fcluster.review.site import Site
from fcluster_core.store.store import Store
from tests.support.browser import new_browser
from tests.support.films import frames_of, write_video
from tests.support.processes import free_port
from tests.support.review import SECRET, signed_in


@pytest.fixture(params=["disk", pytest.param("s3", marks=pytest.mark.slow)])
def anywhere(request, show, tmp_path):
    """`show` on disk, or on S3 with its videos in H.264, which browsers play as they are."""
    if request.param == "disk":
        return show
    s3 = request.getfixturevalue("s3")
    url, videos = s3.folder(), s3.folder()
    for video in show.videos.iterdir():
        s3.put(
            f"{videos}/{video.name}",
            write_video(tmp_path / video.name, frames_of(video)).read_bytes(),
        )
    for path in filter(os.path.isfile, show.store.rglob("*")):
        data = path.read_bytes()
        if path.parent.name == "revisions":
            data = data.replace(str(show.videos).encode(), videos.encode())
        s3.put(f"{url}/{path.relative_to(show.store)}", data)
    return replace(show, store=url, videos=tmp_path)


@contextmanager
def _served(store, series, **options):
    site = Site(SECRET, port=free_port(), **options)
    server = create_server(Store(str(store)), site)
    thread = threading.Thread(target=server.run, args=[[site.listen()]])
    thread.start()
    try:
        app = signed_in(f"http://127.0.0.1:{site.port}", SECRET, series)
        with closing(app.http):
            yield app
    finally:
        server.should_exit = True
        thread.join()


@pytest.fixture
def serve():
    """Start the app in this process."""
    with ExitStack() as stack:
        yield lambda store, series="show", **site: stack.enter_context(
            _served(store, series, **site)
        )


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=60_000)
    with new_browser() as launched:
        yield launched


@pytest.fixture
def operator(browser):
    """Open a signed-in tab of its own. No page may fail, or ask another host for anything."""
    faults = []

    def open_tab(app, path="/cast", context=None, **query):
        tab = browser.new_context(**(context or {})).new_page()
        tab.set_default_timeout(60_000)
        own = app.url, f"blob:{app.url}"
        tab.on("request", lambda r: r.url.startswith(own) or faults.append(r.url))
        tab.on("response", lambda r: r.status < 500 or faults.append(r.url))
        tab.on("console", lambda m: "Content Security" in m.text and faults.append(m.text))
        for event in ("pageerror", "dialog"):
            tab.on(event, lambda what: faults.append(what))
        tab.goto(f"{app.url}{path}?{urlencode({'series': app.series, **query})}#secret={SECRET}")
        tab.wait_for_selector(".top nav")
        tab.wait_for_load_state()
        return tab

    yield open_tab
    for context in browser.contexts:
        context.close()
    assert faults == []
