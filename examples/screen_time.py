"""A downstream job: on each publish, write every person's screen time in each episode.

With PREFECT_API_URL set, `python examples/screen_time.py OUTPUT` serves it until Ctrl-C. OUTPUT is
a folder or URL, and gets `series=S/part-0.parquet`.
"""

import sys
from urllib.parse import quote

import fsspec
import pyarrow.compute as pc
import pyarrow.parquet as pq
from prefect import flow
from prefect.events import DeploymentEventTrigger

import fcluster


@flow(flow_run_name="screen time of {series}", log_prints=True)
def screen_time(store: str, series: str, revision: int, output: str) -> None:
    """Events can come late or twice, so this reads the newest revision, whichever one woke it."""
    stretches = fcluster.open(store)[series].table("appearances")
    seconds = pc.subtract(stretches["end_s"], stretches["start_s"])
    totals = (
        stretches.append_column("seconds", seconds)
        .group_by(["episode", "person_id", "person_name", "revision"])
        .aggregate([("seconds", "sum")])
        .rename_columns({"seconds_sum": "screen_time_s"})
    )
    files, root = fsspec.url_to_fs(output)
    files.makedirs(folder := f"{root}/series={quote(series, safe='')}", exist_ok=True)
    with files.open(f"{folder}/part-0.parquet", "wb") as file:
        pq.write_table(totals, file)
    print(f"Wrote {len(totals)} rows, after the event of revision {revision}.")


def from_event(key: str) -> dict[str, object]:
    """A parameter from the event's payload. By way of JSON, the series 007 stays text."""
    template = {"__prefect_kind": "jinja", "template": f"{{{{ event.payload.{key} | tojson }}}}"}
    return {"__prefect_kind": "json", "value": template}


if __name__ == "__main__":
    trigger = DeploymentEventTrigger(
        expect={"fcluster.series.published"},
        for_each={"prefect.resource.id"},
        parameters={key: from_event(key) for key in ("store", "series", "revision")},
    )
    files, root = fsspec.url_to_fs(sys.argv[1])
    output = files.unstrip_protocol(root)  # A relative path would not hold in the flow's process.
    screen_time.serve("example", parameters={"output": output}, triggers=[trigger], limit=1)
