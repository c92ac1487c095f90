"""Setting a Prefect server up: work pools, deployments, and the watch for runs that died."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml
from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.deployments import run_deployment
from prefect.events.schemas.automations import AutomationCore
from prefect.exceptions import ObjectAlreadyExists
from prefect.settings import get_current_settings
from prefect.workers.process import ProcessWorker

from fcluster_core.errors import FclusterError
from fcluster_core.io.sources import list_inbox
from fcluster_core.io.urls import absolute
from fcluster_core.series.choices import Choices
from fcluster_core.series.prepare import prepare
from fcluster_core.store.store import Store
from fcluster_flows.dispatch import DEPLOYMENT
from fcluster_flows.ingest import refuse_secrets
from fcluster_flows.scan import scan_inbox

POOLS = ("cpu", "gpu")
WAITING_QUEUE, BRIEF_QUEUE = "waiting", "brief"
QUEUE_LIMITS = {WAITING_QUEUE: 8, BRIEF_QUEUE: 4}
"""The initial limits. A limit that an operator changes in the UI is kept."""
SILENCE = timedelta(seconds=90)
"""Three missed heartbeats."""
SLOWEST_START = timedelta(minutes=30)
"""A pod may have to wait for a node, and for an image of several GB."""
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
        _make_pools(client, kubernetes)
        watch_runs(client, SILENCE)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "prefect.yaml").write_text(yaml.safe_dump(_filled_in(plan)), "utf-8")
        command = [sys.executable, "-m", "prefect", "--no-prompt", "deploy", "--all"]
        environment = os.environ | get_current_settings().to_environment_variables(True)
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise FclusterError(f"`prefect deploy` failed:\n{done.stdout[-1000:]}{done.stderr[-2000:]}")
    run_deployment(f"{scan_inbox.name}/{DEPLOYMENT}", timeout=0)  # not a whole interval from now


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


def watch_runs(client: SyncPrefectClient, silence: timedelta) -> None:
    """A run whose worker is killed would stay Running, or Pending, for ever."""
    for name, after, alive, within in (
        ("lost its worker", ["heartbeat", "Running"], ["heartbeat"], silence),
        ("never started", ["Pending"], ["Running", "heartbeat"], SLOWEST_START),
    ):
        automation = AutomationCore.model_validate(
            {
                "name": f"fcluster: crash a run that {name}",
                "trigger": {
                    "type": "event",
                    "posture": "Proactive",
                    "match": {"prefect.resource.id": "prefect.flow-run.*"},
                    "match_related": {"prefect.resource.id": "prefect.tag.fcluster"},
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
                        "message": f"It {name}: no sign of life in {within.seconds} s.",
                    }
                ],
            }
        )
        if existing := client.read_automations_by_name(automation.name):
            client.update_automation(existing[0].id, automation)
        else:
            client.create_automation(automation)
