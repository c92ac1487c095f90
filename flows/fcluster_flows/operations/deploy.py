"""Setting a Prefect server up: its work pools and deployments."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal, get_args

import httpx
import yaml
from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.deployments import run_deployment
from prefect.exceptions import (
    ObjectAlreadyExists,
    ObjectLimitReached,
    ObjectNotFound,
    ObjectUnsupported,
)
from prefect.settings import get_current_settings
from prefect.workers.process import ProcessWorker

from fcluster_core.errors import FclusterError
from fcluster_core.io.inputs import list_inbox
from fcluster_core.io.urls import absolute
from fcluster_core.series.choices import Choices
from fcluster_core.series.prepare import prepare
from fcluster_core.store.store import Store
from fcluster_flows.dispatch import DEPLOYMENT
from fcluster_flows.ingest import refuse_secrets
from fcluster_flows.scan import scan_inbox

Pool = Literal["cpu", "gpu"]
POOLS = get_args(Pool)
WAITING_QUEUE, BRIEF_QUEUE = "waiting", "brief"
QUEUE_LIMITS = {WAITING_QUEUE: 8, BRIEF_QUEUE: 4}
"""The initial limits. A limit that an operator changes in the UI is kept."""
_SCAN = f"{scan_inbox.name}/{DEPLOYMENT}"


@dataclass(frozen=True)
class Plan:
    """What is scanned and how often, and the defaults of the forms."""

    inbox: str
    store: str
    choices: Choices
    every_s: int
    settle_s: int
    portraits: bool
    review_url: str | None
    track_on: Pool = "cpu"

    @classmethod
    def checked(cls, inbox: str, store: str, choices: Choices, *rest: Any) -> "Plan":
        """Fail now on what would fail every run. Paths become absolute."""
        from fcluster_core.embedding.weights import NAMED_WEIGHTS

        refuse_secrets(inbox, store, choices.weights or "")
        if choices.weights and choices.weights not in NAMED_WEIGHTS:
            choices = choices.model_copy(update={"weights": absolute(choices.weights)})
        if choices.models:
            choices = choices.model_copy(update={"models": absolute(choices.models)})
        opened = Store(store)
        list_inbox(inbox)
        if choices.weights or not opened.series():
            prepare(opened, None, choices, retrack=False, recluster=False)
        return cls(absolute(inbox), opened.url, choices, *rest)


def deploy(plan: Plan, kubernetes: Path | None = None) -> bool:
    """Make or update everything, and say whether the inbox is scanned, or that is paused.

    `kubernetes` is a folder with the pools' job templates.
    """
    with get_client(sync_client=True) as client:
        with _within_the_plan():
            _make_pools(client, kubernetes)
        _remove_automations(client)
        is_paused = _scans_are_paused(client)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "prefect.yaml").write_text(yaml.safe_dump(_filled_in(plan)), "utf-8")
        command = [sys.executable, "-m", "prefect", "--no-prompt", "deploy", "--all"]
        environment = os.environ | get_current_settings().to_environment_variables(True)
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise FclusterError(f"`prefect deploy` failed:\n{done.stdout[-1000:]}{done.stderr[-2000:]}")
    if not is_paused:
        run_deployment(_SCAN, timeout=0)  # not a whole interval from now
    return not is_paused


def _scans_are_paused(client: SyncPrefectClient) -> bool:
    with suppress(ObjectNotFound):
        scan = client.read_deployment_by_name(_SCAN)
        return scan.paused or not all(schedule.active for schedule in scan.schedules)
    return False


@contextmanager
def _within_the_plan() -> Iterator[None]:
    """Prefect Cloud answers 403 to what an account's plan or a key's role does not allow."""
    try:
        yield
    except (ObjectUnsupported, ObjectLimitReached, httpx.HTTPStatusError) as error:
        refusal = getattr(error, "http_exc", error)
        if not (isinstance(refusal, httpx.HTTPStatusError) and refusal.response.status_code == 403):
            raise
        raise FclusterError(
            f"The Prefect server refuses fcluster's work pools: {refusal.response.text[:300]}. Use "
            "a plan and a key that allow them, or a server of your own such as `fcluster serve`."
        ) from error


def _filled_in(plan: Plan) -> dict[str, Any]:
    project = yaml.safe_load(files(__package__).joinpath("prefect.yaml").read_text("utf-8"))
    variables = project["definitions"]["job"]["env"]
    variables["FCLUSTER_PORTRAITS"] = str(plan.portraits).lower()
    if plan.review_url:
        variables["FCLUSTER_REVIEW_URL"] = plan.review_url
    for deployment in project["deployments"]:
        parameters: dict[str, Any] = {"store": plan.store}
        deployment["parameters"] = parameters
        if deployment["entrypoint"].endswith((".scan_inbox", ".ingest")):
            parameters |= {"choices": plan.choices.model_dump(exclude_none=True) or None}
        # A repair has to find the very same tubes, so it runs where the tracking did.
        tracks = deployment["entrypoint"].endswith((".track_episode", ".repair_series"))
        if tracks and plan.track_on == "gpu":
            deployment["work_pool"] = project["definitions"]["gpu-tracking"]
        if deployment["entrypoint"].endswith(".track_episode") and plan.track_on == "gpu":
            parameters |= {"device": None}  # It is then as the worker is configured.
        if deployment["entrypoint"].endswith(".scan_inbox"):
            parameters |= {"inbox": plan.inbox, "settle_s": plan.settle_s}
            deployment["schedules"][0]["interval"] = plan.every_s
    return dict(project)


def _make_pools(client: SyncPrefectClient, kubernetes: Path | None) -> None:
    """Through the client, since `prefect work-pool create` makes the server call GitHub."""
    for name in POOLS:
        if kubernetes:
            template = json.loads((kubernetes / f"{name}-pool.json").read_text("utf-8"))
            pool = WorkPoolCreate(name=name, type="kubernetes", base_job_template=template)
        else:
            template = ProcessWorker.get_default_base_job_template()
            # Left unset, each run would first start another Python, to fetch code that is there.
            template["variables"]["properties"]["command"]["default"] = "python -m prefect.engine"
            pool = WorkPoolCreate(name=name, type="process", base_job_template=template)
        with suppress(ObjectAlreadyExists):
            client.create_work_pool(pool, overwrite=bool(kubernetes))
    for name, limit in QUEUE_LIMITS.items():
        with suppress(ObjectAlreadyExists):
            client.create_work_queue(name, concurrency_limit=limit, work_pool_name="cpu")


def _remove_automations(client: SyncPrefectClient) -> None:
    """Those of fcluster 0.3 wait for Prefect's heartbeats, and would crash every long run."""
    with suppress(httpx.HTTPStatusError, ObjectUnsupported):  # A plan may have no automations.
        for what in ("lost its worker", "never started"):
            for automation in client.read_automations_by_name(f"fcluster: crash a run that {what}"):
                client.delete_automation(automation.id)
