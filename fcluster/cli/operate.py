"""The commands that run fcluster as a service."""

import asyncio
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from fcluster.cli.options import (
    DEFAULT_STORE,
    PREFIX,
    Config,
    Device,
    Every,
    Home,
    Inbox,
    Port,
    Portraits,
    ReviewUrl,
    ServedReviewPort,
    ServedReviewSecret,
    Settle,
    StoreUrl,
    TrackOn,
    with_settings,
)
from fcluster.cli.runtime import configure_prefect, require_server, show_prefect_log
from fcluster.cli.terminal import complain, say
from fcluster.review.site import PORT, Site, checked_url, new_secret
from fcluster_core.errors import FclusterError, UsageError
from fcluster_core.io.urls import public_url
from fcluster_core.runtime.limits import CORES_VARIABLE
from fcluster_core.runtime.memory import require_memory
from fcluster_core.series.choices import to_choices
from fcluster_core.settings import DeviceName

if TYPE_CHECKING:
    from fcluster_flows.operations import serve as local

EVERY_S, SETTLE_S = 60, 30
WORKER_POLL_S = 2


@with_settings
def serve(
    inbox: Inbox,
    store: StoreUrl = DEFAULT_STORE,
    port: Port = 4200,
    review_port: ServedReviewPort = None,
    review_url: ReviewUrl = None,
    review_secret: ServedReviewSecret = None,
    every: Every = EVERY_S,
    settle: Settle = SETTLE_S,
    home: Home = Path("fcluster-server"),
    device: Device = "auto",
    track_on: TrackOn = "cpu",
    portraits: Portraits = True,
    config: Config = None,
    **settings: Any,
) -> None:
    """Run a Prefect server, both workers, the inbox's schedule and the review app, until Ctrl-C."""
    from fcluster_flows.operations import serve as local

    choices, site = to_choices(settings), local.Site(home.absolute(), port)
    site.check_port()
    with local.until_interrupted(), site.claimed(), ExitStack() as children:
        secret = review_secret or site.review_secret(new_secret())
        app = _review_site(secret, review_port, port)
        app = replace(app, public_url=checked_url(review_url) if review_url else None)
        _use_settings(site.environment(app.url))
        start = "fcluster_flows.operations.server", local.HOST, str(port)
        with site.starting():
            server = local.Child(site, "server", *start, stops_last=True)
            children.enter_context(local.running(server))
            from fcluster_flows.operations.deploy import POOLS, Plan
            from fcluster_flows.operations.deploy import deploy as set_up

            chosen = _tried(device)
            plan = Plan.checked(inbox, store, choices, every, settle, portraits, app.url, track_on)
            local.wait_until_healthy(site, server)
        _put_back_unfinished_runs()
        scanning = _scanning(set_up(plan), every)
        start_workers = (
            local.Child(site, f"{pool}-worker", "fcluster", "worker", pool, "--device", chosen)
            for pool in POOLS
        )
        # The secret goes by a variable, since other users can see a command's arguments.
        start_app = "fcluster", "review", f"--store={plan.store}", f"--port={app.port}"
        reviewing = local.Child(site, "review", *start_app, FCLUSTER_REVIEW_SECRET=app.secret)
        workers = children.enter_context(local.running(reviewing, *start_workers))
        _say_how_to_sign_in(site, app, is_kept=not review_secret)
        say(f"Inbox:    {public_url(plan.inbox)}, {scanning}")
        say(f"Store:    {public_url(plan.store)}")
        say(f"Workers:  cpu, and gpu on {'CUDA' if chosen == 'cuda' else 'the CPU'}")
        say(f"To use this server from a shell: . {site.client_file}")
        local.supervise((server, *workers), complain)
    say("Stopped. Unfinished runs are taken up at the next start.")


def _use_settings(variables: dict[str, str]) -> None:
    """The user's own Prefect settings would mix this server up with another."""
    for name in [name for name in os.environ if name.startswith(("PREFECT_", PREFIX))]:
        if name != CORES_VARIABLE:
            del os.environ[name]
    configure_prefect()
    show_prefect_log()
    os.environ.update(variables)


