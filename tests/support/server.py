"""Asking a Prefect server what happened, as its UI does."""

from prefect.client.base import PrefectHttpxSyncClient
from prefect.logging.handlers import APILogHandler

from tests.support.processes import until


class Api:
    def __init__(self, url, login=None):
        auth = login and tuple(login.split(":"))
        # On SQLite, a busy server answers 503. Prefect's own client then tries again.
        self.http = PrefectHttpxSyncClient(
            base_url=url, auth=auth, timeout=60, trust_env=False, raise_on_all_errors=False
        )

    def get(self, path, **query):
        return self.http.get(path, params=query).raise_for_status().json()

    def post(self, path, **body):
        return self.http.post(path, json=body).raise_for_status().json()

    def runs(self, name):
        """Oldest first."""
        wanted = {"name": {"any_": [name]}}
        return self.post("/flow_runs/filter", flow_runs=wanted, sort="EXPECTED_START_TIME_ASC")

    def states(self, name):
        return [run["state_type"] for run in self.runs(name)]

    def history(self, run):
        states = self.get("/flow_run_states/", flow_run_id=run["id"])
        return [state["type"] for state in sorted(states, key=lambda state: state["timestamp"])]

    def start(self, flow, **parameters):
        deployment = self.get(f"/deployments/name/{flow}/fcluster")
        return self.post(f"/deployments/{deployment['id']}/create_flow_run", parameters=parameters)

    def ended(self, run):
        def final():
            now = self.get(f"/flow_runs/{run['id']}")
            return now["state_type"] in ("COMPLETED", "FAILED", "CRASHED", "CANCELLED") and now

        return until(final, what=run["name"])

    def log(self, run):
        """Of a run that has ended. Logs are sent in the background."""

        def whole():
            APILogHandler().flush()
            of_run = {"flow_run_id": {"any_": [run["id"]]}}
            text = "\n".join(line["message"] for line in self.post("/logs/filter", logs=of_run))
            return "Finished in state" in text and text

        return until(whole, 60, "the log")

    def artifacts(self, **wanted):
        filters = {key: {"any_": [value]} for key, value in wanted.items()}
        return self.post("/artifacts/filter", artifacts=filters, sort="CREATED_DESC")

    def published(self, series):
        wanted = {
            "event": {"name": ["fcluster.series.published"]},
            "resource": {"labels": {"prefect.resource.name": series}},
            "order": "DESC",
        }
        latest = self.post("/events/filter", filter=wanted)["events"]
        return [event["payload"] for event in reversed(latest)]
