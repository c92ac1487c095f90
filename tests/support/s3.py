"""An S3 server on loopback: SeaweedFS where it can be had, and moto otherwise."""

import os
import subprocess
import sys
import uuid
from contextlib import suppress

import botocore.session
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from tests.support import programs
from tests.support.processes import free_port, kill_tree, until

KEY, SECRET = "tester", "s3cret/for+tests"


def client_of(variables):
    return botocore.session.Session().create_client(
        "s3",
        region_name=variables["AWS_DEFAULT_REGION"],
        endpoint_url=variables["AWS_ENDPOINT_URL"],
        aws_access_key_id=variables["AWS_ACCESS_KEY_ID"],
        aws_secret_access_key=variables["AWS_SECRET_ACCESS_KEY"],
        config=Config(retries={"total_max_attempts": 1}, signature_version="s3v4"),
    )


class S3Server:
    def __init__(self, folder):
        self.weed, self._folder, port = programs.find("weed"), folder, free_port()
        self.endpoint = f"http://127.0.0.1:{port}"
        self.variables = {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_DEFAULT_REGION": "us-east-1",
        }
        self._command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
        if self.weed:
            self._command = [
                self.weed,
                "server",
                f"-dir={folder}",
                *["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"],
                "-master.electionTimeout=1s",
                *["-master.volumeSizeLimitMB=64", "-volume.max=400", "-volume.minFreeSpace=10MiB"],
                *["-s3", f"-s3.port={port}", "-s3.port.iceberg=0"],
                *(f"-{part}.port={free_port()}" for part in ("master", "volume", "filer")),
            ]
        self.client = client_of(self.variables)

    def start(self):
        with open(self._folder / "log", "ab") as log:
            self._process = subprocess.Popen(
                self._command, env=os.environ | self.variables, stdout=log, stderr=log
            )
        until(self._writes, 120, "the S3 server")

    def stop(self):
        kill_tree(self._process.pid)
        self._process.wait()

    def folder(self):
        """The URL of an empty prefix."""
        return f"s3://bucket/{uuid.uuid4().hex[:8]}"

    def put(self, url, data):
        bucket, key = url.removeprefix("s3://").split("/", 1)
        self.client.put_object(Bucket=bucket, Key=key, Body=data)
        return url

    def _writes(self):
        with suppress(BotoCoreError, ClientError):
            with suppress(ClientError):
                self.client.create_bucket(Bucket="bucket")
            return self.put("s3://bucket/ready", b"yes" * 1000)
