"""Paths and URLs: which file system each one means, and how to show one without its secrets."""

import os
import re
from urllib.parse import urlsplit

import fsspec
from fsspec.implementations.local import LocalFileSystem

from fcluster_core.errors import FclusterError


def is_s3(url: str) -> bool:
    """Whether it is in a bucket that is reached as S3."""
    return url.startswith(("s3://", "s3a://"))


def public_url(url: str) -> str:
    """A URL without credentials: no user or password, and none in the query of a web address."""
    if "://" not in url:
        return url
    if "::" in url and "://" not in url.split("::")[0]:
        return public_url(url.split("::", 1)[1])
    if is_s3(url):  # a secret key may hold a slash, and a bucket's name no colon
        return re.sub(r"(?<=://)([^/@:]*:[^@]*|[^/@]*)@", "", url, count=1)
    parts = urlsplit(url)
    host = parts.netloc.rpartition("@")[2]
    if parts.scheme in ("http", "https"):
        return f"{parts.scheme}://{host}{parts.path}"
    return url.replace(parts.netloc, host, 1)


def has_secret(url: str) -> bool:
    """Whether `public_url` would hide a part of it."""
    return not url.endswith(public_url(url))


def as_text(path: str) -> str:
    """A path that any table can hold: a byte that is not valid UTF-8 is written as `\\xe9`."""
    return path.encode(errors="surrogateescape").decode(errors="backslashreplace")


def absolute(url: str) -> str:
    """The same place, for a process in another folder."""
    return url if "://" in url else os.path.abspath(os.path.expanduser(url))


def locate(url: str) -> tuple[fsspec.AbstractFileSystem, str]:
    """A file system, and the path in it. No listing is remembered: others write there too."""
    if "://" not in url:
        return LocalFileSystem(), absolute(url)
    if is_s3(url):
        from fcluster_core.io.s3 import S3  # botocore takes half a second to import

        if has_secret(url):
            raise FclusterError(
                "S3 credentials go in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, not in the URL"
            )
        return S3.connect(), url.partition("://")[2].rstrip("/")
    try:
        fs, path = fsspec.core.url_to_fs(url, use_listings_cache=False)
    except (ImportError, ValueError) as error:
        raise FclusterError(f"it cannot be opened: {error}") from error
    return fs, path
