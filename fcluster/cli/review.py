"""The command that serves the review app."""

import gc
import sys
from contextlib import suppress

from fcluster.cli.options import (
    DEFAULT_STORE,
    Config,
    OwnReviewUrl,
    ReviewHost,
    ReviewPort,
    ReviewSecret,
    StoreUrl,
)
from fcluster.cli.runtime import show_prefect_log
from fcluster.cli.terminal import say
from fcluster.review.site import LOOPBACK, PORT, Site, checked_url, new_secret
from fcluster_core.store.store import Store

THREAD_TURN_S = 0.001


def review(
    store: StoreUrl = DEFAULT_STORE,
    review_port: ReviewPort = PORT,
    review_host: ReviewHost = LOOPBACK,
    review_url: OwnReviewUrl = None,
    review_secret: ReviewSecret = None,
    config: Config = None,
) -> None:
    """Serve a web app in which to watch, name and correct the store's series, until Ctrl-C."""
    public_url = checked_url(review_url) if review_url else None
    site = Site(review_secret or new_secret(), review_host, review_port, public_url)
    opened = Store(store)
    show_prefect_log()  # Once imported, Prefect handles every log, and would silence the app's.
    with site.listen() as listener:
        from fcluster.review.app import create_server

        server = create_server(opened, site)
        say(f"Review:   {site.url if review_secret else site.link}", "bold")
        say(
            f"Store:    {opened.location()}{'' if opened.series() else ', which has no series yet'}"
        )
        # Collections then pass over the imported modules, and a commit yields sooner to a request.
        gc.freeze()
        sys.setswitchinterval(THREAD_TURN_S)
        with suppress(KeyboardInterrupt):
            server.run([listener])
