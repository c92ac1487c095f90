"""Setting a Prefect server up: work pools, deployments, and the watch for runs that died."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal, get_args

import httpx
import yaml
from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.deployments import run_deployment
from prefect.events.schemas.automations import AutomationCore
from prefect.exceptions import ObjectAlreadyExists, ObjectLimitReached, ObjectUnsupported
from prefect.settings import get_current_settings
from prefect.workers.process import ProcessWorker

from fcluster_core.errors import FclusterError
from fcluster_core.io.inputs import list_inbox
from fcluster_core.io.urls import absolute
from fcluster_core.series.choices import Choices
from fcluster_core.series.prepare import prepare
from fcluster_core.store.store import Store
from fcluster_flows.dispatch import DEPLOYMENT, TAG
from fcluster_flows.ingest import refuse_secrets
from fcluster_flows.scan import scan_inbox

Pool = Literal["cpu", "gpu"]
POOLS = get_args(Pool)
WAITING_QUEUE, BRIEF_QUEUE = "waiting", "brief"
QUEUE_LIMITS = {WAITING_QUEUE: 8, BRIEF_QUEUE: 4}
"""The initial limits. A limit that an operator changes in the UI is kept."""
SILENCE = timedelta(seconds=90)
"""Three missed heartbeats."""
SLOWEST_START, SLOWEST_POD = timedelta(minutes=30), timedelta(days=1)
"""A pod that waits for a node is alive. Once the worker has seen it wait, it has no limit."""
_STARTS = ("Running", "heartbeat", "InfrastructurePending")
_ENDS = ("Completed", "Failed", "Crashed", "Cancelling", "Cancelled", "TimedOut")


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


def deploy(plan: Plan, kubernetes: Path | None = None) -> None:
    """Make or update everything. `kubernetes` is a folder with the pools' job templates."""
    with get_client(sync_client=True) as client:
        with _within_the_plan("work pools and queues"):
            _make_pools(client, kubernetes)
        with _within_the_plan("automations"):
            watch_runs(client, SILENCE, SLOWEST_POD if kubernetes else SLOWEST_START)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "prefect.yaml").write_text(yaml.safe_dump(_filled_in(plan)), "utf-8")
        command = [sys.executable, "-m", "prefect", "--no-prompt", "deploy", "--all"]
        environment = os.environ | get_current_settings().to_environment_variables(True)
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise FclusterError(f"`prefect deploy` failed:\n{done.stdout[-1000:]}{done.stderr[-2000:]}")
    run_deployment(f"{scan_inbox.name}/{DEPLOYMENT}", timeout=0)  # not a whole interval from now


@contextmanager
def _within_the_plan(things: str) -> Iterator[None]:
    """Prefect Cloud answers 403 to what an account's plan or a key's role does not allow."""
    try:
        yield
    except (ObjectUnsupported, ObjectLimitReached, httpx.HTTPStatusError) as error:
        refusal = getattr(error, "http_exc", error)
        if not (isinstance(refusal, httpx.HTTPStatusError) and refusal.response.status_code == 403):
            raise
        raise FclusterError(
            f"The Prefect server refuses fcluster's {things}: {refusal.response.text[:300]}. Use "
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


def watch_runs(
    client: SyncPrefectClient, silence: timedelta, slowest_start: timedelta = SLOWEST_START
) -> None:
    """A run whose worker is killed would stay Running, or Pending, for ever."""
    for name, after, alive, within in (
        ("lost its worker", ["heartbeat", "Running"], ["heartbeat"], silence),
        ("never started", ["Pending"], _STARTS, slowest_start),
    ):
        automation = AutomationCore.model_validate(
            {
                "name": f"fcluster: crash a run that {name}",
                "trigger": {
                    "type": "event",
                    "posture": "Proactive",
                    "match": {"prefect.resource.id": "prefect.flow-run.*"},
                    "match_related": {"prefect.resource.id": f"prefect.tag.{TAG}"},
                    "for_each": ["prefect.resource.id"],
                    "after": [f"prefect.flow-run.{event}" for event in after],
                    "expect": [f"prefect.flow-run.{event}" for event in (*alive, *_ENDS)],
                    "threshold": 1,
                    "within": within,
                },
                "actions": [
                    {
                        "type": "change-flow-run-state",
                        "state": "CRASHED",
                        "message": f"It {name}: no sign of life in {within.total_seconds():.0f} s.",
                    }
                ],
            }
        )
        if existing := client.read_automations_by_name(automation.name):
            client.update_automation(existing[0].id, automation)
        else:
            client.create_automation(automation)
