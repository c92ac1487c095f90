"""Telling an operator what to do next, in the terms of the place where they work.

At a command line that is an option or a command. In the Prefect UI it is a field or a deployment.
"""

from contextvars import ContextVar

in_a_form: ContextVar[bool] = ContextVar("in_a_form", default=False)
"""Whether the present work is a run of a deployment."""


def advice(shell: str, form: str) -> str:
    """Choose between two wordings."""
    return form if in_a_form.get() else shell


def option(name: str, value: object = None, *, field: str | None = None) -> str:
    """An option, with a value if one is given. `field` is its name in a form, if that differs."""
    flag, label = f"--{name.replace('_', '-')}", f"the field {field or name}"
    if value is None:
        return advice(flag, label)
    return advice(f"{flag} {value}", f"{value} in {label}")


def command(words: str, deployment: str) -> str:
    """A command, or the deployment that does the same."""
    return advice(f"`fcluster {words}`", f"the deployment {deployment}")


def listed_by(words: str, page: str) -> str:
    """A sentence on the command, or the page of the review app, that lists some things."""
    return advice(f"`fcluster {words}` lists them.", f"The review app lists them under {page}.")


def repair_hint() -> str:
    """A sentence for a message about a store's missing or corrupt file."""
    repair = advice("`fcluster repair`", "The deployment repair-series")
    return f"{repair} rebuilds what can be rebuilt."
