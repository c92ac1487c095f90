"""S3 through s3fs. Temporary faults are retried, and lasting ones get a clear message."""

import asyncio
import time
from contextlib import suppress
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError, HTTPClientError
from botocore.exceptions import ConnectionError as NoConnectionError
from s3fs import S3FileSystem

from fcluster_core.errors import StoreError

PATIENCE_S = 120.0
"""How long to retry a server that has answered before, and may be restarting."""
FIRST_PATIENCE_S = 3.0
"""How long to retry a server that has never answered. Its address is probably wrong."""
STALL_S, SLOWEST_UPLOAD = 60.0, 50_000
"""A request is given up after this long, and a second more for each so many bytes."""
_PASSING_STATUS = (408, 429, 500, 502, 503, 504)
_PASSING_CODES = ("RequestTimeout", "ConditionalRequestConflict")
_KEYS = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
_BARE_REFUSALS = ("400", "403")
_CAUSES = {
    **dict.fromkeys(
        ("ExpiredToken", "TokenRefreshRequired"),
        "the session's token has expired. Sign in again, or renew AWS_SESSION_TOKEN and its keys.",
    ),
    "InvalidToken": "the session's token is not valid. Check AWS_SESSION_TOKEN.",
    "InvalidAccessKeyId": "it does not know the key. Check AWS_ACCESS_KEY_ID and AWS_ENDPOINT_URL.",
    "RequestTimeTooSkewed": "this machine's clock is too far from the server's. Set the clock.",
    "SignatureDoesNotMatch": (
        "the request's signature is wrong. Check AWS_SECRET_ACCESS_KEY. Google Cloud Storage also "
        "needs AWS_REQUEST_CHECKSUM_CALCULATION=when_required."
    ),
}
"""By S3's code: the refusals that no permission would lift."""


class S3(S3FileSystem):  # type: ignore[misc]
    """Every request of s3fs passes through `_call_s3`."""

    retries = 3  # of a download that breaks off, which `_call_s3` does not see
    read_timeout = STALL_S
    _answered = False

    @classmethod
    def connect(cls) -> "S3":
        """Credentials, region and endpoint come from the usual AWS variables, files and roles."""
        return cls(
            use_listings_cache=False,
            max_concurrency=1,  # s3fs does not retry the parts of a concurrent download
            default_block_size=8 << 20,
            config_kwargs={"retries": {"total_max_attempts": 1}},
        )

    async def _call_s3(self, method: str, *args: Any, **kwargs: Any) -> Any:
        started, pause_s = time.monotonic(), 0.2
        while True:
            try:
                # aiohttp has no timeout of its own while it waits for 100 Continue.
                async with asyncio.timeout(STALL_S + len(kwargs.get("Body", b"")) / SLOWEST_UPLOAD):
                    answer = await super()._call_s3(method, *args, **kwargs)
            except (OSError, BotoCoreError) as error:
                if not _is_passing(error):
                    self._answered = self._answered or _response(error) is not None
                    if method == "head_object" and _code(error) in _BARE_REFUSALS:
                        await self._raise_the_cause(kwargs["Bucket"], kwargs["Key"])
                    raise self._explained(error, kwargs.get("Bucket")) from error.__cause__
                waited_s = time.monotonic() - started
                if waited_s > (PATIENCE_S if self._answered else FIRST_PATIENCE_S):
                    raise ConnectionError(
                        f"S3 at {self._endpoint} did not serve a request in {waited_s:.0f} s of "
                        "trying. Check AWS_ENDPOINT_URL, and that the server is up."
                    ) from error
                await asyncio.sleep(pause_s := min(2 * pause_s, 5))
            else:
                self._answered = True
                return answer

    async def _raise_the_cause(self, bucket: str, key: str) -> None:
        """The answer to HEAD has no body, and so no cause. The same refusal of GET has one."""
        with suppress(OSError):
            (await self._call_s3("get_object", Bucket=bucket, Key=key))["Body"].close()

    @property
    def _endpoint(self) -> str:
        return str(self._s3.meta.endpoint_url).rpartition("@")[2]

    def _explained(self, error: Exception, bucket: str | None) -> Exception:
        if isinstance(error, BotoCoreError):
            hint = f" Set {_KEYS}." if "credentials" in str(error).lower() else ""
            return StoreError(f"The bucket {bucket!r} cannot be used: {error}.{hint}")
        if _code(error) == "NoSuchBucket":
            return StoreError(
                f"There is no bucket {bucket!r} at {self._endpoint}. Make it, or check the URL."
            )
        refusal = f"S3 at {self._endpoint} refuses access to the bucket {bucket!r}"
        if cause := _CAUSES.get(_code(error)):
            return StoreError(f"{refusal}, because {cause}")
        if isinstance(error, PermissionError):
            return PermissionError(f"{refusal}. Check {_KEYS}, and what they are allowed to do.")
        return error


def _response(error: Exception) -> dict[str, Any] | None:
    return error.__cause__.response if isinstance(error.__cause__, ClientError) else None


def _code(error: Exception) -> str:
    return response["Error"].get("Code", "") if (response := _response(error)) else ""


def _is_passing(error: Exception) -> bool:
    if response := _response(error):
        status = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
        return status in _PASSING_STATUS or _code(error) in _PASSING_CODES
    return isinstance(error, NoConnectionError | HTTPClientError | TimeoutError)
