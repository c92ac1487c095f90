"""The command that lists and fetches the published models."""

from typing import Annotated

import typer

from fcluster.cli.options import Config, Json, Models
from fcluster.cli.terminal import complain, say, say_json
from fcluster_core.errors import FclusterError, UsageError
from fcluster_core.io.model_files import PUBLISHED, fetch_model, find_model


def models(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="NAME...", help="Default: all of them.")
    ] = None,
    fetch: Annotated[
        bool, typer.Option("--fetch", help="Download them into --models, or else into the cache.")
    ] = False,
    models: Models = None,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """List the published models with their licences, and fetch them for a closed network."""
    if unknown := [name for name in names or [] if name not in PUBLISHED]:
        raise UsageError(f"{unknown[0]} is not one of the models: {', '.join(PUBLISHED)}.")
    rows, failed = [], False
    for name in names or PUBLISHED:
        try:
            path = (fetch_model if fetch else find_model)(name, models)
        except FclusterError as error:
            complain(str(error))
            path, failed = None, True
        model = PUBLISHED[name]
        facts = {key: getattr(model, key) for key in ("option", "licence", "url", "sha256")}
        rows.append({"name": name, **facts, "path": path})
    if as_json:
        say_json(rows)
    else:
        for row in rows:
            say(f"{row['name']} ({row['option']})", "bold")
            say(f"  Licence:  {row['licence']}")
            say(f"  From:     {row['url']}")
            say(f"  Here:     {row['path'] or 'not on this machine'}")
    if failed:
        raise typer.Exit(1)
