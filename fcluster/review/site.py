"""Where the app listens, and the secret that it is behind."""

import os
import secrets
import socket
from dataclasses import dataclass, field
from urllib.parse import quote, urlsplit

from fcluster_core.errors import FclusterError, UsageError

LOOPBACK, PORT = "127.0.0.1", 4300
MIN_SECRET_LENGTH = 16
_LOOPBACK_NAMES = (LOOPBACK, "localhost", "::1")
_EVERYWHERE = ("0.0.0.0", "::")


def new_secret() -> str:
    """One that cannot be guessed."""
    return secrets.token_urlsafe(24)


def checked_url(url: str) -> str:
    """The address of a site, as a browser writes it in `Origin`."""
    try:
        parts = urlsplit(url.lower().rstrip("/"))
        usual_port = {"http": 80, "https": 443}[parts.scheme]
        origin = f"{parts.scheme}://{parts.netloc}"
        if parts.hostname and parts.port != 0 and not parts.username and origin == parts.geturl():
            return origin.removesuffix(f":{usual_port}")
    except (KeyError, ValueError):
        pass
    raise UsageError(
        "The review app's URL must be like https://review.example.com, with no path or password."
    )


@dataclass(frozen=True)
class Site:
    """`public_url` is how operators reach it, if that is not by `host` and `port`."""

    secret: str = field(repr=False)
    host: str = LOOPBACK
    port: int = PORT
    public_url: str | None = None

    def __post_init__(self) -> None:
        if len(self.secret) < MIN_SECRET_LENGTH:
            raise UsageError(
                f"The secret needs at least {MIN_SECRET_LENGTH} characters. "
                "Leave it out to have one made."
            )

    @property
    def url(self) -> str:
        """The address to open."""
        host = LOOPBACK if self.host in _EVERYWHERE else self.host
        return self.public_url or f"http://{f'[{host}]' if ':' in host else host}:{self.port}"

    @property
    def link(self) -> str:
        """The address with the secret, in the part that a browser neither sends nor passes on."""
        return f"{self.url}/#secret={quote(self.secret, safe='')}"

    def answers_to(self, host_header: str) -> bool:
        """Any other name could be one that a stranger's site has pointed at this machine."""
        try:
            name = urlsplit(f"//{host_header}").hostname
        except ValueError:
            return False
        return name in (*_LOOPBACK_NAMES, self.host.lower(), urlsplit(self.url).hostname)

    def listen(self) -> socket.socket:
        """Take the port."""
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            return socket.create_server((self.host, self.port), family=family)
        except OSError as error:
            number = error.errno or 0  # That of a name which cannot be looked up is negative.
            cause = os.strerror(number) if number > 0 else "there is no such host"
            raise FclusterError(
                f"The review app cannot listen on {self.host}, port {self.port}: {cause}. "
                "Give another."
            ) from error