def _put_back_unfinished_runs() -> None:
    """No worker has started yet, so these were left by a kill or a loss of power."""
    from prefect import get_client

    from fcluster_flows.recovery import put_back, unfinished_runs

    with get_client(sync_client=True) as client:
        put_back(client, [run.id for run in unfinished_runs(client)])


def _scanning(is_on: bool, every_s: int) -> str:
    if is_on:
        return f"scanned every {every_s} s"
    return "not scanned until the schedule of scan-inbox is resumed in the UI"


def _tried(device: DeviceName) -> DeviceName:
    """The device that works. Another process tries it, as this one would keep GPU memory."""
    if device == "cpu":
        return device
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_device_type, device).result()


def _device_type(device: DeviceName) -> DeviceName:
    from fcluster_core.runtime.device import choose_device

    return "cuda" if choose_device(device).type == "cuda" else "cpu"


def _say_how_to_sign_in(site: "local.Site", app: Site, is_kept: bool) -> None:
    """Secrets are shown only on a terminal, and never in a log."""
    is_private = sys.stdout.isatty()
    login = f"{site.login_file.read_text().strip()}, " if is_private else ""
    say(f"UI:       {site.url}", "bold")
    say(f"Login:    {login}kept in {site.login_file}")
    say(f"Cast:     {site.cast_url}")
    say(f"Review:   {app.link if is_private and is_kept else app.url}", "bold")
    if is_kept:
        say(f"Secret:   kept in {site.review_secret_file}")


def _review_site(secret: str, wanted: int | None, taken: int) -> Site:
    """Unless a port is given, any free one will do when the usual one is in use."""
    if wanted == taken:
        raise UsageError("--port and --review-port must differ.")
    try:
        listener = Site(secret, port=wanted or (0 if taken == PORT else PORT)).listen()
    except FclusterError:
        if wanted:
            raise
        listener = Site(secret, port=0).listen()
    with listener:
        return Site(secret, port=listener.getsockname()[1])


@with_settings
def deploy(
    inbox: Inbox,
    store: StoreUrl = DEFAULT_STORE,
    every: Every = EVERY_S,
    settle: Settle = SETTLE_S,
    track_on: TrackOn = "cpu",
    portraits: Portraits = True,
    review_url: ReviewUrl = None,
    kubernetes: Annotated[
        Path | None,
        typer.Option(help="Make Kubernetes pools from this folder's templates.", exists=True),
    ] = None,
    config: Config = None,
    **settings: Any,
) -> None:
    """Put the work pools, deployments and schedule on the Prefect server at PREFECT_API_URL."""
    choices, review_url = to_choices(settings), checked_url(review_url) if review_url else None
    require_server()
    from fcluster_flows.operations.deploy import Plan
    from fcluster_flows.operations.deploy import deploy as set_up

    plan = Plan.checked(inbox, store, choices, every, settle, portraits, review_url, track_on)
    scanning = _scanning(set_up(plan, kubernetes), every)
    say(f"Deployed. Both pools need a worker. {plan.inbox} is {scanning}.")


def worker(
    pool: Annotated[Literal["cpu", "gpu"], typer.Argument(help="The work pool.")],
    limit: Annotated[int, typer.Option(help="How many heavy runs at a time.", min=1)] = 1,
    device: Device = "cuda",
    config: Config = None,
) -> None:
    """Take runs from a work pool. A gpu worker uses the CPU only with --device auto or cpu."""
    require_memory()
    show_prefect_log()
    os.environ.setdefault("PREFECT_WORKER_QUERY_SECONDS", str(WORKER_POLL_S))
    os.environ["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
    if pool == "gpu":
        device = _tried(device)
    os.environ[f"{PREFIX}DEVICE"] = device
    require_server()
    from prefect import get_client

    from fcluster_flows.operations.worker import work

    with get_client(sync_client=True) as client:
        if pool not in (known.name for known in client.read_work_pools()):
            raise FclusterError(f"The server has no work pool {pool}. Run `fcluster deploy` first.")
    asyncio.run(work(pool, limit))
